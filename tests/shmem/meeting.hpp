#pragma once

// Starts OpenSHMEM among forked processes, with no launcher.

#include <shmemx.h>
#include <sys/mman.h>

#include <array>
#include <atomic>
#include <cstring>
#include <memory>
#include <thread>

namespace sennit::test {

/// Make it before forking. It is good for one start.
class Meeting {
 public:
  Meeting()
      : board_(static_cast<Board*>(
            mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0))) {}
  Meeting(const Meeting&) = delete;
  Meeting& operator=(const Meeting&) = delete;
  ~Meeting() { munmap(board_, sizeof(Board)); }

  int join(int pe, int n_pes) {
    pe_ = static_cast<std::size_t>(pe);
    n_pes_ = static_cast<std::size_t>(n_pes);
    return shmemx_init_with(pe, n_pes, allgather, this);
  }

 private:
  struct Board {
    std::atomic<std::size_t> arrived;
    std::array<char, 1 << 14> cards;
  };

  static int allgather(const void* mine, void* all, std::size_t size, void* argument) {
    const Meeting& it = *static_cast<Meeting*>(argument);
    std::memcpy(&it.board_->cards.at(it.pe_ * size), mine, size);
    ++it.board_->arrived;
    for (int naps = 0; it.board_->arrived < it.n_pes_; ++naps) {
      if (naps == 60'000) return 1;
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    std::memcpy(all, it.board_->cards.data(), it.n_pes_ * size);
    return 0;
  }

  Board* board_;
  std::size_t pe_ = 0;
  std::size_t n_pes_ = 0;
};

}  // namespace sennit::test
