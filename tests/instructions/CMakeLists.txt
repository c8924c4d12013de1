add_executable(instructions windows.cpp)
target_link_libraries(instructions PRIVATE sennit_test_fabric)
add_dependencies(instructions sennit-fi)

set(check ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/check.py $<TARGET_FILE:instructions>
  "${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}, ${CMAKE_SYSTEM_PROCESSOR}, $<CONFIG>")
add_test(NAME instructions COMMAND ${check})
set_tests_properties(instructions PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 180)
add_custom_target(record-instructions COMMAND ${check} --record VERBATIM)
