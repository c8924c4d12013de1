#include "setup/joining.hpp"

#include <fmt/format.h>

#include <fstream>

#include "collective/collectives.hpp"
#include "memory/heap.hpp"
#include "setup/environment.hpp"
#include "setup/fork.hpp"
#include "setup/program.hpp"

namespace sennit::shmem {
namespace {

/// What a PE tells the others. It is all zero if the PE could not start.
struct PeInfo {
  std::array<std::byte, Address::size> address;
  std::uint64_t host;
  std::uint64_t heap_size;
  std::uint64_t lead;
  std::uint64_t program_digest;
  std::array<char, 64> program_path;  ///< The end of it, padded with zeros.

  [[nodiscard]] std::string program() const {
    return {program_path.begin(), std::ranges::find(program_path, '\0')};
  }
};

std::uint64_t host_id() {
  std::string boot;
  std::getline(std::ifstream("/proc/sys/kernel/random/boot_id"), boot);
  return std::hash<std::string>()(boot);
}

Result<std::unique_ptr<Job>> open_job(int me, PeInfo& info) {
  const Result<Environment> environment = Environment::read();
  if (!environment) return environment.status();
  if (me == 0) environment->print();
  if (Status guarded = guard_against_fork(); !guarded) return guarded;
  const Result<Duration> stall_warning = read_stall_warning();
  if (!stall_warning) return stall_warning.status();
  // The endpoint would report the same waits, but cannot name the PEs.
  EndpointOptions options{.settings = {{stall_setting, "inf"}}, .background_progress = true};
  if (environment->debug) options.settings["SENNIT_LOG"] = "info";
  Result<Endpoint> endpoint = Endpoint::open(options);
  if (!endpoint) return endpoint.status();
  auto it = std::make_unique<Job>(std::move(*endpoint));
  it->takes_gpu_buffers = takes_gpu_buffers();
  it->stall_warning = *stall_warning;

  const std::size_t size = Allocator::in_grains(std::max<std::size_t>(environment->heap_size, 1));
  const Result<Allocated> region =
      it->endpoint.allocate(size + most_alignment, {.sparse = true, .key = heap_key});
  if (!region)
    return Status(region.status().code(),
                  fmt::format("cannot make a heap of SHMEM_SYMMETRIC_SIZE: {}", region.status().message()));
  const std::size_t lead = -reinterpret_cast<std::uintptr_t>(region->memory.data()) % most_alignment;
  it->heap = {region->memory.subspan(lead, size), heap_key};
  it->allocator = Allocator(it->heap.memory);
  const Program program = Program::inspect();
  it->data = program.segments;
  for (const Segment& segment : it->data) {
    const auto exposed =
        it->endpoint.expose(segment.memory, {.writable = segment.writable, .key = segment.key});
    if (!exposed) return exposed.status();
  }
  info = {{}, host_id(), environment->heap_size, lead, program.digest, {}};
  const std::size_t room = info.program_path.size();
  const std::string& path = program.path;
  (path.size() <= room ? path : "..." + path.substr(path.size() + 3 - room))
      .copy(info.program_path.data(), room);
  std::ranges::copy(it->endpoint.address().bytes(), info.address.begin());
  return it;
}

Status add_pes(Job& it, const std::vector<PeInfo>& all) {
  static const std::atomic<std::uint32_t> never_shut{0};
  for (int pe = 0; pe < it.size; ++pe) {
    const PeInfo& info = all[static_cast<std::size_t>(pe)];
    const Result<Address> address = Address::from_bytes(info.address);
    if (!address)
      return {Errc::peer_unreachable, fmt::format("PE {} could not start; its own message says why", pe)};
    if (info.heap_size != all[0].heap_size)
      return {Errc::invalid_argument,
              fmt::format("PEs 0 and {} have different values of SHMEM_SYMMETRIC_SIZE", pe)};
    if (info.program_digest != all[0].program_digest)
      return {Errc::invalid_argument,
              fmt::format("PE 0 runs {} and PE {} runs {}, which are different executables, so their global "
                          "variables would not match; build one and start it on every PE",
                          all[0].program(), pe, info.program())};
    const Result<Peer> peer = it.endpoint.add_peer(*address);
    if (!peer) return peer.status();
    it.pes.push_back({*peer, info.lead});
    // Only PEs know the address, so only they become peers.
    it.pe_of_peer.resize(all.size());
    it.pe_of_peer.at(static_cast<std::size_t>(*peer)) = pe;
  }
  it.pe(it.me).heap = it.heap.memory.data();
  it.pe(it.me).mapping = {{}, {&never_shut, 0}, {&never_shut, 0}};
  return {};
}

/// A first access brings a heap that can be mapped.
Outcome map_heaps(Job& it, const std::vector<int>& locals) {
  Context own(SHMEM_TEAM_WORLD, it.world);
  std::vector<std::byte> ignored(locals.size());
  for (std::size_t i = 0; i < locals.size(); ++i)
    (void)get(&own, &ignored[i], &it.heap.memory.back(), 1, locals[i], Mode::deferred);
  if (const Outcome reached = quiet(&own); !reached) return reached;
  for (const int number : locals) {
    Pe& pe = it.pe(number);
    if (Result<Mapped> mapped = it.endpoint.map(pe.peer, heap_key)) {
      pe.mapping = std::move(*mapped);
      pe.heap = pe.mapping.memory.data() + pe.lead;
    }
  }
  return {};
}

/// It is those that have all mapped each other and no more, or else this PE alone.
Outcome find_shared_team(Job& it) {
  auto members = std::make_shared<std::vector<int>>();
  std::uint64_t digest = 0;
  for (int pe = 0; pe < it.size; ++pe) {
    if (it.pe(pe).heap == nullptr) continue;
    members->push_back(pe);
    digest = derive_tag(digest, {static_cast<std::uint64_t>(pe)});
  }
  std::vector<std::uint64_t> digests(it.pes.size());
  if (const Outcome told = collect_equal(it.world, digests.data(), &digest, sizeof digest); !told)
    return told;
  if (std::ranges::count(digests, digest) != std::ssize(*members)) *members = {it.me};
  it.shared = {0, 1, static_cast<int>(members->size()), -1, shared_tag, members};
  it.shared.me = it.shared.member_of(it.me);
  return {};
}

Status meet(std::unique_ptr<Job> job, int me, const PeInfo& own, const std::vector<PeInfo>& all) {
  const auto size = static_cast<int>(all.size());
  Job& it = *job;
  it.me = me;
  it.size = size;
  it.world = {0, 1, size, me, world_tag};
  if (all[static_cast<std::size_t>(me)].address != own.address)
    return {Errc::invalid_argument, "the exchange has not put this PE's bytes in its place"};
  if (Status added = add_pes(it, all); !added) return added;
  if (Status started = it.failures.start(); !started) return started;
  if (Status started = it.ending.start(); !started) return started;

  std::vector<int> locals;
  for (int pe = 0; pe < size; ++pe) {
    if (pe != me && all[static_cast<std::size_t>(pe)].host == own.host) locals.push_back(pe);
  }
  set_running(&it);
  Outcome outcome = map_heaps(it, locals);
  if (outcome) outcome = find_shared_team(it);
  if (outcome) return set_running(job.release()), Status();
  set_running(nullptr);
  // The others must see a failure, and this PE must not wait for them to take its messages.
  it.endpoint.abort();
  return {Errc::peer_unreachable, fmt::format("PE {} {}", outcome.pe, outcome.why)};
}

}  // namespace

Status explained(Status status) {
  if (!status) {
    log(LogLevel::error, status.message());
    hand_over_output();
  }
  return status;
}

Status join(int me, int size, const Allgather& allgather) {
  PeInfo own{};
  Result<std::unique_ptr<Job>> opened = open_job(me, own);
  // Before the exchange: after it, another PE may exit and the launcher kill this one.
  Status ready = explained(opened.status());
  std::vector<PeInfo> all(static_cast<std::size_t>(size));
  const Status exchanged = call_with_stall_report(
      me, "at start-up for the other PEs to call shmem_init",
      [&] { return allgather(std::as_bytes(std::span(&own, 1)), std::as_writable_bytes(std::span(all))); });
  if (!ready) return ready;
  return explained(exchanged ? meet(std::move(*opened), me, own, all) : exchanged);
}

}  // namespace sennit::shmem
