#pragma once

#include <rdma/fi_endpoint.h>
#include <rdma/fi_tagged.h>

#include <unordered_map>

#include "address_vector.hpp"
#include "completion/completion_queue.hpp"
#include "completion/counter.hpp"
#include "info/capabilities.hpp"
#include "scalable/context_directory.hpp"
#include "shared_transmit.hpp"

namespace sennit::provider {

/// By Operation, up to the last that the provider causes.
inline constexpr std::array<std::uint64_t, 11> completion_flags{
    FI_SEND,                      // send
    FI_RECV,                      // receive
    0,                            // flush
    0,                            // watch
    0,                            // release
    FI_RMA | FI_WRITE,            // put
    FI_RMA | FI_READ,             // get
    FI_ATOMIC | FI_WRITE,         // atomic
    FI_ATOMIC | FI_READ,          // fetch_atomic
    FI_RMA | FI_REMOTE_WRITE,     // put_notice
    FI_ATOMIC | FI_REMOTE_WRITE,  // atomic_notice
};

inline bool is_outbound(const Completion& done) {
  return (completion_flags[static_cast<std::size_t>(done.operation)] & (FI_SEND | FI_READ | FI_WRITE)) != 0;
}

inline fi_cq_tagged_entry translate(const Completion& done) {
  static constexpr auto by_kind = [] {
    std::array<std::array<std::uint64_t, 2>, completion_flags.size()> table{};
    for (std::size_t i = 0; i < table.size(); ++i) {
      const bool message = i <= static_cast<std::size_t>(Operation::receive);
      table[i] = {completion_flags[i] | (message ? FI_MSG : 0),
                  completion_flags[i] | (message ? FI_TAGGED : 0)};
    }
    return table;
  }();
  const std::uint64_t flags = by_kind[static_cast<std::size_t>(done.operation)][done.tagged] |
                              (done.released ? FI_MULTI_RECV : 0) | (done.has_data ? FI_REMOTE_CQ_DATA : 0);
  return {done.context, flags, done.size, done.buffer, done.data, done.tag};
}

/// A one-sided operation on several remote ranges, which is posted as one for each.
struct Split {
  void* context = nullptr;
  bool quiet = false;
  sennit::Counter* counter = nullptr;
  std::size_t parts_left = 0;
  std::size_t size = 0;
  Errc status = Errc::ok;         ///< The first failure.
  std::vector<std::byte> copy{};  ///< Of an inject's bytes.
};

/// An FI_EP_RDM endpoint. endpoint.cpp has its life and completions, options.cpp its options, and
/// messages.cpp, rma.cpp and atomics.cpp its transfers.
class Endpoint final : public Object<Endpoint, fid_ep, FI_CLASS_EP> {
 public:
  Endpoint(std::shared_ptr<Shared> domain, sennit::Endpoint opened, const fi_info& info, void* context);

  int bind(::fid* other, std::uint64_t flags);
  int control(int command, void* argument);
  /// As a scalable endpoint's, it is both a transmit and a receive context, and is closed as each.
  bool is_last_handle() { return handles_ == 0 || --handles_ == 0; }
  void detach();
  int finish();

  sennit::Endpoint& core() { return core_; }
  Status expose(MutableBytes memory, RegionOptions options);
  /// Has a region's counter make progress here, until as many disown()s. Returns 0 or a negative error.
  int adopt(Counter& counter);
  void disown(Counter& counter);
  /// Readies the descriptor for a sleep. False if there is something to do instead.
  bool arm();
  [[nodiscard]] bool enabled() const { return enabled_; }
  /// The address vector no longer has this entry.
  void forget(fi_addr_t index);

  /// Makes progress. The completions, at most `count`, are valid until the next call.
  std::span<Completion> poll(std::size_t count) {
    // If they may be for another queue, stopping at `count` could hide the ones that are for this.
    if (count == 0 || sending_.queue != receiving_.queue || holding_notices_) [[unlikely]] {
      if (backed_up() != holding_notices_) (void)core_.hold_notices(holding_notices_ = !holding_notices_);
      // A split is counted only once its parts have been collected.
      if (count == 0 ? !holding_notices_ || !splits_.empty() : sending_.queue != receiving_.queue)
        count = scratch_.size();
    }
    return core_.poll(std::span(scratch_).first(std::min(count, scratch_.size())));
  }
  /// Whether its successes all go to one queue, as they are.
  [[nodiscard]] bool has_one_queue() const {
    return sending_.queue == receiving_.queue && !rewrites_successes();
  }
  [[nodiscard]] bool rewrites_successes() const { return reports_unknown() || !splits_.empty(); }
  [[nodiscard]] bool reports_unknown() const { return (caps_ & FI_SOURCE_ERR) != 0; }
  fi_addr_t source_of(const Completion& done);
  [[nodiscard]] CompletionQueue* queue_for(const Completion& done) const {
    return is_outbound(done) ? sending_.queue : receiving_.queue;
  }
  /// Leaves a completion in its queue.
  void keep(const Completion& done);
  /// Leaves all completions in their queues.
  void progress();

