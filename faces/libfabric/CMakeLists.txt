file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(sennit-fi MODULE ${sources})
target_include_directories(sennit-fi PRIVATE .)
target_compile_definitions(sennit-fi PRIVATE
  SENNIT_VERSION_MAJOR=${PROJECT_VERSION_MAJOR} SENNIT_VERSION_MINOR=${PROJECT_VERSION_MINOR})
if(SENNIT_WITH_SODIUM AND SENNIT_CAN_CARRY_SODIUM)
  target_link_libraries(sennit-fi PRIVATE ${sodium_archive}) # Ahead of the core's shared one.
  target_link_options(sennit-fi PRIVATE LINKER:--as-needed)
endif()
target_link_libraries(sennit-fi PRIVATE sennit_core sennit_warnings fmt::fmt-header-only PkgConfig::libfabric)
# It is loaded into other people's programs: it brings its own C++ runtime, shows one symbol, and stays
# loaded for its exit handler. The sanitizers need the shared runtime.
target_link_options(sennit-fi PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-z,nodelete LINKER:-z,defs)
if(SENNIT_CAN_CARRY_RUNTIME AND NOT SENNIT_SANITIZE)
  target_link_options(sennit-fi PRIVATE -static-libstdc++ -static-libgcc)
endif()
set_target_properties(sennit-fi PROPERTIES
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/libfabric)
sennit_optimize_as_one(sennit-fi)

install(TARGETS sennit-fi LIBRARY DESTINATION lib/libfabric)
