# A project that uses an installed Sennit. It sets no C++ standard: the target must bring that.
cmake_minimum_required(VERSION 3.16)
project(consumer LANGUAGES C CXX)

find_package(sennit ${WANTED_VERSION} REQUIRED COMPONENTS sennit ${WANTED_COMPONENTS})

add_executable(hello ../../../examples/hello.cpp)
target_link_libraries(hello PRIVATE sennit::sennit)

if(sennit_shmem_FOUND)
  add_executable(halo ../../../examples/shmem/halo.c)
  target_link_libraries(halo PRIVATE sennit::shmem)
endif()
