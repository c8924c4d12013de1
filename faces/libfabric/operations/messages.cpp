// fi_msg and fi_tagged: libfabric's eighteen calls, as a send, an inject and a receive.

#include "operations/transfer.hpp"

namespace sennit::provider {
namespace {

Level level_of(std::uint64_t flags) {
  if ((flags & FI_DELIVERY_COMPLETE) != 0) return Level::delivered;
  return (flags & FI_TRANSMIT_COMPLETE) != 0 ? Level::arrived : Level::reusable;
}

std::span<const MutableBytes> as_pieces(const MutableBytes& one) { return {&one, 1}; }
std::span<const MutableBytes> as_pieces(std::span<const MutableBytes> many) { return many; }

}  // namespace

template <typename Message>
ssize_t Endpoint::send(Message message, fi_addr_t to, Tag tag, Data data, void* context,
                       std::uint64_t flags) {
  const Peer peer = peer_at(to);
  if (const ssize_t error = check_transmit(peer, to, flags)) [[unlikely]]
    return error;
  SendOptions options{.context = context,
                      .level = level_of(flags),
                      .quiet = sending_.quiet(flags),
                      .copy = (flags & FI_INJECT) != 0,
                      .fence = (flags & FI_FENCE) != 0,
                      .counter = counts_.sends};
  set(options.data, data);
  return result_of(core_.send(peer, tag, message, options));
}

ssize_t Endpoint::inject(Bytes message, fi_addr_t to, Tag tag, Data data) {
  const Peer peer = peer_at(to);
  if (peer == any_peer) [[unlikely]]
    return unresolved(to);
  InjectOptions options{.counter = counts_.sends};
  set(options.data, data);
  return result_of(core_.inject(peer, tag, message, options));
}

template <typename Buffer>
ssize_t Endpoint::receive(Buffer buffer, fi_addr_t from, Tag tag, std::uint64_t ignore, void* context,
                          std::uint64_t flags) {
  const bool claimed = tag.tagged() && (flags & (FI_PEEK | FI_CLAIM)) == FI_CLAIM;
  if (claimed) [[unlikely]]
    return receive_claimed(as_pieces(buffer), context, flags);
  Peer peer = any_peer;
  if ((caps_ & FI_DIRECTED_RECV) != 0 && from != FI_ADDR_UNSPEC) {
    peer = peer_at(from);
    if (peer == any_peer) [[unlikely]]
      return unresolved(from);
  }
  const ReceiveOptions options{
      .context = context, .ignore = ignore, .quiet = receiving_.quiet(flags), .counter = counts_.receives};
  if ((flags & (FI_PEEK | FI_DISCARD | FI_MULTI_RECV)) == 0) [[likely]]
    return result_of(core_.receive(peer, tag, buffer, options));

  if ((flags & FI_PEEK) != 0) {
    return tag.tagged() ? peek(peer, tag, ignore, context, flags)
                        : refuse(FI_EBADFLAGS, "FI_PEEK needs fi_trecvmsg");
  }
  if ((flags & FI_DISCARD) != 0) return refuse(FI_EBADFLAGS, "FI_DISCARD needs FI_PEEK or FI_CLAIM");
  const std::span<const MutableBytes> pieces = as_pieces(buffer);
  if (pieces.size() != 1) return refuse(FI_EINVAL, "FI_MULTI_RECV takes one buffer, not {}", pieces.size());
  return result_of(core_.receive_many(peer, tag, pieces[0], min_multi_receive_, options));
}

[[gnu::noinline]] ssize_t Endpoint::peek(Peer from, Tag tag, std::uint64_t ignore, void* context,
                                         std::uint64_t flags) {
  if (receiving_.queue == nullptr) return refuse(FI_ENOCQ, "FI_PEEK needs a completion queue for FI_RECV");
  if (receiving_.queue->kept() >= max_posted_receives) return -FI_EAGAIN;
  // A loop of peeks keeps the queue from ever being empty, and so from being refilled by a read.
  progress();
  Status status;
  if ((flags & (FI_CLAIM | FI_DISCARD)) == 0) {
    const Result<Envelope> found = core_.probe(from, tag, ignore);
    if (found) report_envelope(*found, context, flags);
    status = found.status();
  } else if (const Result<Claim> claim = core_.claim(from, tag, ignore); !claim) {
    status = claim.status();
  } else {
    if ((flags & FI_DISCARD) != 0) {
      status = core_.discard(*claim);
    } else {
      claims_.insert_or_assign(context, *claim);
    }
    if (status) report_envelope(claim->envelope, context, flags);
  }
  if (!status)
    keep({.context = context,
          .tag = tag.value(),
          .status = status.code(),
          .operation = Operation::receive,
          .tagged = true});
  return 0;
}

[[gnu::noinline]] ssize_t Endpoint::receive_claimed(std::span<const MutableBytes> pieces, void* context,
                                                    std::uint64_t flags) {
  const auto found = claims_.find(context);
  if (found == claims_.end())
    return refuse(FI_EINVAL, "FI_CLAIM needs the context of an FI_PEEK that claimed a message");
  const Claim& claim = found->second;
  const bool discard = (flags & FI_DISCARD) != 0;
  const Status status =
      discard ? core_.discard(claim)
              : core_.receive(
                    claim, pieces,
                    {.context = context, .quiet = receiving_.quiet(flags), .counter = counts_.receives});
  if (status && discard) report_envelope(claim.envelope, context, flags);
  if (status) claims_.erase(found);
  return result_of(status);
}

void Endpoint::report_envelope(const Envelope& envelope, void* context, std::uint64_t flags) {
  // A peek that is not reported would be no use.
  if ((flags & FI_PEEK) == 0 && receiving_.quiet(flags)) return;
  keep({.context = context,
        .size = envelope.size,
        .tag = envelope.tag,
        .data = envelope.data.value_or(0),
        .peer = envelope.peer,
        .operation = Operation::receive,
        .tagged = true,
        .has_data = envelope.data.has_value()});
}

/// The calls with a tag. Those without are the same calls with `untagged`.
struct MessageOps {
  [[gnu::flatten]] static ssize_t receive(fid_ep* ep, void* buffer, std::size_t size, fi_addr_t from, Tag tag,
                                          std::uint64_t ignore, void* context) {
    Endpoint& it = Endpoint::of(ep);
    if (!it.plain_receives_) [[unlikely]]
      return receive_slowly(ep, buffer, size, from, tag, ignore, context);
    Peer peer = any_peer;
    if (from != FI_ADDR_UNSPEC && (it.caps_ & FI_DIRECTED_RECV) != 0 &&
        (peer = it.known_peer(from)) == any_peer) [[unlikely]] {
      return receive_slowly(ep, buffer, size, from, tag, ignore, context);
    }
    return it.result_of(
        it.core_.receive(peer, tag, room(buffer, size), {.context = context, .ignore = ignore}));
  }

