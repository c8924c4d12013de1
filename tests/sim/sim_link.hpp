#pragma once

#include "link/stream/framing.hpp"
#include "sim/sim_nic.hpp"

namespace sennit::sim {

/// What a process's link and its simulator tell each other.
struct Notebook {
  std::map<Peer, std::size_t> named;  ///< The process that each port's peer stands for.
  std::map<Peer, Errc> fates;
  std::byte* to_allocate = nullptr;  ///< What the link is to give as the next allocation.
};

/// A link over the simulated network, in TCP's framing.
class SimLink final : public Link {
 public:
  SimLink(Network& network, std::size_t self, Notebook& notebook);

  [[nodiscard]] std::string_view name() const override { return "sim"; }
  Result<Route> connect(Peer peer, const Contact& contact) override;
  bool look_up(Peer peer, const Contact& port) override;
  Result<std::unique_ptr<Allocation>> allocate(std::size_t size, bool sparse) override;
  void disconnect(Peer peer, Errc fate) override;
  void accept_pending() override;
  [[nodiscard]] bool backlogged() const override { return backlogged_; }
  [[nodiscard]] bool receiving_from(Peer peer) const override;
  bool pull(Peer peer, const RemoteBuffer& from, std::uint64_t offset, MutableBytes into) override;
  bool poll() override;
  bool arm() override { return true; }

 private:
  class Remote final : public Connection {
   public:
    Remote(Network& network, std::size_t self, std::size_t other, Peer name);

    std::byte* reserve(std::size_t size, FrameClass frame_class) override;
    void commit(std::size_t size, FrameClass frame_class) override {
      write(nullptr, Bytes(frame_).first(size), frame_class);
    }
    void send_short(std::uint64_t first, std::uint64_t second, Bytes body) noexcept override;
    std::size_t send_slice(Slice slice, Bytes bytes) override;
    std::size_t lend_slice(Slice slice, Bytes bytes) override;
    bool has_released(std::uint64_t loan) noexcept override {
      blocked |= !lent_.empty() && lent_.front().loan <= loan;
      return lent_.empty() || lent_.front().loan > loan;
    }
    void release(std::uint64_t loan) noexcept override;
    void abandon(std::uint64_t loan) noexcept override;
    bool takes_at_once(std::size_t /*size*/) override { return network_.dice.one_in(3); }
    detail::Pulling favours_pull(std::size_t /*size*/) override {
      using enum detail::Pulling;
      return network_.dice.one_in(2) ? no : network_.dice.one_in(3) ? yes : if_sending_too;
    }
    std::unique_ptr<PinnedBuffer> pin(Bytes bytes, detail::RegisteredMemory* /*memory*/) noexcept override {
      return nic.pin(bytes);
    }
    std::unique_ptr<RdmaRead> start_read(const RemoteBuffer& from, const detail::ReadTarget& into,
                                         std::uint64_t transfer) noexcept override {
      return nic.start_read(from, into, transfer);
    }
    bool register_region(MutableBytes memory, const Terms& /*terms*/,
                         std::unique_ptr<MemoryRegion>& memory_region) override {
      return nic.register_region(memory, memory_region);
    }
    bool post_rdma(const RdmaOp& op) noexcept override { return nic.post_rdma(op); }
    bool payload_drained() override { return out.arrived >= out.payload_end; }
    bool drained() override { return out.arrived == out.accepted; }
    [[nodiscard]] bool has_room(FrameClass frame_class) const;
    void renew_short_room();

    Peer peer;
    Pipe& out;
    Pipe& in;
    SimNic nic;
    stream::FrameReader reader;
    bool greeted = false;
    bool blocked = false;
    bool finished = false;  ///< It is read no more.

   private:
    struct Lent {
      std::uint64_t loan;
      Bytes bytes;
      std::vector<std::byte> copy;
    };

    void write(const Slice* slice, Bytes body, FrameClass frame_class);

    Network& network_;
    std::vector<std::byte> frame_;
    std::list<Lent> lent_;
  };

  Remote& remote(std::size_t other, Peer peer);
  [[nodiscard]] std::optional<std::size_t> process_of(Peer peer) const;
  void finish_a_lookup();
  void read(Remote& remote);

  Network& network_;
  std::size_t self_;
  Notebook& notebook_;
  std::map<std::size_t, Remote> remotes_;
  std::vector<Peer> lookups_;
  std::vector<std::byte> scratch_;
  bool backlogged_ = false;
  Time last_poll_{};
};

}  // namespace sennit::sim
