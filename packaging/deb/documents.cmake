# Run by CPack on the staged files: puts the documents in the form that Debian expects.

set(share ${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX}/share)
set(readable FILE_PERMISSIONS OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ)
file(COPY ${CMAKE_CURRENT_LIST_DIR}/copyright DESTINATION ${share}/doc/sennit ${readable})

# What is compiled in comes from these packages, and so do its notices.
foreach(package libcli11-dev libfmt-dev libsodium-dev libstdc++6 nlohmann-json3-dev)
  set(notice /usr/share/doc/${package}/copyright)
  if(EXISTS ${notice})
    file(COPY ${notice} DESTINATION ${share}/doc/sennit/third-party/${package} ${readable}
      DIRECTORY_PERMISSIONS ${CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS})
  else()
    message(WARNING "The package will lack the notice of ${package}: there is no ${notice}.")
  endif()
endforeach()

file(GLOB manual_pages ${share}/man/man*/*.[1-9])
if(manual_pages)
  execute_process(COMMAND gzip --best --no-name ${manual_pages} COMMAND_ERROR_IS_FATAL ANY)
endif()
