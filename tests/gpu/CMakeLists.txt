add_library(mock-cuda SHARED mock_cuda.cpp)
target_link_libraries(mock-cuda PRIVATE sennit_warnings)
set_target_properties(mock-cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY mock)

sennit_test(staging staging_test.cpp)
target_link_libraries(staging PRIVATE sennit_test_support sennit_test_fabric sennit::shmem mock-cuda)
add_dependencies(staging sennit-fi)

add_executable(device-check device_check.cpp)
target_include_directories(device-check PRIVATE ..)
target_link_libraries(device-check PRIVATE sennit::shmem sennit_warnings Threads::Threads)
add_test(NAME device.host-threads COMMAND device-check)
set_tests_properties(device.host-threads PROPERTIES LABELS threads TIMEOUT 400)
add_test(NAME device.mock-driver COMMAND device-check)
set_tests_properties(device.mock-driver PROPERTIES
  ENVIRONMENT "TEST_GPU_MOCKED=1;LD_LIBRARY_PATH=$<TARGET_FILE_DIR:mock-cuda>" TIMEOUT 400)

if(SENNIT_HAS_CUDA)
  # It needs only the driver and the C library, so that it can be copied to a machine that has a GPU.
  add_executable(sennit-gpu-check gpu_check.cu)
  target_include_directories(sennit-gpu-check PRIVATE ..)
  target_link_libraries(sennit-gpu-check PRIVATE sennit_shmem_core sennit_core)
  target_link_options(sennit-gpu-check PRIVATE -static-libstdc++ -static-libgcc)
  set_target_properties(sennit-gpu-check PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  add_test(NAME device.gpu COMMAND sennit-gpu-check)
  set_tests_properties(device.gpu PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 700)
endif()
