add_executable(shmem-standard
  standard/atomics.c standard/collectives.c standard/library.c standard/main.c standard/rma.c standard/teams.c
  standard/waits.c)
target_compile_options(shmem-standard PRIVATE -O0 -fno-sanitize=all)
add_executable(shmem-endings endings.c)
foreach(program shmem-standard shmem-endings)
  target_link_libraries(${program} PRIVATE sennit::shmem sennit_warnings Threads::Threads)
  set_target_properties(${program} PROPERTIES C_STANDARD 11 UNITY_BUILD OFF)
endforeach()

sennit_test(pes pes_test.cpp)
target_link_libraries(pes PRIVATE sennit_test_support sennit::shmem)

# add_shmem_test(NAME LINK EXPECTED_OUTPUT COMMAND...)
function(add_shmem_test name link expected)
  add_test(NAME shmem.${name} COMMAND ${ARGN})
  set_tests_properties(shmem.${name} PROPERTIES
    ENVIRONMENT "SENNIT_LINKS=${link};SENNIT_INTERFACES=lo" SKIP_RETURN_CODE 77 TIMEOUT 600 LABELS shmem)
  if(expected)
    set_tests_properties(shmem.${name} PROPERTIES
      PASS_REGULAR_EXPRESSION "${expected}" FAIL_REGULAR_EXPRESSION "sennit\\[;Sanitizer;runtime error")
  endif()
endfunction()

set(launch ${CMAKE_CURRENT_SOURCE_DIR}/launch)
add_shmem_test(standard/alone shm "17 families passed on 1 PEs" shmem-standard)
if(SENNIT_SANITIZE)
  set(launchers mpiexec)
  set(sizes 3)
else()
  set(launchers mpiexec mpirun4)
  set(sizes 1 2 3 8)
endif()
foreach(link shm tcp)
  foreach(launcher IN LISTS launchers)
    foreach(pes IN LISTS sizes)
      add_shmem_test(standard/${launcher}/${link}/${pes} ${link} "17 families passed on ${pes} PEs"
        ${launch} ${launcher} ${pes} $<TARGET_FILE:shmem-standard>)
    endforeach()
  endforeach()
endforeach()
if(SENNIT_SANITIZE)
  return()
endif()

add_shmem_test(halo shm "the halo exchange is right" ${launch} mpiexec 3 $<TARGET_FILE:halo>)
foreach(launcher mpiexec mpirun4 mpirun5)
  add_shmem_test(endings/${launcher} shm "" ${CMAKE_CURRENT_SOURCE_DIR}/launchers-test ${launcher} $<TARGET_FILE:shmem-endings>)
endforeach()
add_shmem_test(oshmem "" "" ${CMAKE_CURRENT_SOURCE_DIR}/oshmem-test
  queries memory locks contexts threads rma ordering atomics old_atomics waits active_sets)
set_tests_properties(shmem.oshmem PROPERTIES LABELS "shmem;full")
