#pragma once

#include "engine/offers.hpp"
#include "engine/requests.hpp"

namespace sennit::detail {

/// Accepts sends, flushes and one-sided operations, and writes them to each peer in order as credit and room
/// allow.
class Sender {
 public:
  Sender(Core& core, Ledger& ledger, Offers& offers, Requests& requests)
      : core_(core), ledger_(ledger), offers_(offers), requests_(requests) {}

  /// The common case: a short message that is written and done within the call. If false, nothing happened.
  bool send_at_once(Peer to, Tag tag, Bytes message, const std::optional<std::uint64_t>& data) {
    Channel* channel = core_.channels.find(to);
    if (channel == nullptr || channel->connection == nullptr || channel->refusal != Errc::ok ||
        !channel->outbox[Stage::queued].empty() || message.size() > max_inject_size ||
        !channel->credit.covers(message.size())) [[unlikely]] {
      return false;
    }
    Connection& connection = *channel->connection;
    const std::size_t size = wire::header_size(data) + message.size();
    std::byte* frame = connection.reserve(size, Cargo::payload);
    if (frame == nullptr) [[unlikely]]
      return false;
    copy_bytes(wire::write_header(frame, wire::Kind::message, 0, tag, data), message.data(), message.size());
    connection.commit(size, Cargo::payload);
    channel->credit.spend(message.size());
    ++channel->messages_sent;
    return true;
  }

  /// These throw std::bad_alloc, and have then had no effect.
  /// `prepare` fills in what is particular to the operation.
  template <typename Prepare>
  Status submit(Channel& channel, Operation operation, const SendOptions& options, Prepare prepare) {
    if (Status admitted = admit(channel, operation); !admitted) return admitted;
    Send& send = ledger_.open(&channel, operation, options.level,
                              {options.context, options.counter, options.quiet}, options.timeout);
    try {
      send.eager_only = options.copy;
      send.fence = options.fence;
      send.data = options.data;
      prepare(send);
      if (start(send)) return {};
    } catch (const std::bad_alloc&) {
      ledger_.withdraw(send);
      throw;
    }
    ledger_.withdraw(send);
    return Errc::busy;
  }
  Status flush(Channel& channel, const FlushOptions& options);
  Status flush_all(const FlushOptions& options);

  [[nodiscard]] bool on_credit(Channel& channel, const wire::Credit& credit);
  /// Writes whatever of the channel's sends the link will take.
  void advance(Channel& channel);

 private:
  Status admit(Channel& channel, Operation operation);
  bool start(Send& send);
  bool full(Channel& channel);
  bool write(Send& send);
  bool write_eagerly(Send& send);
  void queue_flush(Send& flush);
  void complain(Channel& channel, std::uint32_t need);

  Core& core_;
  Ledger& ledger_;
  Offers& offers_;
  Requests& requests_;
};

}  // namespace sennit::detail
