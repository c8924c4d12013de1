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
  bench.cpp child.cpp doctor.cpp failure.cpp findings.cpp info.cpp inspect.cpp main.cpp output_file.cpp ping.cpp
  printing.cpp run.cpp snapshot_json.cpp text.cpp trial.cpp
  bench/html.cpp bench/json.cpp bench/plan.cpp bench/plot.cpp bench/table.cpp
  doctor/apart.cpp doctor/cuda.cpp doctor/host.cpp doctor/libfabric.cpp doctor/library.cpp doctor/links.cpp
  doctor/mpi.cpp doctor/rdma.cpp doctor/requests.cpp
  ping/causes.cpp ping/client.cpp ping/knock.cpp ping/listener.cpp
  run/launch.cpp run/variables.cpp run/witness.cpp)
target_compile_options(sennit-cli PRIVATE $<$<CONFIG:Release>:-Og>)
target_link_libraries(sennit-cli PRIVATE
  sennit_cli_options sennit_cli_timed CLI11::CLI11 nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
target_include_directories(sennit-cli SYSTEM PRIVATE ${libfabric_INCLUDE_DIRS})

# The command finds these from where it is, both installed and in the build tree. They are therefore in fixed places.
add_dependencies(sennit-cli sennit-fi)
configure_file(run/openmpi-forwarding.conf ${PROJECT_BINARY_DIR}/share/sennit/openmpi-forwarding.conf COPYONLY)
install(FILES run/openmpi-forwarding.conf DESTINATION share/sennit)

file(RELATIVE_PATH library_from_command ${CMAKE_INSTALL_PREFIX}/bin ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(sennit-cli PROPERTIES
  OUTPUT_NAME sennit
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin
  INSTALL_RPATH "$ORIGIN/${library_from_command}"
  UNITY_BUILD_BATCH_SIZE 0)
install(TARGETS sennit-cli DESTINATION bin)
