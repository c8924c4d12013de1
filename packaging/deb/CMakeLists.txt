# The Debian package, which `cpack` makes from a finished build.

set(CPACK_GENERATOR DEB)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The Sennit project")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_SOURCE_DIR}/finish.cmake)
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_IGNORE_FILES "^${PROJECT_SOURCE_DIR}/(build|\\.git|\\.[a-z_]*cache)(/|$)")

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libs)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
  "Sennit moves tagged messages, active messages, remote reads and writes, and
atomics between processes over shared memory, TCP and RDMA. This package has
its own and its OpenSHMEM libraries with their headers, its libfabric provider,
its components for Open MPI, and the sennit command.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# What is loaded with dlopen, which dpkg-shlibdeps cannot see.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "ibverbs-providers, libibverbs1, libpmix2, libssl3")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "g++, libfabric-bin, openmpi-bin")
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_SOURCE_DIR}/triggers)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
