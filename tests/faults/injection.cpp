#include "faults/injection.hpp"

#include <dlfcn.h>
#include <execinfo.h>
#include <linux/futex.h>
#include <netdb.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <mutex>
#include <new>
#include <string_view>
#include <utility>

namespace sennit::test {
namespace {

std::atomic<Observations*> seen;
Fault planned;
std::atomic<int> visits;
std::atomic<int> current_step;
std::mutex recording;
long page_size = 0;

thread_local bool busy = false;  // With calls of this file's own.
thread_local const char* stack_mark = nullptr;

void record(Observations& observations, const Site& site) {
  const std::lock_guard lock(recording);
  auto* const end = observations.sites.data() + observations.site_count;
  auto* const found = std::ranges::find(observations.sites.data(), end, site, &Observations::Visited::site);
  if (found == end && ++observations.site_count == observations.sites.size()) std::abort();
  *found = {site, found->visits + 1};
}

/// The errno with which this call is to fail, or 0.
[[gnu::noinline]] int fate(const char* call, const void* caller) {
  Observations* const observations = seen.load();
  if (observations == nullptr || busy) return 0;
  // The stack of a thread that the library has started lies at a fixed distance from its variables.
  const char* const base = stack_mark != nullptr ? stack_mark : reinterpret_cast<const char*>(&busy);
  const Site site{call, caller, base - static_cast<const char*>(__builtin_frame_address(0)),
                  planned.in_any_step ? planned.site.step : current_step.load()};
  if (planned.error == 0) record(*observations, site);
  if (planned.everywhere ? std::string_view(call) != planned.site.call : site != planned.site) return 0;
  if (const int visit = visits++ - planned.spared; visit < 0 || visit >= planned.times) return 0;
  if (observations->failures++ == 0) {
    busy = true;
    observations->step = current_step;
    backtrace(observations->backtrace.data(), static_cast<int>(observations->backtrace.size()));
    busy = false;
  }
  return planned.error;
}

/// Some errors say that the call has done its work, or that the work goes on.
bool takes_effect(std::string_view call, int error) {
  return call == "close" || call == "eventfd_write" ||
         (call == "connect" &&
          (error == EINPROGRESS || error == EALREADY || error == EINTR || error == EISCONN));
}

// Every wrapper takes only integers and pointers, so one type serves for all.
using Wrapper = long (*)(long, long, long, long, long, long, long);

Wrapper next_named(std::atomic<Wrapper>& known, const char* symbol) {
  if (known == nullptr) {
    const bool was_busy = std::exchange(busy, true);
    known = reinterpret_cast<Wrapper>(dlsym(RTLD_NEXT, symbol));
    busy = was_busy;
  }
  return known;
}

/// Null for one that cannot fail.
const char* name_of_call(long number, long operation) {
  constexpr long pidfd_open_call = 434;
  switch (number) {
    case SYS_futex: return (operation & FUTEX_CMD_MASK) == FUTEX_WAKE ? nullptr : "futex";
    case SYS_getrandom: return "getrandom";  // libsodium, where it was built for an old glibc.
    case SYS_gettid: return nullptr;
    case SYS_set_robust_list: return "set_robust_list";
    case SYS_tgkill: return "tgkill";
    case pidfd_open_call: return "pidfd_open";
    default: return "a call that is made by its number";
  }
}

}  // namespace

void begin_injection(const Fault& fault, Observations& observations) {
  planned = fault;
  visits = 0;
  mark_stack();
  seen = &observations;
}

void end_injection() { seen = nullptr; }

void enter_step(int step) { current_step = step; }

void mark_stack() { stack_mark = static_cast<const char*>(__builtin_frame_address(0)); }

void pretend_page_size(long size) { page_size = size; }

// The labels give these functions libc's names, without a clash with its declarations.
#define REPLACEMENT(symbol, ...)                                                  \
  [[gnu::visibility("default")]] long replace_##symbol(__VA_ARGS__) asm(#symbol); \
  long replace_##symbol(__VA_ARGS__)

#define INTERCEPT(symbol, call, failure)                                             \
  REPLACEMENT(symbol, long a, long b, long c, long d, long e, long f, long g) {      \
    static std::atomic<Wrapper> real;                                                \
    const char* const name = (call);                                                 \
    const int error = name != nullptr ? fate(name, __builtin_return_address(0)) : 0; \
    if (error == 0) return next_named(real, #symbol)(a, b, c, d, e, f, g);           \
    if (takes_effect(name, error)) next_named(real, #symbol)(a, b, c, d, e, f, g);   \
    errno = error;                                                                   \
    return (failure);                                                                \
  }
#define WRAPPER(symbol) INTERCEPT(symbol, #symbol, -1)
#define VARIANT(symbol, call) INTERCEPT(symbol, #call, -1)

// NOLINTBEGIN(clang-diagnostic-reserved-identifier)
// clang-format off
WRAPPER(accept4) WRAPPER(access) WRAPPER(bind) WRAPPER(close) WRAPPER(connect) WRAPPER(dup3) WRAPPER(epoll_create1)
WRAPPER(epoll_ctl) WRAPPER(epoll_wait) WRAPPER(eventfd) WRAPPER(eventfd_read) WRAPPER(eventfd_write)
WRAPPER(fallocate) WRAPPER(fcntl) WRAPPER(fstat) WRAPPER(ftruncate) WRAPPER(getifaddrs) WRAPPER(getpeername)
WRAPPER(getrandom) WRAPPER(getrlimit) WRAPPER(getsockname) WRAPPER(getsockopt) WRAPPER(ioctl) WRAPPER(kill)
WRAPPER(listen) WRAPPER(madvise) WRAPPER(memfd_create) WRAPPER(mlock) WRAPPER(mmap) WRAPPER(mprotect)
WRAPPER(munmap) WRAPPER(nanosleep) WRAPPER(open) WRAPPER(poll) WRAPPER(process_vm_readv) WRAPPER(read)
WRAPPER(readlink) WRAPPER(recv) WRAPPER(recvmsg) WRAPPER(send) WRAPPER(sendmsg) WRAPPER(setsockopt)
WRAPPER(shutdown) WRAPPER(socket) WRAPPER(stat) WRAPPER(tgkill) WRAPPER(write)
WRAPPER(getentropy) VARIANT(munlock, mlock) VARIANT(openat, open) VARIANT(ppoll, poll) VARIANT(recvfrom, recv) VARIANT(sendto, send)
// Other versions of glibc, and fortified builds, have these.
VARIANT(fcntl64, fcntl) VARIANT(open64, open) VARIANT(__open_2, open) VARIANT(__fxstat, fstat) VARIANT(__xstat, stat)
VARIANT(__poll_chk, poll) VARIANT(__ppoll_chk, poll) VARIANT(__read_chk, read) VARIANT(__recv_chk, recv)
INTERCEPT(fopen, "open", 0)
INTERCEPT(fopen64, "open", 0)
INTERCEPT(opendir, "open", 0)
INTERCEPT(readdir, "readdir", 0)
INTERCEPT(getaddrinfo, "getaddrinfo", EAI_SYSTEM)
INTERCEPT(if_nametoindex, "if_nametoindex", 0)
INTERCEPT(pthread_create, "pthread_create", error)
INTERCEPT(syscall, name_of_call(a, c), -1)

// dlsym allocates, so these cannot use it.
#define ALLOCATOR(symbol, real)                                            \
  long real##_in_libc(long, long) asm(#real);                              \
  REPLACEMENT(symbol, long a, long b) {                                    \
    if (fate("malloc", __builtin_return_address(0)) == 0) return real##_in_libc(a, b); \
    errno = ENOMEM;                                                        \
    return 0;                                                              \
  }
ALLOCATOR(malloc, __libc_malloc)
ALLOCATOR(calloc, __libc_calloc)
ALLOCATOR(realloc, __libc_realloc)
ALLOCATOR(aligned_alloc, __libc_memalign)
// This is operator new. Its own call of malloc would make most allocations look alike.
REPLACEMENT(_Znwm, long size) {
  const long memory = fate("malloc", __builtin_return_address(0)) == 0 ? __libc_malloc_in_libc(size, 0) : 0;
  return memory != 0 ? memory : throw std::bad_alloc();
}
// NOLINTEND(clang-diagnostic-reserved-identifier)

REPLACEMENT(sysconf, long name) {
  static std::atomic<Wrapper> real;
  if (page_size != 0 && static_cast<int>(name) == _SC_PAGESIZE) return page_size;
  return next_named(real, "sysconf")(name, 0, 0, 0, 0, 0, 0);
}
// clang-format on

}  // namespace sennit::test
