#include "engine/peer/channels.hpp"

#include <fmt/format.h>

#include <bit>

namespace sennit::detail {
namespace {

bool write_frame(Connection& connection, Bytes frame, FrameClass frame_class) {
  std::byte* room = connection.reserve(frame.size(), frame_class);
  if (room == nullptr) return false;
  copy_bytes(room, frame.data(), frame.size());
  connection.commit(frame.size(), frame_class);
  return true;
}

}  // namespace

Channels::Channels(const Limits& limits, Log& log, const std::vector<std::unique_ptr<Link>>& links,
                   CompletionQueue& completions)
    : limits_(limits), log_(log), links_(links), completions_(completions) {
  for (const auto& link : links) std::ranges::copy(link->names(), std::back_inserter(link_names_));
  sent_to_released_.resize(link_names_.size());
}

std::string Channels::name(Peer peer) const {
  return fmt::format("peer {} ({})", static_cast<std::uint32_t>(peer), directory_.contact(peer).location());
}

std::string_view Channels::link_of(Peer peer) const {
  const Channel* channel = find(peer);
  return link_names_[channel != nullptr ? channel->entry.link : tombstone_of(peer).link];
}

void Channels::name_link(Channel& channel, std::string_view name) {
  const auto number = static_cast<std::size_t>(std::ranges::find(link_names_, name) - link_names_.begin());
  channel.entry.link = static_cast<std::uint8_t>(number % link_names_.size());
}

std::vector<std::pair<std::string_view, std::uint64_t>> Channels::messages_sent() const {
  std::vector<std::uint64_t> sent = sent_to_released_;
  for_each([&](const Channel& channel) { sent[channel.entry.link] += channel.tx.messages; });
  std::vector<std::pair<std::string_view, std::uint64_t>> named;
  for (std::size_t i = 1; i < sent.size(); ++i) named.emplace_back(link_names_[i], sent[i]);
  return named;
}

PeerState Channels::state_of(const Channel& channel) const {
  return {.peer = channel.peer,
          .location = directory_.contact(channel.peer).location(),
          .link = std::string(link_names_[channel.entry.link]),
          .fate = channel.fate(),
          .messages_sent = channel.tx.messages,
          .bytes_sent = channel.tx.credit.spent() + channel.tx.rendezvous_bytes,
          .messages_received = channel.rx.messages,
          .bytes_received = channel.rx.credit.spent() + channel.rx.rendezvous_bytes,
          .stalls = channel.tx.stalls,
          .put_bytes = channel.rma.put_bytes,
          .get_bytes = channel.rma.get_bytes,
          .atomic_bytes = channel.rma.atomic_bytes,
          .rails = channel.connection() != nullptr ? channel.connection()->rails() : channel.entry.rails};
}

std::vector<PeerState> Channels::states() const {
  std::vector<PeerState> states(lately_released_.begin(), lately_released_.end());
  for_each([&](const Channel& channel) {
    if (tombstone_of(channel.peer).fate == Errc::ok && find(channel.peer) == &channel)
      states.push_back(state_of(channel));
  });
  std::ranges::sort(states, {}, &PeerState::peer);
  return states;
}

void Channels::release(Channel& channel) {
  if (channel.entry.aliased) return;
  tombstones_.resize(by_peer_.size());
  if (tombstone_of(channel.peer).fate == Errc::ok) lately_released_.push_back(state_of(channel));
  if (lately_released_.size() > max_listed) lately_released_.pop_front();
  const auto index = static_cast<std::size_t>(channel.peer);
  tombstones_[index] = {channel.fate(), channel.entry.link, channel.monitor.keeps_receives};
  sent_to_released_[tombstones_[index].link] += channel.tx.messages;
  for (std::size_t task = 0; task < tasks_.size(); ++task) {
    if (channel.entry.scheduled[task]) std::erase(tasks_[task], &channel);
  }
  by_peer_[index] = nullptr;
  used_.back()->entry.place = channel.entry.place;
  std::swap(used_[channel.entry.place], used_.back());
  used_.pop_back();
}

[[gnu::noinline]] Channel* Channels::create(Peer peer) {
  if (!directory_.knows(peer)) return nullptr;
  const auto index = static_cast<std::size_t>(peer);
  if (index >= by_peer_.size()) by_peer_.resize(index + 1);
  const std::size_t room = std::bit_ceil(used_.size() + 1);
  for (auto& list : tasks_) list.reserve(room);
  running_.reserve(room);
  const Tombstone tombstone = tombstone_of(peer);
  const int events = limits_.peer_events && tombstone.fate == Errc::ok ? 2 : 0;
  completions_.make_room(static_cast<std::size_t>(events));
  Channel& channel = *used_.emplace_back(std::make_unique<Channel>(peer, limits_));
  for (; channel.entry.events_left < events; ++channel.entry.events_left) completions_.reserve();
  channel.entry.place = used_.size() - 1;
  if (tombstone.fate != Errc::ok) {
    channel.mark_gone(tombstone.fate);
    channel.refuse(tombstone.fate);
    channel.monitor.keeps_receives = tombstone.keeps_receives;
    channel.entry.link = tombstone.link;
    schedule(channel, Task::release);
  }
  return by_peer_[index] = &channel;
}

void Channels::alias(Peer peer, Channel& channel) {
  const auto index = static_cast<std::size_t>(peer);
  if (index >= by_peer_.size()) by_peer_.resize(index + 1);
  if (Channel* former = std::exchange(by_peer_[index], &channel)) former->entry.aliased = true;
  channel.entry.aliased = true;
}

void Channels::tell(Channel& channel, Operation event, Errc status) {
  // `cancelled` is this endpoint's own doing.
  if (channel.entry.events_left > 0 && status != Errc::cancelled) {
    --channel.entry.events_left;
    completions_.complete({}, status, [&](Completion& done) {
      done.operation = event;
      done.peer = channel.peer;
    });
  }
  if (event != Operation::peer_left) return;
  for (; channel.entry.events_left > 0; --channel.entry.events_left) completions_.unreserve();
}

[[gnu::noinline]] Status Channels::connect(Channel& channel) {
  if (channel.state() != Channel::State::idle) return {};
  const Contact contact =
      channel.entry.found != nullptr ? *channel.entry.found : directory_.contact(channel.peer);
  if (contact.names_port()) {
    if (std::ranges::any_of(links_, [&](const auto& link) { return link->look_up(channel.peer, contact); })) {
      channel.start_lookup();
      return {};
    }
    return {Errc::peer_unreachable,
            fmt::format("{} cannot be looked up: this endpoint has no TCP, or no interface for that address",
                        name(channel.peer))};
  }
  Errc failure = Errc::peer_unreachable;
  std::string passed_over;
  for (const auto& link : links_) {
    Result<Link::Route> route = link->connect(channel.peer, contact);
    if (route) {
      name_link(channel, route->name.empty() ? link->name() : route->name);
      channel.establish(*route->connection);
      log_.info("{} uses {}: {}{}", name(channel.peer), link_of(channel.peer), route->reason, passed_over);
      return {};
    }
    if (route.status() != Errc::peer_unreachable) failure = route.status().code();
    if (!route.status().message().empty()) {
      passed_over += fmt::format("; not {}, as {}", link->name(), route.status().message());
    }
  }
  std::string message = fmt::format("no link reaches {}{}", name(channel.peer), passed_over);
  if (failure != Errc::peer_died) return {failure, std::move(message)};
  log_.info("{}", message);
  suspect(channel, failure);
  return {};
}

bool Channels::reach(Channel& channel) {
  if (channel.dropped()) return false;
  if (channel.connection() != nullptr) return true;
  const Status connected = connect(channel);
  if (connected == Errc::no_resources) {
    channel.start_redial();
    schedule(channel, Task::redial);
  } else if (!connected) {
    expel(channel, connected.code(), connected.message());
  }
  return channel.connection() != nullptr;
}

Time Channels::tick(Time now) {
  constexpr Duration interval = 5ms;
  constexpr Duration patience = 1s;
  if (any(Task::redial) && now >= next_redial_) {
    next_redial_ = now + interval;
    run(Task::redial, [&](Channel& channel) {
      if (!channel.connecting()) return;  // It is leaving.
      channel.stop_connecting();
      channel.entry.redial_deadline = std::min(channel.entry.redial_deadline, now + patience);
      const Status connected = connect(channel);
      if (connected == Errc::no_resources && now < channel.entry.redial_deadline) {
        channel.start_redial();
        return schedule(channel, Task::redial);
      }
      if (!connected) expel(channel, connected.code(), connected.message());
      schedule(channel, Task::write);
    });
  }
  return any(Task::redial) ? next_redial_ : never;
}

void Channels::suspect(Channel& channel, Errc how) {
  if (channel.leaving()) return;
  channel.suspect(how);
  if (channel.connection() == nullptr) channel.entry.control.clear();
  schedule(channel, Task::depart);
}

void Channels::drop(Channel& channel, Errc why) {
  if (channel.dropped()) return;
  channel.drop(why);
  schedule(channel, Task::depart);
}

[[gnu::noinline]] void Channels::expel(Channel& channel, Errc why, std::string_view what) {
  if (!channel.dropped()) log_.warn("dropping peer {}: {}", static_cast<std::uint32_t>(channel.peer), what);
  drop(channel, why);
}

[[gnu::noinline]] void Channels::post_bytes(Channel& channel, Bytes frame, FrameClass frame_class) noexcept
    try {
  if (!reach(channel) && !channel.connecting()) return;
  if (!channel.connecting() && channel.entry.control.empty() &&
      write_frame(*channel.connection(), frame, frame_class))
    return;
  // Far more than the operations that an honest peer can have open.
  if (channel.entry.control.size() > 8 * max_outstanding_sends)
    return expel(channel, Errc::protocol_error, "it keeps asking, and reads no answer");
  Channel::ControlFrame& waiting =
      channel.entry.control.emplace_back(Channel::ControlFrame{{}, frame.size(), frame_class});
  std::ranges::copy(frame, waiting.bytes.begin());
} catch (const std::bad_alloc&) {
  expel(channel, Errc::no_resources, "there is no memory to answer it");
}

void Channels::write_control(Channel& channel) {
  for (; !channel.entry.control.empty(); channel.entry.control.pop_front()) {
    const Channel::ControlFrame& frame = channel.entry.control.front();
    if (!write_frame(*channel.connection(), Bytes(frame.bytes).first(frame.size), frame.frame_class)) return;
  }
  acknowledge(channel);
  // Credit is returned to the sender here.
  if (channel.rx.credit.due() && channel.close.told == Channel::Farewell::none)
    post(channel, channel.rx.credit.grant(), FrameClass::receipt);
}

void Channels::acknowledge(Channel& channel) {
  if (channel.rx.acks_given == channel.rx.acks_due) return;
  post(channel, wire::Ack{.count = channel.rx.acks_due}, FrameClass::receipt);
  channel.rx.acks_given = channel.rx.acks_due;
}

}  // namespace sennit::detail
