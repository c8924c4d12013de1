#pragma once

#include <vector>

#include "measure/transport.hpp"
#include "mpi/rank.hpp"

namespace bench {

inline int count_of(ConstBytes bytes) { return static_cast<int>(bytes.size()); }

inline void poll_mpi() {
  int found = 0;
  MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
}

/// A Transport of MPI_Send and MPI_Recv between ranks 0 and 1, as latency is usually measured.
class BlockingMpi {
 public:
  void send(ConstBytes message) const {
    MPI_Send(message.data(), count_of(message), MPI_BYTE, peer_, kTag, MPI_COMM_WORLD);
  }
  void receive(Bytes buffer) const {
    MPI_Recv(buffer.data(), count_of(buffer), MPI_BYTE, peer_, kTag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  void finish() {}
  void poll() { poll_mpi(); }

 private:
  int peer_ = 1 - my_rank();
};

/// A Transport of MPI_Isend, MPI_Irecv and MPI_Waitall between ranks 0 and 1.
class NonblockingMpi {
 public:
  class Window;

  explicit NonblockingMpi(std::size_t most_pending) : requests_(most_pending) {}

  void send(ConstBytes message, std::uint64_t tag = kTag) {
    MPI_Isend(message.data(), count_of(message), MPI_BYTE, peer_, static_cast<int>(tag), MPI_COMM_WORLD,
              &requests_[pending_++]);
  }
  void receive(Bytes buffer, std::uint64_t tag = kTag) {
    MPI_Irecv(buffer.data(), count_of(buffer), MPI_BYTE, peer_, static_cast<int>(tag), MPI_COMM_WORLD,
              &requests_[pending_++]);
  }
  void finish() { MPI_Waitall(static_cast<int>(std::exchange(pending_, 0)), requests_.data(), no_statuses_); }
  void poll() { poll_mpi(); }

 private:
  int peer_ = 1 - my_rank();
  std::vector<MPI_Request> requests_;
  std::size_t pending_ = 0;
  // Given MPICH's constant itself, g++ warns of writes to an array of no size.
  MPI_Status* no_statuses_ = MPI_STATUSES_IGNORE;
};

/// See OneSided.
class NonblockingMpi::Window {
 public:
  Window(NonblockingMpi& owner, Bytes memory, const Control& /*control*/) : peer_(owner.peer_) {
    MPI_Win_create(memory.data(), count_of(memory), 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window_);
    MPI_Win_lock_all(MPI_MODE_NOCHECK, window_);
  }
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;
  ~Window() {
    // Freeing waits for the other rank, which a failing one must not do.
    if (std::uncaught_exceptions() > 0) return;
    MPI_Win_unlock_all(window_);
    MPI_Win_free(&window_);
  }

  void put(ConstBytes bytes) {
    MPI_Put(bytes.data(), count_of(bytes), MPI_BYTE, peer_, 0, count_of(bytes), MPI_BYTE, window_);
    MPI_Win_flush(peer_, window_);
  }
  void get(Bytes buffer) {
    MPI_Get(buffer.data(), count_of(buffer), MPI_BYTE, peer_, 0, count_of(buffer), MPI_BYTE, window_);
    MPI_Win_flush_local(peer_, window_);
  }
  std::uint64_t fetch_add(std::uint64_t addend) {
    std::uint64_t old = 0;
    MPI_Fetch_and_op(&addend, &old, MPI_UINT64_T, peer_, 0, MPI_SUM, window_);
    MPI_Win_flush_local(peer_, window_);
    return old;
  }

 private:
  int peer_;
  MPI_Win window_ = MPI_WIN_NULL;
};

}  // namespace bench
