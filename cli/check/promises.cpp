// A short trial of each promise in docs/guarantees.md that depends on the network.

#include <fmt/format.h>

#include <csignal>
#include <thread>

#include "check/steps.hpp"
#include "measure/payload.hpp"

namespace cli {
namespace {

using namespace std::chrono_literals;
using Buffer = std::vector<std::byte>;

constexpr std::uint64_t kTag = 0x636865636b;  // "check"

void require(bool holds, const std::string& otherwise) {
  if (!holds) throw std::runtime_error(otherwise);
}

sennit::Completion finish(sennit::Endpoint& endpoint, const sennit::Status& posted) {
  std::array<sennit::Completion, 1> done{};
  done[0].status = posted.code();
  while (posted && endpoint.wait(done).empty()) {
  }
  return done[0];
}

void expect(sennit::Endpoint& endpoint, const sennit::Status& posted,
            sennit::Errc wanted = sennit::Errc::ok) {
  const sennit::Errc status = finish(endpoint, posted).status;
  require(status == wanted,
          fmt::format("an operation ended with {:?}, and not {:?}", describe(status), describe(wanted)));
}

void barrier(const End& end) {
  end.side.control.barrier([&] { end.transport.poll(); });
}

Buffer payload(std::size_t size, std::uint64_t seed) {
  Buffer bytes(size);
  bench::fill_payload(bytes, seed);
  return bytes;
}

void receive_payload(sennit::Endpoint& endpoint, sennit::Peer from, std::size_t size, std::uint64_t seed) {
  Buffer bytes(size);
  expect(endpoint, endpoint.receive(from, kTag, bytes));
  bench::check_payload(bytes, seed);
}

/// Another endpoint at each end, for a step that ends it.
bench::ApiTransport connect_another(const End& end) {
  bench::ApiTransport another;
  another.connect(end.side.control);
  return another;
}

Json flood(const End& end) {
  constexpr std::uint64_t kCount = 2000;
  const auto size_of = [](std::uint64_t i) { return i % 200 == 0 ? 1'000'000 : i % 10 == 0 ? 20'000 : i; };
  sennit::Endpoint& endpoint = end.transport.endpoint();
  std::vector<Buffer> messages;
  sennit::Counter sent;
  for (std::uint64_t i = 0; end.side.leader && i < kCount; ++i) {
    const Buffer& message = messages.emplace_back(payload(size_of(i), i));
    sennit::Status posted;
    while ((posted = endpoint.send(end.transport.peer(), kTag, message, {.quiet = true, .counter = &sent})) ==
           sennit::Errc::busy)
      end.transport.poll();
    posted.check();
  }
  while (sent.succeeded < messages.size()) end.transport.poll();
  if (!end.side.leader) std::this_thread::sleep_for(300ms);
  for (std::uint64_t i = 0; !end.side.leader && i < kCount; ++i)
    receive_payload(endpoint, end.transport.peer(), size_of(i), i);
  barrier(end);
  return {};
}

Json one_sided(const End& end) {
  constexpr std::uint64_t kCount = 200;
  sennit::Endpoint& endpoint = end.transport.endpoint();
  const sennit::Peer peer = end.transport.peer();
  const sennit::Allocated own = endpoint.allocate(4096).value();
  const sennit::Key theirs{end.side.control.exchange(static_cast<std::uint64_t>(own.key))};
  const std::uint64_t one = 1;
  const sennit::Atomic add{sennit::AtomicOp::sum, sennit::AtomicType::uint64,
                           std::as_bytes(std::span(&one, 1))};
  std::uint64_t old = 0;
  const sennit::MutableBytes room = std::as_writable_bytes(std::span(&old, 1));
  for (std::uint64_t i = 0; i < kCount; ++i) {
    expect(endpoint, endpoint.fetch_atomic(peer, {theirs}, add, room));
    require(old == i, fmt::format("fetch-add number {} found {}", i, old));
    const Buffer written = payload(2048, i);
    Buffer read(written.size());
    endpoint.put(peer, {theirs, 64}, written, {.quiet = true}).check();
    expect(endpoint, endpoint.get(peer, {theirs, 64}, read));
    require(read == written, "a get has overtaken the put before it");
  }
  barrier(end);
  endpoint.revoke(own.key).check();
  barrier(end);
  expect(endpoint, endpoint.get(peer, {theirs}, room), sennit::Errc::bad_key);
  barrier(end);
  return {};
}

Json close_drains(const End& end) {
  constexpr std::uint64_t kCount = 50;
  bench::ApiTransport another = connect_another(end);
  sennit::Endpoint& endpoint = another.endpoint();
  for (std::uint64_t i = 0; end.side.leader && i < kCount; ++i) another.send(payload(1000, i), kTag);
  if (end.side.leader)
    require(endpoint.close().ok(), "close could not confirm that its messages had arrived");
  if (!end.side.leader) std::this_thread::sleep_for(100ms);
  for (std::uint64_t i = 0; !end.side.leader && i < kCount; ++i)
    receive_payload(endpoint, another.peer(), 1000, i);
  barrier(end);
  return {};
}

Json death(const End& end) {
  sennit::Endpoint& endpoint = end.transport.endpoint();
  end.side.control.barrier();
  if (!end.side.leader) std::raise(SIGKILL);
  expect(endpoint, endpoint.receive(end.transport.peer(), kTag, sennit::MutableBytes(), {.timeout = 10s}),
         sennit::Errc::peer_died);
  return {};
}

}  // namespace

std::span<const Step> promise_steps() {
  static constexpr std::array kSteps{
      Step{"a flood at a busy peer arrives intact and in order", nullptr, flood},
      Step{"one-sided operations take effect once, in order, and not after a revoke", nullptr, one_sided},
      Step{"close delivers what was sent", nullptr, close_drains},
      Step{"a dead peer is an error", nullptr, death}};
  return kSteps;
}

}  // namespace cli
