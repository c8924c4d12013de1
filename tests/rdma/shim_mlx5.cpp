// Makes Soft-RoCE pass for an mlx5 device. The software NIC reads a queue pair's requests, and posts them.

#include <map>
#include <memory>
#include <mutex>

#include "gpu/software_nic.hpp"
#include "rdma/shim.hpp"

namespace sennit::test::shim {
namespace {

struct Nics {
  std::mutex mutex;
  std::map<ibv_qp*, std::unique_ptr<SoftwareNic>> of_pairs;
};

Nics& nics() {
  static auto* const all = new Nics;
  return *all;
}

ibv_wc_status carry(ibv_qp* pair, ibv_send_wr& work) {
  ibv_send_wr* refused = nullptr;
  if (ibv_post_send(pair, &work, &refused) != 0) return IBV_WC_LOC_PROT_ERR;
  ibv_wc done{};
  while (ibv_poll_cq(pair->send_cq, 1, &done) == 0) std::this_thread::yield();
  return done.status;
}

}  // namespace

int init_mlx5_objects(mlx5dv_obj* objects, std::uint64_t /*kinds*/) {
  ibv_qp* const pair = objects->qp.in;
  auto nic =
      std::make_unique<SoftwareNic>(pair->qp_num, [pair](ibv_send_wr& work) { return carry(pair, work); });
  nic->describe(*objects->qp.out, *objects->cq.out);
  const std::lock_guard lock(nics().mutex);
  nics().of_pairs[pair] = std::move(nic);
  return 0;
}

void end_software_nic(ibv_qp* pair) {
  const std::lock_guard lock(nics().mutex);
  nics().of_pairs.erase(pair);
}

}  // namespace sennit::test::shim
