#pragma once

#include <unordered_map>

#include "base/crypto.hpp"
#include "link/host.hpp"
#include "link/path.hpp"
#include "link/verbs/rc/pinned_buffers.hpp"
#include "link/verbs/rc/region_registrar.hpp"

namespace sennit::detail::verbs {

/// One end of a connection, as the other must know it.
struct RcAddress {
  PortAddress port;
  std::uint32_t pair;
  std::uint32_t first_packet;
  std::uint32_t reads;  ///< How many it serves at once.
  std::uint32_t unused;
};

class RcTransport;

/// A reliable queue pair, whose completions go to a handler.
class RcPair {
 public:
  class Handler {
   public:
    /// `bytes` are those of a receive that has succeeded.
    virtual void on_completion(const ibv_wc& done, Bytes bytes) = 0;

   protected:
    ~Handler() = default;
  };

  /// Only a pair that `receives` uses the shared receive queue.
  static Result<std::unique_ptr<RcPair>> create(RcTransport& transport, Handler* handler, std::size_t depth,
                                                bool receives);
  RcPair(RcTransport& transport, Owned<ibv_qp> pair, std::size_t most_inline);
  /// The NIC does nothing more for it afterwards.
  ~RcPair();

  [[nodiscard]] const RcAddress& address() const { return address_; }
  [[nodiscard]] std::size_t most_inline() const { return most_inline_; }
  Status connect(const RcAddress& to);
  Status post(ibv_send_wr& chain);
  /// Ends all that is posted. The handler hears of it.
  void flush();
  /// The same, but the handler hears nothing more.
  void stop();

 private:
  RcTransport& transport_;
  Owned<ibv_qp> pair_;
  std::size_t most_inline_;
  RcAddress address_;
};

/// A queue pair for each connection, with one completion queue and one receive queue for them all.
///
/// Neither can overrun. The receive queue has a buffer for every credit (rc_credit.hpp), and the completion
/// queue has room for every work request of as many connections as there can be.
class RcTransport final : public Transport {
 public:
  static constexpr std::size_t send_depth = 64;
  static constexpr std::size_t read_depth = 4;
  static constexpr std::size_t offload_depth = 32;
  /// How long a NIC gets to report all that a flushed pair held.
  static constexpr Duration flushing = 50ms;

  /// What a connection leaves behind, kept until the NIC has given back the receive buffers that it held.
  struct Remains {
    virtual ~Remains() = default;
    Time since = never;
  };

  static Result<std::unique_ptr<Transport>> open(std::shared_ptr<Device> device, const Host& host);
  RcTransport(std::shared_ptr<Device> its, const Host& host)
      : device(std::move(its)), settings(host.settings), log(host.log) {}

  [[nodiscard]] std::string describe() const override { return device->choice.description; }
  Result<std::unique_ptr<Path>> open_path(Path::Owner& owner) override;
  [[nodiscard]] bool at_capacity() const override { return connections >= settings.rc_peers; }
  bool poll() override;
  Time tick(Time now) override;
  Duration arm() override { return connections > 0 ? completions_.arm() : forever; }
  [[nodiscard]] int descriptor() const override { return connections > 0 ? completions_.descriptor() : -1; }

  /// How many polls have left no completion behind.
  [[nodiscard]] std::uint64_t times_emptied() const { return times_emptied_; }
  void retire(std::unique_ptr<Remains> remains) noexcept { remains_.push_back(std::move(remains)); }

  const std::shared_ptr<Device> device;
  const Settings& settings;
  Log& log;
  /// An eager message with its headers.
  PacketPool packets{(8 << 10) + 128, device->registrar()};
  PinnedBuffers pinned{*device, settings, log};
  RegionRegistrar regions{device, settings, log};
  std::uint32_t credit_pool = pooled_buffers;
  Time next_connect{};          ///< Of a pair that replaces another.
  std::size_t connections = 0;  ///< Including `remains_`.

 private:
  friend RcPair;
  static constexpr std::uint32_t pooled_buffers = 96;

  Status start();
  Status post_buffers(std::size_t for_connections);

  SystemRandom random_;
  Buffers buffers_;
  Completions completions_;
  std::uint64_t times_emptied_ = 0;
  Owned<ibv_srq> receives_;
  std::unordered_map<std::uint32_t, RcPair::Handler*> handlers_;
  std::vector<std::unique_ptr<Remains>> remains_;  // Has room for every connection.
};

}  // namespace sennit::detail::verbs
