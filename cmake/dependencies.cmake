# Looks for what the parts need. Only {fmt} and threads are required.

find_package(Threads REQUIRED)
if(NOT TARGET fmt::fmt-header-only) # A parent project may have brought its own.
  find_package(fmt 9 REQUIRED)
endif()

# A compiler that has a sysroot of its own, as conda-forge's do, cannot use the headers in /usr/include that
# CMake finds. The validator reads `header` from the scope of the search.
function(sennit_can_include result directory)
  set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
  try_compile(compiles SOURCE_FROM_CONTENT header.c "#include <${header}>\n"
    CMAKE_FLAGS "-DINCLUDE_DIRECTORIES=${directory}" NO_CACHE)
  if(NOT compiles)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()
function(sennit_find_header variable header)
  find_path(${variable} ${header} VALIDATOR sennit_can_include)
endfunction()

find_package(PkgConfig QUIET)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(libfabric QUIET IMPORTED_TARGET libfabric>=1.17)
  pkg_check_modules(pmix QUIET pmix>=3)
endif()
sennit_find_header(VERBS_INCLUDE_DIR infiniband/verbs.h)
sennit_find_header(OPENSSL_HEADERS openssl/cryptoerr.h) # OpenSSL has had this since 1.1.1, and TLS 1.3 too.

if(SENNIT_BUILD_SHMEM OR testing_default)
  find_package(Python3 3.10 QUIET COMPONENTS Interpreter)
endif()
if(SENNIT_BUILD_PYTHON)
  find_package(Python 3.10 QUIET COMPONENTS Interpreter Development.Module)
  if(Python_FOUND)
    execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
      OUTPUT_VARIABLE nanobind_directory ERROR_QUIET OUTPUT_STRIP_TRAILING_WHITESPACE)
    find_package(nanobind 2.10 CONFIG QUIET HINTS ${nanobind_directory})
  endif()
endif()
if(SENNIT_BUILD_CLI OR SENNIT_BUILD_BENCH)
  find_package(CLI11 2.1 CONFIG QUIET)
  find_package(nlohmann_json 3.11 QUIET)
endif()
if(testing_default)
  find_package(GTest CONFIG QUIET)
  find_package(rapidcheck QUIET)
endif()

# The provider is loaded into other people's programs, so it carries its libraries if it can. Many systems
# package their archives apart, or compile them so that they cannot go into a shared library.
include(CheckSourceCompiles)
function(sennit_check_shared_link result source)
  set(CMAKE_REQUIRED_QUIET ON)
  set(CMAKE_POSITION_INDEPENDENT_CODE OFF) # For a program, as this is to CMake, that would add -fPIE.
  set(CMAKE_REQUIRED_FLAGS -fPIC)
  set(CMAKE_REQUIRED_LINK_OPTIONS -shared -Wl,--exclude-libs,ALL)
  set(CMAKE_REQUIRED_LIBRARIES ${ARGN})
  check_source_compiles(CXX "${source}" ${result})
endfunction()

sennit_check_shared_link(SENNIT_CAN_CARRY_RUNTIME "int main() { throw 1; }" -static-libstdc++ -static-libgcc)

if(SENNIT_WITH_SODIUM)
  sennit_find_header(SODIUM_INCLUDE_DIR sodium.h)
  find_library(SODIUM_LIBRARY sodium)
  if(SODIUM_INCLUDE_DIR AND SODIUM_LIBRARY)
    set(sodium_FOUND ON)
    cmake_path(REPLACE_FILENAME SODIUM_LIBRARY libsodium.a OUTPUT_VARIABLE sodium_archive)
    if(EXISTS ${sodium_archive})
      sennit_check_shared_link(SENNIT_CAN_CARRY_SODIUM
        "extern \"C\" int sodium_init(); int main() { return sodium_init(); }" ${sodium_archive} Threads::Threads)
    endif()
  endif()
endif()
