#pragma once

#include <rdma/fi_atomic.h>
#include <rdma/fi_rma.h>

#include "operations/transfer.hpp"

namespace sennit::provider {

extern fi_ops_rma rma_ops;
extern fi_ops_atomic atomic_ops;

/// fi_query_atomic.
int query_atomic(fid_domain* domain, fi_datatype type, fi_op op, fi_atomic_attr* attributes,
                 std::uint64_t flags);

/// What fi_rma and fi_atomic share: whom an operation goes to, and how it ends.
struct OneSided {
  /// Flags of the provider's own. The first stands for the endpoint's defaults.
  static constexpr std::uint64_t defaults = 1ULL << 63;
  static constexpr std::uint64_t injected = 1ULL << 62 | FI_INJECT;

  fi_addr_t peer;
  std::uint64_t address;
  std::uint64_t key;
  void* context = nullptr;
  std::uint64_t flags = defaults;
  Data data = nullptr;
  Split* split = nullptr;  ///< If this is a part of one.
  bool follows = false;    ///< An earlier part has been accepted.

  /// `call` is given the sennit::Endpoint, the Peer, the Remote and the RemoteOptions.
  template <typename Call>
  ssize_t post(fid_ep* handle, bool reads, const Call& call) const {
    return on(handle, [&](Endpoint& it) -> ssize_t {
      const std::uint64_t chosen = flags == defaults ? it.sending_.default_flags : flags;
      const Peer to = it.peer_at(peer);
      if (const ssize_t error = follows ? 0 : it.check_transmit(to, peer, chosen)) return error;
      RemoteOptions options{.context = context,
                            .quiet = flags == injected || it.sending_.quiet(chosen),
                            .copy = (chosen & FI_INJECT) != 0,
                            .fence = (chosen & FI_FENCE) != 0,
                            .counter = reads ? it.counts_.reads : it.counts_.writes};
      if (split != nullptr) [[unlikely]]
        options = {.context = split, .fence = options.fence && !follows, .continues = follows};
      set(options.data, data);
      return it.result_of(call(it.core_, to, Remote{Key{key}, address}, options));
    });
  }

  /// Posts `part` for each of the ranges in turn, given it and how to post it, and gives them one completion.
  /// `copy` is kept until then.
  template <typename Range, typename Part>
  ssize_t post_parts(fid_ep* handle, Operation operation, std::span<const Range> ranges,
                     std::vector<std::byte>&& copy, const Part& part) const {
    Split* whole = nullptr;
    if (const ssize_t error = open_split(handle, operation, ranges.size(), std::move(copy), whole))
      return error;
    for (std::size_t i = 0; i < ranges.size(); ++i) {
      const OneSided how{peer,    ranges[i].addr, ranges[i].key,
                         context, flags,          i + 1 == ranges.size() ? data : nullptr,
                         whole,   i > 0};
      if (const ssize_t error = part(ranges[i], how))
        return give_up(handle, *whole, operation, i, ranges.size(), error);
    }
    return 0;
  }

 private:
  ssize_t open_split(fid_ep* handle, Operation operation, std::size_t parts, std::vector<std::byte> copy,
                     Split*& made) const;
  static ssize_t give_up(fid_ep* handle, Split& whole, Operation operation, std::size_t posted,
                         std::size_t parts, ssize_t error);
};

/// Takes the pieces of a vector in turn. Lengths are in the vector's own unit, of `unit` bytes.
template <typename Piece, auto start, auto length>
class Cutter {
 public:
  /// It has at most max_segments.
  Cutter(std::span<const Piece> pieces, std::size_t unit) : pieces_(pieces), unit_(unit) {}

  /// Those that hold the next `wanted`, or what is left. Valid until the next call.
  std::span<const Piece> next(std::size_t wanted) {
    std::size_t count = 0;
    while (wanted > 0 && !pieces_.empty()) {
      const Piece& first = pieces_.front();
      const std::size_t part = std::min(wanted, first.*length - used_);
      // An atomic read has no operands, and may give null for them.
      room_[count++] = {
          first.*start != nullptr ? static_cast<std::byte*>(first.*start) + used_ * unit_ : nullptr, part};
      wanted -= part;
      if ((used_ += part) < first.*length) break;
      used_ = 0;
      pieces_ = pieces_.subspan(1);
    }
    return std::span(room_).first(count);
  }

 private:
  std::span<const Piece> pieces_;
  std::size_t unit_;
  std::size_t used_ = 0;
  std::array<Piece, max_segments> room_;
};

}  // namespace sennit::provider
