#include "link/stream/lifeline.hpp"

#include <sys/epoll.h>

#include "base/bytes.hpp"

namespace sennit::detail::nic {

Lifeline::Lifeline(Reactor& reactor, Listener& listener, std::shared_ptr<tcp::Socket> socket)
    : reactor_(reactor), listener_(listener), socket_(std::move(socket)) {
  write();
}

Lifeline::~Lifeline() {
  socket_->write_last(out_);
  reactor_.forget(socket_->fd());
}

void Lifeline::on_ready(std::uint32_t /*events*/) {
  ready_ = true;
  listener_.schedule();
}

void Lifeline::send(Note::Kind kind, std::uint8_t transport, Bytes body) {
  constexpr std::size_t most_unsent = 4 << 20;  // Far more than a peer that reads would leave.
  if (out_.size() > most_unsent) fate_ = Errc::protocol_error;
  if (fate_ != Errc::ok) return;
  const std::size_t start = out_.size();
  out_.resize(start + sizeof(Note) + body.size());
  std::ranges::copy(body,
                    store(&out_[start], Note{kind, transport, static_cast<std::uint16_t>(body.size())}));
  if (start == 0) write();
}

void Lifeline::write() {
  if (socket_->write_hello() && !out_.empty()) {
    // An error must not stop the reading, which is what will report the peer as gone.
    const ssize_t written = socket_->write(Bytes(out_));
    out_.erase(out_.begin(), written < 0 ? out_.end() : out_.begin() + written);
  }
  const bool unsent = !out_.empty() || socket_->owes_hello();
  const bool starved = unsent && socket_->starved();
  const std::uint32_t events = unsent && !starved ? EPOLLIN | EPOLLOUT : EPOLLIN;
  if (events_ != events && reactor_.watch(socket_->fd(), events, *this)) events_ = events;
  const bool retrying = std::exchange(needs_retry_, starved || events_ != events);
  if (needs_retry_ && !retrying) listener_.schedule();
}

void Lifeline::read() {
  std::array<std::byte, 64 << 10> scratch;
  const ssize_t size = socket_->read(MutableBytes(scratch));
  if (size < 0) fate_ = tcp::fate_of(socket_->error());
  if (size <= 0) return;
  in_.insert(in_.end(), scratch.begin(), scratch.begin() + size);
  Bytes rest = in_;
  Note note{};
  for (Bytes body = rest; take(body, note) && body.size() >= note.size; body = rest) {
    rest = body.subspan(note.size);
    listener_.on_control(note, body.first(note.size));
  }
  in_.erase(in_.begin(), in_.end() - std::ssize(rest));
}

Errc Lifeline::serve() {
  if ((std::exchange(ready_, false) || needs_retry_) && fate_ == Errc::ok) {
    write();
    read();
  }
  if (fate_ != Errc::ok && std::exchange(events_, 0) != 0) reactor_.forget(socket_->fd());
  return fate_;
}

}  // namespace sennit::detail::nic
