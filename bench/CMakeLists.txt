add_library(sennit_bench_common STATIC common/options.cpp common/process_pair.cpp common/report.cpp)
target_include_directories(sennit_bench_common PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(sennit_bench_common PUBLIC sennit_measure PRIVATE CLI11::CLI11)

# It does not link Sennit: libfabric loads that like any other provider.
add_executable(sennit-fabric-bench fabric/endpoint.cpp fabric/main.cpp fabric/provider.cpp fabric/window.cpp)
target_link_libraries(sennit-fabric-bench PRIVATE sennit_bench_common PkgConfig::libfabric)

add_executable(sennit-api-bench api/main.cpp)
target_link_libraries(sennit-api-bench PRIVATE sennit_bench_common sennit)

add_executable(sennit-batch-bench api/batches.cpp)
target_link_libraries(sennit-batch-bench PRIVATE sennit_bench_common sennit)

add_executable(sennit-limits limits/copying.cpp limits/main.cpp limits/ring.cpp limits/socket.cpp)
target_link_libraries(sennit-limits PRIVATE sennit_bench_common)
find_package(OpenSSL 1.1.1 QUIET)
if(SENNIT_WITH_OPENSSL AND OpenSSL_FOUND)
  target_sources(sennit-limits PRIVATE limits/tls.cpp)
  target_compile_definitions(sennit-limits PRIVATE SENNIT_WITH_TLS_LIMIT)
  target_link_libraries(sennit-limits PRIVATE OpenSSL::SSL)
endif()

add_executable(sennit-rails-bench rails/main.cpp)
target_link_libraries(sennit-rails-bench PRIVATE sennit sennit_warnings fmt::fmt-header-only)

add_executable(sennit-scale scale/main.cpp)
target_link_libraries(sennit-scale PRIVATE sennit sennit_warnings fmt::fmt-header-only)

set_target_properties(sennit-api-bench sennit-batch-bench sennit-fabric-bench sennit-limits sennit-rails-bench sennit-scale
  PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

if(SENNIT_BUILD_SHMEM)
  add_executable(sennit-shmem-bench EXCLUDE_FROM_ALL shmem/main.cpp)
  target_link_libraries(sennit-shmem-bench PRIVATE sennit_bench_common sennit::shmem CLI11::CLI11)
endif()

# The peers' programs are built against the environments of scripts/conda-env, and only when asked for by name.
set(SENNIT_MPICH_PREFIX "" CACHE PATH "Where MPICH and UCX are, for scripts/compare")
set(SENNIT_OPENMPI_PREFIX "" CACHE PATH "Where Open MPI is, for scripts/compare")

function(sennit_peer_bench name prefix libraries)
  add_executable(${name} EXCLUDE_FROM_ALL ${ARGN})
  target_include_directories(${name} SYSTEM PRIVATE ${prefix}/include)
  list(TRANSFORM libraries REPLACE ".+" "${prefix}/lib/lib\\0.so")
  target_link_libraries(${name} PRIVATE sennit_bench_common ${libraries})
  # What those libraries need is in their own prefix, and may be newer than the system's.
  target_link_options(${name} PRIVATE LINKER:--allow-shlib-undefined)
endfunction()

if(SENNIT_MPICH_PREFIX)
  sennit_peer_bench(sennit-ucx-bench ${SENNIT_MPICH_PREFIX} "ucp;ucs" ucx/main.cpp ucx/window.cpp ucx/worker.cpp)
  sennit_peer_bench(sennit-mpich-bench ${SENNIT_MPICH_PREFIX} mpi mpi/main.cpp mpi/no_yield.cpp mpi/rank_pair.cpp)
  sennit_peer_bench(sennit-mpich-stencil ${SENNIT_MPICH_PREFIX} mpi mpi/stencil.cpp)
endif()
set(system_open_mpi /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/openmpi)
if(SENNIT_OPENMPI_PREFIX AND EXISTS ${system_open_mpi}/include/shmem.h)
  sennit_peer_bench(sennit-oshmem4-bench ${system_open_mpi} "oshmem;mpi" shmem/main.cpp)
  target_compile_definitions(sennit-oshmem4-bench PRIVATE OMPI_SKIP_MPICXX)
endif()
if(SENNIT_OPENMPI_PREFIX)
  sennit_peer_bench(sennit-oshmem-bench ${SENNIT_OPENMPI_PREFIX} "oshmem;mpi" shmem/main.cpp)
  sennit_peer_bench(sennit-openmpi-bench ${SENNIT_OPENMPI_PREFIX} mpi mpi/main.cpp mpi/rank_pair.cpp)
  sennit_peer_bench(sennit-openmpi-stencil ${SENNIT_OPENMPI_PREFIX} mpi mpi/stencil.cpp)
endif()
if(EXISTS ${system_open_mpi}/include/mpi.h)
  sennit_peer_bench(sennit-mpi-kernels ${system_open_mpi} mpi mpi/kernels.cpp mpi/rank_pair.cpp)
endif()
