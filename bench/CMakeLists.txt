# The fabric benchmark does not link Sennit: libfabric loads it like any other provider.
find_package(CLI11 CONFIG REQUIRED)

add_library(sennit_bench_common STATIC
  common/cache_line.cpp
  common/control.cpp
  common/options.cpp
  common/pages.cpp
  common/payload.cpp
  common/process_pair.cpp
  common/report.cpp
  common/timing.cpp)
target_include_directories(sennit_bench_common PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_features(sennit_bench_common PUBLIC cxx_std_20)
target_link_libraries(sennit_bench_common PUBLIC sennit_warnings PRIVATE CLI11::CLI11)

add_executable(sennit-fabric-bench fabric/endpoint.cpp fabric/main.cpp fabric/provider.cpp)
target_link_libraries(sennit-fabric-bench PRIVATE sennit_bench_common PkgConfig::libfabric)

add_executable(sennit-limits limits/main.cpp limits/ring.cpp limits/socket.cpp)
target_link_libraries(sennit-limits PRIVATE sennit_bench_common)

add_executable(sennit-scale scale/main.cpp)
target_link_libraries(sennit-scale PRIVATE sennit sennit_warnings fmt::fmt-header-only)

set_target_properties(sennit-fabric-bench sennit-limits sennit-scale PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
