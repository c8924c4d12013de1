#pragma once

#include "link/verbs/port_set.hpp"
#include "link/verbs/rc/rc.hpp"
#include "sennit/kernel_queues.hpp"

namespace sennit::detail::verbs {

/// Queue pairs that libibverbs makes and connects, and never posts to or polls. Its calls are KernelQueues'.
class Mlx5Queues {
 public:
  Status open(std::size_t count);
  Result<KernelQueues::Keys> add_region(MutableBytes memory, GpuMemory* gpu, bool for_peers);
  [[nodiscard]] KernelQueues::Name name(std::size_t index) const;
  Status connect(std::size_t index, const KernelQueues::Name& other);
  [[nodiscard]] const KernelQueues::Queue& queue(std::size_t index) const { return pairs_.at(index).queue; }

 private:
  struct Pair {
    Owned<ibv_cq> completions;
    Owned<ibv_qp> pair;
    RcAddress address;
    KernelQueues::Queue queue;
  };

  Status add_pair();

  Settings settings_;
  std::shared_ptr<Devices> devices_;
  std::shared_ptr<Device> device_;
  std::vector<Owned<ibv_mr>> regions_;
  std::vector<Pair> pairs_;
};

}  // namespace sennit::detail::verbs
