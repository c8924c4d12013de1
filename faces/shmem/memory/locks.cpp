// A queue lock, after Mellor-Crummey and Scott, so that each waiter spins on its own memory.

#include "memory/locks.hpp"

#include <fmt/format.h>

#include "memory/access.hpp"
#include "spinning.hpp"

namespace sennit::shmem {
namespace {

/// PEs are numbered from 1 in it.
struct QueueLock {
  static constexpr std::uint32_t granted = 1U << 31;

  std::uint32_t last;  ///< Only PE 0's is used.
  std::uint32_t own;   ///< The next in the queue, and `granted`.
};
static_assert(sizeof(QueueLock) == sizeof(long));

QueueLock& queue_of(long* lock) { return *reinterpret_cast<QueueLock*>(lock); }
std::uint32_t own_number() { return static_cast<std::uint32_t>(job().me) + 1; }

Outcome change(std::uint32_t& word, std::uint32_t number, AtomicOp op, std::uint32_t operand,
               std::uint32_t compare, std::uint32_t& old) {
  return atomic(SHMEM_CTX_DEFAULT, &word, static_cast<int>(number) - 1, op, operand, compare, &old,
                Mode::blocking, Buffer::on_host);
}

Outcome check_partner(int pe) {
  const Outcome alive = job().check(pe);
  return alive ? job().failures.unacknowledged() : alive;
}

}  // namespace

Outcome set_lock(long* lock) {
  QueueLock& queue = queue_of(lock);
  std::uint32_t before = 0;
  Outcome outcome = change(queue.last, 1, AtomicOp::write, own_number(), 0, before);
  if (!outcome || before == 0) return outcome;
  std::uint32_t ignored = 0;
  if (outcome = change(queue.own, before, AtomicOp::bit_or, own_number(), 0, ignored); !outcome)
    return outcome;
  // Each waiter watches the one ahead of it, so the first behind a dead PE fails, acknowledged or not.
  Job& it = job();
  const int ahead = static_cast<int>(before) - 1;
  return spin_until(
      it, [&] { return (std::atomic_ref(queue.own).load() & QueueLock::granted) != 0; },
      [&] { return check_partner(ahead); },
      [&] {
        return fmt::format("in shmem_set_lock for PE {}, which is ahead of it, to clear the lock at {}",
                           ahead, fmt::ptr(lock));
      });
}

int test_lock(long* lock, const char* routine) {
  std::uint32_t before = 0;
  must(change(queue_of(lock).last, 1, AtomicOp::swap_if_equal, own_number(), 0, before), routine);
  if (before == 0) return 0;
  job().progress();
  must(job().failures.unacknowledged(), routine);
  must(job().check(static_cast<int>(before) - 1), routine);
  return 1;
}

Outcome clear_lock(long* lock) {
  if (const Outcome done = forgiving(quiet(SHMEM_CTX_DEFAULT)); !done) return done;
  QueueLock& queue = queue_of(lock);
  const std::atomic_ref own(queue.own);
  const auto next = [&] { return own.load() & ~QueueLock::granted; };
  std::uint32_t old = 0;
  if (next() == 0) {
    Outcome outcome = change(queue.last, 1, AtomicOp::swap_if_equal, 0, own_number(), old);
    if (outcome && old == 0) return invalid("the lock is not held");
    if (outcome && old != own_number()) {
      outcome = spin_until(
          job(), [&] { return next() != 0; }, [&] { return check_partner(static_cast<int>(old) - 1); },
          [&] {
            return fmt::format("in shmem_clear_lock for the next PE to join the queue of the lock at {}",
                               fmt::ptr(lock));
          });
    }
    if (!outcome) return outcome;
  }
  const std::uint32_t successor = own.exchange(0) & ~QueueLock::granted;
  return successor != 0 ? change(queue.own, successor, AtomicOp::bit_or, QueueLock::granted, 0, old)
                        : Outcome();
}

}  // namespace sennit::shmem
