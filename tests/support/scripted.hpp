#pragma once

// The engine alone, on a link that only records what it is given.

#include "engine/engine.hpp"

namespace sennit::detail {

class ScriptedLink final : public Link, public Connection {
 public:
  ScriptedLink() {
    traits_ = {.eager_limit = max_inject_size, .pullable = true};
    dormant_ = false;
  }

  Sink& sink() { return *sink_; }
  std::vector<std::vector<std::byte>> written;
  bool disconnected = false;

 private:
  [[nodiscard]] std::string_view name() const override { return "scripted"; }
  Result<Route> connect(Peer /*peer*/, const Contact& /*contact*/) override { return Route{this, ""}; }
  void disconnect(Peer /*peer*/, Errc /*fate*/) override { disconnected = true; }
  [[nodiscard]] bool receiving_from(Peer /*peer*/) const override { return false; }
  bool poll() override { return false; }
  bool arm() override { return true; }
  std::byte* reserve(std::size_t size, FrameClass /*frame_class*/) override {
    return written.emplace_back(size).data();
  }
  void commit(std::size_t /*size*/, FrameClass /*frame_class*/) override {}
  std::size_t send_slice(Slice /*slice*/, Bytes bytes) override { return bytes.size(); }
  bool payload_drained() override { return true; }
  bool drained() override { return true; }
};

struct Zeroes final : Random {
  void fill(MutableBytes bytes) override { std::ranges::fill(bytes, std::byte{0}); }
};

/// An engine with one peer.
struct Scripted {
  explicit Scripted(const Limits& limits) : engine(limits, log, random, clock, only(link)) {}

  static std::vector<std::unique_ptr<Link>> only(ScriptedLink*& link) {
    std::vector<std::unique_ptr<Link>> links;
    link = static_cast<ScriptedLink*>(links.emplace_back(std::make_unique<ScriptedLink>()).get());
    return links;
  }
  void pass(Duration span) {
    engine.progress();
    engine.tick(now += span);
  }

  UserLog log{LogLevel::off};
  Zeroes random;
  SystemClock clock;
  ScriptedLink* link = nullptr;
  Engine engine;
  Peer peer = link->sink().on_hello({.incarnation = {1, 1}}).value();
  Time now = Time() + 1h;
};

}  // namespace sennit::detail
