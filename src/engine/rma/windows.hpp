#pragma once

#include "engine/core.hpp"

namespace sennit::detail {

/// Does puts, gets and atomics within the call, on the regions of peers that are mapped here.
///
/// It takes only those that will succeed and that need nothing of the peer. The others go to the peer as
/// requests, so that refusals, notices and order are implemented once.
class Windows {
 public:
  explicit Windows(Core& core) : core_(core) {}

  /// If these are false, nothing happened. They throw std::bad_alloc.
  bool put(Peer to, Remote at, std::span<const Bytes> pieces, const RemoteOptions& options);
  bool get(Peer from, Remote at, std::span<const MutableBytes> pieces, const RemoteOptions& options);
  /// `size` and `results` have been checked against the operation.
  bool atomic(Peer peer, Remote at, const Atomic& atomic, std::size_t size,
              const std::span<const MutableBytes>* results, const RemoteOptions& options);

  /// Null unless the bytes are mapped and may be used so.
  static std::byte* locate(const Channel& channel, Remote at, std::size_t size, bool reads, bool writes);
  /// The same for a put or a get.
  static std::byte* locate(const Channel& channel, const wire::Request& request) {
    return locate(channel, request.at, request.size, request.action == Operation::get,
                  request.action == Operation::put);
  }

  static Result<Mapped> map(const Channel& channel, Key key);
  /// Throws std::bad_alloc.
  static void add(Channel& channel, std::unique_ptr<Window> window);
  /// Unmaps revoked windows.
  static void sweep(Channel& channel);

 private:
  Channel* ready(Peer peer, const RemoteOptions& options);
  void complete(const Channel& channel, Operation operation, std::size_t size, const RemoteOptions& options);

  Core& core_;
};

}  // namespace sennit::detail
