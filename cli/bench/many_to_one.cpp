#include "bench/many_to_one.hpp"

#include <list>
#include <thread>

#include "bench/process.hpp"
#include "measure/pinning.hpp"
#include "measure/stopwatch.hpp"

// Each sender sends a window of numbered messages, and waits to be told whether to send another.

namespace cli {
namespace {

using namespace std::chrono_literals;

void send_windows(const sennit::Address& receiver) {
  // These outlive the endpoint, which may still hold a receive.
  std::byte more{1};
  std::array<sennit::Completion, 1> answer;
  sennit::Endpoint endpoint = sennit::Endpoint::open(measured_options()).value();
  const sennit::Peer peer = endpoint.add_peer(receiver).value();
  endpoint.watch(peer).check();
  for (std::uint64_t number = 0; more != std::byte{0};) {
    for (std::size_t index = 0; index < bench::kWindow; ++index, ++number) {
      // One window is too little to be `busy`.
      endpoint.inject(peer, bench::kTag, std::as_bytes(std::span(&number, 1))).check();
    }
    endpoint.receive(peer, bench::kTag, std::span(&more, 1)).check();
    while (endpoint.wait(answer).empty()) {
    }
    sennit::Status(answer[0].status).check();
  }
}

class Gatherer {
 public:
  Gatherer(const Party& party, std::size_t senders)
      : party_(party), counts_(senders), slots_(senders * bench::kWindow) {
    for (std::uint64_t& slot : slots_) post(slot);
  }

  [[nodiscard]] const sennit::Address& address() const { return endpoint_.address(); }

  double rate() {
    // The clock starts once every sender is connected and has sent one window.
    std::vector<sennit::Peer> ready;
    while (ready.size() < counts_.size()) collect([&](sennit::Peer sender) { ready.push_back(sender); });
    const bench::Stopwatch watch;
    for (const sennit::Peer sender : ready) answer(sender, true);
    std::size_t windows = 0;
    for (std::size_t sending = ready.size(); sending > 0;) {
      collect([&](sennit::Peer sender) {
        const bool more = watch.seconds() < party_.seconds;
        answer(sender, more);
        ++windows;
        if (!more) --sending;
      });
    }
    return static_cast<double>(windows * bench::kWindow) / watch.seconds();
  }

 private:
  static sennit::Endpoint open_with_events() {
    sennit::EndpointOptions options = measured_options();
    options.peer_events = true;
    return sennit::Endpoint::open(options).value();
  }

  void post(std::uint64_t& slot) {
    const bench::Bytes buffer = std::as_writable_bytes(std::span(&slot, 1));
    endpoint_.receive(sennit::any_peer, bench::kTag, buffer, {.context = &slot, .ignore = bench::kIgnore})
        .check();
  }

  void answer(sennit::Peer sender, bool more) {
    endpoint_.inject(sender, bench::kTag, std::as_bytes(std::span(&more, 1))).check();
  }

  void collect(const auto& on_window) {
    const std::span<sennit::Completion> ended = endpoint_.wait(scratch_, 100ms);
    if (ended.empty()) party_.session.check_alive();
    for (const sennit::Completion& done : ended) {
      // A sender closes when it has been told to stop.
      if (done.status != sennit::Errc::peer_closed) sennit::Status(done.status).check();
      if (done.operation != sennit::Operation::receive) continue;
      std::uint64_t& slot = *static_cast<std::uint64_t*>(done.context);
      std::uint64_t& count = counts_.at(static_cast<std::size_t>(done.peer));
      if (slot != count++)
        throw std::runtime_error("payload check failed: a message was lost or out of order");
      post(slot);
      if (count % bench::kWindow == 0) on_window(done.peer);
    }
  }

  const Party& party_;
  std::vector<std::uint64_t> counts_;  ///< By peer.
  std::vector<std::uint64_t> slots_;
  std::array<sennit::Completion, bench::kWindow> scratch_{};
  sennit::Endpoint endpoint_ = open_with_events();
};

double gather(const Party& party, std::size_t senders) {
  Gatherer gatherer(party, senders);
  static_cast<void>(party.side.control.exchange(gatherer.address().bytes()));
  return gatherer.rate();
}

void run_senders(const Party& party, std::size_t senders) {
  const auto receiver = sennit::Address::from_bytes(party.side.control.exchange(bench::ConstBytes())).value();
  std::list<Measurer> children;
  for (std::size_t index = 0; index < senders; ++index) {
    children.emplace_back([&] {
      bench::pin_to(party.cores[index % party.cores.size()]);
      send_windows(receiver);
    });
  }
  // In the order in which they end: one that fails to start leaves the others waiting.
  for (; !children.empty(); std::this_thread::sleep_for(10ms)) {
    children.remove_if([](Child& child) {
      if (!child.has_ended()) return false;
      const Exit exit = child.join();
      if (exit == Exit::no_peer) throw sennit::Error({sennit::Errc::peer_died, "its receiver has gone"});
      if (exit != Exit::ok) throw std::runtime_error("a sending process failed");
      return true;
    });
  }
}

}  // namespace

double rate_from_many(const Party& party, std::size_t senders) {
  if (party.side.leader) run_senders(party, senders);
  return party.side.control.exchange(party.side.leader ? 0 : gather(party, senders));
}

}  // namespace cli