  [[gnu::noinline, gnu::flatten]] static ssize_t receive_slowly(fid_ep* ep, void* buffer, std::size_t size,
                                                                fi_addr_t from, Tag tag, std::uint64_t ignore,
                                                                void* context) {
    return on(ep, [&](Endpoint& it) {
      return it.receive(room(buffer, size), from, tag, ignore, context, receive_defaults(ep, tag));
    });
  }

  [[gnu::flatten]] static ssize_t receive_pieces(fid_ep* ep, const iovec* vector, std::size_t count,
                                                 fi_addr_t from, Tag tag, std::uint64_t ignore, void* context,
                                                 std::uint64_t flags) {
    // A peek and a discard take no buffer, and their callers do not always say so.
    if ((flags & (FI_PEEK | FI_DISCARD)) != 0) count = 0;
    return on(ep, [&](Endpoint& it) {
      return with_pieces<MutableBytes>(
          vector, count, [&](auto buffer) { return it.receive(buffer, from, tag, ignore, context, flags); });
    });
  }

  [[gnu::flatten]] static ssize_t send(fid_ep* ep, const void* buffer, std::size_t size, fi_addr_t to,
                                       Tag tag, Data data, void* context) {
    return on(ep, [&](Endpoint& it) {
      return it.send(bytes(buffer, size), to, tag, data, context, send_defaults(ep));
    });
  }

  [[gnu::flatten]] static ssize_t send_pieces(fid_ep* ep, const iovec* vector, std::size_t count,
                                              fi_addr_t to, Tag tag, Data data, void* context,
                                              std::uint64_t flags) {
    return on(ep, [&](Endpoint& it) {
      return with_pieces<Bytes>(
          vector, count, [&](auto message) { return it.send(message, to, tag, data, context, flags); });
    });
  }

  [[gnu::flatten]] static ssize_t inject(fid_ep* ep, const void* buffer, std::size_t size, fi_addr_t to,
                                         Tag tag, Data data) {
    Endpoint& it = Endpoint::of(ep);
    if (!it.plain_injects_ || it.known_peer(to) == any_peer) [[unlikely]]
      return inject_slowly(ep, buffer, size, to, tag, data);
    InjectOptions options;
    set(options.data, data);
    return it.result_of(it.core_.inject(it.known_peer(to), tag, bytes(buffer, size), options));
  }

  [[gnu::noinline, gnu::flatten]] static ssize_t inject_slowly(fid_ep* ep, const void* buffer,
                                                               std::size_t size, fi_addr_t to, Tag tag,
                                                               Data data) {
    return on(ep, [&](Endpoint& it) { return it.inject(bytes(buffer, size), to, tag, data); });
  }

