#include "link/stream/outlet.hpp"

#include "link/stream/hub.hpp"

namespace sennit::detail::nic {
namespace {

using tcp::Prefix;
static_assert(grain == tcp::record_alignment);

constexpr std::size_t eager_limit = 8 << 10;
// Later frames of a burst share packets, and leave with the next poll or the service thread's next look.
constexpr std::size_t sent_at_once = 4;
constexpr std::size_t most_slice = 256 << 10;
constexpr std::size_t most_pushed = 128 << 10;
// Enough for 64 injects to a peer that is still being dialled.
constexpr std::size_t payload_staging = 320 << 10;
constexpr std::size_t control_staging = payload_staging + (512 << 10);

/// Takes the lock to let go of what a path has given.
template <typename Handle>
class Locked final : public Handle {
 public:
  Locked(Service& service, std::unique_ptr<Handle> inner)
      : Handle(*inner), service_(service), inner_(std::move(inner)) {}
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;
  ~Locked() override {
    const std::lock_guard lock(service_);
    inner_.reset();
    service_.nudge();
  }

 private:
  Service& service_;
  std::unique_ptr<Handle> inner_;
};

template <typename Make, typename Handle = typename std::invoke_result_t<Make>::element_type>
std::unique_ptr<Handle> make_locked(Service& service, Make make) noexcept try {
  const std::lock_guard lock(service);
  std::unique_ptr<Handle> inner = make();
  if (inner == nullptr) return nullptr;
  service.nudge();
  return std::make_unique<Locked<Handle>>(service, std::move(inner));
} catch (const std::bad_alloc&) {
  return nullptr;
}

}  // namespace

Outlet::Outlet(Hub& hub, Path::Owner& stream) : hub_(hub), stream_(stream) {
  traits_ = {.eager_limit = eager_limit};
}

void Outlet::attach(Path& path, std::size_t lead) {
  path_ = &path;
  lead_ = lead;
}

/// Makes room to stage a body of `size` bytes, unless more than `limit` are staged already.
bool Outlet::admit(std::size_t size, std::size_t limit) {
  if (shut_ || staged() > limit) {
    blocked_ = true;
    return false;
  }
  size += 2 * grain;
  if (staging_.capacity() - staging_.size() >= size) return true;
  staging_.erase(staging_.begin(), staging_.end() - static_cast<std::ptrdiff_t>(staged()));
  staging_start_ = 0;
  staging_.reserve(std::max(2 * staging_.size(), staging_.size() + size));
  return true;
}

std::byte* Outlet::reserve(std::size_t size, FrameClass frame_class) {
  std::unique_lock lock(hub_.service);
  if (!admit(size, frame_class == FrameClass::payload ? payload_staging : control_staging)) return nullptr;
  lock.release();  // Until commit().
  return store(hub_.scratch.data(), static_cast<Prefix>(size));
}

void Outlet::commit(std::size_t size, FrameClass frame_class) {
  const std::lock_guard lock(hub_.service, std::adopt_lock);
  write(Bytes(hub_.scratch).first(sizeof(Prefix) + size), {}, frame_class);
}

bool Outlet::send(Bytes header, std::span<const Bytes> body) {
  const std::size_t size = header.size() + total_size(body);
  const std::lock_guard lock(hub_.service);
  if (!admit(size, payload_staging)) return false;
  copy_bytes(store(hub_.scratch.data(), static_cast<Prefix>(size)), header.data(), header.size());
  write(Bytes(hub_.scratch).first(sizeof(Prefix) + header.size()), body, FrameClass::payload);
  return true;
}

std::size_t Outlet::send_slice(Slice slice, Bytes bytes) {
  constexpr std::size_t head_size = sizeof(Prefix) + sizeof slice;
  const std::lock_guard lock(hub_.service);
  // A slice can wait where it is, so it is cut to what the path will take, and not staged.
  const std::size_t room = flowing() ? std::min(path_->room(), most_slice) : 0;
  const std::size_t fitting = room - std::min(room, staged() + head_size);
  bytes = bytes.first(std::min(bytes.size(), std::max(fitting, std::min(promised_, most_slice))));
  blocked_ |= bytes.empty();
  if (bytes.empty() || !admit(bytes.size(), control_staging)) return 0;
  promised_ -= std::min(promised_, bytes.size());
  store(store(hub_.scratch.data(), static_cast<Prefix>(bytes.size()) | tcp::slice_bit), slice);
  write(Bytes(hub_.scratch).first(head_size), std::span(&bytes, 1), FrameClass::payload);
  return bytes.size();
}

bool Outlet::takes_at_once(std::size_t size) {
  const std::lock_guard lock(hub_.service);
  if (!flowing() || staged() + size > most_pushed + eager_limit) return false;
  promised_ = size;
  return true;
}

void Outlet::write(Bytes head, std::span<const Bytes> body, FrameClass frame_class) {
  static constexpr std::array<std::byte, grain> padding{};
  const std::size_t size = head.size() + total_size(body);
  std::array<Bytes, 3 + max_segments> all{Bytes(), head};
  *std::ranges::copy(body, all.begin() + 2).out = Bytes(padding).first(tcp::padding_after(size));
  const auto pieces = std::span(all).first(3 + body.size());
  accepted_ += size + pieces.back().size();
  if (frame_class == FrameClass::payload) payload_end_ = accepted_;
  const bool gathering = ++burst_ > sent_at_once && staged() + size < eager_limit;
  if (flowing() && frame_class != FrameClass::receipt && !hub_.polling() && !gathering) {
    transmit(pieces);
  } else {
    for (const Bytes piece : pieces) staging_.insert(staging_.end(), piece.begin(), piece.end());
  }
  stream_.schedule();
  hub_.service.nudge();
}

/// Writes what is staged, for which the first piece is left free, and then the others. Stages what is left.
void Outlet::transmit(std::span<Bytes> pieces) {
  pieces[0] = Bytes(staging_).subspan(staging_start_);
  std::size_t taken = path_->write(pieces);
  const std::size_t of_staged = std::min(taken, staged());
  taken -= of_staged;
  if ((staging_start_ += of_staged) == staging_.size()) {
    staging_.clear();
    staging_start_ = 0;
  }
  for (const Bytes piece : pieces.subspan(1)) {
    const std::size_t gone = std::min(taken, piece.size());
    taken -= gone;
    if (gone < piece.size()) staging_.insert(staging_.end(), &piece[gone], piece.data() + piece.size());
  }
}

bool Outlet::push() {
  burst_ = 0;
  if (!flowing()) return false;
  if (Bytes only; staged() > 0) transmit({&only, 1});
  return blocked_ && staged() == 0 && path_->room() > 0 && std::exchange(blocked_, false);
}

void Outlet::trim() {
  if (staged() == 0 && staging_.capacity() > eager_limit) staging_ = std::vector<std::byte>();
}

std::unique_ptr<PinnedBuffer> Outlet::pin(Bytes bytes) noexcept {
  return make_locked(hub_.service, [&] { return flowing() ? path_->pin(bytes) : nullptr; });
}

std::unique_ptr<RdmaRead> Outlet::start_read(const RemoteBuffer& from, MutableBytes into,
                                             std::uint64_t transfer) noexcept {
  return make_locked(hub_.service,
                     [&] { return flowing() ? path_->start_read(from, into, transfer) : nullptr; });
}

bool Outlet::open(MutableBytes memory, const Terms& terms, std::unique_ptr<MemoryRegion>& memory_region) {
  const std::lock_guard lock(hub_.service);
  return flowing() && path_->open(memory, terms, memory_region);
}

bool Outlet::run(const RdmaOp& op) noexcept try {
  const std::lock_guard lock(hub_.service);
  hub_.service.nudge();
  return flowing() && path_->run(op);
} catch (const std::bad_alloc&) {
  return false;
}

bool Outlet::reached(std::uint64_t end) {
  const std::lock_guard lock(hub_.service);
  if (end <= vouched_ || (path_ != nullptr && end + lead_ <= path_->confirmed())) return true;
  if (!flowing()) return false;
  path_->seek_confirmation();
  hub_.service.nudge();
  return false;
}

bool Outlet::payload_drained() { return reached(payload_end_); }

bool Outlet::drained() { return reached(accepted_); }

}  // namespace sennit::detail::nic