 private:
  /// What is bound for one direction.
  struct Direction {
    CompletionQueue* queue = nullptr;
    std::uint64_t default_flags = 0;
    std::uint64_t forced_flags = 0;  ///< FI_COMPLETION, unless completions are selective.

    [[nodiscard]] bool quiet(std::uint64_t flags) const {
      return ((flags | forced_flags) & FI_COMPLETION) == 0;
    }
  };

  struct Counts {
    sennit::Counter* sends = nullptr;
    sennit::Counter* receives = nullptr;
    sennit::Counter* writes = nullptr;
    sennit::Counter* reads = nullptr;
    sennit::Counter* remote_writes = nullptr;
    sennit::Counter* remote_reads = nullptr;
  };

  static fi_ops_msg message_ops;
  static fi_ops_tagged tagged_ops;
  friend struct MessageOps;
  friend struct OneSided;
  friend class ScalableEndpoint;

  ssize_t cancel(void* context);
  int get_option(int level, int option, void* value, std::size_t* size);
  int set_option(int level, int option, const void* value, std::size_t size);
  /// Null unless the option is a size.
  std::size_t* size_option(int option);
  void end_parts(Split& split, std::size_t count, const Completion& done);
  int get_name(void* address, std::size_t* size);
  int enable();
  void note_plain_calls();
  [[nodiscard]] std::vector<Waitable*> waitables() const;
  /// Nobody is reading the receive queue, so the senders of its notices are held back.
  [[nodiscard]] bool backed_up() const {
    return receiving_.queue != nullptr && receiving_.queue->kept() >= max_outstanding_sends;
  }
  int bind_queue(CompletionQueue& queue, std::uint64_t flags);
  int bind_counter(Counter& counter, std::uint64_t flags);

  /// any_peer if the entry has not been used yet.
  [[nodiscard]] Peer known_peer(fi_addr_t index) const {
    return index < peers_.size() ? peers_[index] : any_peer;
  }
  /// any_peer if there is no such entry.
  Peer peer_at(fi_addr_t index) {
    if (const Peer peer = known_peer(index); peer != any_peer) [[likely]]
      return peer;
    return resolve(index);
  }
  Peer resolve(fi_addr_t index);
  [[nodiscard]] int unresolved(fi_addr_t index) const;
  /// 0, or why an operation to `peer`, the entry at `index`, cannot be posted.
  [[nodiscard]] ssize_t check_transmit(Peer peer, fi_addr_t index, std::uint64_t flags) const {
    if (const std::uint64_t refused = flags & limits::refused_send_flags) [[unlikely]] {
      return refuse(FI_EBADFLAGS, "{} is not supported", spell(refused, FI_TYPE_OP_FLAGS));
    }
    if (peer == any_peer) [[unlikely]]
      return unresolved(index);
    return sending_.queue != nullptr && sending_.queue->kept() >= max_outstanding_sends ? -FI_EAGAIN : 0;
  }
  ssize_t result_of(const Status& status) { return status ? 0 : failure(status); }
  /// The next use of each entry that names a port finds whoever listens there then.
  void forget_ports();
  ssize_t failure(const Status& status) noexcept;

  template <typename Message>
  ssize_t send(Message message, fi_addr_t to, Tag tag, const std::uint64_t* data, void* context,
               std::uint64_t flags);
  ssize_t inject(Bytes message, fi_addr_t to, Tag tag, const std::uint64_t* data);
  template <typename Buffer>
  ssize_t receive(Buffer buffer, fi_addr_t from, Tag tag, std::uint64_t ignore, void* context,
                  std::uint64_t flags);
  ssize_t peek(Peer from, Tag tag, std::uint64_t ignore, void* context, std::uint64_t flags);
  ssize_t receive_claimed(std::span<const MutableBytes> pieces, void* context, std::uint64_t flags);
  void report_envelope(const Envelope& envelope, void* context, std::uint64_t flags);

  std::map<const void*, std::unique_ptr<Split>> splits_;
  ContextDirectory directory_;
  std::shared_ptr<Endpoint*> slot_;  // In its scalable endpoint.
  int handles_ = 0;
  sennit::Endpoint core_;
  std::vector<Peer> peers_;       // By address-vector index; any_peer until first used.
  std::vector<fi_addr_t> ports_;  // Those of them that name a port.
  Direction sending_;
  Direction receiving_;
  Counts counts_;
  std::uint64_t caps_;
  bool enabled_ = false;
  bool holding_notices_ = false;
  // No lock, counter or flag applies, so the common calls need not look for any.
  bool plain_injects_ = false;
  bool plain_receives_ = false;
  AddressVector* addresses_ = nullptr;
  std::size_t min_multi_receive_ = 64;
  std::array<std::size_t, 8> size_limits_ = limits::sizes;
  int peer_to_peer_ = FI_HMEM_P2P_ENABLED;
  std::unordered_map<void*, Claim> claims_;  // By context, which is all that Open MPI 4 gives.
  std::vector<Counter*> counters_;
  Errc last_logged_ = Errc::ok;
  std::array<Completion, 64> scratch_;
};

}  // namespace sennit::provider
