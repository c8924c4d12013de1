// The frame for the fragments of docs/api.md and docs/collectives.md: what each takes for granted, and what
// it must have done.

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <sennit/sennit.hpp>
#include <sstream>

namespace {

using namespace std::chrono_literals;

void expect(bool holds, const char* promise) {
  if (holds) return;
  std::fprintf(stderr, "expected that %s\n", promise);
  std::exit(1);
}

sennit::Bytes bytes_of(const std::uint64_t& word) { return std::as_bytes(std::span(&word, 1)); }
sennit::MutableBytes room_of(std::uint64_t& word) { return std::as_writable_bytes(std::span(&word, 1)); }

sennit::Endpoint open_passive() { return sennit::Endpoint::open({.background_progress = true}).value(); }

sennit::Completion next_success(sennit::Endpoint& endpoint) {
  sennit::Completion done;
  expect(!endpoint.wait({&done, 1}, 20s).empty(), "an operation completes");
  sennit::Status(done.status).check();
  return done;
}

void one_sided_operations() {
  std::array<std::uint64_t, 2> words{5, 0};
  auto target = open_passive();
  auto initiator = sennit::Endpoint::open().value();
  const sennit::Peer peer = initiator.add_peer(target.address()).value();
  const std::uint64_t offset = 8, value = 99, unit = 1;
  std::uint64_t fetched = 0;
  const sennit::MutableBytes memory = std::as_writable_bytes(std::span(words)), old = room_of(fetched);
  const sennit::Bytes bytes = bytes_of(value), one = bytes_of(unit);
  int job = 0;

#include "api/one-sided-operations"

  const std::array ended{next_success(initiator), next_success(initiator)};
  const auto put = std::ranges::find(ended, sennit::Operation::put, &sennit::Completion::operation);
  expect(put != ended.end() && put->context == &job, "the put completes with its context");
  target.revoke(key).check();
  expect(words[1] == value, "the put lands");
  expect(fetched == 5 && words[0] == 6, "the atomic adds one, and gives the old value");
}

void batches() {
  std::array<std::uint64_t, 2> theirs{5, 6}, ours{};
  auto target = open_passive();
  auto initiator = sennit::Endpoint::open().value();
  const sennit::Peer peer = initiator.add_peer(target.address()).value();
  const sennit::Key key = target.expose(std::as_writable_bytes(std::span(theirs))).value();
  const sennit::MutableBytes cache = std::as_writable_bytes(std::span(ours));
  const std::array<sennit::Range, 2> ranges{{{8, 0, 8}, {0, 8, 8}}};
  const std::array<std::uint32_t, 1> pages{1};
  const std::uint64_t request = 9;
  int job = 0;

#include "api/batches"

  expect(next_success(initiator).context == &job, "the get completes with its context");
  expect(ours[0] == 6 && ours[1] == 0, "the selected range moves, and no other");
  expect(next_success(target).data == request, "the target has a notice");
}

void active_messages() {
  auto server = open_passive();
  auto client = sennit::Endpoint::open().value();
  const sennit::Peer peer = client.add_peer(server.address()).value();
  const sennit::HandlerId id{3};
  const auto answer = [](sennit::Bytes question) { return question; };
  const std::uint64_t asked = 17;
  std::uint64_t answered = 0;
  const sennit::Bytes request = bytes_of(asked);
  const sennit::MutableBytes reply_buffer = room_of(answered);
  int job = 0;

#include "api/active-messages"

  expect(next_success(client).context == &job && answered == asked, "the call completes with its reply");
}

void threads_and_waiting() {
  auto endpoint = sennit::Endpoint::open().value();
  auto sender = open_passive();
  const sennit::Peer peer = sender.add_peer(endpoint.address()).value();
  std::uint64_t received = 0;
  endpoint.receive(sennit::any_peer, 1, room_of(received)).check();
  std::array<sennit::Completion, 4> scratch;
  bool handled = false;
  const auto handle = [&](const sennit::Completion&) { handled = true; };

  for (bool sent = false;; sent = true) {
#include "api/threads-and-waiting"
    if (handled) break;
    if (!sent) sender.inject(peer, 1, bytes_of(7)).check();
    pollfd news{fd, POLLIN, 0};
    expect(poll(&news, 1, 20000) == 1, "a message makes the descriptor readable");
  }
  expect(received == 7, "that message is received");
}

void collectives() {
  std::array endpoints{open_passive(), open_passive()};
  std::array<std::array<double, 2>, 2> all_values{{{1, 2}, {10, 20}}}, all_totals{};
  std::vector<sennit::Group> groups;
  int job = 0;
  for (std::size_t rank = 0; rank < 2; ++rank) {
    sennit::Endpoint& endpoint = endpoints[rank];
    const std::array peers{endpoint.add_peer(endpoints[0].address()).value(),
                           endpoint.add_peer(endpoints[1].address()).value()};
    auto &values = all_values[rank], &totals = all_totals[rank];
#include "collectives/making-a-group"
    groups.push_back(group);
  }
  for (sennit::Endpoint& each : endpoints)
    expect(next_success(each).context == &job, "the all-reduce completes");
  expect(all_totals[0] == std::array{11.0, 22.0} && all_totals[1] == all_totals[0], "both have the sums");

  endpoints[1].abort();
  sennit::Endpoint& endpoint = endpoints[0];
  const sennit::Group group = groups[0];
#include "collectives/when-a-member-fails"
  next_success(endpoint);
  expect(endpoint.members_of(survivors).value().peers.size() == 1, "the new group lacks the dead member");
}

/// Takes what is written to std::cerr while it lives.
class Capture {
 public:
  Capture() : usual_(std::cerr.rdbuf(&text_)) {}
  ~Capture() { std::cerr.rdbuf(usual_); }

  [[nodiscard]] bool has(std::string_view words) const {
    return text_.str().find(words) != std::string::npos;
  }

 private:
  std::stringbuf text_;
  std::streambuf* usual_;
};

void snapshots() {
  std::uint64_t never = 0;
  auto endpoint = open_passive();
  endpoint.receive(sennit::any_peer, 1, room_of(never)).check();
  const int pid = getpid();
  {
    const Capture printed;
#include "api/snapshots"
    expect(printed.has("receive waits for a message that matches"), "the snapshot lists the receive");
  }
  const Capture printed;
#include "api/snapshots-2"
  expect(printed.has(endpoint.address().location()), "the endpoint answers from outside");
  expect(printed.has("a message that matches"), "its answer lists the receive");
}

void settings_and_the_log() {
  std::string logged;
  const auto write_to_my_log = [&](sennit::LogLevel, std::string_view line) { logged += line; };
  const Capture printed;

#include "api/settings-and-the-log"

  expect(logged.find("opened an endpoint") != std::string::npos, "the program's own log takes the lines");
  expect(printed.has("SENNIT_LOG=info") && !printed.has("SENNIT_KEY"), "only what was changed is listed");
}

}  // namespace

int main() {
  one_sided_operations();
  batches();
  active_messages();
  threads_and_waiting();
  collectives();
  snapshots();
  settings_and_the_log();
}
