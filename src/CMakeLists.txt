# The library's objects, which go into libsennit.so and, statically, into the provider.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
if(NOT SENNIT_WITH_VERBS)
  list(FILTER sources EXCLUDE REGEX "/link/verbs/(rc/)?[^/]*$")
endif()
if(NOT SENNIT_WITH_OFI)
  list(FILTER sources EXCLUDE REGEX /link/ofi/[^/]*$)
endif()
# The reduction kernels gain nothing from being optimized with the rest, and each link would pay for that. With
# no fused multiply-add, every CPU rounds alike.
set_source_files_properties(collective/combine.cpp PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS "-fno-lto;-ftree-slp-vectorize;-ffp-contract=off")
add_library(sennit_core OBJECT ${sources})
target_include_directories(sennit_core PUBLIC ${PROJECT_SOURCE_DIR}/include PRIVATE .)
target_compile_definitions(sennit_core PRIVATE SENNIT_VERSION="${PROJECT_VERSION}")
target_link_libraries(sennit_core
  PRIVATE fmt::fmt-header-only sennit_warnings
  PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
sennit_optimize_as_one(sennit_core)

function(sennit_compile_with dependency)
  if(SENNIT_WITH_${dependency})
    target_include_directories(sennit_core SYSTEM PRIVATE ${ARGN})
  else()
    target_compile_definitions(sennit_core PRIVATE SENNIT_WITHOUT_${dependency})
  endif()
endfunction()
# libfabric, libibverbs and OpenSSL are loaded when a link needs them, so the build takes only their headers.
sennit_compile_with(OFI ${libfabric_INCLUDE_DIRS})
sennit_compile_with(VERBS ${VERBS_INCLUDE_DIR})
sennit_compile_with(OPENSSL ${OPENSSL_HEADERS})
sennit_compile_with(SODIUM ${SODIUM_INCLUDE_DIR})
if(SENNIT_WITH_SODIUM)
  target_link_libraries(sennit_core PUBLIC ${SODIUM_LIBRARY})
endif()

# The C API is in the library itself, so that its calls can take in the C++ ones.
file(GLOB c_api CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/faces/c/*.cpp)
add_library(sennit SHARED ${c_api})
add_library(sennit::sennit ALIAS sennit)
target_link_libraries(sennit PRIVATE sennit_core sennit_warnings)
target_include_directories(sennit INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(sennit INTERFACE cxx_std_20)
# It registers handlers for exit and fork, so it must not be unloaded.
target_link_options(sennit PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-z,nodelete)
set_target_properties(sennit PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${sennit_soversion}
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
sennit_optimize_as_one(sennit)

install(TARGETS sennit EXPORT sennit INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/sennit TYPE INCLUDE)
