#include "link/shm/run_directory.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <filesystem>

#include "base/bytes.hpp"
#include "base/os/unix_socket.hpp"
#include "link/shm/control_socket.hpp"

namespace sennit::detail::shm {

namespace fs = std::filesystem;

Result<std::unique_ptr<RunDirectory>> RunDirectory::open(const std::string& path, const Contact& self) {
  std::error_code not_made;
  fs::create_directory(path, not_made);
  Fd directory(::open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!directory) return system_failure("open it", errno == ENOENT && not_made ? not_made.value() : errno);
  auto opened = std::make_unique<RunDirectory>(std::move(directory), self);
  opened->sweep();
  return opened;
}

RunDirectory::RunDirectory(Fd directory, const Contact& self)
    : directory_(std::move(directory)),
      path_(fmt::format("/proc/thread-self/fd/{}", directory_.get())),
      prefix_(fmt::format("sennit-{:08x}-", self.host())),
      own_(path_of(self.incarnation)) {}

RunDirectory::~RunDirectory() {
  if (bound_by_ == getpid()) unlink(own_.c_str());
}

std::string RunDirectory::path_of(const Incarnation& endpoint) const {
  fmt::memory_buffer path;
  fmt::format_to(fmt::appender(path), "{}/{}", path_, prefix_);
  append_socket_name(path, endpoint);
  return fmt::to_string(path);
}

/// A datagram socket is refused only where nothing is bound, and so asks without disturbing a listener.
void RunDirectory::sweep() const {
  const Result<Fd> probe = open_unix_socket(SOCK_DGRAM);
  if (!probe) return;
  std::error_code error;
  for (fs::directory_iterator each(path_, error); !error && each != fs::directory_iterator();
       each.increment(error)) {
    std::error_code gone;
    if (each->path().filename().native().starts_with(prefix_) && each->is_socket(gone) &&
        connect_path(*probe, each->path().native()) == ECONNREFUSED)
      unlink(each->path().c_str());
  }
}

Result<Fd> RunDirectory::bind() {
  Result<Fd> socket = open_socket();
  if (!socket) return socket;
  if (const int error = bind_path(*socket, own_)) return system_failure("make a socket there", error);
  bound_by_ = getpid();
  // In a user namespace, all unmapped users look alike to trusted_process().
  std::error_code error;
  fs::permissions(own_, fs::perms::owner_read | fs::perms::owner_write, error);
  if (error) return system_failure("make a socket there private", error.value());
  return socket;
}

Result<std::uint16_t> RunDirectory::hint() const {
  struct stat file {};
  if (fstat(directory_.get(), &file) != 0) return system_failure("examine it");
  const std::array<std::uint64_t, 2> identity{file.st_dev, file.st_ino};
  return static_cast<std::uint16_t>(load<std::uint16_t>(digest(bytes_of(identity)).data()) | 1);
}

bool RunDirectory::has(const Incarnation& peer) const {
  return access(path_of(peer).c_str(), F_OK) == 0 || is_transient(errno);
}

int RunDirectory::connect(const Fd& socket, const Incarnation& peer) const try {
  return connect_path(socket, path_of(peer));
} catch (const std::bad_alloc&) {
  return ENOMEM;
}

}  // namespace sennit::detail::shm
