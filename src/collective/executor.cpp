#include "collective/executor.hpp"

namespace sennit::detail {

bool Executor::advance(const Schedule& schedule, std::uint32_t signature) {
  schedule_ = &schedule;
  signature_ = signature;
  for (const std::span<const Step> steps = schedule.steps(); position_ < steps.size(); ++position_) {
    const Step& step = steps[position_];
    if (step.kind != Step::Kind::wait) perform(step);
    if (step.kind == Step::Kind::wait ? !is_idle() : failure_.status != Errc::ok) return false;
  }
  if (!is_idle()) return false;
  position_ = 0;
  return true;
}

/// Whether the messages so far have all ended well.
bool Executor::is_idle() {
  if (quitter_ != any_peer) [[unlikely]] {
    // No message matches this. It ends if that member goes before its notice has come.
    if (!std::exchange(watching_quitter_, true)) {
      ++pending_;
      engine_.receive({Space::board, quitter_, id_, &next_}, MutableBytes());
    }
    return false;
  }
  if (pending_ > 0) return false;
  if (bytes_due_ > 0) fail(Errc::mismatch, last_sender_);
  return !failure_;
}

void Executor::perform(const Step& step) {
  switch (step.kind) {
    case Step::Kind::send:
      if (!engine_.send_at_once(with(step.member), {step.left, step.size}, signature_))
        send(step.member, {step.left, step.size}, Level::reusable);
      return;
    case Step::Kind::receive:
      ++pending_;
      bytes_due_ += step.size;
      return engine_.receive(with(step.member), MutableBytes(step.to, step.size));
    case Step::Kind::receive_combined:
      ++pending_;
      bytes_due_ += step.size;
      combining_ = &step;
      return engine_.receive(with(step.member), Unpacker{step.size, combine_part, this});
    case Step::Kind::copy: return void(std::memmove(step.to, step.left, step.size));
    case Step::Kind::combine:
      return schedule_->kernel()(step.to, step.left, step.right, schedule_->elements_in(step.size));
    case Step::Kind::wait: return;
  }
}

void Executor::send(Rank to, Bytes bytes, Level level) {
  ++pending_;
  if (const Errc refusal = engine_.send(with(to), bytes, signature_, level); refusal != Errc::ok)
    on_end({.peer = members_[to], .status = refusal});
}

void Executor::combine_part(void* state, std::size_t offset, const void* from, std::size_t size) {
  Executor& it = *static_cast<Executor*>(state);
  const Step& step = *it.combining_;
  const std::size_t width = it.schedule_->element_size();
  const auto combine = [&](std::size_t at, const std::byte* theirs, std::size_t count) {
    it.schedule_->kernel()(step.to + at, step.left != nullptr ? step.left + at : theirs,
                           step.right != nullptr ? step.right + at : theirs, count);
  };
  Bytes bytes(static_cast<const std::byte*>(from), size);
  if (const std::size_t held = offset % width; held > 0) {
    const std::size_t taken = std::min(width - held, size);
    copy_bytes(&it.split_element_[held], bytes.data(), taken);
    if (held + taken == width) combine(offset - held, it.split_element_.data(), 1);
    offset += taken;
    bytes = bytes.subspan(taken);
  }
  combine(offset, bytes.data(), it.schedule_->elements_in(bytes.size()));
  std::ranges::copy(bytes.last(bytes.size() % width), it.split_element_.begin());
}

bool Executor::advance(Agreement& agreement) {
  agreement_ = &agreement;
  // So that members that shrink different groups under one id do not misread each other's ballots.
  signature_ = static_cast<std::uint32_t>(members_.size()) << 4 | 15;
  while (is_idle()) {
    if (std::exchange(position_, 0) == 1) agreement.end_round();
    if (agreement.decided()) {
      agreement_ = nullptr;
      return true;
    }
    position_ = 1;
    for (const Rank partner : agreement.partners()) {
      ++pending_;
      engine_.receive(with(partner), agreement.room_for(partner));
      // No round may reach one member while an earlier one could still be lost to another.
      send(partner, agreement.ballot(), Level::arrived);
    }
  }
  return false;
}

bool Executor::on_end(const Completion& done) {
  --pending_;
  if (done.status == Errc::abandoned && agreement_ == nullptr) [[unlikely]] {
    quitter_ = done.peer;
    return true;
  }
  if (done.status != Errc::ok) [[unlikely]] {
    if (agreement_ == nullptr || !is_departure(done.status))
      fail(done.status == Errc::truncated ? Errc::mismatch : done.status, done.peer);
  } else if (done.operation == Operation::receive) {
    if (done.data != signature_) fail(agreement_ != nullptr ? Errc::abandoned : Errc::mismatch, done.peer);
    agreement_ != nullptr ? agreement_->note_heard(done.buffer) : void(bytes_due_ -= done.size);
    last_sender_ = done.peer;
  }
  return pending_ == 0 || failure_;
}

void Executor::fail(Errc status, Peer peer) {
  if (!failure_) failure_ = {status, peer};
}

}  // namespace sennit::detail
