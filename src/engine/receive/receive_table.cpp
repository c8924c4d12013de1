#include "engine/receive/receive_table.hpp"

namespace sennit::detail {

[[gnu::noinline]] void ReceiveTable::end_unmatched(Receive& receive, Errc status) {
  const bool many = receive.many != nullptr;
  if (many) {
    receive.many->retired = true;
    receive.many->outcome = status;
    if (receive.many->unfinished > 0) return;
    // The user must learn that the buffer is free, but a release is not a message to count.
    receive.reporting.quiet = false;
    if (status == Errc::ok) receive.reporting.counter = nullptr;
  }
  core_.completions.complete(receive.reporting, status, [&](Completion& done) {
    done.operation = many ? Operation::release : Operation::receive;
    done.buffer = receive.buffer.data();
    done.tag = receive.pattern.key.tag;
    done.peer = receive.pattern.key.peer;
    done.tagged = receive.space == Space::tagged;
    done.released = many;
  });
  pool_.recycle(receive);
}

[[gnu::noinline]] void ReceiveTable::set_deadline(Receive& receive, Time when) try {
  core_.deadlines.add({when, Pool<Receive>::id_of(receive), false});
  receive.has_deadline = true;
} catch (const std::bad_alloc&) {
  withdraw(receive);
  throw;
}

bool ReceiveTable::fits(const Receive& whole, std::uint64_t size) {
  return whole.many->used == 0 || size <= whole.buffer.size() - whole.many->used;
}

[[gnu::noinline]] Receive& ReceiveTable::carve(Receive& whole, std::uint64_t size) {
  Receive::Many& many = *whole.many;
  Receive& part = open(whole.reporting, Segments<MutableBytes>(whole.buffer.run(many.used, size)));
  part.whole = &whole;
  many.used += part.buffer.size();
  ++many.unfinished;
  // Empty messages take no room, but each takes a completion: their number must be bounded too.
  many.retired = whole.buffer.size() - many.used < std::max<std::size_t>(many.min_free, 1) ||
                 ++many.messages >= whole.buffer.size();
  return part;
}

bool ReceiveTable::end_part(Receive& part) {
  Receive::Many& many = *part.whole->many;
  const bool released = --many.unfinished == 0 && many.retired && many.outcome == Errc::ok;
  if (released) part.reporting.quiet = false;
  return released;
}

[[gnu::noinline]] void ReceiveTable::settle(Receive& whole, bool released) {
  if (released) {
    withdraw(whole);
  } else if (whole.many->retired) {
    end_unmatched(whole, whole.many->outcome);
  }
}

}  // namespace sennit::detail
