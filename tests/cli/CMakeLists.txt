find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)
foreach(suite measuring reporting)
  add_test(NAME cli.${suite}
    COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/${suite}_test.py --verbose)
  set_tests_properties(cli.${suite} PROPERTIES
    ENVIRONMENT COMMAND_UNDER_TEST=$<TARGET_FILE:sennit-cli> LABELS cli TIMEOUT 180)
endforeach()
