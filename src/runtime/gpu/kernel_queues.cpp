#include "sennit/kernel_queues.hpp"

#include "base/settings/settings.hpp"
#include "runtime/gpu/cuda.hpp"
#include "sennit/gpu.hpp"

#ifndef SENNIT_WITHOUT_VERBS
#include "link/verbs/mlx5_queues.hpp"
#endif

namespace sennit {

#ifdef SENNIT_WITHOUT_VERBS
struct KernelQueues::Impl {
  Status open(std::size_t /*count*/) const { return absent; }
  Result<Keys> add_region(MutableBytes /*memory*/, detail::GpuMemory* /*gpu*/, bool /*for_peers*/) const {
    return absent;
  }
  Name name(std::size_t /*index*/) const { return {}; }
  Status connect(std::size_t /*index*/, const Name& /*other*/) const { return absent; }
  const Queue& queue(std::size_t /*index*/) const { return none; }

  Status absent{Errc::not_found, "Sennit was built without libibverbs; build it with -DSENNIT_WITH_VERBS=ON"};
  Queue none{};
};
#else
struct KernelQueues::Impl : detail::verbs::Mlx5Queues {};
#endif

bool KernelQueues::wanted() {
  const Result<detail::Settings> settings = detail::read_settings({});
  return settings && settings->ibgda;
}

Result<KernelQueues> KernelQueues::open(std::size_t count) try {
  KernelQueues made;
  made.impl_ = std::make_shared<Impl>();
  if (Status opened = made.impl_->open(count); !opened) return opened;
  return made;
} catch (const std::bad_alloc&) {
  return Errc::no_resources;
}

Result<KernelQueues::Keys> KernelQueues::add_region(MutableBytes memory, bool for_peers) try {
  return impl_->add_region(memory, is_gpu_memory(memory.data()) ? detail::cuda_memory() : nullptr, for_peers);
} catch (const std::bad_alloc&) {
  return Errc::no_resources;
}

KernelQueues::Name KernelQueues::name(std::size_t index) const { return impl_->name(index); }

Status KernelQueues::connect(std::size_t index, const Name& other) { return impl_->connect(index, other); }

const KernelQueues::Queue& KernelQueues::queue(std::size_t index) const { return impl_->queue(index); }

}  // namespace sennit