  // What MPIs call most has copies of its own, in which the tag and the data are known to be there or not.
  [[gnu::flatten]] static ssize_t receive_tagged(fid_ep* ep, void* buffer, std::size_t size,
                                                 void* /*descriptor*/, fi_addr_t from, std::uint64_t tag,
                                                 std::uint64_t ignore, void* context) {
    return receive(ep, buffer, size, from, tag, ignore, context);
  }
  [[gnu::flatten]] static ssize_t inject_tagged(fid_ep* ep, const void* buffer, std::size_t size,
                                                fi_addr_t to, std::uint64_t tag) {
    return inject(ep, buffer, size, to, tag, {});
  }
  [[gnu::flatten]] static ssize_t inject_tagged_data(fid_ep* ep, const void* buffer, std::size_t size,
                                                     std::uint64_t data, fi_addr_t to, std::uint64_t tag) {
    return inject(ep, buffer, size, to, tag, &data);
  }

  static std::uint64_t send_defaults(fid_ep* ep) { return Endpoint::of(ep).sending_.default_flags; }
  static std::uint64_t receive_defaults(fid_ep* ep, Tag tag) {
    return Endpoint::of(ep).receiving_.default_flags &
           (tag.tagged() ? FI_COMPLETION : FI_COMPLETION | FI_MULTI_RECV);
  }
};

// clang-format off
fi_ops_msg Endpoint::message_ops{
    .size = sizeof(fi_ops_msg),
    .recv = [](auto ep, auto buffer, auto size, auto, auto from, auto context) {
      return MessageOps::receive(ep, buffer, size, from, untagged, 0, context);
    },
    .recvv = [](auto ep, auto vector, auto, auto count, auto from, auto context) {
      return MessageOps::receive_pieces(ep, vector, count, from, untagged, 0, context,
                                        MessageOps::receive_defaults(ep, untagged));
    },
    .recvmsg = [](auto ep, auto it, auto flags) {
      return MessageOps::receive_pieces(ep, it->msg_iov, it->iov_count, it->addr, untagged, 0, it->context, flags);
    },
    .send = [](auto ep, auto buffer, auto size, auto, auto to, auto context) {
      return MessageOps::send(ep, buffer, size, to, untagged, {}, context);
    },
    .sendv = [](auto ep, auto vector, auto, auto count, auto to, auto context) {
      return MessageOps::send_pieces(ep, vector, count, to, untagged, {}, context, MessageOps::send_defaults(ep));
    },
    .sendmsg = [](auto ep, auto it, auto flags) {
      return MessageOps::send_pieces(ep, it->msg_iov, it->iov_count, it->addr, untagged, data_if(flags, it->data),
                                     it->context, flags);
    },
    .inject = [](auto ep, auto buffer, auto size, auto to) {
      return MessageOps::inject(ep, buffer, size, to, untagged, {});
    },
    .senddata = [](auto ep, auto buffer, auto size, auto, auto data, auto to, auto context) {
      return MessageOps::send(ep, buffer, size, to, untagged, &data, context);
    },
    .injectdata = [](auto ep, auto buffer, auto size, auto data, auto to) {
      return MessageOps::inject(ep, buffer, size, to, untagged, &data);
    }};

fi_ops_tagged Endpoint::tagged_ops{
    .size = sizeof(fi_ops_tagged),
    .recv = MessageOps::receive_tagged,
    .recvv = [](auto ep, auto vector, auto, auto count, auto from, auto tag, auto ignore, auto context) {
      return MessageOps::receive_pieces(ep, vector, count, from, tag, ignore, context,
                                        MessageOps::receive_defaults(ep, tag));
    },
    .recvmsg = [](auto ep, auto it, auto flags) {
      return MessageOps::receive_pieces(ep, it->msg_iov, it->iov_count, it->addr, it->tag, it->ignore, it->context,
                                        flags);
    },
    .send = [](auto ep, auto buffer, auto size, auto, auto to, auto tag, auto context) {
      return MessageOps::send(ep, buffer, size, to, tag, {}, context);
    },
    .sendv = [](auto ep, auto vector, auto, auto count, auto to, auto tag, auto context) {
      return MessageOps::send_pieces(ep, vector, count, to, tag, {}, context, MessageOps::send_defaults(ep));
    },
    .sendmsg = [](auto ep, auto it, auto flags) {
      return MessageOps::send_pieces(ep, it->msg_iov, it->iov_count, it->addr, it->tag, data_if(flags, it->data),
                                     it->context, flags);
    },
    .inject = MessageOps::inject_tagged,
    .senddata = [](auto ep, auto buffer, auto size, auto, auto data, auto to, auto tag, auto context) {
      return MessageOps::send(ep, buffer, size, to, tag, &data, context);
    },
    .injectdata = MessageOps::inject_tagged_data};
// clang-format on

}  // namespace sennit::provider
