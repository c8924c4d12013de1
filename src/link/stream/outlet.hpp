#pragma once

#include "link/path.hpp"

namespace sennit::detail::nic {

class Hub;

/// The frames to one peer, as TCP's records. Each leaves at once if the path has room. The rest are staged,
/// and leave packed together when it has.
///
/// The Connection's functions take the Service's lock. The others need it held.
class Outlet final : public Connection {
 public:
  Outlet(Hub& hub, Path::Owner& stream);

  std::byte* reserve(std::size_t size, FrameClass frame_class) override;
  void commit(std::size_t size, FrameClass frame_class) override;
  bool send(Bytes header, std::span<const Bytes> body) override;
  std::size_t send_slice(Slice slice, Bytes bytes) override;
  bool takes_at_once(std::size_t size) override;
  std::unique_ptr<PinnedBuffer> pin(Bytes bytes) noexcept override;
  std::unique_ptr<RdmaRead> start_read(const RemoteBuffer& from, MutableBytes into,
                                       std::uint64_t transfer) noexcept override;
  bool open(MutableBytes memory, const Terms& terms, std::unique_ptr<MemoryRegion>& memory_region) override;
  bool run(const RdmaOp& op) noexcept override;
  bool payload_drained() override;
  bool drained() override;

  /// Settles, for ever, the path that it writes to. `lead` bytes have been written to that already.
  void attach(Path& path, std::size_t lead);
  /// Nothing more will leave.
  void shut() { shut_ = true; }
  /// The peer has said how much it got.
  void vouch(std::uint64_t received) { vouched_ = std::min(received, accepted_); }
  /// Writes what is staged. Returns whether a write that was refused is now worth trying again.
  bool push();
  /// Frees a large staging buffer that is empty.
  void trim();

 private:
  [[nodiscard]] std::size_t staged() const { return staging_.size() - staging_start_; }
  [[nodiscard]] bool flowing() const { return path_ != nullptr && !shut_; }
  bool admit(std::size_t size, std::size_t limit);
  void write(Bytes head, std::span<const Bytes> body, FrameClass frame_class);
  void transmit(std::span<Bytes> pieces);
  bool reached(std::uint64_t end);

  Hub& hub_;
  Path::Owner& stream_;
  Path* path_ = nullptr;
  std::size_t lead_ = 0;
  std::vector<std::byte> staging_;
  std::size_t staging_start_ = 0;
  std::size_t promised_ = 0;    // By takes_at_once().
  std::size_t burst_ = 0;       // Frames since the last push().
  std::uint64_t accepted_ = 0;  // Bytes, since the start.
  std::uint64_t payload_end_ = 0;
  std::uint64_t vouched_ = 0;
  bool blocked_ = false;
  bool shut_ = false;
};

}  // namespace sennit::detail::nic
