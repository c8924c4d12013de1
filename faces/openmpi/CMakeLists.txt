# Open MPI loads the one component in this folder, whatever its version. That finds the others in a subfolder, if
# they were built for it. `sennit run` looks for the folder from where it is, so it is in a fixed place.
set(folder lib/sennit/openmpi)
file(RELATIVE_PATH to_library ${CMAKE_INSTALL_PREFIX}/${folder} ${CMAKE_INSTALL_FULL_LIBDIR})

function(sennit_add_component target file place)
  add_library(${target} MODULE ${ARGN})
  target_link_libraries(${target} PRIVATE sennit sennit_warnings ${CMAKE_DL_LIBS})
  target_compile_definitions(${target} PRIVATE _GNU_SOURCE)
  set_target_properties(${target} PROPERTIES
    PREFIX "" OUTPUT_NAME ${file} C_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${place})
  install(TARGETS ${target} LIBRARY DESTINATION ${place})
endfunction()

sennit_add_component(sennit-openmpi-loader mca_hook_sennit ${folder} loader.c)
set_target_properties(sennit-openmpi-loader PROPERTIES INSTALL_RPATH $ORIGIN/${to_library})
add_custom_target(sennit-openmpi DEPENDS sennit-openmpi-loader)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX /loader.c$)
foreach(version IN LISTS sennit_openmpi_versions)
  set(target sennit-openmpi-${version})
  sennit_add_component(${target} mca_pml_sennit ${folder}/${version} ${sources})
  add_dependencies(sennit-openmpi ${target})
  target_include_directories(${target} PRIVATE .)
  target_include_directories(${target} SYSTEM PRIVATE ${openmpi_${version}_include_dirs})
  target_link_libraries(${target} PRIVATE ${openmpi_${version}_libraries})
  target_compile_options(${target} PRIVATE -fno-plt -fno-strict-aliasing)
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    target_compile_options(${target} PRIVATE -mcx16) # Open MPI's lists swap 16 bytes.
  endif()
  # Open MPI keeps pointers to a component's classes after it has unloaded it.
  target_link_options(${target} PRIVATE LINKER:-z,nodelete)
  # As one unit, so that the small-message path is inlined across its files.
  set_target_properties(${target} PROPERTIES INSTALL_RPATH $ORIGIN/../${to_library} UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

  # The three share an endpoint, so they are one library under three names.
  set(built ${PROJECT_BINARY_DIR}/${folder}/${version})
  file(MAKE_DIRECTORY ${built})
  foreach(framework coll osc)
    file(CREATE_LINK mca_pml_sennit.so ${built}/mca_${framework}_sennit.so SYMBOLIC)
    install(FILES ${built}/mca_${framework}_sennit.so DESTINATION ${folder}/${version})
  endforeach()
endforeach()
