# Whole jobs under a tight limit on descriptors.

# add_limits_test(KIND TARGET RANKS DESCRIPTORS EXPECTED_OUTPUT [PROPERTY VALUE]...)
function(add_limits_test kind target ranks descriptors expected)
  add_test(NAME limits.${kind}/${ranks}
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run ${kind} $<TARGET_FILE:${target}> ${ranks} ${descriptors})
  set_tests_properties(limits.${kind}/${ranks} PROPERTIES
    PASS_REGULAR_EXPRESSION "${ranks} ${expected}" FAIL_REGULAR_EXPRESSION "sennit\\[|non-zero"
    SKIP_RETURN_CODE 77 RUN_SERIAL ON TIMEOUT 1800 ${ARGN})
endfunction()

if(SENNIT_BUILD_CLI)
  # MPICH's launcher leaves its last rank two of its own descriptors for every rank.
  add_limits_test(mpich sennit-cli 24 136 "ranks got 0 wrong words")
  foreach(mpi mpich openmpi)
    add_limits_test(${mpi} sennit-cli 256 1024 "ranks got 0 wrong words" LABELS full)
  endforeach()
endif()
if(SENNIT_BUILD_SHMEM)
  add_executable(shmem-heaps heaps.c)
  target_link_libraries(shmem-heaps PRIVATE sennit::shmem sennit_warnings)
  add_limits_test(shmem shmem-heaps 12 96 "PEs missed 0 heaps")
  add_limits_test(shmem shmem-heaps 64 1024 "PEs missed 0 heaps" LABELS full)
endif()
