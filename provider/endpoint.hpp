#pragma once

#include <rdma/fi_endpoint.h>
#include <rdma/fi_tagged.h>

#include <unordered_map>

#include "address_vector.hpp"
#include "completion_queue.hpp"
#include "counter.hpp"

namespace sennit::provider {

inline fi_cq_tagged_entry translate(const Completion& done) {
  std::uint64_t flags = done.released ? FI_MULTI_RECV : 0;
  if (done.operation != Operation::release) {
    flags |= (done.operation == Operation::send ? FI_SEND : FI_RECV) | (done.tagged ? FI_TAGGED : FI_MSG) |
             (done.has_data ? FI_REMOTE_CQ_DATA : 0);
  }
  return {done.context, flags, done.size, done.buffer, done.data, done.tag};
}

/// An FI_EP_RDM endpoint. endpoint.cpp has its life and completions, and messages.cpp its sends and receives.
class Endpoint final : public Object<Endpoint, fid_ep, FI_CLASS_EP> {
 public:
  Endpoint(sennit::Endpoint opened, const fi_info& info, void* context);

  int bind(::fid* other, std::uint64_t flags);
  int control(int command, void* argument);
  int finish();

  sennit::Endpoint& core() { return core_; }
  /// The address vector no longer has this entry.
  void forget(fi_addr_t index);

  /// Makes progress. The completions, at most `count`, are valid until the next call.
  std::span<Completion> poll(std::size_t count) {
    // If they may be for another queue, stopping at `count` could hide the ones that are for this.
    const bool all = count == 0 || sending_.queue != receiving_.queue;
    return core_.poll(std::span(scratch_).first(all ? scratch_.size() : std::min(count, scratch_.size())));
  }
  [[nodiscard]] CompletionQueue* queue_for(const Completion& done) const {
    return done.operation == Operation::send ? sending_.queue : receiving_.queue;
  }
  /// Leaves a completion in its queue.
  void keep(const Completion& done);
  /// These leave all completions in their queues.
  void progress();
  void wait(Duration timeout);

 private:
  /// What is bound for one direction.
  struct Direction {
    CompletionQueue* queue = nullptr;
    sennit::Counter* counts = nullptr;
    std::uint64_t default_flags = 0;
    std::uint64_t forced_flags = 0;  ///< FI_COMPLETION, unless completions are selective.

    [[nodiscard]] bool quiet(std::uint64_t flags) const {
      return ((flags | forced_flags) & FI_COMPLETION) == 0;
    }
  };

  static fi_ops_msg message_ops;
  static fi_ops_tagged tagged_ops;
  friend struct MessageOps;

  ssize_t cancel(void* context);
  int get_option(int level, int option, void* value, std::size_t* size);
  int set_option(int level, int option, const void* value, std::size_t size);
  int get_name(void* address, std::size_t* size);
  int bind_queue(CompletionQueue& queue, std::uint64_t flags);
  int bind_counter(Counter& counter, std::uint64_t flags);

  /// any_peer if there is no such entry.
  Peer peer_at(fi_addr_t index) {
    if (index < peers_.size() && peers_[index] != any_peer) [[likely]]
      return peers_[index];
    return resolve(index);
  }
  Peer resolve(fi_addr_t index);
  [[nodiscard]] int unresolved(fi_addr_t index) const;
  ssize_t result_of(const Status& status) { return status ? 0 : failure(status); }
  ssize_t failure(const Status& status);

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

  sennit::Endpoint core_;
  std::vector<Peer> peers_;  // By address-vector index; any_peer until first used.
  Direction sending_;
  Direction receiving_;
  bool directed_;
  bool enabled_ = false;
  AddressVector* addresses_ = nullptr;
  std::size_t min_multi_receive_ = 64;
  std::unordered_map<void*, Claim> claims_;  // By context, which is all that Open MPI 4 gives.
  std::vector<Counter*> counters_;
  Errc last_logged_ = Errc::ok;
  std::array<Completion, 64> scratch_;
};

}  // namespace sennit::provider
