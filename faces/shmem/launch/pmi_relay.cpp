#include "launch/pmi_relay.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include "sennit/log.hpp"
#include "thread.hpp"

namespace sennit::shmem {
namespace {

bool send_whole(int socket, std::string_view text) {
  return TEMP_FAILURE_RETRY(send(socket, text.data(), text.size(), MSG_NOSIGNAL)) == std::ssize(text);
}

/// Gives `take` what can be read now. Returns false if the socket has ended, or if `take` does.
template <typename Take>
bool receive_waiting(int socket, Take take) {
  std::array<char, 1 << 14> text{};
  const ssize_t length = TEMP_FAILURE_RETRY(recv(socket, text.data(), text.size(), MSG_DONTWAIT));
  if (length < 0) return errno == EAGAIN;
  return length > 0 && take(std::string_view(text.data(), static_cast<std::size_t>(length)));
}

Status relay_failure(int error) {
  return {Errc::no_resources,
          fmt::format("cannot make a socket for PMI: {}", std::generic_category().message(error))};
}

}  // namespace

PmiRelay::~PmiRelay() {
  if (client_ < 0) return;
  shutdown(client_, SHUT_RDWR);
  if (thread_.joinable()) thread_.join();
  close(client_);
}

Status PmiRelay::replace(int descriptor) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return relay_failure(errno);
  // If the standard streams are closed, the pair has taken their numbers.
  client_ = fcntl(ends[0], F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  const int error = client_ >= 0 && TEMP_FAILURE_RETRY(dup2(ends[1], descriptor)) >= 0 ? 0 : errno;
  for (const int end : ends) close(end);
  if (error != 0) return relay_failure(error);
  Result<std::thread> started = start_thread("sennit-pmi", [this] {
    std::array<pollfd, 2> sources{{{client_, POLLIN, 0}, {launcher_, POLLIN, 0}}};
    while (pass_on()) poll(sources.data(), sources.size(), -1);
    shutdown(client_, SHUT_RDWR);
  });
  if (started) thread_ = std::move(*started);
  return started.status();
}

bool PmiRelay::pass_on() {
  const std::lock_guard lock(turn_);
  return receive_waiting(client_, [&](std::string_view request) { return serve(request); }) &&
         receive_waiting(launcher_, [&](std::string_view answer) { return send_whole(client_, answer); });
}

/// Slurm too takes each read for one whole request.
bool PmiRelay::serve(std::string_view request) {
  if (request.starts_with("cmd=finalize")) return send_whole(client_, "cmd=finalize_ack rc=0\n");
  if (!request.starts_with("cmd=init ")) return send_whole(launcher_, request);
  if (request.find("pmi_version=1") != std::string_view::npos) return send_whole(client_, greeting_ + "\n");
  log(LogLevel::error,
      "this program's MPI speaks PMI-2, but OpenSHMEM has begun with PMI-1 and Slurm allows one of them for "
      "a job step; use srun --mpi=pmix, or call MPI_Init and then shmemx_init_with");
  (void)send_whole(client_, "cmd=response_to_init rc=1 pmi_version=1 pmi_subversion=1\n");
  return false;
}

}  // namespace sennit::shmem
