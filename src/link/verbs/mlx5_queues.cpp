#include "link/verbs/mlx5_queues.hpp"

#include <fmt/format.h>
#include <infiniband/mlx5dv.h>

#include "base/crypto/crypto.hpp"
#include "base/os/shared_library.hpp"

namespace sennit::detail::verbs {
namespace {

constexpr std::uint32_t queue_depth = 256;
constexpr std::uint32_t entry_size = 64;

struct Mlx5 {
  Mlx5() {
    SharedLibrary file("libmlx5.so.1");
    file.find(is_supported, "mlx5dv_is_supported");
    file.find(init_obj, "mlx5dv_init_obj");
    failure = file.failure();
  }

  decltype(&mlx5dv_is_supported) is_supported = nullptr;
  decltype(&mlx5dv_init_obj) init_obj = nullptr;
  std::string failure;
};

const Mlx5& mlx5() {
  static const Mlx5 library;
  return library;
}

}  // namespace

Status Mlx5Queues::open(std::size_t count) {
  Result<Settings> settings = read_settings({});
  if (!settings) return settings.status();
  settings_ = std::move(*settings);
  Result<std::shared_ptr<Devices>> found = Devices::find(settings_);
  if (!found) return found.status();
  devices_ = std::move(*found);
  Result<std::shared_ptr<Device>> opened = devices_->open(0, settings_);
  if (!opened) return opened.status();
  device_ = std::move(*opened);
  if (!mlx5().failure.empty()) return {Errc::no_resources, mlx5().failure};
  if (!mlx5().is_supported(device_->context->device) || device_->limits.atomic_cap == IBV_ATOMIC_NONE)
    return {Errc::no_resources, fmt::format("{} is no mlx5 device with atomics", device_->choice.device)};
  Status status;
  while (status && pairs_.size() < count) status = add_pair();
  return status;
}

Status Mlx5Queues::add_pair() {
  Pair& it = pairs_.emplace_back();
  it.completions.reset(ibv().create_cq(device_->context.get(), 2 * queue_depth - 1, nullptr, nullptr, 0));
  if (it.completions == nullptr) return verbs_failure("create a completion queue");
  // With `sq_sig_all`, the NIC would put short results in the completions, for libmlx5 to copy.
  ibv_qp_init_attr wanted{};
  wanted.send_cq = wanted.recv_cq = it.completions.get();
  wanted.cap = {queue_depth, 1, 1, 1, sizeof(std::uint64_t)};
  wanted.qp_type = IBV_QPT_RC;
  it.pair.reset(ibv().create_qp(device_->domain.get(), &wanted));
  if (it.pair == nullptr) return verbs_failure("create a queue pair");

  mlx5dv_qp pair{};
  mlx5dv_cq completions{};
  mlx5dv_obj both{};
  both.qp = {it.pair.get(), &pair};
  both.cq = {it.completions.get(), &completions};
  if (const int error = mlx5().init_obj(&both, MLX5DV_OBJ_QP | MLX5DV_OBJ_CQ); error != 0)
    return verbs_failure("find a queue pair's buffers", error);
  if (pair.sq.stride != entry_size || completions.cqe_size != entry_size)
    return {Errc::no_resources, "the NIC's entries are not of 64 bytes; unset MLX5_CQE_SIZE"};
  it.queue = {{static_cast<std::byte*>(pair.sq.buf), std::size_t{pair.sq.wqe_cnt} * entry_size},
              {static_cast<std::byte*>(completions.buf), std::size_t{completions.cqe_cnt} * entry_size},
              &pair.dbrec[MLX5_SND_DBR],
              completions.dbrec,
              static_cast<std::uint64_t*>(pair.bf.reg),
              it.pair->qp_num};
  it.address = RcAddress::of(*device_, *it.pair, SystemRandom().draw<std::uint32_t>());
  return {};
}

/// Not with relaxed ordering, since a signal vouches for the writes before it.
Result<KernelQueues::Keys> Mlx5Queues::add_region(MutableBytes memory, GpuMemory* gpu, bool for_peers) {
  const int access =
      IBV_ACCESS_LOCAL_WRITE |
      (for_peers ? IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC : 0);
  Owned<ibv_mr> region = device_->register_in_order(memory, gpu, access);
  if (region == nullptr)
    return verbs_failure(gpu != nullptr ? "register GPU memory as a dmabuf" : "register memory");
  const KernelQueues::Keys keys{region->lkey, region->rkey};
  regions_.push_back(std::move(region));
  return keys;
}

KernelQueues::Name Mlx5Queues::name(std::size_t index) const {
  KernelQueues::Name name{};
  static_assert(sizeof(RcAddress) <= sizeof name);
  store(name.data(), pairs_.at(index).address);
  return name;
}

Status Mlx5Queues::connect(std::size_t index, const KernelQueues::Name& other) {
  const Pair& it = pairs_.at(index);
  return connect_pair(*device_, *it.pair, it.address, load<RcAddress>(other.data()), settings_.rc_timeout);
}

}  // namespace sennit::detail::verbs
