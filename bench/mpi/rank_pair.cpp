#include "mpi/rank_pair.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "measure/pinning.hpp"
#include "mpi/rank.hpp"

namespace bench {
namespace {

template <typename T>
void learn_from_leader(T& value) {
  MPI_Bcast(&value, sizeof value, MPI_BYTE, 0, MPI_COMM_WORLD);
}

Fd connect_ranks(bool leader) {
  Fd own(check_system(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket"));
  sockaddr_un name{};
  name.sun_family = AF_UNIX;
  auto* address = reinterpret_cast<sockaddr*>(&name);
  socklen_t size = sizeof name;
  if (leader) {
    // Given no name, the kernel picks a free abstract one.
    check_system(bind(own.get(), address, sizeof name.sun_family), "bind");
    check_system(listen(own.get(), 1), "listen");
    check_system(getsockname(own.get(), address, &size), "getsockname");
  }
  learn_from_leader(name);
  learn_from_leader(size);
  if (!leader) check_system(connect(own.get(), address, size), "connect to rank 0");
  // The leader must make progress until the other rank has the name.
  MPI_Barrier(MPI_COMM_WORLD);
  return leader ? Fd(check_system(accept4(own.get(), nullptr, nullptr, SOCK_CLOEXEC), "accept"))
                : std::move(own);
}

/// Both get the leader's file.
Fd share_file(bool leader, const Control& control, off_t size) {
  Fd own(check_system(memfd_create("cache lines", MFD_CLOEXEC), "memfd_create"));
  check_system(ftruncate(own.get(), size), "ftruncate");
  const pid_t process = control.exchange(getpid());
  const int descriptor = control.exchange(own.get());
  if (leader) return own;
  const std::string path = "/proc/" + std::to_string(process) + "/fd/" + std::to_string(descriptor);
  return Fd(check_system(open(path.c_str(), O_RDWR | O_CLOEXEC), "open rank 0's memory"));
}

}  // namespace

void run_rank_pair(const std::function<void(const Side&)>& body) {
  if (rank_count() != 2) throw std::runtime_error("it needs two ranks: start it with mpiexec -n 2");
  const bool leader = my_rank() == 0;
  pin_to(first_two_cores()[leader ? 0 : 1]);
  const Control control(connect_ranks(leader));
  const Fd file = share_file(leader, control, sizeof(CacheLinePingPong::Lines));
  const Pages lines(sizeof(CacheLinePingPong::Lines), file);
  CacheLinePingPong cache_line(*reinterpret_cast<CacheLinePingPong::Lines*>(lines.bytes().data()), leader);
  body({leader, control, &cache_line});
}

}  // namespace bench
