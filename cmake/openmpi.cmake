# Finds the Open MPIs for which components can be built: 4.1 and 5.0, with their internal headers. It sets
# sennit_openmpi_versions, and openmpi_VERSION_include_dirs and openmpi_VERSION_libraries for each.

set(SENNIT_OPENMPI_WRAPPERS "mpicc;mpicc.openmpi" CACHE STRING "The mpicc of each Open MPI to build components for")

function(sennit_ask_wrapper variable wrapper question)
  execute_process(COMMAND ${wrapper} --showme:${question}
    OUTPUT_VARIABLE answer ERROR_QUIET OUTPUT_STRIP_TRAILING_WHITESPACE)
  set(${variable} "${answer}" PARENT_SCOPE)
endfunction()

function(sennit_find_openmpi wrapper)
  sennit_ask_wrapper(version ${wrapper} version)
  if(NOT version MATCHES "Open MPI ((4\\.1|5\\.0)\\.[0-9]+)" OR CMAKE_MATCH_1 IN_LIST sennit_openmpi_versions)
    return()
  endif()
  set(version ${CMAKE_MATCH_1})
  foreach(kind incdirs libdirs)
    sennit_ask_wrapper(${kind} ${wrapper} ${kind})
    separate_arguments(${kind} UNIX_COMMAND "${${kind}}")
  endforeach()
  list(TRANSFORM incdirs APPEND /openmpi OUTPUT_VARIABLE internal)
  # The last has stand-ins for the headers that an installation lacks.
  list(APPEND incdirs ${internal} ${pmix_INCLUDE_DIRS} ${PROJECT_SOURCE_DIR}/faces/openmpi/uninstalled)
  find_library(library mpi PATHS ${libdirs} NO_DEFAULT_PATH NO_CACHE)
  set(usable ${library})
  find_library(cuda_support mca_common_cuda PATHS ${libdirs} NO_DEFAULT_PATH NO_CACHE) # Only some builds of 4.1 have it.
  if(cuda_support)
    list(APPEND library ${cuda_support})
  endif()
  set(header ompi/communicator/communicator.h)
  sennit_can_include(usable "${incdirs}")
  if(usable)
    set(sennit_openmpi_versions ${sennit_openmpi_versions} ${version} PARENT_SCOPE)
    set(openmpi_${version}_include_dirs ${incdirs} PARENT_SCOPE)
    set(openmpi_${version}_libraries ${library} PARENT_SCOPE)
  endif()
endfunction()

set(sennit_openmpi_versions "")
if(SENNIT_BUILD_OPENMPI AND NOT CMAKE_CROSSCOMPILING)
  foreach(wrapper IN LISTS SENNIT_OPENMPI_WRAPPERS)
    sennit_find_openmpi(${wrapper})
  endforeach()
endif()
