# find_package(sennit) gives sennit::sennit and, if OpenSHMEM was built, sennit::shmem. A project that needs
# the second can ask for COMPONENTS shmem.

include("${CMAKE_CURRENT_LIST_DIR}/sennit-targets.cmake")

foreach(sennit_component IN LISTS sennit_FIND_COMPONENTS)
  if(TARGET sennit::${sennit_component})
    set(sennit_${sennit_component}_FOUND TRUE)
  else()
    set(sennit_${sennit_component}_FOUND FALSE)
    if(sennit_FIND_REQUIRED_${sennit_component})
      set(sennit_FOUND FALSE)
      set(sennit_NOT_FOUND_MESSAGE
        "This Sennit has no component ${sennit_component}. There are sennit and, with SENNIT_BUILD_SHMEM, shmem.")
    endif()
  endif()
endforeach()
unset(sennit_component)
