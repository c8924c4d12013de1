#pragma once

// A strict libibverbs in front of Soft-RoCE, for a program that links or preloads it. See shim.cpp.

#include <cstdint>
#include <map>
#include <string>

#pragma GCC visibility push(default)
struct ibv_qp;
struct mlx5dv_obj;

namespace sennit::test::shim {

/// Of this process.
struct Counts {
  std::uint64_t registrations = 0;
  std::uint64_t registered_bytes = 0;  ///< Now.
  std::uint64_t rc_pairs = 0;          ///< Now.
  std::uint64_t writes = 0;            ///< RDMA writes that have bytes.
  std::uint64_t sent_bytes = 0;
  std::map<std::string, std::uint64_t> read_bytes;  ///< By the reader's device.
  /// Reads into memory with strict ordering, and remote writes that were allowed with relaxed ordering.
  std::uint64_t strict_reads = 0;
  std::uint64_t relaxed_writable = 0;
  std::uint64_t flaps = 0;
};
Counts counts();

/// From now on, a port flaps at one doorbell in about `odds`. 0 is for never.
void flap(unsigned odds, unsigned seed = 1);

// Between the shim's own files.
int init_mlx5_objects(mlx5dv_obj* objects, std::uint64_t kinds);
void end_software_nic(ibv_qp* pair);

}  // namespace sennit::test::shim
#pragma GCC visibility pop
