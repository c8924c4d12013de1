foreach(suite measuring reporting)
  add_test(NAME cli.${suite}
    COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/${suite}_test.py --verbose)
  set_tests_properties(cli.${suite} PROPERTIES
    ENVIRONMENT COMMAND_UNDER_TEST=$<TARGET_FILE:sennit-cli> LABELS cli TIMEOUT 180)
endforeach()

# These break things, or use every interface, and so run on private hosts.
function(add_sandboxed_suite suite hosts)
  add_test(NAME cli.${suite}
    COMMAND ${PROJECT_SOURCE_DIR}/tests/interop/sandbox ${hosts}
            $<TARGET_FILE:Python3::Interpreter> -B ${CMAKE_CURRENT_SOURCE_DIR}/${suite}_test.py --verbose)
  set_tests_properties(cli.${suite} PROPERTIES
    ENVIRONMENT COMMAND_UNDER_TEST=$<TARGET_FILE:sennit-cli> LABELS cli TIMEOUT 600 SKIP_RETURN_CODE 77)
endfunction()
add_sandboxed_suite(check 2)
add_sandboxed_suite(doctor 1)
add_sandboxed_suite(looking 1)
add_sandboxed_suite(ping 2)
add_sandboxed_suite(run 2)

foreach(mpi mpich openmpi)
  add_test(NAME cli.fetch-${mpi} COMMAND ${PROJECT_SOURCE_DIR}/scripts/conda-env ${mpi})
  set_tests_properties(cli.fetch-${mpi} PROPERTIES FIXTURES_SETUP conda LABELS cli TIMEOUT 600 SKIP_RETURN_CODE 77)
endforeach()
set_tests_properties(cli.check cli.doctor cli.run PROPERTIES FIXTURES_REQUIRED conda)
set_tests_properties(cli.run PROPERTIES RUN_SERIAL ON)
