#pragma once

#include <map>
#include <numeric>

#include "base/clock.hpp"
#include "base/gpu_memory.hpp"
#include "base/log.hpp"
#include "link/datagram/packets.hpp"
#include "link/verbs/library.hpp"
#include "link/verbs/ports.hpp"

namespace sennit::detail::verbs {

/// The ports of a device that has been opened.
std::vector<Port> list_ports(ibv_context* context);

/// One port and a protection domain, which `rc` and `ud` share.
class Device {
 public:
  static constexpr std::uint32_t most_inline = 256;

  static Result<std::shared_ptr<Device>> open(ibv_device* hardware, const Choice& choice, std::size_t place);

  /// For bytes whose order only a completion gives. Null, with errno set, on failure.
  [[nodiscard]] Owned<ibv_mr> register_memory(Bytes memory, int access, GpuMemory* gpu = nullptr) const;
  [[nodiscard]] Owned<ibv_mr> register_in_order(Bytes memory, GpuMemory* gpu, int access) const;
  /// Registers at an `address` that is not reused. A NIC reuses keys and the kernel reuses addresses, so a
  /// late access to a region that has gone could otherwise land in a newer one.
  [[nodiscard]] Owned<ibv_mr> register_for_peers(Bytes memory, int access, std::uint64_t& address) const;
  [[nodiscard]] PacketPool::Registrar registrar() const;
  /// With as much room for inline data as the device gives, up to `most_inline`, which it leaves in `wanted`.
  Result<Owned<ibv_qp>> create_pair(ibv_qp_init_attr& wanted) const;
  /// Logs what has happened to the port, and follows its address. It looks four times a second at most.
  void read_events(Time now, const Settings& settings, Log& log);
  /// Whether the port is up now.
  [[nodiscard]] bool is_active() const;
  /// Has `connect` make the call that finds a route. On RoCE the kernel may wait a second there for a MAC
  /// address that never comes, while no peer is served. So a port for which that has failed is refused for a
  /// while.
  Status find_route(const PortAddress& to, const std::function<Status()>& connect);
  /// Queue pairs that are made from now on have the port's present address.
  void follow_address(const Settings& settings);

  std::uint16_t place = 0;  ///< Among the endpoint's ports.
  Choice choice;
  ibv_device_attr limits{};
  Owned<ibv_context> context;
  Owned<ibv_pd> domain;
  mutable std::uint64_t units_used = 0;  ///< Of the addresses that register_for_peers() gives.

 private:
  Time next_look_{};
  std::map<std::pair<std::uint64_t, std::uint64_t>, Time> unrouted_;  // By GID.
};

inline ibv_sge piece_of(const Packet& packet) {
  return {reinterpret_cast<std::uintptr_t>(packet.bytes().data()),
          static_cast<std::uint32_t>(packet.bytes().size()),
          static_cast<const ibv_mr*>(packet.registration())->lkey};
}

/// In the id of a work request that is not a receive.
inline constexpr std::uint64_t is_send = 1ULL << 63;

/// A completion queue, and the channel on which to sleep for it.
class Completions {
 public:
  /// The most that one poll() takes.
  static constexpr std::size_t batch = 32;

  Status open(const Device& device, std::size_t capacity);
  [[nodiscard]] ibv_cq* queue() const { return queue_.get(); }
  [[nodiscard]] int descriptor() const { return channel_->fd; }

  /// Valid until the next call. Nothing if the queue has failed.
  std::optional<std::span<const ibv_wc>> poll() {
    const int count = ibv_poll_cq(queue_.get(), batch, polled_.data());
    if (count < 0) return std::nullopt;
    return std::span(polled_).first(static_cast<std::size_t>(count));
  }
  /// Returns how long a sleep may last.
  Duration arm();

 private:
  Owned<ibv_comp_channel> channel_;
  Owned<ibv_cq> queue_;
  std::array<ibv_wc, batch> polled_{};
};

/// Receive buffers, which a work request names by its place here.
class Buffers {
 public:
  /// Adds buffers until there are `count`. The new ones are yet to be posted.
  Status grow(PacketPool& pool, std::size_t count);
  [[nodiscard]] std::size_t size() const { return packets_.size(); }
  [[nodiscard]] Bytes bytes(std::uint64_t id) const { return packets_[id].bytes(); }
  void recycle(std::uint64_t id) { spent_.push_back(id); }
  void recycle_all() {
    spent_.resize(size());
    std::iota(spent_.begin(), spent_.end(), 0);
  }

  /// Posts those that are new or recycled, as one chain. Returns what `post` does.
  template <typename Post>
  int repost(Post post) {
    ibv_recv_wr* chain = nullptr;
    for (const std::uint64_t id : spent_) {
      Request& request = requests_[id];
      request.work = {id, chain, &request.piece, 1};
      chain = &request.work;
    }
    spent_.clear();
    ibv_recv_wr* refused = nullptr;
    return chain != nullptr ? post(chain, &refused) : 0;
  }

 private:
  struct Request {
    ibv_recv_wr work;
    ibv_sge piece;
  };

  std::vector<Packet> packets_;
  std::vector<Request> requests_;
  std::vector<std::uint64_t> spent_;  // Has room for all.
};

}  // namespace sennit::detail::verbs
