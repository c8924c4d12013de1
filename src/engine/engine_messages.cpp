// The user's two-sided calls. Arguments are checked before anything has an effect.

#include "engine/checks.hpp"
#include "engine/engine.hpp"

namespace sennit::detail {
namespace {

[[gnu::cold, gnu::noinline]] Status unknown(Peer peer) {
  if (peer == any_peer) return {Errc::invalid_argument, "this call needs one peer, not any_peer"};
  return {Errc::invalid_argument, fmt::format("peer {} did not come from this endpoint's add_peer()",
                                              static_cast<std::uint32_t>(peer))};
}

Status check_level(const SendOptions& options) {
  if (options.level > Level::matched) return {Errc::invalid_argument, "there is no such level"};
  if (options.level == Level::matched && options.copy)
    return {Errc::invalid_argument, "a send at Level::matched cannot have `copy`"};
  return {};
}

bool is_plain(const ReceiveOptions& options) {
  return !options.quiet && options.counter == nullptr && options.timeout == forever;
}

}  // namespace

Result<Peer> Engine::add_peer(const Contact& contact) {
  if (closed_) return Errc::closed;
  return lookups_.add_peer(contact);
}

std::optional<Contact> Engine::contact_of(Peer peer) const {
  const Directory& directory = core_.channels.directory();
  return directory.knows(peer) ? std::optional(directory.contact(peer)) : std::nullopt;
}

std::string_view Engine::link_to(Peer peer) const {
  return core_.links.empty() ? "" : core_.channels.link_of(peer);
}

Status Engine::find_channel(Peer peer, Channel*& channel) {
  if (closed_) [[unlikely]]
    return Errc::closed;
  channel = core_.channels.get(peer);
  return channel != nullptr ? Status() : unknown(peer);
}

Status Engine::find_source(Peer from, Channel*& channel) {
  if (from != any_peer) return find_channel(from, channel);
  return closed_ ? Errc::closed : Errc::ok;
}

Status Engine::send(Peer to, Tag tag, Bytes message, const SendOptions& options) {
  CompletionQueue& completions = core_.completions;
  if (options.level == Level::reusable && !options.fence &&
      (!options.copy || message.size() <= max_inject_size) && completions.has_room() &&
      completions.size() < core_.limits.sends && !closed_ &&
      sender_.send_at_once(to, tag, message, options.data)) [[likely]] {
    completions.reserve();
    completions.complete({options.context, options.counter, options.quiet}, Errc::ok, [&](Completion& done) {
      done.peer = core_.channels.at(to).peer;
      done.size = message.size();
      done.tag = tag.value();
      done.tagged = tag.tagged();
    });
    return {};
  }
  return send(to, tag, std::span<const Bytes>(&message, 1), options);
}

bool Engine::inject_at_once(Peer to, Tag tag, Bytes message, const InjectOptions& options) noexcept {
  return !closed_ && options.counter == nullptr && sender_.send_short(to, tag, message, options.data);
}

Status Engine::inject(Peer to, Tag tag, Bytes message, const InjectOptions& options) {
  if (!closed_ && message.size() <= max_inject_size && sender_.send_at_once(to, tag, message, options.data)) {
    core_.completions.count(options.counter, Errc::ok);
    return {};
  }
  return send(to, tag, std::span<const Bytes>(&message, 1),
              {.data = options.data,
               .quiet = true,
               .copy = true,
               .unordered = options.unordered,
               .counter = options.counter});
}

[[gnu::noinline]] Status Engine::send(Peer to, Tag tag, std::span<const Bytes> pieces,
                                      const SendOptions& options) {
  Channel* channel = nullptr;
  if (Status found = find_channel(to, channel); !found) return found;
  if (Status checked = check_source(pieces, options.copy); !checked) return checked;
  if (Status checked = check_level(options); !checked) return checked;
  return noting_busy(sender_.submit(*channel, Operation::send, options, [&](Send& send) {
    send.tag = tag;
    send.bytes = Segments<Bytes>(pieces);
  }));
}

template <typename Fill>
Status Engine::submit_packed(Peer to, Tag tag, std::size_t size, const SendOptions& options, Fill fill) {
  if (options.copy && size > max_inject_size)
    return past_limit("the size of an inject", size, max_inject_size);
  Channel* channel = nullptr;
  if (Status found = find_channel(to, channel); !found) return found;
  if (Status checked = check_level(options); !checked) return checked;
  return noting_busy(sender_.submit(*channel, Operation::send, options, [&](Send& send) {
    send.tag = tag;
    fill(send);
  }));
}

Status Engine::send_packed(Peer to, Tag tag, const Packer& message, const SendOptions& options) {
  if (message.pack == nullptr) return {Errc::invalid_argument, "the Packer has no function"};
  return submit_packed(to, tag, message.size, options, [&](Send& send) {
    // No link's eager limit is above this, and a frame is written from pieces.
    if (message.size > packed_part) return void(send.bytes = Segments<Bytes>(message));
    const MutableBytes room = send.copy.allocate(core_.memory, message.size);
    if (!room.empty()) message.pack(message.state, 0, room.data(), room.size());
    send.bytes = Segments<Bytes>(room);
  });
}

Status Engine::send_streamed(Peer to, Tag tag, Segments<Bytes> message, const SendOptions& options) {
  return submit_packed(to, tag, message.size(), options,
                       [&](Send& send) { send.bytes = std::move(message); });
}

Status Engine::noting_busy(Status status) {
  // Relief that came between two refusals still counts for the first.
  if (status != Errc::busy) return status;
  if (!std::exchange(refused_busy_, true) || std::exchange(relief_told_, false)) core_.relieved = false;
  return status;
}

Receive& Engine::open_receive(const ReceiveOptions& options, Segments<MutableBytes> buffer) {
  ++core_.posts;
  Receive& receive = receives_.open({options.context, options.counter, options.quiet}, std::move(buffer));
  if (options.timeout != forever) [[unlikely]]
    receives_.set_deadline(receive, core_.deadlines.after(options.timeout));
  return receive;
}

Status Engine::post_receive(Peer from, Tag tag, Segments<MutableBytes> buffer,
                            std::unique_ptr<Receive::Many> many, const ReceiveOptions& options) {
  Channel* source = nullptr;
  if (Status found = find_source(from, source); !found) [[unlikely]]
    return found;
  if (receives_.size() >= core_.limits.receives) [[unlikely]] {
    return past_limit("the number of posted receives", receives_.size() + 1, core_.limits.receives);
  }

  Receive& receive = open_receive(options, std::move(buffer));
  receive.pattern = pattern_of(source, tag, options.ignore);
  receive.space = space_of(tag);
  receive.plain = is_plain(options) && receive.buffer.contiguous() && many == nullptr;
  receive.many = std::move(many);
  receiver_.post(receive, source);
  return {};
}

bool Engine::receive_at_once(Peer from, Tag tag, MutableBytes buffer, const ReceiveOptions& options,
                             bool search) {
  const Channel* source = nullptr;
  if (from != any_peer && (source = core_.channels.find(from)) == nullptr) [[unlikely]]
    return false;
  if (closed_ || !is_plain(options) || !receiver_.can_append(tag, options.ignore, source, search))
      [[unlikely]]
    return false;
  Receive* receive = receives_.take_spare();
  if (receive == nullptr) [[unlikely]]
    return false;
  receive->pattern = pattern_of(source, tag, options.ignore);
  receive->reporting.context = options.context;
  receive->space = space_of(tag);
  receive->buffer.assign(buffer);
  receiver_.append(space_of(tag), *receive);
  ++core_.posts;
  return true;
}

Status Engine::receive(Peer from, Tag tag, std::span<const MutableBytes> pieces,
                       const ReceiveOptions& options) {
  if (Status checked = check_pieces(pieces.size()); !checked) return checked;
  return post_receive(from, tag, Segments<MutableBytes>(pieces), nullptr, options);
}

Status Engine::check_unpacker(const Unpacker& into) {
  if (into.unpack == nullptr) return {Errc::invalid_argument, "the Unpacker has no function"};
  rendezvous_receiver_.expect_packed();
  return {};
}

Status Engine::receive_packed(Peer from, Tag tag, const Unpacker& into, const ReceiveOptions& options) {
  if (Status checked = check_unpacker(into); !checked) return checked;
  return post_receive(from, tag, Segments<MutableBytes>(into), nullptr, options);
}

Status Engine::receive_streamed(Peer from, Tag tag, Segments<MutableBytes> buffer,
                                const ReceiveOptions& options) {
  rendezvous_receiver_.expect_packed();
  return post_receive(from, tag, std::move(buffer), nullptr, options);
}

Status Engine::receive_streamed(const Claim& claim, Segments<MutableBytes> buffer,
                                const ReceiveOptions& options) {
  rendezvous_receiver_.expect_packed();
  return receive_claimed(claim, std::move(buffer), options, false);
}

Status Engine::receive_many(Peer from, Tag tag, MutableBytes buffer, std::size_t min_free,
                            const ReceiveOptions& options) {
  return post_receive(from, tag, Segments(buffer),
                      std::make_unique<Receive::Many>(Receive::Many{.min_free = min_free}), options);
}

Result<Claim> Engine::probe(Peer from, Tag tag, std::uint64_t ignore, bool claim) {
  Channel* source = nullptr;
  if (Status found = find_source(from, source); !found) return found;
  Unexpected* held = receiver_.peek(space_of(tag), pattern_of(source, tag, ignore));
  if (held == nullptr) {
    if (source != nullptr && source->lost()) return source->fate();
    if (source != nullptr && !source->contacted()) {
      source->monitor.probed = true;
      core_.channels.schedule(*source, Task::expect);
    }
    stalls_.on_probe_miss(pattern_of(source, tag, ignore));
    return overdraft_.floods_probe(source) ? Errc::flooded : Errc::not_found;
  }
  if (claim) {
    ++core_.posts;
    receiver_.set_aside(*held);
    held->claimed = true;
  }
  const Message& message = held->message;
  return Claim{{message.peer, message.tag, message.size,
                message.has_data ? std::optional(message.data) : std::nullopt},
               UnexpectedPool::id_of(*held)};
}

Status Engine::receive(const Claim& claim, std::span<const MutableBytes> pieces,
                       const ReceiveOptions& options, bool discard) {
  if (Status checked = check_pieces(pieces.size()); !checked) return checked;
  return receive_claimed(claim, Segments<MutableBytes>(pieces), options, discard);
}

Status Engine::receive_packed(const Claim& claim, const Unpacker& into, const ReceiveOptions& options) {
  if (Status checked = check_unpacker(into); !checked) return checked;
  return receive_claimed(claim, Segments<MutableBytes>(into), options, false);
}

Status Engine::receive_claimed(const Claim& claim, Segments<MutableBytes> buffer,
                               const ReceiveOptions& options, bool discard) {
  if (closed_) return Errc::closed;
  Unexpected* held = unexpected_.find(claim.id);
  if (held == nullptr || !held->claimed) {
    return {Errc::invalid_argument,
            "the claim has been used already, or is not from this endpoint's claim()"};
  }
  Receive& receive = open_receive(options, std::move(buffer));
  receive.discard = discard;
  receiver_.hand_over(*held, receive);
  return {};
}

Status Engine::cancel(void* context, const CancelOptions& options) {
  if (closed_) return Errc::closed;
  bool found = canceller_.cancel(context, options);
  while (!(found && options.only_one) && monitor_.cancel_watch(context)) found = true;
  if (layer_ != nullptr && !(found && options.only_one)) found |= layer_->cancel(context, options.only_one);
  return found ? Errc::ok : Errc::not_found;
}

Status Engine::flush(Peer peer, const FlushOptions& options) {
  if (options.level > Level::delivered)
    return {Errc::invalid_argument, "a flush has no level above `delivered`"};
  Channel* channel = nullptr;
  if (Status found = find_source(peer, channel); !found) return found;
  return noting_busy(channel != nullptr ? sender_.flush(*channel, options) : sender_.flush_all(options));
}

Status Engine::watch(Peer peer, void* context) {
  Channel* channel = nullptr;
  if (Status found = find_channel(peer, channel); !found) return found;
  ++core_.posts;
  return monitor_.watch(*channel, context);
}

Status Engine::set_handler(HandlerId id, Handler handler) {
  if (closed_) return Errc::closed;
  ++core_.posts;
  handlers_.set(id, std::move(handler));
  return {};
}

Status Engine::serve() {
  if (closed_) return Errc::closed;
  spool_.release_calls();
  return {};
}

Status Engine::call(Peer to, HandlerId id, std::span<const Bytes> pieces, std::span<const MutableBytes> reply,
                    const CallOptions& options) {
  Channel* channel = nullptr;
  if (Status found = find_channel(to, channel); !found) return found;
  if (Status checked = check_source(pieces, options.copy); !checked) return checked;
  if (Status checked = check_pieces(reply.size()); !checked) return checked;
  const SendOptions as_send{.context = options.context,
                            .data = options.data,
                            .quiet = options.quiet,
                            .copy = options.copy,
                            .counter = options.counter,
                            .timeout = options.timeout};
  Status posted = noting_busy(sender_.submit(*channel, Operation::call, as_send, [&](Send& send) {
    send.tag = SendTable::id_of(send);
    send.marks = wire::marks(wire::Header::call, static_cast<std::uint16_t>(id));
    send.bytes = Segments<Bytes>(pieces);
    send.access.results = Segments<MutableBytes>(reply);
  }));
  if (posted) ++channel->calls.open;
  return posted;
}

Status Engine::reply(Ticket ticket, std::span<const Bytes> pieces, const ReplyOptions& options) {
  if (closed_) return Errc::closed;
  if (Status checked = check_pieces(pieces.size()); !checked) return checked;
  return handlers_.reply(ticket, pieces, options);
}

}  // namespace sennit::detail
