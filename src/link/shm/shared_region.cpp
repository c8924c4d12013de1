#include "link/shm/shared_region.hpp"

#include "link/shm/liveness_word.hpp"

namespace sennit::detail::shm {
namespace {

struct Label {
  std::atomic<std::uint32_t> open;
  Key key;
  std::uint64_t base;
};

Label& label_of(const Mapping& memory) { return *reinterpret_cast<Label*>(memory.data()); }

class MappedWindow final : public Window {
 public:
  MappedWindow(Mapping memory, SealedFile file, std::shared_ptr<const Mapping> liveness, Latch owner)
      : memory_(std::move(memory)), liveness_(std::move(liveness)) {
    const Label& label = label_of(memory_);
    const std::size_t size = file.size - page_size();
    terms = {label.key, label.base, size, true, file.rights == Rights::read_write};
    view = {{memory_.data() + page_size(), size}, {&label.open, 1}, owner};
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
  Label& label = label_of(memory_);
  label.key = terms.key;
  label.base = terms.base;
  label.open.store(1);
  // No mapping allows stores and forbids loads.
  if (!terms.readable || !seal_rights(*file_, terms.writable ? Rights::read_write : Rights::read))
    file_.reset();
}

void SharedRegion::revoke() { label_of(memory_).open.store(0); }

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
