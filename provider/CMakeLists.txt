add_library(sennit-fi MODULE
  address_vector.cpp
  atomics.cpp
  completion_queue.cpp
  counter.cpp
  domain.cpp
  endpoint.cpp
  event_queue.cpp
  fabric.cpp
  hints.cpp
  info.cpp
  memory_region.cpp
  messages.cpp
  provider.cpp
  rma.cpp
  waitable.cpp)
target_compile_definitions(sennit-fi PRIVATE
  SENNIT_VERSION_MAJOR=${PROJECT_VERSION_MAJOR} SENNIT_VERSION_MINOR=${PROJECT_VERSION_MINOR})
target_link_libraries(sennit-fi PRIVATE sennit_core sennit_warnings fmt::fmt-header-only PkgConfig::libfabric)
# It is loaded into other people's programs: it brings its own C++ runtime, shows one symbol, and stays
# loaded for its exit handler. The sanitizers need the shared runtime.
target_link_options(sennit-fi PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-z,nodelete LINKER:-z,defs)
if(NOT SENNIT_SANITIZE)
  target_link_options(sennit-fi PRIVATE -static-libstdc++ -static-libgcc)
endif()
set_target_properties(sennit-fi PROPERTIES
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/libfabric)
sennit_optimize_as_one(sennit-fi)

install(TARGETS sennit-fi LIBRARY DESTINATION lib/libfabric)
