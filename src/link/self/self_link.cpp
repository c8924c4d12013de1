#include "link/self/self_link.hpp"

#include <vector>

namespace sennit::detail {
namespace {

class SelfLink final : public Link, Connection {
 public:
  explicit SelfLink(const Contact& self) : self_(self) {
    traits_ = {.eager_limit = 16 << 10,

               .arrives_on_commit = true,
               .pullable = true,
               .prefers_pull = true};
  }

  [[nodiscard]] std::string_view name() const override { return "self"; }

  Result<Route> connect(Peer peer, const Contact& contact) override {
    if (contact.incarnation != self_.incarnation) return Status(Errc::peer_unreachable, "");
    for (Batch* batch : {&written_, &reading_}) batch->bytes.resize(capacity);
    me_ = peer;
    dormant_ = false;
    return Route{this, "it is this endpoint"};
  }

  void disconnect(Peer peer, Errc /*fate*/) override {
    if (peer == me_) written_.size = 0;
  }
  [[nodiscard]] bool receiving_from(Peer peer) const override { return peer == me_ && written_.size > 0; }

  bool pull(Peer peer, const RemoteBuffer& from, std::uint64_t offset, MutableBytes into) override {
    // NOLINTBEGIN(performance-no-int-to-ptr)
    if (peer != me_ || *reinterpret_cast<const std::atomic<std::uint64_t>*>(from.guard_address) != from.guard)
      return false;
    std::memmove(into.data(), reinterpret_cast<const std::byte*>(from.address) + offset, into.size());
    // NOLINTEND(performance-no-int-to-ptr)
    return true;
  }

  bool poll() override {
    if (written_.size == 0) return false;
    std::swap(written_, reading_);  // The sink may write during the loop.
    Bytes rest = Bytes(reading_.bytes).first(std::exchange(reading_.size, 0));
    for (Record record{}; take(rest, record); rest = rest.subspan(record.size)) {
      Bytes body = rest.first(record.size);
      if (Slice slice; record.is_slice != 0 && take(body, slice)) {
        sink_->copy_slice(me_, slice, body);
      } else {
        sink_->on_frame(me_, body);
      }
    }
    if (std::exchange(blocked_, false)) sink_->on_writable(me_);
    return true;
  }

  bool arm() override { return written_.size == 0; }

 private:
  static constexpr std::size_t capacity = 288 << 10;

  struct Record {
    std::uint32_t size;
    std::uint32_t is_slice;
  };
  struct Batch {
    std::vector<std::byte> bytes;
    std::size_t size = 0;
  };

  std::byte* reserve(std::size_t size, FrameClass /*frame_class*/) override {
    if (written_.size + sizeof(Record) + size <= capacity)
      return &written_.bytes[written_.size] + sizeof(Record);
    blocked_ = true;
    return nullptr;
  }

  void commit(std::size_t size, FrameClass /*frame_class*/) override {
    publish({static_cast<std::uint32_t>(size), 0});
  }

  std::size_t send_slice(Slice slice, Bytes bytes) override {
    bytes = bytes.first(std::min<std::size_t>(bytes.size(), 32 << 10));
    const std::size_t size = sizeof slice + bytes.size();
    std::byte* room = reserve(size, FrameClass::payload);
    if (room == nullptr) return 0;
    copy_bytes(store(room, slice), bytes.data(), bytes.size());
    publish({static_cast<std::uint32_t>(size), 1});
    return bytes.size();
  }

  void publish(Record record) {
    store(&written_.bytes[written_.size], record);
    written_.size += sizeof record + record.size;
  }

  bool payload_drained() override { return true; }
  bool drained() override { return true; }

  const Contact& self_;
  Peer me_ = any_peer;
  Batch written_;
  Batch reading_;
  bool blocked_ = false;
};

}  // namespace

std::unique_ptr<Link> open_self_link(const Contact& self) { return std::make_unique<SelfLink>(self); }

}  // namespace sennit::detail
