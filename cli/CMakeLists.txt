add_library(sennit_cli_options INTERFACE)
target_link_libraries(sennit_cli_options INTERFACE sennit sennit_measure fmt::fmt-header-only)

# Only what is timed is worth the time that full optimization takes.
set(timed bench/cases.cpp bench/first_message.cpp bench/many_to_one.cpp bench/meeting.cpp bench/process.cpp
  bench/session.cpp bench/sweep.cpp check/speeds.cpp)
add_library(sennit_cli_timed OBJECT ${timed})
target_link_libraries(sennit_cli_timed PRIVATE sennit_cli_options nlohmann_json::nlohmann_json)

file(GLOB_RECURSE sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.cpp)
list(REMOVE_ITEM sources ${timed})
list(FILTER sources EXCLUDE REGEX ^measure/)
if(NOT SENNIT_BUILD_PROVIDER)
  list(REMOVE_ITEM sources doctor/libfabric.cpp doctor/mpi.cpp doctor/requests.cpp)
endif()
add_executable(sennit-cli ${sources})
target_compile_options(sennit-cli PRIVATE $<$<CONFIG:Release>:-Og>)
target_link_libraries(sennit-cli PRIVATE
  sennit_cli_options sennit_cli_timed CLI11::CLI11 nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
add_dependencies(sennit-cli sennit-openmpi)
if(SENNIT_BUILD_SHMEM)
  target_link_libraries(sennit-cli PRIVATE sennit-shmem)
else()
  target_compile_definitions(sennit-cli PRIVATE SENNIT_WITHOUT_SHMEM)
endif()
if(SENNIT_BUILD_PROVIDER)
  target_include_directories(sennit-cli SYSTEM PRIVATE ${libfabric_INCLUDE_DIRS})
  add_dependencies(sennit-cli sennit-fi)
else()
  target_compile_definitions(sennit-cli PRIVATE SENNIT_WITHOUT_PROVIDER)
endif()

# The command finds this and the provider from where it is, both installed and in the build tree. They are
# therefore in fixed places.
configure_file(run/openmpi-forwarding.conf ${PROJECT_BINARY_DIR}/share/sennit/openmpi-forwarding.conf COPYONLY)
install(FILES run/openmpi-forwarding.conf DESTINATION share/sennit)

file(RELATIVE_PATH library_from_command ${CMAKE_INSTALL_PREFIX}/bin ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(sennit-cli PROPERTIES
  OUTPUT_NAME sennit
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin
  INSTALL_RPATH "$ORIGIN/${library_from_command}"
  UNITY_BUILD_BATCH_SIZE 0)
install(TARGETS sennit-cli DESTINATION bin)
