#include "faults/party.hpp"

#include <unistd.h>

namespace sennit::test {

bool Party::open(const EndpointOptions& options) {
  const bool opened = insist("open", [&] {
    Result<Endpoint> endpoint = Endpoint::open(options);
    if (endpoint) endpoint_.emplace(std::move(*endpoint));
    return Status(endpoint.status().code());
  });
  if (opened) std::ranges::copy(endpoint_->address().bytes(), account_.address.begin());
  account_.pid = getpid();
  return opened;
}

void Party::step(int number) {
  if (!is_well()) return;
  account_.step = number;
  enter_step(number);
}

void Party::pause() {
  if (endpoint_) turn(1ms);
}

void Party::turn(Duration timeout) {
  std::array<Completion, 16> scratch;
  mark_stack();
  for (const Completion& done : endpoint_->wait(scratch, timeout)) {
    if (done.context == nullptr) {
      expect(done.status != Errc::ok, "an inject or a reply has completed");
      fail("an inject or a reply", done.status);
      continue;
    }
    Op& op = *static_cast<Op*>(done.context);
    op.done = done;
    expect(++op.completions == 1, "an operation has ended twice");
  }
}

bool Party::await(const char* what, const Op* op, std::size_t size) {
  if (op == nullptr) return false;
  while (op->completions == 0 && (watch_ == nullptr || watch_->completions == 0)) turn(forever);
  if (op->completions == 0) turn(Duration::zero());
  const Errc status = op->completions > 0 ? op->done.status : watch_->done.status;
  if (status != Errc::ok) fail(what, status);
  return is_well() && expect(op->done.size == size, "an operation has succeeded with the wrong size");
}

bool Party::watch(Peer peer) {
  watch_ = post("watch", [&](void* context) { return endpoint_->watch(peer, context); });
  return watch_ != nullptr;
}

void Party::await_departure() {
  while (is_well() && watch_->completions == 0) turn(forever);
}

void Party::leave() {
  if (!endpoint_) return;
  const Duration timeout = is_well() ? forever : Duration(10ms);
  mark_stack();
  const CloseReport first = endpoint_->close(timeout);
  const CloseReport second = endpoint_->close(timeout);
  for (std::size_t round = 0; round < ops_.size() / 8; ++round) turn(Duration::zero());
  for (const Op& op : std::span(ops_).first(posted_)) {
    expect(op.completions > 0, "an operation has not ended");
    if (&op != watch_ && op.done.status != Errc::ok) fail("a send before close", op.done.status);
  }
  for (const Op& op : std::span(ops_).subspan(posted_))
    expect(op.completions == 0, "a refused operation has completed");
  account_.all_confirmed = is_well() && (first.ok() || second.ok());
  if (!first.ok()) fail("close", first.unconfirmed[0].reason);
  mark_stack();
  endpoint_.reset();
}

bool Party::expect(bool right, const char* wrong) {
  if (!right && account_.wrong == nullptr) account_.wrong = wrong;
  return right;
}

void Party::fail(const char* what, Errc code) {
  if (account_.failure != Errc::ok) return;
  account_.failed = what;
  account_.failure = code;
}

}  // namespace sennit::test
