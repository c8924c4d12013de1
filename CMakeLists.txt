cmake_minimum_required(VERSION 3.25)
project(sennit VERSION 0.1.0 DESCRIPTION "A communication library for HPC and AI clusters" LANGUAGES C CXX)

option(BUILD_TESTING "Build the tests" ON)
option(SENNIT_BUILD_BENCH "Build the benchmarks" ${BUILD_TESTING})
option(SENNIT_WERROR "Treat warnings as errors" OFF)
set(SENNIT_SANITIZE "" CACHE STRING "Sanitizers, as given to -fsanitize=")

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

include(GNUInstallDirs)
include(cmake/toolchain.cmake)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(fmt 9 REQUIRED)
pkg_check_modules(libfabric REQUIRED IMPORTED_TARGET GLOBAL libfabric>=1.17)
find_library(SODIUM_ARCHIVE libsodium.a REQUIRED)
find_path(SODIUM_INCLUDE_DIR sodium.h REQUIRED)

add_subdirectory(src)
add_subdirectory(provider)
if(SENNIT_BUILD_BENCH)
  add_subdirectory(bench)
endif()
if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()

install(FILES LICENSE README.md TYPE DOC)
