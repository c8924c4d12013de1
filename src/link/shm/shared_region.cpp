#include "link/shm/shared_region.hpp"

#include "link/shm/lifeline.hpp"

namespace sennit::detail::shm {
namespace {

struct Label {
  std::atomic<std::uint32_t> open;
  std::uint16_t readable;
  std::uint16_t writable;
  Key key;
  std::uint64_t base;
};

Label& label_of(const Mapping& memory) { return *reinterpret_cast<Label*>(memory.data()); }

class MappedWindow final : public Window {
 public:
  MappedWindow(Mapping memory, std::size_t size, std::shared_ptr<const Mapping> lifeline, Latch owner)
      : memory_(std::move(memory)), lifeline_(std::move(lifeline)) {
    const Label& label = label_of(memory_);
    terms = {label.key, label.base, size, label.readable != 0, label.writable != 0};
    view = {{memory_.data() + page_size(), size}, {&label.open, 1}, owner};
  }

 private:
  Mapping memory_;
  std::shared_ptr<const Mapping> lifeline_;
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
  label.readable = terms.readable ? 1 : 0;
  label.writable = terms.writable ? 1 : 0;
  label.key = terms.key;
  label.base = terms.base;
  label.open.store(1);
}

void SharedRegion::withdraw() { label_of(memory_).open.store(0); }

std::unique_ptr<Window> open_window(const Fd& file, std::shared_ptr<const Mapping> lifeline) {
  const std::size_t size = sealed_size(file);
  if (lifeline == nullptr || size < page_size()) return nullptr;
  const auto* word = reinterpret_cast<const std::atomic<std::uint32_t>*>(lifeline->data());
  const Window::Latch owner{word, word->load()};
  Result<Mapping> memory = Mapping::of(file, size);
  if (!memory || !Lifeline::is_alive(owner.open)) return nullptr;
  return std::make_unique<MappedWindow>(std::move(*memory), size - page_size(), std::move(lifeline), owner);
}

}  // namespace sennit::detail::shm
