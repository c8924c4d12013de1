# The library's objects, which go into libsennit.so and, statically, into the provider.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(sennit_core OBJECT ${sources})
target_include_directories(sennit_core
  PUBLIC ${PROJECT_SOURCE_DIR}/include
  PRIVATE . ${SODIUM_INCLUDE_DIR} ${VERBS_INCLUDE_DIR} ${libfabric_INCLUDE_DIRS})
target_compile_definitions(sennit_core PRIVATE SENNIT_VERSION="${PROJECT_VERSION}")
target_link_libraries(sennit_core
  PRIVATE fmt::fmt-header-only sennit_warnings
  PUBLIC ${SODIUM_ARCHIVE} Threads::Threads ${CMAKE_DL_LIBS})
sennit_optimize_as_one(sennit_core)

add_library(sennit SHARED)
add_library(sennit::sennit ALIAS sennit)
target_link_libraries(sennit PRIVATE sennit_core)
target_include_directories(sennit INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(sennit INTERFACE cxx_std_20)
# It registers handlers for exit and fork, so it must not be unloaded.
target_link_options(sennit PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-z,nodelete)
set_target_properties(sennit PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
sennit_optimize_as_one(sennit)

install(TARGETS sennit EXPORT sennit INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/sennit TYPE INCLUDE)
