// sennit-mpi-kernels: the steps of which MPI programs are made, between two pinned ranks. As in a program,
// the data is written before each and read after it: an untouched buffer would flatter the transports that
// copy once.

#include <algorithm>
#include <bit>
#include <map>
#include <stdexcept>

#include "common/report.hpp"
#include "mpi/rank_pair.hpp"
#include "mpi/transport.hpp"

namespace bench {
namespace {

constexpr std::size_t kBurst = 64;

/// Each method is one step, for both ranks.
class Kernels {
 public:
  explicit Kernels(std::size_t size)
      : count_(static_cast<int>(size / sizeof(double))), out_(size / sizeof(double)), in_(out_.size()) {
    if (size == 0 || size % sizeof(double) != 0) throw std::runtime_error("the size must be a multiple of 8");
    MPI_Type_vector((count_ + 1) / 2, 1, 2, MPI_DOUBLE, &every_other_);
    MPI_Type_commit(&every_other_);
  }

  void ping_pong() {
    write();
    if (rank_ == 0) MPI_Send(out_.data(), count_, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
    MPI_Recv(in_.data(), count_, MPI_DOUBLE, other_, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    read(round_);
    if (rank_ == 1) MPI_Send(out_.data(), count_, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
  }

  /// A burst of messages, each with its own buffer, and an answer.
  void burst() {
    const auto each = static_cast<std::size_t>(count_);
    std::vector<double>& buffers = rank_ == 0 ? out_ : in_;
    buffers.resize(kBurst * each);
    write();
    for (std::size_t i = 0; i < kBurst; ++i) {
      rank_ == 0 ? MPI_Isend(&buffers[i * each], count_, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD, &requests_[i])
                 : MPI_Irecv(&buffers[i * each], count_, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &requests_[i]);
    }
    MPI_Waitall(kBurst, requests_.data(), MPI_STATUSES_IGNORE);
    if (rank_ == 1) read(round_);
    rank_ == 1 ? MPI_Send(nullptr, 0, MPI_BYTE, 0, 1, MPI_COMM_WORLD)
               : MPI_Recv(nullptr, 0, MPI_BYTE, 1, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }

  /// Messages one after another, from one buffer.
  void stream() {
    write();
    if (rank_ == 0) return void(MPI_Send(out_.data(), count_, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD));
    MPI_Recv(in_.data(), count_, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    read(round_);
  }

  void send_receive() {
    write();
    MPI_Sendrecv(out_.data(), count_, MPI_DOUBLE, other_, 0, in_.data(), count_, MPI_DOUBLE, other_, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    read(round_);
  }

  void halo() { trade(count_, MPI_DOUBLE, 1); }
  void strided_halo() { trade(1, every_other_, 2); }

  void empty_tests() {
    MPI_Irecv(in_.data(), count_, MPI_DOUBLE, other_, 0, MPI_COMM_WORLD, requests_.data());
    for (std::size_t i = 0; i < kBurst * kBurst; ++i) {
      int over = 0;
      MPI_Test(requests_.data(), &over, MPI_STATUS_IGNORE);
    }
    MPI_Cancel(requests_.data());
    MPI_Wait(requests_.data(), MPI_STATUS_IGNORE);
  }

  void barrier() { MPI_Barrier(MPI_COMM_WORLD); }

  void all_reduce() {
    write();
    MPI_Allreduce(out_.data(), in_.data(), count_, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    read(2 * round_);
  }

  /// On a window from MPI_Win_allocate.
  void fetch_adds() {
    if (window_ == MPI_WIN_NULL) {
      std::uint64_t* word = nullptr;
      MPI_Win_allocate(sizeof *word, 1, MPI_INFO_NULL, MPI_COMM_WORLD, static_cast<void*>(&word), &window_);
      *word = 0;
      MPI_Win_lock_all(MPI_MODE_NOCHECK, window_);
      barrier();
    }
    for (std::size_t i = 0; rank_ == 0 && i < kBurst; ++i) {
      const std::uint64_t one = 1;
      std::uint64_t old = 0;
      MPI_Fetch_and_op(&one, &old, MPI_UINT64_T, 1, 0, MPI_SUM, window_);
      MPI_Win_flush(1, window_);
      if (old != added_++) throw std::runtime_error("a fetch-add gave the wrong value");
    }
    barrier();
  }

  /// Both ranks call this, so a destructor will not do.
  void finish() {
    MPI_Type_free(&every_other_);
    if (window_ == MPI_WIN_NULL) return;
    MPI_Win_unlock_all(window_);
    MPI_Win_free(&window_);
  }

 private:
  void write() { std::ranges::fill(out_, ++round_); }
  void read(double expected, std::size_t stride = 1) const {
    std::uint64_t differences = 0;
    for (std::size_t i = 0; i < in_.size(); i += stride)
      differences |= std::bit_cast<std::uint64_t>(in_[i]) ^ std::bit_cast<std::uint64_t>(expected);
    if (differences != 0) throw std::runtime_error("a payload is wrong");
  }

  void trade(int count, MPI_Datatype type, std::size_t stride) {
    write();
    MPI_Irecv(in_.data(), count, type, other_, 0, MPI_COMM_WORLD, requests_.data());
    MPI_Isend(out_.data(), count, type, other_, 0, MPI_COMM_WORLD, &requests_[1]);
    MPI_Waitall(2, requests_.data(), MPI_STATUSES_IGNORE);
    stride == 1 ? read(round_) : read(round_, 2);
  }

  int rank_ = my_rank();
  int other_ = 1 - rank_;
  int count_;
  std::vector<double> out_;
  std::vector<double> in_;
  double round_ = 0;
  std::array<MPI_Request, kBurst> requests_{};
  MPI_Datatype every_other_ = MPI_DATATYPE_NULL;
  MPI_Win window_ = MPI_WIN_NULL;
  std::uint64_t added_ = 0;
};

struct Kernel {
  void (Kernels::*step)();
  Measurement (*figure)(const Timing&, std::size_t);
  std::size_t per_step;  ///< Operations, or 0 for bytes.
};

const std::map<std::string, Kernel> kKernels{
    {"ping-pong", {&Kernels::ping_pong, nanoseconds_each, 2}},
    {"burst", {&Kernels::burst, millions_per_second, kBurst}},
    {"stream", {&Kernels::stream, gigabytes_per_second, 0}},
    {"sendrecv", {&Kernels::send_receive, nanoseconds_each, 1}},
    {"halo", {&Kernels::halo, nanoseconds_each, 1}},
    {"strided-halo", {&Kernels::strided_halo, nanoseconds_each, 1}},
    {"empty-test", {&Kernels::empty_tests, nanoseconds_each, kBurst* kBurst}},
    {"barrier", {&Kernels::barrier, nanoseconds_each, 1}},
    {"allreduce", {&Kernels::all_reduce, nanoseconds_each, 1}},
    {"fetch-add", {&Kernels::fetch_adds, nanoseconds_each, kBurst}}};

Measurement measure_kernel(const Kernel& kernel, const Side& side, const Work& work) {
  Kernels kernels(work.size);
  const auto batch = [&](std::uint64_t steps) {
    while (steps-- > 0) (kernels.*kernel.step)();
  };
  batch(1);  // Connecting may take as long as the whole warm-up.
  const Timing timing = time_batches(side, work.seconds, batch, poll_mpi);
  kernels.finish();
  return kernel.figure(timing, kernel.per_step != 0 ? kernel.per_step : work.size);
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  bench::Usage usage{.description =
                         "Times one of MPI's steps between two ranks. Start it with mpirun -n 2, and give "
                         "the case as `exchange`.",
                     .subject_name = "kernel",
                     .subject_help = "The step to time"};
  for (const auto& [name, kernel] : bench::kKernels) usage.subjects.push_back(name);
  const bench::Options options = bench::parse_options(argc, argv, usage);
  bench::run_rank(options.timeout, [&] {
    bench::run_rank_pair([&](const bench::Side& side) {
      bench::report_each_size(bench::mpi_identity(), side, options, [&](const bench::Work& work) {
        return bench::measure_kernel(bench::kKernels.at(options.subject), side, work);
      });
    });
  });
}
