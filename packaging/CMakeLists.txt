# What an installation has beside the programs, libraries and headers. Every path in it is relative, so a
# prefix can be moved.

include(CMakePackageConfigHelpers)
set(cmake_directory ${CMAKE_INSTALL_LIBDIR}/cmake/sennit)
install(EXPORT sennit NAMESPACE sennit:: FILE sennit-targets.cmake DESTINATION ${cmake_directory})
write_basic_package_version_file(sennit-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES sennit-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/sennit-config-version.cmake DESTINATION ${cmake_directory})

function(install_pkg_config NAME DESCRIPTION headers)
  file(RELATIVE_PATH TO_HEADERS ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${headers})
  configure_file(library.pc.in ${NAME}.pc @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${NAME}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()
install_pkg_config(sennit "${PROJECT_DESCRIPTION}" ${CMAKE_INSTALL_FULL_INCLUDEDIR})
if(SENNIT_BUILD_SHMEM)
  install_pkg_config(sennit-shmem "OpenSHMEM over Sennit" ${CMAKE_INSTALL_FULL_INCLUDEDIR}/sennit/shmem)
endif()

# Each manual page goes with the part that it describes.
if(SENNIT_BUILD_CLI)
  install(FILES ../man/sennit.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()
if(SENNIT_BUILD_SHMEM)
  install(FILES ../man/sennit-oshcc.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()
if(SENNIT_BUILD_PROVIDER)
  install(FILES ../man/fi_sennit.7 DESTINATION ${CMAKE_INSTALL_MANDIR}/man7)
endif()

install(FILES ../LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR})
if(PROJECT_IS_TOP_LEVEL)
  # Laid out as in the source, for the links between them.
  install(FILES ../README.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
  install(DIRECTORY ../docs ../examples DESTINATION ${CMAKE_INSTALL_DOCDIR} PATTERN CMakeLists.txt EXCLUDE)
  add_subdirectory(deb)
endif()
