add_executable(sim
  audit.cpp datagram_world.cpp heap.cpp main.cpp network.cpp records.cpp sim_link.cpp sim_nic.cpp resume/wires.cpp workload.cpp
  world.cpp
  collectives/exercise.cpp collectives/groups.cpp collectives/mesh.cpp programs/job.cpp programs/model.cpp programs/program.cpp)
set_target_properties(sim PROPERTIES OUTPUT_NAME sennit-sim)
target_include_directories(sim PRIVATE .. ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(sim PRIVATE sennit_core sennit_warnings fmt::fmt-header-only)
sennit_optimize_as_one(sim)

if(SENNIT_SANITIZE)
  set_target_properties(sim PROPERTIES UNITY_BUILD_BATCH_SIZE 5) # It is built last, and would leave a core idle.
  add_test(NAME sim COMMAND sim 1000000 400)
  add_test(NAME sim.datagrams COMMAND sim 1000000 100 datagrams)
  add_test(NAME sim.programs COMMAND sim 1000000 200 programs)
  add_test(NAME sim.collectives COMMAND sim 1000000 60 collectives)
  add_test(NAME sim.resume COMMAND sim 1000000 100 resume)
  set_tests_properties(sim sim.resume sim.datagrams sim.programs sim.collectives PROPERTIES LABELS fuzz)
else()
  add_test(NAME sim COMMAND sim 0 3000)
  add_test(NAME sim.datagrams COMMAND sim 0 1000 datagrams)
  add_test(NAME sim.incast COMMAND sim 0 20 incast)
  add_test(NAME sim.programs COMMAND sim 0 3000 programs)
  add_test(NAME sim.collectives COMMAND sim 0 600 collectives)
  add_test(NAME sim.resume COMMAND sim 0 1500 resume)
  add_test(NAME sim.scale COMMAND sim 500 6 scale)
  add_test(NAME sim.soak/collectives COMMAND sim 100000 20000 collectives)
  add_test(NAME sim.scale/spread COMMAND sim 4096 1 scale)
  add_test(NAME sim.scale/packed COMMAND sim 4096 64 scale)
  add_test(NAME sim.soak/datagrams COMMAND sim 100000 10000 datagrams)
  set_tests_properties(sim.soak/datagrams sim.soak/collectives sim.scale/spread sim.scale/packed
    PROPERTIES LABELS full TIMEOUT 3600)
  foreach(first 100000 150000)
    add_test(NAME sim.soak/${first} COMMAND sim ${first} 50000)
    add_test(NAME sim.soak/programs/${first} COMMAND sim ${first} 50000 programs)
    add_test(NAME sim.soak/resume/${first} COMMAND sim ${first} 50000 resume)
    set_tests_properties(sim.soak/${first} sim.soak/programs/${first} sim.soak/resume/${first}
      PROPERTIES LABELS full TIMEOUT 3600)
  endforeach()
endif()
