// How the two ends of a stream agree on a path. The dialler offers its best transport, the other accepts or
// declines, and the dialler settles on it once a probe has been acknowledged. Else it offers the next.

#include <fmt/format.h>

#include "link/stream/hub.hpp"

namespace sennit::detail::nic {
namespace {

std::uint8_t best_of(std::uint8_t links) {
  return static_cast<std::uint8_t>(
      std::ranges::find_if(transport_kinds,
                           [&](const TransportKind& kind) { return (kind.offer & links) != 0; }) -
      transport_kinds.begin());
}

}  // namespace

Status Stream::dial(std::vector<tcp::Candidate> candidates, std::uint8_t links) {
  const Host& host = hub_.host;
  dial_.emplace(host.self, contact_, std::move(candidates), host.settings.unreachable_timeout,
                Hello::Kind::lifeline);
  if (dial_->advance(SystemClock().now()) == tcp::Dial::State::failed) return dial_->failure();
  state_ = State::dialling;
  dialled_ = true;
  untried_ = links;
  transport_ = best_of(links);
  schedule();
  return {};
}

Time Stream::advance_dial() {
  const Time now = SystemClock().now();
  const tcp::Dial::State state = now >= dial_->due() ? dial_->advance(now) : dial_->state();
  if (state == tcp::Dial::State::failed) {
    const Status failure = dial_->failure();
    hub_.host.log.say(failure == Errc::peer_died ? LogLevel::info : LogLevel::warn,
                      "cannot connect to {}: {}", contact_.location(), failure.message());
    end(failure.code());
    return never;
  }
  if (state != tcp::Dial::State::answered) return dial_->due();
  line_.emplace(hub_.host.reactor, static_cast<Lifeline::Listener&>(*this), dial_->socket());
  dial_.reset();
  offer_next();
  return now;
}

void Stream::answer(std::shared_ptr<tcp::Socket> socket) {
  socket->introduce(hub_.host.self.answer_to(contact_.incarnation));
  line_.emplace(hub_.host.reactor, static_cast<Lifeline::Listener&>(*this), std::move(socket));
  dial_.reset();
  dialled_ = false;
  state_ = State::answering;
  hello_untold_ = true;
  transport_ = std::min(best_of(contact_.links & hub_.host.self.contact.links), last_resort);
  schedule();
  raise();
}

Status Stream::open_path(std::uint8_t transport) {
  path_.reset();
  if (transport >= hub_.transports.size() || hub_.transports[transport] == nullptr)
    return {Errc::peer_unreachable, "it is not among this endpoint's links"};
  transport_ = transport;
  Result<std::unique_ptr<Path>> path = hub_.transports[transport]->open_path(*this);
  if (!path) return path.status();
  path_ = std::move(*path);
  probe_left_ = probe_size;
  stalled_ = {};
  progress_seen_ = 0;
  return {};
}

void Stream::offer_next() {
  const std::uint8_t transport = best_of(untried_);
  untried_ &= static_cast<std::uint8_t>(~transport_kinds[transport].offer);
  state_ = State::offering;
  const Status opened = open_path(transport);
  opened ? say(Note::Kind::offer, path_->local_address()) : give_up_carrier(opened.message());
}

void Stream::give_up_carrier(std::string_view why) {
  passed_over_ += fmt::format("; not {}, as {}", name(), why);
  if (untried_ != 0) return offer_next();
  hub_.host.log.warn("no link reaches {}{}", contact_.location(), passed_over_);
  end(Errc::peer_unreachable);
}

void Stream::on_offer(std::uint8_t transport, Bytes local_address) {
  Status status = open_path(transport);
  if (status) status = path_->connect(local_address);
  if (status) return say(Note::Kind::accept, path_->local_address());
  path_.reset();
  say(Note::Kind::decline, std::as_bytes(std::span(status.message())));
}

void Stream::on_accept(Bytes local_address) {
  const Status connected = path_->connect(local_address);
  connected ? void(state_ = State::proving) : give_up_carrier(connected.message());
}

void Stream::prove() {
  static constexpr std::array<std::byte, probe_size> probe{};
  if (probe_left_ > 0) {
    probe_left_ -= path_->write(std::array{Bytes(probe).first(probe_left_)});
    path_->seek_confirmation();
  }
  if (path_->confirmed() < probe_size) return;
  say(Note::Kind::settle);
  settle();
}

void Stream::settle() {
  state_ = State::open;
  outlet_.attach(*path_, dialled_ ? probe_size : 0);
  raise();
  Log& log = hub_.host.log;
  if (transport_ != last_resort) {
    log.info("{} has proved to be within reach of {}{}", contact_.location(), name(), passed_over_);
  } else if (hub_.astray.insert(contact_.place).second && dialled_) {
    log.warn(
        "{} gets TCP by a slow way round{}. Mend that, or leave those links out of SENNIT_LINKS for full "
        "speed",
        contact_.location(), passed_over_);
  }
  passed_over_ = {};
}

}  // namespace sennit::detail::nic
