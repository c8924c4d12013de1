find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)

# The tests compile the samples themselves, so that an edit to a page needs no new build.
set(tools TEST_CC=${CMAKE_C_COMPILER} TEST_CXX=${CMAKE_CXX_COMPILER} TEST_LIBRARIES=$<TARGET_FILE_DIR:sennit>)
set(suites Coverage Cpp)
if(SENNIT_BUILD_SHMEM)
  list(APPEND tools TEST_SHMEM_HEADERS=${PROJECT_BINARY_DIR}/shmem/include)
  list(APPEND suites C)
endif()
if(SENNIT_HAS_CUDA)
  list(APPEND tools TEST_NVCC=${CMAKE_CUDA_COMPILER} TEST_CUDA_HOST=${CMAKE_CUDA_HOST_COMPILER})
  list(APPEND suites Cuda)
endif()

foreach(suite IN LISTS suites)
  string(TOLOWER docs.samples/${suite} name)
  add_test(NAME ${name} COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/samples_test.py --verbose ${suite})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${tools}" LABELS docs TIMEOUT 400)
endforeach()

add_test(NAME docs.links COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/links_test.py)
set_tests_properties(docs.links PROPERTIES LABELS docs TIMEOUT 60)
