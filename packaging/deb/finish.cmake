# Run by CPack on the staged files: puts them in the form that Debian expects.

set(share ${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX}/share)
file(COPY ${CMAKE_CURRENT_LIST_DIR}/copyright DESTINATION ${share}/doc/sennit)

# What is compiled in comes from these packages, and so do its notices.
foreach(package libcli11-dev libfmt-dev libsodium-dev libstdc++6 nlohmann-json3-dev)
  set(notice /usr/share/doc/${package}/copyright)
  if(EXISTS ${notice})
    file(COPY ${notice} DESTINATION ${share}/doc/sennit/third-party/${package})
  else()
    message(WARNING "The package will lack the notice of ${package}: there is no ${notice}.")
  endif()
endforeach()

file(GLOB manual_pages ${share}/man/man*/*.[1-9])
if(manual_pages)
  execute_process(COMMAND gzip --best --no-name ${manual_pages} COMMAND_ERROR_IS_FATAL ANY)
endif()

# The packager's umask must not reach the package.
execute_process(COMMAND chmod -R u=rwX,go=rX ${CPACK_TEMPORARY_DIRECTORY} COMMAND_ERROR_IS_FATAL ANY)
