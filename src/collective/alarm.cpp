#include "collective/alarm.hpp"

namespace sennit::detail {

void Alarm::listen() {
  engine_.receive({Space::notice, any_peer, id_, this}, MutableBytes());
  listening_ = true;
}

bool Alarm::on_end(const Completion& done) noexcept {
  if (raised_ || done.status == Errc::cancelled) return false;
  // A close waits for the notices to arrive.
  if (heard_) return done.status != Errc::peer_closed;
  const auto status = static_cast<Errc>(done.data & 0xff);
  const std::size_t rank = done.data >> 8;
  heard_ = {done.status != Errc::ok ? done.status
            : status != Errc::ok    ? status
                                    : Errc::protocol_error,
            rank < members_.size() ? members_[rank] : done.peer};
  sender_ = done.peer;
  engine_.completions().schedule(owner_);
  return true;
}

void Alarm::resume() noexcept try {
  if (raised_) return;
  if (sender_ == any_peer) return raise(heard_);
  // It sends no other notice, so this ends when it goes.
  engine_.receive({Space::notice, std::exchange(sender_, any_peer), id_, this}, MutableBytes());
} catch (const std::bad_alloc&) {
  raise(heard_);
}

void Alarm::raise(Breakage why) noexcept {
  if (std::exchange(raised_, true)) return;
  const auto found = std::ranges::find(members_, why.peer);
  const Rank rank = found != members_.end() ? static_cast<Rank>(found - members_.begin()) : topology_.me();
  notice_ = rank << 8 | static_cast<std::uint32_t>(why.status);
  if (retry()) engine_.tick_layer_by({});
}

bool Alarm::retry() noexcept try {
  for (; raised_ && told_ < members_.size(); ++told_) {
    if (told_ == topology_.me()) continue;
    const auto tell = [&](Space space) {
      return engine_.send({space, members_[told_], id_, nullptr}, {}, notice_) != Errc::no_resources;
    };
    // A member that is still shrinking gets it in place of a ballot.
    if (!tell(Space::notice) || (!listening_ && !tell(Space::collective))) return true;
  }
  return false;
} catch (const std::bad_alloc&) {
  return true;
}

}  // namespace sennit::detail
