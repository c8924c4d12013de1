# It defines malloc and libc's system call wrappers, so that the library's calls come to it.
sennit_test(faults errnos.cpp injection.cpp party.cpp scenario.cpp second_close_test.cpp sweep_test.cpp trial.cpp)
target_link_libraries(faults PRIVATE sennit_test_support ${CMAKE_DL_LIBS})
set_target_properties(faults PROPERTIES ENABLE_EXPORTS ON)
set_source_files_properties(injection.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_test(NAME faults.imports COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/imports-test
         ${CMAKE_NM} $<TARGET_FILE:sennit> $<TARGET_FILE:faults>)
set_tests_properties(faults.imports PROPERTIES LABELS faults TIMEOUT 60)
