#pragma once

// A model of one send queue of an mlx5 NIC. It reads requests and writes completions with the structures of
// mlx5dv.h, and ends the process at one that a NIC would not take.

#include <infiniband/mlx5dv.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <thread>

namespace sennit::test {

class SoftwareNic {
 public:
  static constexpr std::uint32_t depth = 256;
  /// Carries a request out.
  using Wire = std::function<ibv_wc_status(ibv_send_wr&)>;

  /// It has ended `count` requests before.
  SoftwareNic(std::uint32_t number, Wire wire, std::uint32_t count = 0)
      : number_(number), wire_(std::move(wire)), next_(count) {
    for (mlx5_cqe64& each : completions_) each.op_own = MLX5_CQE_INVALID << 4;
    records_[consumer] = htobe32(count);
    thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
  }

  /// As mlx5dv_init_obj() does.
  void describe(mlx5dv_qp& pair, mlx5dv_cq& completions) {
    pair.dbrec = records_.data();
    pair.sq = {requests_.data(), depth, MLX5_SEND_WQE_BB};
    pair.bf = {&doorbell_, 0};
    completions.buf = completions_.data();
    completions.dbrec = &records_[consumer];
    completions.cqe_cnt = depth;
    completions.cqe_size = sizeof(mlx5_cqe64);
  }

 private:
  static constexpr std::size_t consumer = 16;

  struct Block {
    mlx5_wqe_ctrl_seg control;
    mlx5_wqe_raddr_seg remote;
    std::array<std::byte, 32> rest;
  };

  static void require(bool holds, const char* what) {
    if (holds) return;
    std::fprintf(stderr, "the software NIC: %s\n", what);
    std::abort();
  }

  template <typename Segment>
  static Segment take(const std::byte*& at) {
    Segment segment;
    std::memcpy(&segment, at, sizeof segment);
    at += sizeof segment;
    return segment;
  }

  std::uint32_t record(std::size_t which) {
    return be32toh(std::atomic_ref(records_[which]).load(std::memory_order_acquire));
  }

  void run(const std::stop_token& stop) {
    for (int idle = 0; !stop.stop_requested();) {
      const std::uint64_t rung = std::atomic_ref(doorbell_).exchange(0, std::memory_order_acquire);
      if (rung == 0) {
        ++idle < 1000 ? std::this_thread::yield()
                      : std::this_thread::sleep_for(std::chrono::microseconds(200));
        continue;
      }
      idle = 0;
      require(be32toh(static_cast<std::uint32_t>(rung >> 32)) >> 8 == number_,
              "the doorbell names another queue");
      const std::uint32_t count = (record(MLX5_SND_DBR) - next_) & 0xffff;
      require(count <= depth, "the send queue has overflowed");
      for (const std::uint32_t end = next_ + count; next_ != end; ++next_)
        complete(failed_ ? IBV_WC_WR_FLUSH_ERR : carry_out(requests_[next_ % depth]));
    }
  }

  ibv_wc_status carry_out(const Block& block) {
    const std::uint32_t head = be32toh(block.control.opmod_idx_opcode);
    const std::uint32_t opcode = head & 0xff;
    require(head >> 8 == (next_ & 0xffff), "a request has the wrong index");
    require((block.control.fm_ce_se & MLX5_WQE_CTRL_CQ_UPDATE) != 0, "a request wants no completion");
    ibv_sge piece{};
    ibv_send_wr work{};
    work.sg_list = &piece;
    work.num_sge = 1;
    work.send_flags = IBV_SEND_SIGNALED;
    const std::byte* at = block.rest.data();
    if (opcode == MLX5_OPCODE_ATOMIC_CS || opcode == MLX5_OPCODE_ATOMIC_FA) {
      const auto operands = take<mlx5_wqe_atomic_seg>(at);
      const bool adds = opcode == MLX5_OPCODE_ATOMIC_FA;
      work.opcode = adds ? IBV_WR_ATOMIC_FETCH_AND_ADD : IBV_WR_ATOMIC_CMP_AND_SWP;
      work.wr.atomic = {be64toh(block.remote.raddr), be64toh(adds ? operands.swap_add : operands.compare),
                        be64toh(operands.swap_add), be32toh(block.remote.rkey)};
    } else {
      require(opcode == MLX5_OPCODE_RDMA_WRITE || opcode == MLX5_OPCODE_RDMA_READ, "an unknown opcode");
      work.opcode = opcode == MLX5_OPCODE_RDMA_WRITE ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_READ;
      work.wr.rdma = {be64toh(block.remote.raddr), be32toh(block.remote.rkey)};
    }
    const std::byte* const data = at;
    const auto pointer = take<mlx5_wqe_data_seg>(at);
    piece = {be64toh(pointer.addr), be32toh(pointer.byte_count), be32toh(pointer.lkey)};
    if ((piece.length & MLX5_INLINE_SEG) != 0) {
      piece = {reinterpret_cast<std::uintptr_t>(data + sizeof(mlx5_wqe_inl_data_seg)),
               piece.length & ~MLX5_INLINE_SEG, 0};
      work.send_flags |= IBV_SEND_INLINE;
      require(work.opcode == IBV_WR_RDMA_WRITE && piece.length <= 12, "a request has bad inline data");
    }
    require(piece.length > 0, "a length of 0 means 2 GiB");
    require(be32toh(block.control.qpn_ds) ==
                (number_ << 8 | static_cast<std::uint32_t>(2 + (at - block.rest.data()) / 16)),
            "a request has the wrong size or queue");
    return wire_(work);
  }

  void complete(ibv_wc_status status) {
    require(((next_ - record(consumer)) & 0xffffff) < depth - 1, "the completion queue has overflowed");
    failed_ = status != IBV_WC_SUCCESS;
    mlx5_err_cqe entry{};
    if (failed_)
      entry.syndrome = status == IBV_WC_WR_FLUSH_ERR    ? MLX5_CQE_SYNDROME_WR_FLUSH_ERR
                       : status == IBV_WC_LOC_PROT_ERR  ? MLX5_CQE_SYNDROME_LOCAL_PROT_ERR
                       : status == IBV_WC_RETRY_EXC_ERR ? MLX5_CQE_SYNDROME_TRANSPORT_RETRY_EXC_ERR
                                                        : MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR;
    entry.wqe_counter = htobe16(static_cast<std::uint16_t>(next_));
    entry.op_own = static_cast<std::uint8_t>((failed_ ? MLX5_CQE_REQ_ERR : MLX5_CQE_REQ) << 4 |
                                             (next_ / depth & MLX5_CQE_OWNER_MASK));
    std::array<std::uint32_t, 16> words{};
    std::memcpy(words.data(), &entry, sizeof entry);
    auto* const target = reinterpret_cast<std::uint32_t*>(&completions_[next_ % depth]);
    std::memcpy(target, words.data(), sizeof words - sizeof words.back());
    std::atomic_ref(target[15]).store(words.back(), std::memory_order_release);
  }

  alignas(4096) std::array<Block, depth> requests_{};
  alignas(4096) std::array<mlx5_cqe64, depth> completions_{};
  alignas(4096) std::array<std::uint32_t, 32> records_{};
  alignas(4096) std::uint64_t doorbell_ = 0;
  std::uint32_t number_;
  Wire wire_;
  std::uint32_t next_;
  bool failed_ = false;
  std::jthread thread_;
};

}  // namespace sennit::test
