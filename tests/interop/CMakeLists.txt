# Unmodified MPI libraries and libfabric tools, run over the provider. `ctest -L interop -LE full` is the
# quick subset; `run.py --help` shows how to run a suite, or a part of one, by hand.

# add_interop_test(NAME TIMEOUT seconds [LABELS label...] [LAYOUTS layout...] RUN suite [program...]),
# once for each layout, by default shm, tcp and mixed.
# The timeout leaves room for the downloads and builds that the first test on a cold cache does.
function(add_interop_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" TIMEOUT "LABELS;LAYOUTS;RUN")
  if(NOT arg_LAYOUTS)
    set(arg_LAYOUTS shm tcp mixed)
  endif()
  foreach(layout IN LISTS arg_LAYOUTS)
    add_test(NAME interop.${name}/${layout}
             COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/run.py ${layout} ${arg_RUN}
                     --provider-dir $<TARGET_FILE_DIR:sennit-fi>)
    set_tests_properties(interop.${name}/${layout} PROPERTIES
                         SKIP_RETURN_CODE 77 RUN_SERIAL ON TIMEOUT ${arg_TIMEOUT})
    if(layout MATCHES "^(rc|ud)$") # The emulated machine takes one core, and these take long.
      set_tests_properties(interop.${name}/${layout} PROPERTIES RUN_SERIAL OFF COST ${arg_TIMEOUT})
    endif()
    set_property(TEST interop.${name}/${layout} PROPERTY LABELS interop ${arg_LABELS})
  endforeach()
endfunction()

add_test(NAME interop.proof COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/proof_test.py)
set_tests_properties(interop.proof PROPERTIES LABELS interop TIMEOUT 60)

foreach(suite pingpong pingpong-libfabric2 openmpi4-example openmpi5-example mpich-example)
  add_interop_test(${suite} TIMEOUT 600 RUN ${suite})
endforeach()
# The mixed layout uses both shm and tcp, so the quick tests run these on it alone.
foreach(suite openmpi4-windows openmpi5-windows netpipe)
  add_interop_test(${suite} TIMEOUT 600 LAYOUTS mixed RUN ${suite})
  add_interop_test(${suite} TIMEOUT 600 LABELS full LAYOUTS shm tcp RUN ${suite})
endforeach()
foreach(mpi mpich openmpi5)
  add_interop_test(${mpi}-patterns TIMEOUT 600 LAYOUTS shm tcp RUN ${mpi}-patterns)
  add_interop_test(${mpi}-patterns TIMEOUT 600 LABELS full LAYOUTS mixed RUN ${mpi}-patterns)
endforeach()
add_interop_test(openmpi4-patterns TIMEOUT 600 LABELS full RUN openmpi4-patterns)
foreach(mpi mpich openmpi4 openmpi5)
  if(NOT mpi STREQUAL mpich) # It asks for delivery, so such a send fails: see docs/mpi.md.
    add_interop_test(${mpi}-unreceived TIMEOUT 600 LAYOUTS shm tcp RUN ${mpi}-unreceived)
  endif()
  add_interop_test(${mpi}-busy TIMEOUT 600 LABELS full LAYOUTS shm tcp RUN ${mpi}-busy)
  if(SENNIT_BUILD_SHMEM AND SENNIT_BUILD_CLI AND (SENNIT_WITH_PMIX OR mpi STREQUAL mpich))
    add_interop_test(${mpi}-hybrid-sample TIMEOUT 600 LAYOUTS shm RUN ${mpi}-hybrid-sample)
    add_interop_test(${mpi}-hybrid TIMEOUT 900 LABELS full LAYOUTS shm tcp RUN ${mpi}-hybrid)
    add_interop_test(${mpi}-slurm TIMEOUT 900 LABELS full LAYOUTS shm mixed RUN ${mpi}-slurm)
  endif()
endforeach()
# Configuring MPICH's tests keeps one core busy for most of a minute, so it is done beside other tests.
add_interop_test(mpich-build TIMEOUT 900 LAYOUTS mixed RUN mpich-pt2pt anyall --build-only)
set_tests_properties(interop.mpich-build/mixed PROPERTIES RUN_SERIAL OFF COST 50)
add_interop_test(mpich-pt2pt-sample TIMEOUT 900 LAYOUTS mixed
                 RUN mpich-pt2pt anyall bsend5 cancelanysrc isendself mprobe rcancel rqfreeb sendall)
add_interop_test(mpich-coll-sample TIMEOUT 900 LAYOUTS mixed
                 RUN mpich-coll allred2 alltoallv gather icbarrier nonblocking2)
add_interop_test(mpich-rma-sample TIMEOUT 900 LAYOUTS mixed RUN mpich-rma fetch_and_op_int test1 win_dynamic_acc)

add_interop_test(mpich-example TIMEOUT 900 LAYOUTS ofi rc ud RUN mpich-example)
add_interop_test(hpcc TIMEOUT 900 LAYOUTS rc ud RUN hpcc)

add_interop_test(mpich-pt2pt-sample TIMEOUT 1800 LABELS full LAYOUTS ofi rc ud
                 RUN mpich-pt2pt anyall bsend5 cancelanysrc mprobe sendall)
add_interop_test(fabtests TIMEOUT 1800 LABELS full LAYOUTS shm tcp RUN fabtests)
add_interop_test(hpcc TIMEOUT 900 LABELS full RUN hpcc)
add_interop_test(mpich-pt2pt TIMEOUT 3600 LABELS full RUN mpich-pt2pt)
add_interop_test(mpich-coll TIMEOUT 3600 LABELS full RUN mpich-coll)
add_interop_test(mpich-rma TIMEOUT 3600 LABELS full LAYOUTS shm tcp RUN mpich-rma --skip-long)
add_interop_test(mpich-threads TIMEOUT 3600 LABELS full LAYOUTS shm tcp RUN mpich-threads --skip-long)

# The system's Open MPI on Sennit's components, and one for which there are none.
if(SENNIT_BUILD_CLI)
  add_interop_test(openmpi5-fallback TIMEOUT 600 LAYOUTS shm RUN openmpi5-fallback)
endif()
if(SENNIT_BUILD_CLI AND SENNIT_BUILD_OPENMPI)
  add_interop_test(components TIMEOUT 600 RUN components)
  add_interop_test(components-gpu TIMEOUT 600 LAYOUTS mixed RUN components-gpu)
  add_interop_test(components-patterns TIMEOUT 600 LAYOUTS shm tcp RUN components-patterns)
  add_interop_test(unsteady-hpcc TIMEOUT 900 LAYOUTS mixed RUN unsteady-hpcc)
  foreach(suite hpcc unreceived busy)
    add_interop_test(components-${suite} TIMEOUT 900 LABELS full LAYOUTS shm tcp RUN components-${suite})
  endforeach()
  foreach(list pt2pt coll datatype rma)
    foreach(ranks 2 5)
      add_interop_test(components-${list}-${ranks} TIMEOUT 3600 LABELS full LAYOUTS shm tcp
                       RUN mpich-${list} --components --ranks ${ranks} --skip-long)
    endforeach()
  endforeach()
endif()
