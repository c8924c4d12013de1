#include "link/shm/shared_region.hpp"

#include <algorithm>
#include <cstring>

#include "link/shm/liveness_word.hpp"

namespace sennit::detail::shm {
namespace {

struct Label {
  std::atomic<std::uint32_t> open;
  Key key;
  std::uint64_t base;
  /// One for each message that is lent, and 0 if free. Not in the line that every access reads.
  alignas(128) std::array<std::atomic<std::uint64_t>, 496> guards;
};
static_assert(sizeof(Label) <= 4096);

Label& label_of(const Mapping& memory) { return *reinterpret_cast<Label*>(memory.data()); }

/// Its `address` is an offset in the file, and its `guard_address` an index in the label.
class LentMessage final : public PinnedBuffer {
 public:
  LentMessage(std::shared_ptr<const Mapping> memory, const RemoteBuffer& where) : memory_(std::move(memory)) {
    buffer = where;
    guard().store(buffer.guard, std::memory_order_release);
  }
  ~LentMessage() override {
    guard().store(0, std::memory_order_relaxed);
    std::atomic_thread_fence(std::memory_order_seq_cst);  // Before the program can change the bytes.
  }

 private:
  std::atomic<std::uint64_t>& guard() { return label_of(*memory_).guards[buffer.guard_address]; }

  std::shared_ptr<const Mapping> memory_;
};

class MappedWindow final : public Window {
 public:
  MappedWindow(Mapping memory, SealedFile file, std::shared_ptr<const Mapping> liveness, Latch owner)
      : memory_(std::move(memory)), liveness_(std::move(liveness)) {
    const Label& label = label_of(memory_);
    const std::size_t size = file.size - page_size();
    terms = {label.key, label.base, size, true, file.rights == Rights::read_write};
    view = {{memory_.data() + page_size(), size}, {&label.open, 1}, owner};
  }

  [[nodiscard]] bool read(const RemoteBuffer& from, std::uint64_t offset, MutableBytes into) const override {
    const Label& label = label_of(memory_);
    const std::uint64_t start = from.address - page_size() + offset;
    if (start > terms.size || into.size() > terms.size - start || from.guard_address >= label.guards.size())
      return false;
    std::memcpy(into.data(), view.memory.data() + start, into.size());
    std::atomic_thread_fence(std::memory_order_acquire);
    return label.guards[from.guard_address].load(std::memory_order_relaxed) == from.guard;
  }

 private:
  Mapping memory_;
  std::shared_ptr<const Mapping> liveness_;
};

}  // namespace

Result<std::unique_ptr<Allocation>> SharedRegion::create(std::size_t size, bool sparse) {
  Result<Fd> file = create_shared_file("sennit-region", page_size() + size, sparse);
  if (!file) return file.status();
  Result<Mapping> memory = Mapping::of(*file, page_size() + size);
  if (!memory) return memory.status();
  return std::unique_ptr<Allocation>(std::make_unique<SharedRegion>(std::move(*file), std::move(*memory)));
}

void SharedRegion::publish(const Terms& terms) {
  Label& label = label_of(*memory_);
  label.key = key_ = terms.key;
  label.base = terms.base;
  label.open.store(1);
  // No mapping allows stores and forbids loads.
  if (!terms.readable || !seal_rights(*file_, terms.writable ? Rights::read_write : Rights::read))
    file_.reset();
}

void SharedRegion::revoke() { label_of(*memory_).open.store(0); }

std::unique_ptr<PinnedBuffer> SharedRegion::lend(Bytes message, std::uint64_t guard) noexcept {
  const auto& guards = label_of(*memory_).guards;
  const auto* const free = std::ranges::find_if(
      guards, [](const auto& each) { return each.load(std::memory_order_relaxed) == 0; });
  if (free == guards.end()) return nullptr;
  const RemoteBuffer where{.address = static_cast<std::uint64_t>(message.data() - memory_->data()),
                           .guard_address = static_cast<std::uint64_t>(free - guards.begin()),
                           .guard = guard,
                           .key = static_cast<std::uint64_t>(key_)};
  return std::unique_ptr<PinnedBuffer>(new (std::nothrow) LentMessage(memory_, where));
}

Result<std::unique_ptr<Window>> open_window(const Fd& file, std::shared_ptr<const Mapping> liveness) {
  const Result<SealedFile> sealed = examine(file);
  if (!sealed) return sealed.status();
  if (liveness == nullptr || sealed->size < page_size()) return Errc::protocol_error;
  const auto* word = reinterpret_cast<const std::atomic<std::uint32_t>*>(liveness->data());
  const Window::Latch owner{word, word->load()};
  if (!LivenessWord::is_alive(owner.open)) return Errc::peer_died;
  Result<Mapping> memory = Mapping::of(file, sealed->size, sealed->rights);
  if (!memory) return memory.status();
  return std::unique_ptr<Window>(
      std::make_unique<MappedWindow>(std::move(*memory), *sealed, std::move(liveness), owner));
}

}  // namespace sennit::detail::shm
