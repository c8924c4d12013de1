# Each way to get Sennit, the recorded ABI, and the other compiler and architecture.

# add_package_test(NAME SECONDS LABEL COMMAND...)
function(add_package_test name seconds label)
  add_test(NAME package.${name} COMMAND ${ARGN})
  set_tests_properties(package.${name} PROPERTIES
    ENVIRONMENT "CMAKE=${CMAKE_COMMAND};CC=${CMAKE_C_COMPILER};CXX=${CMAKE_CXX_COMPILER}"
    SKIP_RETURN_CODE 77 TIMEOUT ${seconds} LABELS "package;${label}")
endfunction()

set(here ${CMAKE_CURRENT_SOURCE_DIR})
set(parts $<$<BOOL:${SENNIT_BUILD_CLI}>:cli> $<$<BOOL:${SENNIT_BUILD_SHMEM}>:shmem>
  $<$<BOOL:${SENNIT_CAN_CARRY_RUNTIME}>:static-runtime> $<$<BOOL:${SENNIT_CAN_CARRY_SODIUM}>:static-sodium>)
add_package_test(install 300 "" ${here}/install-test ${PROJECT_BINARY_DIR} ${parts})
add_package_test(deb 300 "" ${here}/deb-test ${PROJECT_BINARY_DIR} ${parts})
add_package_test(subproject 300 "" ${here}/subproject-test)
add_package_test(options 300 "" ${here}/options-test)
add_package_test(minimal 900 "" ${here}/minimal-test $<TARGET_FILE_DIR:sennit> $<TARGET_FILE_DIR:hello>)
set_tests_properties(package.minimal PROPERTIES COST 100)
add_package_test(aarch64-ring 300 full ${here}/aarch64-ring-test)
add_package_test(fetch-content 1800 full ${here}/subproject-test --build)
add_package_test(clang 1800 full ${here}/clang-test)
add_package_test(aarch64 1800 full ${here}/aarch64-test)

# Without optimization the library also exports what is otherwise inlined.
if(NOT CMAKE_BUILD_TYPE STREQUAL Release)
  return()
endif()

# Types are compared by their debug information. To have it cheaply, only the files that define the API are
# compiled again. They are the ones that open namespace sennit itself.
get_target_property(sources sennit_core SOURCES)
set(includes "#include \"${here}/abi_roots.cpp\"\n")
foreach(source IN LISTS sources)
  file(STRINGS ${source} opens_namespace REGEX "^namespace sennit(::(inline )?v1)? {")
  if(opens_namespace)
    string(APPEND includes "#include \"${source}\"\n")
  endif()
endforeach()
file(CONFIGURE OUTPUT api.cpp CONTENT "${includes}" @ONLY)

get_target_property(c_api sennit SOURCES)
list(TRANSFORM c_api REPLACE .+ "#include \"\\0\"\n")
list(JOIN c_api "" includes)
file(CONFIGURE OUTPUT c_api.cpp CONTENT "${includes}" @ONLY)

add_library(abi-probe MODULE ${CMAKE_CURRENT_BINARY_DIR}/api.cpp ${CMAKE_CURRENT_BINARY_DIR}/c_api.cpp)
target_include_directories(abi-probe PRIVATE $<TARGET_PROPERTY:sennit_core,INCLUDE_DIRECTORIES>)
target_compile_definitions(abi-probe PRIVATE $<TARGET_PROPERTY:sennit_core,COMPILE_DEFINITIONS>)
target_compile_options(abi-probe PRIVATE -O0 -g)
target_link_options(abi-probe PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/src/exports.map)
set_target_properties(abi-probe PROPERTIES UNITY_BUILD OFF)

string(REGEX MATCH "^[0-9]+" compiler_major ${CMAKE_CXX_COMPILER_VERSION})
string(TOLOWER ${CMAKE_SYSTEM_PROCESSOR}-${CMAKE_CXX_COMPILER_ID}${compiler_major} platform)
set(abi ${Python3_EXECUTABLE} -B ${here}/abi.py ${PROJECT_SOURCE_DIR}/packaging/abi/${platform}
  $<TARGET_FILE:abi-probe> $<TARGET_FILE:sennit>)
if(SENNIT_BUILD_SHMEM)
  list(APPEND abi $<TARGET_FILE:sennit-shmem>)
endif()
add_package_test(abi 300 "" ${abi})
add_custom_target(record-abi COMMAND ${abi} --record VERBATIM)
