# A project that fetches Sennit and has tests of its own.
cmake_minimum_required(VERSION 3.25)
project(parent LANGUAGES CXX)

if(WITH_TESTS)
  include(CTest)
endif()

include(FetchContent)
FetchContent_Declare(sennit GIT_REPOSITORY ${SENNIT_URL} GIT_TAG main)
FetchContent_MakeAvailable(sennit)

add_executable(hello ${sennit_SOURCE_DIR}/examples/hello.cpp)
target_link_libraries(hello PRIVATE sennit::sennit)
add_test(NAME hello COMMAND hello)
