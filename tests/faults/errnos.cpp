// The errors in each call's page of the Linux man-pages 6.03. The calls on sockets also have those of
// unix(7), tcp(7) and ip(7) that apply to them.

#include "faults/errnos.hpp"

#include <cerrno>
#include <map>
#include <stdexcept>
#include <string>

namespace sennit::test {

const std::vector<int>& errnos_of(std::string_view call) {
  static const std::vector<int> sending{EACCES,       EAGAIN,     EALREADY,     EBADF,     ECONNRESET,
                                        EDESTADDRREQ, EFAULT,     EHOSTUNREACH, EINTR,     EINVAL,
                                        EISCONN,      EMSGSIZE,   ENOBUFS,      ENOMEM,    ENOTCONN,
                                        ENOTSOCK,     EOPNOTSUPP, EPIPE,        ETIMEDOUT, ETOOMANYREFS};
  static const std::vector<int> receiving{EAGAIN,       EBADF,    ECONNREFUSED, ECONNRESET, EFAULT,
                                          EHOSTUNREACH, EINTR,    EINVAL,       ENOBUFS,    ENOMEM,
                                          ENOTCONN,     ENOTSOCK, ETIMEDOUT};
  static const std::vector<int> opening{EACCES,     EAGAIN,    EBADF,  EBUSY,  EDQUOT, EEXIST,  EFAULT,
                                        EFBIG,      EINTR,     EINVAL, EISDIR, ELOOP,  EMFILE,  ENAMETOOLONG,
                                        ENFILE,     ENODEV,    ENOENT, ENOMEM, ENOSPC, ENOTDIR, ENXIO,
                                        EOPNOTSUPP, EOVERFLOW, EPERM,  EROFS,  ETXTBSY};
  static const std::vector<int> examining{EACCES,       EBADF,  EFAULT, EINVAL,  ELOOP,
                                          ENAMETOOLONG, ENOENT, ENOMEM, ENOTDIR, EOVERFLOW};
  static const std::vector<int> making_a_socket{EACCES, EAFNOSUPPORT, EINVAL, EMFILE,
                                                ENFILE, ENOBUFS,      ENOMEM, EPROTONOSUPPORT};
  static const std::vector<int> socket_options{EBADF, EFAULT, EINVAL, ENOPROTOOPT, ENOTSOCK};
  static const std::vector<int> polling{EFAULT, EINTR, EINVAL, ENOMEM};
  static const std::map<std::string_view, std::vector<int>> table{
      {"accept4",
       {EAGAIN, EBADF, ECONNABORTED, EFAULT, EINTR, EINVAL, EMFILE, ENFILE, ENOBUFS, ENOMEM, ENOTSOCK,
        EOPNOTSUPP, EPERM, EPROTO}},
      {"access",
       {EACCES, EBADF, EFAULT, EINVAL, EIO, ELOOP, ENAMETOOLONG, ENOENT, ENOMEM, ENOTDIR, EPERM, EROFS,
        ETXTBSY}},
      {"bind",
       {EACCES, EADDRINUSE, EADDRNOTAVAIL, EBADF, EFAULT, EINVAL, ELOOP, ENAMETOOLONG, ENOENT, ENOMEM,
        ENOTDIR, ENOTSOCK, EROFS}},
      {"close", {EBADF, EDQUOT, EINTR, EIO, ENOSPC}},
      {"connect", {EACCES,       EADDRINUSE, EADDRNOTAVAIL, EAFNOSUPPORT, EAGAIN,     EALREADY, EBADF,
                   ECONNREFUSED, EFAULT,     EHOSTUNREACH,  EINPROGRESS,  EINTR,      EISCONN,  ENETUNREACH,
                   ENOBUFS,      ENOMEM,     ENOTSOCK,      EPERM,        EPROTOTYPE, ETIMEDOUT}},
      {"dup3", {EBADF, EBUSY, EINTR, EINVAL, EMFILE}},
      {"epoll_create1", {EINVAL, EMFILE, ENFILE, ENOMEM}},
      {"epoll_ctl", {EBADF, EEXIST, EINVAL, ELOOP, ENOENT, ENOMEM, ENOSPC, EPERM}},
      {"epoll_wait", {EBADF, EFAULT, EINTR, EINVAL}},
      {"eventfd", {EINVAL, EMFILE, ENFILE, ENODEV, ENOMEM}},
      {"eventfd_read", {EAGAIN, EINTR, EINVAL}},
      {"eventfd_write", {EAGAIN}},
      {"fallocate",
       {EBADF, EFBIG, EINTR, EINVAL, EIO, ENODEV, ENOMEM, ENOSPC, ENOSYS, EOPNOTSUPP, EPERM, ESPIPE,
        ETXTBSY}},
      {"fcntl",
       {EACCES, EAGAIN, EBADF, EBUSY, EDEADLK, EFAULT, EINTR, EINVAL, EMFILE, ENOLCK, ENOTDIR, EPERM}},
      {"fstat", examining},
      {"ftruncate", {EACCES, EBADF, EFAULT, EFBIG, EINTR, EINVAL, EIO, EISDIR, EPERM, EROFS, ETXTBSY}},
      // The others in futex(2) are for operations, or mistakes, that the standard library does not make.
      {"futex", {EAGAIN, EINTR}},
      {"getaddrinfo", making_a_socket},
      {"getentropy", {EFAULT, EIO, ENOSYS}},
      {"getifaddrs", making_a_socket},
      {"getpeername", {EBADF, EFAULT, EINVAL, ENOBUFS, ENOTCONN, ENOTSOCK}},
      // The others mean a wrong argument or a kernel before 3.17. libsodium aborts on them.
      {"getrandom", {EAGAIN, EINTR}},
      {"getrlimit", {EFAULT, EINVAL, EPERM, ESRCH}},
      {"getsockname", {EBADF, EFAULT, EINVAL, ENOBUFS, ENOTSOCK}},
      {"getsockopt", socket_options},
      {"if_nametoindex", making_a_socket},
      {"ioctl", {EBADF, EFAULT, EINVAL, ENOTTY}},
      {"kill", {EINVAL, EPERM, ESRCH}},
      {"listen", {EADDRINUSE, EBADF, ENOTSOCK, EOPNOTSUPP}},
      {"madvise", {EACCES, EAGAIN, EBADF, EBUSY, EFAULT, EINVAL, EIO, ENOMEM, EPERM}},
      {"malloc", {ENOMEM}},
      {"memfd_create", {EFAULT, EINVAL, EMFILE, ENFILE, ENOMEM}},
      {"mlock", {EAGAIN, EINVAL, ENOMEM, EPERM}},
      {"mmap", {EACCES, EAGAIN, EBADF, EEXIST, EINVAL, ENFILE, ENODEV, ENOMEM, EOVERFLOW, EPERM, ETXTBSY}},
      {"mprotect", {EACCES, EINVAL, ENOMEM}},
      {"munmap", {EINVAL, ENOMEM}},
      {"nanosleep", {EFAULT, EINTR, EINVAL}},
      {"open", opening},
      {"pidfd_open", {EINVAL, EMFILE, ENFILE, ENODEV, ENOMEM, ENOSYS, ESRCH}},
      {"poll", polling},
      {"process_vm_readv", {EFAULT, EINVAL, ENOMEM, ENOSYS, EPERM, ESRCH}},
      {"pthread_create", {EAGAIN, EINVAL, EPERM}},
      {"read", {EAGAIN, EBADF, EFAULT, EINTR, EINVAL, EIO, EISDIR}},
      {"readdir", {EBADF}},
      {"readlink", {EACCES, EBADF, EFAULT, EINVAL, EIO, ELOOP, ENAMETOOLONG, ENOENT, ENOMEM, ENOTDIR}},
      {"recv", receiving},
      {"recvmsg", receiving},
      {"send", sending},
      {"sendmsg", sending},
      {"set_robust_list", {EINVAL, ENOSYS}},
      {"setsockopt", socket_options},
      {"shutdown", {EBADF, EINVAL, ENOTCONN, ENOTSOCK}},
      {"socket", making_a_socket},
      {"stat", examining},
      {"tgkill", {EAGAIN, EINVAL, EPERM, ESRCH}},
      {"write",
       {EAGAIN, EBADF, EDESTADDRREQ, EDQUOT, EFAULT, EFBIG, EINTR, EINVAL, EIO, ENOSPC, EPERM, EPIPE}},
  };
  const auto found = table.find(call);
  if (found == table.end()) throw std::runtime_error("the sweep knows no errnos of " + std::string(call));
  return found->second;
}

bool is_transient(std::string_view call, int error) {
  // An endpoint that has no memory for a message may drop its sender, and says so.
  return call != "malloc" && (error == EINTR || error == EAGAIN || error == ENOMEM || error == ENOBUFS);
}

}  // namespace sennit::test
