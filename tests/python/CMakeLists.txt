# The package as the build tree has it. Each test has a network of its own, with only loopback.

set(environment PYTHONPATH=${PROJECT_BINARY_DIR}/python PYTHONDONTWRITEBYTECODE=1)
if(SENNIT_SANITIZE)
  # Python is not instrumented, so ASan's runtime has to come first, and it never frees all that it allocates.
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libasan.so OUTPUT_VARIABLE asan OUTPUT_STRIP_TRAILING_WHITESPACE)
  list(APPEND environment LD_PRELOAD=${asan}:libstdc++.so.6 ASAN_OPTIONS=detect_leaks=0 PYTHONMALLOC=malloc)
endif()

# add_python_test(NAME LABEL pytest's arguments...)
function(add_python_test name label)
  add_test(NAME python.${name} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    COMMAND ${PROJECT_SOURCE_DIR}/tests/interop/sandbox 1 env ${environment}
      ${Python_EXECUTABLE} -m pytest -q -p no:cacheprovider ${ARGN})
  set_tests_properties(python.${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900 LABELS "python;${label}")
endfunction()

execute_process(COMMAND ${Python_EXECUTABLE} -c "import numpy, pytest" RESULT_VARIABLE missing ERROR_QUIET)
if(missing)
  message(STATUS "Sennit leaves out the Python package's tests: they need pytest and NumPy")
  return()
endif()

foreach(suite messages memory groups calls lifetime)
  add_python_test(${suite} "" test_${suite}.py)
endforeach()
if(TARGET mock-cuda)
  add_python_test(gpu "" test_gpu.py)
  set_tests_properties(python.gpu PROPERTIES ENVIRONMENT LD_LIBRARY_PATH=$<TARGET_FILE_DIR:mock-cuda>)
endif()
if(NOT SENNIT_SANITIZE)
  add_python_test(manual "" test_manual.py)
  add_python_test(dask "" test_dask.py)
  add_python_test(torch "" test_torch.py -k "not full")
  add_python_test(torch-full full test_torch.py -k full)
  add_python_test(wheel full test_wheel.py)
  set_tests_properties(python.wheel PROPERTIES TIMEOUT 2400)
endif()
