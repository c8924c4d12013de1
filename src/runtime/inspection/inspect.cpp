// The asking side of an InspectSocket.

#include <dirent.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <set>
#include <sstream>

#include "base/clock.hpp"
#include "base/os/unix_socket.hpp"
#include "runtime/inspection/encoding.hpp"
#include "runtime/inspection/inspect_socket.hpp"

namespace sennit {
namespace detail {
namespace {

namespace fs = std::filesystem;

Status check_target(int pid, const fs::path& process) {
  struct stat owner {};
  if (stat(process.c_str(), &owner) != 0)
    return {Errc::not_found, fmt::format("there is no process {} on this host", pid)};
  if (owner.st_uid != geteuid())
    return {Errc::access_denied,
            fmt::format("process {} is user {}'s, and only that user may inspect it", pid, owner.st_uid)};
  std::error_code unknown;
  const fs::path network = fs::read_symlink(process / "ns/net", unknown);
  if (unknown)
    return {Errc::access_denied, fmt::format("cannot look at process {}: {}", pid, unknown.message())};
  if (network != fs::read_symlink("/proc/thread-self/ns/net", unknown))
    return {Errc::peer_unreachable,
            fmt::format("process {0} is in another network namespace; ask from inside its container, or "
                        "under `nsenter --net --target {0}`",
                        pid)};
  return {};
}

/// Uses readdir(), since libstdc++'s directory_iterator ends the program if memory runs out.
std::set<std::string> open_files(const fs::path& process) {
  std::set<std::string> files;
  const fs::path directory = process / "fd";
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(directory.c_str()), closedir);
  std::error_code gone;
  while (const dirent* entry = listing != nullptr ? readdir(listing.get()) : nullptr)
    files.insert(fs::read_symlink(directory / entry->d_name, gone).string());
  return files;
}

/// The names of the inspect sockets among the process's descriptors, in the order in which they were opened.
std::vector<std::string> find_inspect_sockets(const fs::path& process) {
  const std::set<std::string> files = open_files(process);
  std::map<std::uint64_t, std::string> names;
  std::ifstream table(process / "net/unix");
  for (std::string line; std::getline(table, line);) {
    std::string skipped, flags, name;
    std::uint64_t inode = 0;
    std::istringstream(line) >> skipped >> skipped >> skipped >> flags >> skipped >> skipped >> inode >> name;
    const bool listens = flags == "00010000";
    if (listens && name.starts_with(fmt::format("@{}", inspect_socket_prefix)) &&
        files.contains(fmt::format("socket:[{}]", inode)))
      names[inode] = name.substr(1);
  }
  std::vector<std::string> in_order;
  in_order.reserve(names.size());
  for (auto& [inode, name] : names) in_order.push_back(std::move(name));
  return in_order;
}

Status silence() {
  return {
      Errc::timed_out,
      "it is not calling Sennit: its thread is computing, blocked elsewhere, or stopped. If its peers wait "
      "for it, that is why"};
}

Result<Fd> ask(const std::string& name) {
  Result<Fd> socket = open_unix_socket(SOCK_STREAM);
  if (!socket) return socket;
  const int error = connect_name(*socket, name);
  if (error == EAGAIN) return silence();  // Earlier questions fill its backlog.
  if (error != 0) return system_failure("reach it", error);
  const Errc trust = trusted_process(*socket).status().code();
  if (trust == Errc::access_denied) return Status(trust, "another user opened it");
  if (trust != Errc::ok) return system_failure("learn who opened it");
  return socket;
}

Result<Snapshot> await_answer(const Fd& socket, Time deadline) {
  std::vector<std::byte> answer;
  for (std::array<std::byte, 4096> part;;) {
    const ssize_t size = recv(socket.get(), part.data(), part.size(), 0);
    if (size == 0 || (size < 0 && !is_transient(errno))) return decode_snapshot(answer);
    if (size > 0) {
      answer.insert(answer.end(), part.begin(), part.begin() + size);
      continue;
    }
    const Duration left = deadline - SystemClock().now();
    if (left <= Duration::zero()) return silence();
    pollfd more{socket.get(), POLLIN, 0};
    poll(&more, 1, to_milliseconds(left));
  }
}

}  // namespace
}  // namespace detail

Result<std::vector<Result<Snapshot>>> v1::inspect(int pid, Duration timeout) try {
  const std::filesystem::path process = fmt::format("/proc/{}", pid);
  if (Status checked = detail::check_target(pid, process); !checked) return checked;
  std::vector<Result<Snapshot>> snapshots;
  for (const std::string& name : detail::find_inspect_sockets(process)) {
    const Result<detail::Fd> socket = detail::ask(name);
    snapshots.push_back(
        socket ? detail::await_answer(*socket, detail::after(detail::SystemClock().now(), timeout))
               : socket.status());
  }
  if (!snapshots.empty()) return snapshots;
  return Status(
      Errc::not_found,
      fmt::format("process {} has no open endpoint, or has SENNIT_INSPECT=off. For an MPI job, name a "
                  "rank and not its launcher",
                  pid));
} catch (const std::bad_alloc&) {
  return Errc::no_resources;
}

}  // namespace sennit
