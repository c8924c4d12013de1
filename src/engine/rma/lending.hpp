#pragma once

// The bytes of a long put or reply, which a link may move without a copy. Whoever has them lends them, and
// the other side fetches them or asks for slices after all. Nobody writes another process's memory.

#include "engine/wire.hpp"

namespace sennit::detail {

struct Lending {
  /// Offers the bytes, the first time. Returns whether their slices are to wait.
  bool holds_up(Connection& connection, std::uint64_t transfer, Bytes bytes) {
    if (tried) return loan != nullptr;
    std::unique_ptr<Loan> made = connection.lend(bytes);
    if (made != nullptr &&
        !connection.send(bytes_of(wire::Lent{.transfer = transfer, .buffer = made->buffer}), {}))
      return true;
    tried = true;
    loan = std::move(made);
    return loan != nullptr;
  }
  /// Ends the loan if the answer is to it. Returns whether no slices are wanted.
  bool is_done_by(const wire::Returned& returned) {
    if (loan == nullptr || loan->buffer.guard != returned.guard) return false;
    loan.reset();
    return returned.done != 0;
  }

  std::unique_ptr<Loan> loan;
  bool tried = false;
};

struct Borrowing {
  /// Returns whether the link has begun.
  bool start(Connection& connection, const wire::Lent& lent, MutableBytes into) {
    transfer = lent.transfer == wire::put_transfer ? wire::put_transfer : wire::reply_transfer;
    guard = lent.buffer.guard;
    fetch = connection.fetch(lent.buffer, into, transfer);
    return fetch != nullptr;
  }
  /// Gives the answer for the lender.
  wire::Returned end(bool done) {
    fetch.reset();
    return {.transfer = transfer, .guard = guard, .done = done ? 1U : 0U};
  }

  std::unique_ptr<Fetch> fetch;
  std::uint64_t transfer = 0;
  std::uint64_t guard = 0;
};

}  // namespace sennit::detail
