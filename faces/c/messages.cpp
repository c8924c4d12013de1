// The C API: messages and calls.

#include "convert.hpp"

using namespace sennit;
using namespace sennit::c;

namespace {

sennit_envelope envelope_of(const Envelope& it) {
  return {static_cast<sennit_peer>(it.peer), it.data.has_value(), it.tag, it.size, it.data.value_or(0)};
}

Unpacker unpacker_of(const sennit_unpacker* it) { return {it->size, it->unpack, it->state}; }

}  // namespace

sennit_status sennit_send(sennit_endpoint* endpoint, sennit_peer to, uint64_t tag, const void* message,
                          size_t size, const sennit_options* options) {
  const Options how(options);
  return to_c(endpoint->it.send(Peer{to}, how.tag(tag), bytes(message, size), how.as<SendOptions>()));
}

sennit_status sennit_sendv(sennit_endpoint* endpoint, sennit_peer to, uint64_t tag,
                           const sennit_piece* pieces, size_t count, const sennit_options* options) {
  const Options how(options);
  return to_c(endpoint->it.send(Peer{to}, how.tag(tag), Sources(pieces, count).all(), how.as<SendOptions>()));
}

sennit_status sennit_send_packed(sennit_endpoint* endpoint, sennit_peer to, uint64_t tag,
                                 const sennit_packer* message, const sennit_options* options) {
  const Options how(options);
  return to_c(endpoint->it.send_packed(Peer{to}, how.tag(tag), {message->size, message->pack, message->state},
                                       how.as<SendOptions>()));
}

[[gnu::flatten]] sennit_status sennit_inject(sennit_endpoint* endpoint, sennit_peer to, uint64_t tag,
                                             const void* message, size_t size,
                                             const sennit_options* options) {
  const Options how(options);
  return to_c(endpoint->it.inject(Peer{to}, how.tag(tag), bytes(message, size), how.as<InjectOptions>()));
}

[[gnu::flatten]] sennit_status sennit_receive(sennit_endpoint* endpoint, sennit_peer from, uint64_t tag,
                                              void* buffer, size_t size, const sennit_options* options) {
  const Options how(options);
  return to_c(endpoint->it.receive(Peer{from}, how.tag(tag), room(buffer, size), how.as<ReceiveOptions>()));
}

sennit_status sennit_receivev(sennit_endpoint* endpoint, sennit_peer from, uint64_t tag,
                              const sennit_piece* pieces, size_t count, const sennit_options* options) {
  const Options how(options);
  return to_c(
      endpoint->it.receive(Peer{from}, how.tag(tag), Targets(pieces, count).all(), how.as<ReceiveOptions>()));
}

sennit_status sennit_receive_packed(sennit_endpoint* endpoint, sennit_peer from, uint64_t tag,
                                    const sennit_unpacker* into, const sennit_options* options) {
  const Options how(options);
  return to_c(
      endpoint->it.receive_packed(Peer{from}, how.tag(tag), unpacker_of(into), how.as<ReceiveOptions>()));
}

sennit_status sennit_receive_many(sennit_endpoint* endpoint, sennit_peer from, uint64_t tag, void* buffer,
                                  size_t size, size_t min_free, const sennit_options* options) {
  const Options how(options);
  return to_c(endpoint->it.receive_many(Peer{from}, how.tag(tag), room(buffer, size), min_free,
                                        how.as<ReceiveOptions>()));
}

sennit_status sennit_probe(sennit_endpoint* endpoint, sennit_peer from, uint64_t tag,
                           const sennit_options* options, sennit_envelope* envelope) {
  const Options how(options);
  return to_c(endpoint->it.probe(Peer{from}, how.tag(tag), how.ignore()),
              [&](const Envelope& it) { *envelope = envelope_of(it); });
}

sennit_status sennit_claim(sennit_endpoint* endpoint, sennit_peer from, uint64_t tag,
                           const sennit_options* options, sennit_envelope* envelope, uint64_t* claim) {
  const Options how(options);
  return to_c(endpoint->it.claim(Peer{from}, how.tag(tag), how.ignore()), [&](const Claim& it) {
    *envelope = envelope_of(it.envelope);
    *claim = it.id;
  });
}

sennit_status sennit_receive_claimed(sennit_endpoint* endpoint, uint64_t claim, void* buffer, size_t size,
                                     const sennit_options* options) {
  const sennit_piece piece{buffer, size};
  return sennit_receive_claimedv(endpoint, claim, &piece, 1, options);
}

sennit_status sennit_receive_claimedv(sennit_endpoint* endpoint, uint64_t claim, const sennit_piece* pieces,
                                      size_t count, const sennit_options* options) {
  return to_c(endpoint->it.receive(Claim{.id = claim}, Targets(pieces, count).all(),
                                   Options(options).as<ReceiveOptions>()));
}

sennit_status sennit_receive_claimed_packed(sennit_endpoint* endpoint, uint64_t claim,
                                            const sennit_unpacker* into, const sennit_options* options) {
  return to_c(endpoint->it.receive_packed(Claim{.id = claim}, unpacker_of(into),
                                          Options(options).as<ReceiveOptions>()));
}

sennit_status sennit_discard(sennit_endpoint* endpoint, uint64_t claim) {
  return to_c(endpoint->it.discard({.id = claim}));
}

sennit_status sennit_set_handler(sennit_endpoint* endpoint, uint16_t id, sennit_handler handler,
                                 void* state) {
  const auto wrapped = [=](ActiveMessage& call) {
    sennit_active_message message{static_cast<sennit_peer>(call.peer),
                                  call.data.has_value(),
                                  false,
                                  call.bytes.data(),
                                  call.bytes.size(),
                                  call.data.value_or(0),
                                  static_cast<std::uint64_t>(call.ticket)};
    if (!handler(state, &message)) throw std::runtime_error("it returned false");
    call.deferred = message.deferred;
  };
  return guarded([&] {
    return to_c(endpoint->it.set_handler(HandlerId{id}, handler != nullptr ? Handler(wrapped) : Handler()));
  });
}

sennit_status sennit_serve(sennit_endpoint* endpoint) { return to_c(endpoint->it.serve()); }

sennit_status sennit_call(sennit_endpoint* endpoint, sennit_peer to, uint16_t id, const void* message,
                          size_t size, void* reply, size_t room, const sennit_options* options) {
  return to_c(endpoint->it.call(Peer{to}, HandlerId{id}, bytes(message, size), c::room(reply, room),
                                Options(options).as<CallOptions>()));
}

sennit_status sennit_callv(sennit_endpoint* endpoint, sennit_peer to, uint16_t id, const sennit_piece* pieces,
                           size_t count, const sennit_piece* reply, size_t reply_count,
                           const sennit_options* options) {
  return to_c(endpoint->it.call(Peer{to}, HandlerId{id}, Sources(pieces, count).all(),
                                Targets(reply, reply_count).all(), Options(options).as<CallOptions>()));
}

sennit_status sennit_reply(sennit_endpoint* endpoint, uint64_t ticket, const void* message, size_t size,
                           const sennit_options* options) {
  return to_c(endpoint->it.reply(Ticket{ticket}, bytes(message, size), Options(options).as<ReplyOptions>()));
}

sennit_status sennit_replyv(sennit_endpoint* endpoint, uint64_t ticket, const sennit_piece* pieces,
                            size_t count, const sennit_options* options) {
  return to_c(
      endpoint->it.reply(Ticket{ticket}, Sources(pieces, count).all(), Options(options).as<ReplyOptions>()));
}
