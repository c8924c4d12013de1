#pragma once

#include <memory>
#include <string>

#include "base/address/contact.hpp"
#include "base/os/fd.hpp"

namespace sennit::detail::shm {

/// SENNIT_RUN_DIR, where the endpoints of one host meet although abstract sockets do not reach from one's
/// network namespace to another's. Each has a socket there, named for the host and for itself.
class RunDirectory {
 public:
  /// Makes it if its parent exists, and removes the sockets of this host's endpoints that have been killed.
  static Result<std::unique_ptr<RunDirectory>> open(const std::string& path, const Contact& self);
  RunDirectory(Fd directory, const Contact& self);
  /// Removes this endpoint's socket.
  ~RunDirectory();

  /// This endpoint's socket, which is yet to listen.
  Result<Fd> bind();
  /// For Contact::directory_hint.
  [[nodiscard]] Result<std::uint16_t> hint() const;
  [[nodiscard]] bool has(const Incarnation& peer) const;
  /// Returns 0 or errno.
  [[nodiscard]] int connect(const Fd& socket, const Incarnation& peer) const;

 private:
  [[nodiscard]] std::string path_of(const Incarnation& endpoint) const;
  void sweep() const;

  Fd directory_;
  /// By the descriptor, since a socket's address has room for only 107 bytes, and the program may chdir.
  std::string path_;
  std::string prefix_;  // Another host's socket on a shared file system looks dead from here.
  std::string own_;
  pid_t bound_by_ = 0;
};

}  // namespace sennit::detail::shm
