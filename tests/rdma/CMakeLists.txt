# What runs in the emulated machine that `guest` starts. The sanitizers would be too slow there.
if(SENNIT_SANITIZE OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  return()
endif()

add_executable(rdma choice_test.cpp faults_test.cpp verbs_test.cpp)
set_target_properties(rdma PROPERTIES OUTPUT_NAME rdma-tests)
target_link_libraries(rdma PRIVATE sennit_test_support)

# add_guest_test(NAME SECONDS LABEL COMMAND...)
function(add_guest_test name seconds label)
  add_test(NAME guest.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/guest ${ARGN})
  math(EXPR with_set_up "${seconds} + 300")
  set_tests_properties(guest.${name} PROPERTIES
    ENVIRONMENT GUEST_SECONDS=${seconds} SKIP_RETURN_CODE 77 TIMEOUT ${with_set_up} LABELS "guest;${label}" COST ${seconds})
endfunction()

set(long "Flow.AGibibyte*:Flow.*100000UnwantedSends*:Flow.Uncollected*:Stalled.*100000*")
add_guest_test(rdma 600 rdma $<TARGET_FILE:rdma>)
foreach(link rc ud)
  add_guest_test(conformance/${link} 600 conformance $<TARGET_FILE:conformance> "--gtest_filter=*/${link}:-Full*:${long}")
  string(REPLACE ":" "/${link}:" long_here "${long}/${link}")
  add_guest_test(conformance-long/${link} 900 full $<TARGET_FILE:conformance> "--gtest_filter=${long_here}")
  add_guest_test(kills/${link} 900 full $<TARGET_FILE:process> "--gtest_filter=Kills.*/${link}:-*OfAWholeJob*")
  add_guest_test(threads/${link} 900 full $<TARGET_FILE:threads> "--gtest_filter=Threads.*/${link}")
endforeach()
add_guest_test(conformance/rc_without_pull 900 full
  $<TARGET_FILE:conformance> "--gtest_filter=*/rc_without_pull:-Full*:${long}")
if(SENNIT_BUILD_CLI)
  add_guest_test(bench 300 full ${CMAKE_CURRENT_SOURCE_DIR}/bench-test $<TARGET_FILE:sennit-cli>)
endif()
