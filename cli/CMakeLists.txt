find_package(CLI11 CONFIG REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)

add_library(sennit_cli_options INTERFACE)
target_include_directories(sennit_cli_options INTERFACE .)
target_link_libraries(sennit_cli_options INTERFACE sennit sennit_bench_common fmt::fmt-header-only)

# Only what is timed is worth the time that full optimization takes.
add_library(sennit_cli_timed OBJECT
  bench/cases.cpp bench/first_message.cpp bench/many_to_one.cpp bench/meeting.cpp bench/process.cpp
  bench/session.cpp bench/sweep.cpp)
target_link_libraries(sennit_cli_timed PRIVATE sennit_cli_options)

add_executable(sennit-cli
  bench.cpp failure.cpp main.cpp output_file.cpp text.cpp
  bench/html.cpp bench/json.cpp bench/plan.cpp bench/plot.cpp bench/table.cpp)
target_compile_options(sennit-cli PRIVATE $<$<CONFIG:Release>:-Og>)
target_link_libraries(sennit-cli PRIVATE sennit_cli_options sennit_cli_timed CLI11::CLI11 nlohmann_json::nlohmann_json)

file(RELATIVE_PATH library_from_command ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(sennit-cli PROPERTIES
  OUTPUT_NAME sennit
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin
  INSTALL_RPATH "$ORIGIN/${library_from_command}"
  UNITY_BUILD_BATCH_SIZE 0)
install(TARGETS sennit-cli)
