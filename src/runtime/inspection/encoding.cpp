#include "runtime/inspection/encoding.hpp"

#include "base/bytes.hpp"

namespace sennit::detail {
namespace {

constexpr std::uint32_t snapshot_format = 2;

template <typename T, typename Wanted>
concept Is = std::same_as<std::remove_const_t<T>, Wanted>;

/// Gives the members to an Encoder or a Decoder, so that the two cannot disagree.
template <typename Coder, typename T>
void members(Coder& code, T& it) {
  if constexpr (Is<T, LinkState>) {
    code.all(it.name, it.usable, it.detail);
  } else if constexpr (Is<T, PeerState>) {
    code.all(it.peer, it.location, it.link, it.fate, it.messages_sent, it.bytes_sent, it.messages_received,
             it.bytes_received, it.stalls, it.put_bytes, it.get_bytes, it.atomic_bytes, it.rails);
  } else if constexpr (Is<T, RailState>) {
    code.all(it.route, it.up, it.bytes_sent, it.bytes_received, it.bytes_repeated, it.retries, it.resumes,
             it.stalls);
  } else if constexpr (Is<T, Pending>) {
    code.all(it.operation, it.peer, it.tag, it.ignore, it.size, it.count, it.waits_for);
  } else if constexpr (Is<T, Backlog>) {
    code.all(it.listed, it.total);
  } else {
    code.all(it.location, it.links, it.peers, it.receives, it.unmatched, it.sends);
  }
}

struct Encoder {
  template <typename... T>
  void all(const T&... values) {
    (one(values), ...);
  }
  template <typename T>
  void one(const T& value) {
    if constexpr (std::is_trivially_copyable_v<T>) {
      std::ranges::copy(bytes_of(value), std::back_inserter(bytes));
    } else if constexpr (std::ranges::range<T>) {
      one(std::uint64_t{value.size()});
      for (const auto& each : value) one(each);
    } else {
      members(*this, value);
    }
  }

  std::vector<std::byte> bytes;
};

struct Decoder {
  template <typename... T>
  void all(T&... values) {
    (one(values), ...);
  }
  void one(bool& value) {
    std::uint8_t byte = 0;
    one(byte);
    value = byte != 0;
  }
  template <typename T>
  void one(T& value) {
    if constexpr (std::is_trivially_copyable_v<T>) {
      whole = whole && take(bytes, value);
    } else if constexpr (std::ranges::range<T>) {
      std::uint64_t count = 0;
      for (one(count); count > 0 && whole; --count) {
        value.push_back({});
        one(value.back());
      }
    } else {
      members(*this, value);
    }
  }

  Bytes bytes;
  bool whole = true;
};

}  // namespace

std::vector<std::byte> encode(const Snapshot& snapshot) {
  Encoder encoder;
  encoder.all(snapshot_format, snapshot);
  return std::move(encoder.bytes);
}

Result<Snapshot> decode_snapshot(Bytes bytes) {
  Decoder decoder{bytes};
  std::uint32_t format = snapshot_format;
  decoder.one(format);
  if (format != snapshot_format)
    return Status(Errc::protocol_error, "it has another release of Sennit; ask with that release");
  Snapshot snapshot;
  decoder.one(snapshot);
  if (!decoder.whole) return Status(Errc::protocol_error, "its answer broke off; it may have just closed");
  return snapshot;
}

}  // namespace sennit::detail
