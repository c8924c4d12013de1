include(GoogleTest)

# Tests are many and short, so the time to compile them matters more than the time to run them.
add_library(sennit_test_options INTERFACE)
target_include_directories(sennit_test_options INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_options(sennit_test_options INTERFACE $<$<CONFIG:Release>:-O1>)
target_link_libraries(sennit_test_options INTERFACE sennit_warnings GTest::gmock GTest::gtest_main ${CMAKE_DL_LIBS})

add_library(sennit_test_support OBJECT support/child.cpp support/job.cpp support/network.cpp support/node.cpp)
target_link_libraries(sennit_test_support PUBLIC sennit sennit_test_options)

# Apart, because loading libfabric takes a fifth of a second.
add_library(sennit_test_fabric OBJECT support/fabric.cpp)
target_link_libraries(sennit_test_fabric PUBLIC sennit sennit_test_options PkgConfig::libfabric)
target_compile_definitions(sennit_test_fabric PRIVATE SENNIT_PROVIDER_DIR="$<TARGET_FILE_DIR:sennit-fi>")

# sennit_test(NAME SOURCE...).
# Suites named Full*, the slowest on ofi, and all on libfabric's tcp run only under --full.
function(sennit_test name)
  add_executable(${name} ${ARGN})
  set_target_properties(${name} PROPERTIES OUTPUT_NAME ${name}-tests)
  set(common NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
  set(long "Full*:Flow.AGibibyte*/ofi_*")
  gtest_discover_tests(${name} TEST_FILTER "-${long}:*/ofi_tcp" ${common} PROPERTIES TIMEOUT 180 LABELS ${name})
  # Discovery takes one label, and ctest matches labels by pattern, so this one counts as both.
  gtest_discover_tests(${name} TEST_FILTER "*/ofi_tcp-${long}" ${common} PROPERTIES TIMEOUT 180 LABELS ${name}-full)
  gtest_discover_tests(${name} TEST_FILTER "${long}" ${common} PROPERTIES TIMEOUT 600 LABELS full RUN_SERIAL ON)
endfunction()

file(GLOB sources CONFIGURE_DEPENDS unit/*.cpp)
sennit_test(unit ${sources})
target_include_directories(unit PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(unit PRIVATE SENNIT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(unit PRIVATE sennit_core sennit_test_options fmt::fmt-header-only rapidcheck)
sennit_optimize_as_one(unit)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS conformance/*.cpp)
sennit_test(conformance ${sources})
sennit_test(threads threads/threads_test.cpp provider/one_sided_test.cpp)
file(GLOB sources CONFIGURE_DEPENDS process/*.cpp)
sennit_test(process ${sources})
file(GLOB sources CONFIGURE_DEPENDS network/*.cpp)
sennit_test(network ${sources})
sennit_test(provider provider/capabilities_test.cpp provider/clients_test.cpp provider/getinfo_test.cpp provider/messages_test.cpp
  provider/scalable_test.cpp)
foreach(suite conformance network process provider threads)
  target_link_libraries(${suite} PRIVATE sennit_test_support)
endforeach()
foreach(suite provider threads)
  target_link_libraries(${suite} PRIVATE sennit_test_fabric)
  add_dependencies(${suite} sennit-fi)
endforeach()

add_executable(c-api c/api_test.c)
target_link_libraries(c-api PRIVATE sennit sennit_warnings)
add_test(NAME c_api COMMAND c-api)

add_test(NAME layers COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/layers/layers_test.py)

add_subdirectory(fuzz)
add_subdirectory(sim)
if(SENNIT_BUILD_SHMEM)
  add_subdirectory(gpu)
  add_subdirectory(shmem)
endif()
add_subdirectory(rdma)

foreach(link shm tcp)
  add_test(NAME examples/${link} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/examples-test $<TARGET_FILE_DIR:hello>)
  set_tests_properties(examples/${link} PROPERTIES ENVIRONMENT SENNIT_LINKS=${link} TIMEOUT 180)
endforeach()

if(SENNIT_BUILD_CLI)
  add_subdirectory(cli)
endif()
if(SENNIT_BUILD_PYTHON)
  add_subdirectory(python)
endif()

# These replace malloc, or load the provider into programs that are not instrumented.
if(NOT SENNIT_SANITIZE)
  sennit_test(hot_path provider/hot_path_test.cpp)
  target_link_libraries(hot_path PRIVATE sennit_test_support sennit_test_fabric)
  add_dependencies(hot_path sennit-fi)
  add_test(NAME model COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/model/check)
  set_tests_properties(model PROPERTIES SKIP_RETURN_CODE 77)
  add_subdirectory(docs)
  add_subdirectory(faults)
  sennit_find_header(VALGRIND_INCLUDE_DIR valgrind/callgrind.h)
  if(VALGRIND_INCLUDE_DIR)
    add_subdirectory(instructions)
  else()
    message(STATUS "Sennit leaves out the instruction budget's test: it needs valgrind")
  endif()
  add_subdirectory(interop)
  add_subdirectory(limits)
  add_subdirectory(package)
endif()
