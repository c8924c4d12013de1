#include "runtime/gpu/staging.hpp"

#include "base/bytes.hpp"

namespace sennit::detail {

bool Staging::gather(std::byte* to, Sources pieces) {
  for (const Bytes piece : pieces) {
    if (!gpu_.holds(piece.data())) {
      copy_bytes(to, piece.data(), piece.size());
    } else if (!gpu_.read(to, piece)) {
      return false;
    }
    to += piece.size();
  }
  return true;
}

bool Staging::scatter(Targets pieces, Bytes bytes) {
  for (const MutableBytes piece : pieces) {
    const Bytes part = bytes.first(std::min(bytes.size(), piece.size()));
    if (!gpu_.holds(piece.data())) {
      copy_bytes(piece.data(), part.data(), part.size());
    } else if (!gpu_.write(piece.data(), part)) {
      return false;
    }
    bytes = bytes.subspan(part.size());
  }
  return true;
}

[[gnu::noinline]] Status Staging::run(Sources from, Targets into, Counter* counter, const Post& post) {
  auto staged = std::make_unique<Staged>();
  gpu_.prepare(from);
  gpu_.prepare(into);
  Bytes source;
  MutableBytes landing;
  if (any_on_gpu(from)) {
    const std::size_t size = total_size(from);
    staged->source.reset(new std::byte[size]);
    if (!gather(staged->source.get(), from)) return failed_gpu_copy();
    source = {staged->source.get(), size};
    from = {&source, 1};
  }
  if (any_on_gpu(into)) {
    const std::size_t size = total_size(into);
    staged->landing.reset(new std::byte[size]);
    staged->targets.assign(into.begin(), into.end());
    landing = {staged->landing.get(), size};
    into = {&landing, 1};
  }
  return keep(std::move(staged), counter, [&](Counter* stand_in) { return post(from, into, stand_in); });
}

Status Staging::keep(std::unique_ptr<Staged> staged, Counter* counter,
                     const std::function<Status(Counter*)>& post) {
  staged->counter = counter;
  const auto forget = [this](Counter* stand_in) { staged_.erase(stand_in); };
  std::unique_ptr<Counter, decltype(forget)> unposted(&staged->stand_in, forget);
  staged_.emplace(unposted.get(), std::move(staged));
  Status posted = post(unposted.get());
  if (posted) (void)unposted.release();
  return posted;
}

[[gnu::noinline]] Status Staging::bring(Bytes& bytes, std::vector<std::byte>& room) {
  if (!any_on_gpu(Sources(&bytes, 1))) return {};
  gpu_.prepare(bytes.data(), true);
  room.resize(bytes.size());
  return gpu_.read(room.data(), std::exchange(bytes, room)) ? Status() : failed_gpu_copy();
}

[[gnu::noinline]] Counter* Staging::finish(Counter* counter, Completion& done) {
  const auto node = staged_.extract(counter);
  if (node.empty()) return counter;
  const Staged& staged = *node.mapped();
  if (staged.targets.empty()) return staged.counter;
  if (done.buffer != nullptr || done.operation == Operation::receive) done.buffer = staged.targets[0].data();
  const bool landed = done.status == Errc::ok || done.status == Errc::truncated;
  if (!landed) return staged.counter;
  if (staged.stream != nullptr) staged.stream->finish();
  if (staged.stream != nullptr ? staged.stream->failed()
                               : !scatter(staged.targets, {staged.landing.get(), done.size}))
    done.status = Errc::no_resources;
  return staged.counter;
}

}  // namespace sennit::detail
