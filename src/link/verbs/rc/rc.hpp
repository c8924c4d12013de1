#pragma once

#include <unordered_map>

#include "base/crypto/crypto.hpp"
#include "link/verbs/port_set.hpp"
#include "link/verbs/rc/loans.hpp"
#include "link/verbs/rc/registrar.hpp"

namespace sennit::detail::verbs {

/// One end of a connection, as the other must know it.
struct RcAddress {
  PortAddress port;
  std::uint32_t pair;
  std::uint32_t first_packet;
  std::uint16_t reads;  ///< How many it serves at once.
  std::uint16_t place;  ///< Of its port among the endpoint's.
  std::uint32_t loans_key;

  /// The first packet's number is `random`, so that a late packet for an earlier pair of the same number is
  /// out of sequence.
  static RcAddress of(const Device& device, const ibv_qp& pair, std::uint32_t random,
                      std::uint32_t loans_key = 0);
};

/// Takes a new queue pair to the state in which it can send.
Status connect_pair(const Device& device, ibv_qp& pair, const RcAddress& own, const RcAddress& to,
                    Duration timeout);

/// Starts each of an rc path's messages on the control channel.
enum class ControlKind : std::uint32_t {
  ask_pair,  ///< These five are SidePair's.
  give_pair,
  refuse_pair,
  close_pair,
  pair_closed,
  want_rails,  ///< The rest are RcRails'.
  ask_rail,
  give_rail,
  use_rail,
  drop_rail,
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
  /// An id for work requests. An earlier pair of the same number may have left completions, with lower ones.
  [[nodiscard]] std::uint64_t first_work() const { return first_work_; }
  /// How many packets a request of this size takes, once it is connected.
  [[nodiscard]] std::size_t packets_for(std::size_t size) const {
    return size == 0 ? 1 : (size - 1) / mtu_ + 1;
  }
  Status connect(const RcAddress& to);
  Status post(ibv_send_wr& chain);
  /// Ends all that is posted. The handler hears of it.
  void flush();
  /// The same, but the handler hears nothing more.
  void stop();
  /// Makes it take nothing more. Returns the number of the packet that it would have carried out next.
  std::optional<std::uint32_t> close();

 private:
  RcTransport& transport_;
  Owned<ibv_qp> pair_;
  std::size_t most_inline_;
  RcAddress address_;
  std::uint64_t first_work_;
  std::size_t mtu_ = 1;
};

/// One port's queue pairs, with one completion queue and one receive queue for them all.
///
/// Neither can overrun. The receive queue has a buffer for every credit (rc_credit.hpp), and the completion
/// queue has room for every work request of as many connections as there can be.
class RcTransport final : public PortQueues {
 public:
  static constexpr std::size_t send_depth = 64;
  static constexpr std::size_t read_depth = 16;
  static constexpr std::size_t offload_depth = 32;
  /// How long a NIC gets to report all that a flushed pair held.
  static constexpr Duration flushing = 50ms;

  /// What a connection leaves behind, kept until the NIC has given back the receive buffers that it held.
  struct Remains {
    virtual ~Remains() = default;
    Time since = never;
  };

  static Result<std::unique_ptr<PortQueues>> open(std::shared_ptr<Device> device, PortSet& set);
  RcTransport(std::shared_ptr<Device> its, PortSet& whole)
      : device(std::move(its)), set(whole), settings(set.host.settings), log(set.host.log) {}

  Result<std::unique_ptr<Path>> open_path(Path::Owner& owner) override;
  bool poll() override;
  Time tick(Time now) override;
  Duration arm() override { return connections > 0 ? completions_.arm() : forever; }
  [[nodiscard]] int descriptor() const override { return connections > 0 ? completions_.descriptor() : -1; }

  /// How many polls have left no completion behind.
  [[nodiscard]] std::uint64_t times_emptied() const { return times_emptied_; }
  /// Returns once a request of a flushed pair has ended. The next polls hand on all that came meanwhile.
  void await(std::uint32_t pair, std::uint64_t work) noexcept;
  void count_paths(int change);
  void retire(std::unique_ptr<Remains> remains) noexcept { remains_.push_back(std::move(remains)); }

  const std::shared_ptr<Device> device;
  PortSet& set;
  const Settings& settings;
  Log& log;
  /// An eager message with its headers.
  PacketPool packets{(8 << 10) + 128, device->registrar()};
  Registrar registrar{device, settings, log};
  Loans loans;
  std::uint32_t credit_pool = pooled_buffers;
  Time next_rail{};
  std::size_t connections = 0;  ///< Paths, rails and `remains_`.

 private:
  friend RcPair;
  static constexpr std::uint32_t pooled_buffers = 96;

  Status start();
  Status post_buffers(std::size_t for_connections);

  SystemRandom random_;
  Buffers buffers_;
  Completions completions_;
  std::vector<ibv_wc> taken_;  // Has room for as many as the queue has.
  std::size_t handed_on_ = 0;
  std::uint64_t times_emptied_ = 0;
  std::uint64_t pairs_made_ = 0;
  Owned<ibv_srq> receives_;
  std::unordered_map<std::uint32_t, RcPair::Handler*> handlers_;
  std::vector<std::unique_ptr<Remains>> remains_;  // Has room for every connection.
};

}  // namespace sennit::detail::verbs
