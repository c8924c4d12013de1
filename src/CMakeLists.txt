# The library's objects, which go into libsennit.so and, statically, into the provider.
add_library(sennit_core OBJECT
  base/bulk_copy.cpp
  base/contact.cpp
  base/crypto.cpp
  base/fd.cpp
  base/ip.cpp
  base/log.cpp
  base/reactor.cpp
  base/resolve.cpp
  base/setting_sources.cpp
  base/settings.cpp
  base/shared_memory.cpp
  base/spelling.cpp
  base/status.cpp
  base/text.cpp
  base/thread.cpp
  base/unix_socket.cpp
  engine/atomics.cpp
  engine/calls.cpp
  engine/canceller.cpp
  engine/channels.cpp
  engine/closer.cpp
  engine/deliveries.cpp
  engine/departures.cpp
  engine/directory.cpp
  engine/engine.cpp
  engine/engine_calls.cpp
  engine/engine_frames.cpp
  engine/engine_remote.cpp
  engine/errands.cpp
  engine/handlers.cpp
  engine/ledger.cpp
  engine/lookups.cpp
  engine/offers.cpp
  engine/overdraft.cpp
  engine/receiver.cpp
  engine/regions.cpp
  engine/requests.cpp
  engine/responder.cpp
  engine/sender.cpp
  engine/survey.cpp
  engine/transfers.cpp
  engine/windows.cpp
  inspection/encoding.cpp
  inspection/hatch.cpp
  inspection/inspect.cpp
  inspection/tables.cpp
  inspection/witness.cpp
  link/hello.cpp
  link/listener.cpp
  link/nic/datagrams.cpp
  link/nic/hub.cpp
  link/nic/lifeline.cpp
  link/nic/lifeline_carrier.cpp
  link/nic/nic_link.cpp
  link/nic/outlet.cpp
  link/nic/packets.cpp
  link/nic/service.cpp
  link/nic/stream.cpp
  link/nic/stream_wireup.cpp
  link/ofi/fabric.cpp
  link/ofi/ofi_carrier.cpp
  link/ofi/ofi_path.cpp
  link/self/self_link.cpp
  link/shm/depot.cpp
  link/shm/doorway.cpp
  link/shm/filler.cpp
  link/shm/inlet.cpp
  link/shm/lifeline.cpp
  link/shm/outlet.cpp
  link/shm/outlet_bulk.cpp
  link/shm/process.cpp
  link/shm/ring_memory.cpp
  link/shm/shared_region.cpp
  link/shm/shm_link.cpp
  link/shm/shm_wireup.cpp
  link/tcp/dial.cpp
  link/tcp/flusher.cpp
  link/tcp/framing.cpp
  link/tcp/inquiries.cpp
  link/tcp/interfaces.cpp
  link/tcp/outlet.cpp
  link/tcp/porch.cpp
  link/tcp/port.cpp
  link/tcp/socket.cpp
  link/tcp/tcp_link.cpp
  link/tcp/tcp_wireup.cpp
  link/verbs/apertures.cpp
  link/verbs/device.cpp
  link/verbs/fetcher.cpp
  link/verbs/library.cpp
  link/verbs/loans.cpp
  link/verbs/ports.cpp
  link/verbs/rc.cpp
  link/verbs/rc_path.cpp
  link/verbs/runner.cpp
  link/verbs/side_pair.cpp
  link/verbs/ud.cpp
  runtime/address_book.cpp
  runtime/attendant.cpp
  runtime/cuda.cpp
  runtime/driver.cpp
  runtime/endpoint.cpp
  runtime/endpoint_impl.cpp
  runtime/exit_drain.cpp
  runtime/links.cpp
  runtime/staging.cpp)
target_include_directories(sennit_core
  PUBLIC ${PROJECT_SOURCE_DIR}/include
  PRIVATE . ${SODIUM_INCLUDE_DIR} ${VERBS_INCLUDE_DIR} ${libfabric_INCLUDE_DIRS})
target_compile_definitions(sennit_core PRIVATE SENNIT_VERSION="${PROJECT_VERSION}")
target_link_libraries(sennit_core
  PRIVATE fmt::fmt-header-only sennit_warnings
  PUBLIC ${SODIUM_ARCHIVE} Threads::Threads ${CMAKE_DL_LIBS})
sennit_optimize_as_one(sennit_core)

add_library(sennit SHARED)
add_library(sennit::sennit ALIAS sennit)
target_link_libraries(sennit PRIVATE sennit_core)
target_include_directories(sennit INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(sennit INTERFACE cxx_std_20)
# It registers handlers for exit and fork, so it must not be unloaded.
target_link_options(sennit PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-z,nodelete)
set_target_properties(sennit PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
sennit_optimize_as_one(sennit)

install(TARGETS sennit EXPORT sennit INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/sennit TYPE INCLUDE)
