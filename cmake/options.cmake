# What is built. Inside another project that is only the library, unless more is asked for, and BUILD_TESTING
# and the build type are that project's own.

set(sennit_testing OFF)
if(PROJECT_IS_TOP_LEVEL)
  option(BUILD_TESTING "Build the tests" ON)
  set(sennit_testing ${BUILD_TESTING})
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
  endif()
endif()

option(SENNIT_BUILD_BENCH "Build the benchmarks" ${sennit_testing})
option(SENNIT_BUILD_CLI "Build the sennit command" ${PROJECT_IS_TOP_LEVEL})
option(SENNIT_BUILD_PROVIDER "Build the libfabric provider" ${PROJECT_IS_TOP_LEVEL})
option(SENNIT_BUILD_SHMEM "Build OpenSHMEM" ${PROJECT_IS_TOP_LEVEL})
option(SENNIT_CUDA_KERNELS "Build the tests and examples that have kernels, if nvcc is found" ${sennit_testing})
option(SENNIT_WERROR "Treat warnings as errors" OFF)
set(SENNIT_SANITIZE "" CACHE STRING "Sanitizers, as given to -fsanitize=")

# The command and the tests load the provider.
if(SENNIT_BUILD_CLI OR sennit_testing)
  set(SENNIT_BUILD_PROVIDER ON)
endif()
