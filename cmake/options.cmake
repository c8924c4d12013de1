# What the user can choose. Inside another project only the library is built, unless more is asked for, and
# BUILD_TESTING and the build type are that project's own.

# A part is ON, OFF, or AUTO: built if what it needs is found. parts.cmake decides.
function(sennit_part_option name default description)
  if(NOT DEFINED ${name}) # A parent project may have set it as a plain variable.
    set(${name} ${default} CACHE STRING "${description}: AUTO, ON or OFF")
    set_property(CACHE ${name} PROPERTY STRINGS AUTO ON OFF)
  endif()
endfunction()

set(top_level_default OFF)
set(testing_default OFF)
if(PROJECT_IS_TOP_LEVEL)
  set(top_level_default AUTO)
  sennit_part_option(BUILD_TESTING AUTO "Build the tests")
  if(BUILD_TESTING)
    set(testing_default AUTO)
  endif()
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
  endif()
endif()

sennit_part_option(SENNIT_BUILD_BENCH ${testing_default} "Build the benchmarks")
sennit_part_option(SENNIT_BUILD_CLI ${top_level_default} "Build the sennit command")
sennit_part_option(SENNIT_BUILD_OPENMPI ${top_level_default} "Build the components for Open MPI")
sennit_part_option(SENNIT_BUILD_PROVIDER ${top_level_default} "Build the libfabric provider")
sennit_part_option(SENNIT_BUILD_PYTHON ${testing_default} "Build the Python package, in the build tree")
sennit_part_option(SENNIT_BUILD_SHMEM ${top_level_default} "Build OpenSHMEM")
sennit_part_option(SENNIT_WITH_OFI AUTO "Build the ofi link")
sennit_part_option(SENNIT_WITH_PMIX AUTO "Let OpenSHMEM start under PMIx")
sennit_part_option(SENNIT_WITH_SODIUM AUTO "Support SENNIT_KEY")
sennit_part_option(SENNIT_WITH_OPENSSL AUTO "Support SENNIT_KEY between hosts")
sennit_part_option(SENNIT_WITH_VERBS AUTO "Build the rc and ud links")
option(SENNIT_CUDA_KERNELS "Build the tests and examples that have kernels, if nvcc is found" ON)
option(SENNIT_WERROR "Treat warnings as errors" OFF)
set(SENNIT_SANITIZE "" CACHE STRING "Sanitizers, as given to -fsanitize=")

# A project that asks for the command expects `sennit run` to work.
if(SENNIT_BUILD_CLI AND NOT SENNIT_BUILD_PROVIDER AND NOT PROJECT_IS_TOP_LEVEL)
  set(SENNIT_BUILD_PROVIDER AUTO)
endif()
