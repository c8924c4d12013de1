#pragma once

#include <array>
#include <sennit/sennit.hpp>

#include "measure/transport.hpp"
#include "measure/work.hpp"

namespace bench {

/// A Transport over Sennit's C++ API. The timed calls are inline so that the benchmark adds little.
class ApiTransport {
 public:
  class Window;

  explicit ApiTransport(const sennit::EndpointOptions& options = {})
      : endpoint_(sennit::Endpoint::open(options).value()) {}

  /// Trades addresses with the transport on which the other process calls this. Later sends go there.
  void connect(const Control& control) {
    const std::vector<std::byte> theirs = control.exchange(endpoint_.address().bytes());
    peer_ = endpoint_.add_peer(sennit::Address::from_bytes(theirs).value()).value();
    control.barrier();
  }

  /// From now on, polling throws once the other transport has gone.
  void watch_peer() { endpoint_.watch(peer_).check(); }

  [[nodiscard]] sennit::Endpoint& endpoint() { return endpoint_; }
  [[nodiscard]] sennit::Peer peer() const { return peer_; }
  /// The link in use, once a message has been sent.
  [[nodiscard]] std::string_view link() const { return endpoint_.link_to(peer_); }

  void send(ConstBytes message, std::uint64_t tag = kTag) {
    if (message.size() <= sennit::max_inject_size) {
      retry([&] { return endpoint_.inject(peer_, tag, message, kInject); });
    } else {
      start([&] { return endpoint_.send(peer_, tag, message, kSend); });
    }
  }

  void receive(Bytes buffer, std::uint64_t tag = kTag) {
    start([&] { return endpoint_.receive(sennit::any_peer, tag, buffer, kReceive); });
  }

  void finish() {
    while (pending_ > 0) poll();
  }

  void poll() {
    const std::span<sennit::Completion> ended = endpoint_.poll(completions_);
    for (const sennit::Completion& completion : ended) {
      if (completion.status != sennit::Errc::ok) fail(completion.status);
    }
    pending_ -= ended.size();
  }

 private:
  // Made once, as a program that cares for speed would: a default argument is built anew for each call.
  static constexpr sennit::InjectOptions kInject{};
  static constexpr sennit::SendOptions kSend{};
  static constexpr sennit::ReceiveOptions kReceive{.ignore = kIgnore};

  [[noreturn, gnu::cold, gnu::noinline]] static void fail(const sennit::Status& status) {
    throw sennit::Error(status);
  }

  void retry(const auto& post) {
    for (;; poll()) {
      const sennit::Status status = post();
      if (status.ok()) [[likely]]
        return;
      if (status != sennit::Errc::busy) fail(status);
    }
  }

  /// Posts an operation that will yield a completion.
  void start(const auto& post) {
    retry(post);
    ++pending_;
  }

  sennit::Endpoint endpoint_;
  sennit::Peer peer_ = sennit::any_peer;
  std::size_t pending_ = 0;
  std::array<sennit::Completion, kWindow> completions_{};
};

/// See OneSided.
class ApiTransport::Window {
 public:
  Window(ApiTransport& owner, Bytes memory, const Control& control)
      : owner_(owner),
        mine_(owner.endpoint_.expose(memory).value()),
        theirs_{sennit::Key{control.exchange(static_cast<std::uint64_t>(mine_))}} {}
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;
  ~Window() { static_cast<void>(owner_.endpoint_.revoke(mine_)); }

  void put(ConstBytes bytes) {
    complete([&] { return owner_.endpoint_.put(owner_.peer_, theirs_, bytes, kRemote); });
  }

  void get(Bytes buffer) {
    complete([&] { return owner_.endpoint_.get(owner_.peer_, theirs_, buffer, kRemote); });
  }

  std::uint64_t fetch_add(std::uint64_t addend) {
    std::uint64_t old = 0;
    const sennit::Atomic add{sennit::AtomicOp::sum, sennit::AtomicType::uint64,
                             std::as_bytes(std::span(&addend, 1))};
    const Bytes result = std::as_writable_bytes(std::span(&old, 1));
    complete([&] { return owner_.endpoint_.fetch_atomic(owner_.peer_, theirs_, add, result, kRemote); });
    return old;
  }

 private:
  static constexpr sennit::RemoteOptions kRemote{};

  void complete(const auto& post) {
    owner_.start(post);
    owner_.finish();
  }

  ApiTransport& owner_;
  sennit::Key mine_;
  sennit::Remote theirs_;
};

}  // namespace bench
