#include "link/ofi/ofi_transport.hpp"

#include <fmt/format.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>

#include "link/ofi/ofi.hpp"

namespace sennit::detail::ofi {
namespace {

constexpr std::size_t receive_depth = 64;
constexpr std::size_t send_depth = 4096;

/// Before 1.18, tcp frees a read twice and crashes if its connection closes while the answer arrives. psm3
/// crashes if a read arrives while its endpoint closes.
bool reads_are_safe(const fi_fabric_attr& provider) {
  const std::string_view name = provider.prov_name;
  return !name.starts_with("psm") &&
         (!name.starts_with("tcp") || provider.prov_version >= FI_VERSION(118, 0));
}

}  // namespace

/// The provider may use the buffers until its endpoint is closed.
OfiTransport::~OfiTransport() {
  fid_ep* endpoint = fabric_.endpoint.release();
  if (endpoint == nullptr || fi_close(&endpoint->fid) != -FI_EBUSY) return;
  // cxi wants the regions that are bound to it closed first.
  packets.deregister();
  bulk.deregister();
  fi_close(&endpoint->fid);
}

std::string OfiTransport::describe() const {
  return fmt::format("{} on {}, {} RMA", provider(), fabric_.info->domain_attr->name,
                     load<AddressHead>(local_address_.data()).has_bulk != 0 ? "with" : "without");
}

Status OfiTransport::open(const Settings& settings, const std::string& name) {
  if (Status opened = fabric_.open(settings, name, send_depth + receive_depth); !opened) return opened;
  if (fabric_.info->ep_attr->max_msg_size < packet_size)
    return {Errc::no_resources, fmt::format("{} takes no message of {} bytes", provider(), packet_size)};
  const bool has_bulk = (fabric_.info->caps & FI_RMA) != 0 && settings.ofi_rma &&
                        reads_are_safe(*fabric_.info->fabric_attr) &&
                        fabric_.info->ep_attr->max_msg_size >= Bulk::packet_size &&
                        fabric_.info->domain_attr->mr_key_size <= sizeof(Reference::key) && bulk.prepare();
  if (fabric_.must_inject()) {
    flags_ |= FI_INJECT;
    demux.limit_datagrams(Fabric::longest_inject);
  }
  most_started_ = send_depth;
  if (std::string_view(provider()).ends_with("ofi_rxd")) {
    // Before 2.4 it drops a send that is past its depth, and reports success.
    most_started_ = std::min(send_depth, fabric_.info->tx_attr->size);
    // It lets a send overtake what is queued behind a read. If that has several packets, the rest of them
    // then follow later ones, which the receiver drops, and the two wait for each other for ever.
    if (has_bulk) demux.limit_datagrams(fabric_.info->tx_attr->inject_size);
  }
  local_address_.resize(sizeof(AddressHead));
  store(local_address_.data(), AddressHead{digest(std::as_bytes(std::span(provider()))), has_bulk ? 1U : 0U});
  local_address_.insert(local_address_.end(), fabric_.address.begin(), fabric_.address.end());
  if (Status reserved = packets.reserve(receive_depth + 16); !reserved) return reserved;
  receives_.resize(receive_depth);
  for (Operation& receive : receives_) {
    receive.packet = packets.take();
    unposted_.push_back(&receive);
  }
  return post_receives();
}

Result<Entry> OfiTransport::insert(Bytes address) {
  const std::string key(reinterpret_cast<const char*>(address.data()), address.size());
  if (auto known = inserted_[key].lock()) return known;
  // The provider is not told the length, and may take it for a string.
  std::string padded = key;
  padded.resize(std::max(key.size(), fabric_.address.size()) + 64);
  fi_addr_t number = FI_ADDR_NOTAVAIL;
  if (const int count = fi_av_insert(fabric_.addresses.get(), padded.data(), 1, &number, 0, nullptr);
      count != 1) {
    inserted_.erase(key);
    return ofi_failure("use its address", count < 0 ? count : FI_EINVAL);
  }
  const std::shared_ptr<fi_addr_t> entry(new fi_addr_t(number), [this, key](fi_addr_t* own) {
    if (fabric_.endpoint != nullptr && fabric_.may_remove_addresses())
      fi_av_remove(fabric_.addresses.get(), own, 1, 0);
    inserted_.erase(key);
    delete own;
  });
  inserted_[key] = entry;
  return Entry(entry);
}

template <typename Post>
bool OfiTransport::start(OfiPath& path, Operation::Kind kind, const Entry& peer, const Packet& packet,
                         Post post) try {
  if (started_.size() == most_started_) return false;
  worked_ = true;
  Operation& operation = started_.make(Operation{{}, kind, packet, peer, path.token()});
  const ssize_t error = post(packet.bytes(), descriptor_of(packet), &operation);
  if (error == 0) return true;
  started_.recycle(operation);
  if (error != -FI_EAGAIN && error != -FI_EINTR && error != -FI_ENOMEM && error != -FI_ENOBUFS)
    path.fail(Errc::peer_unreachable, std::string(ofi_failure("reach it", error).message()));
  return false;
} catch (const std::bad_alloc&) {
  return false;
}

bool OfiTransport::send(OfiPath& path, const Entry& to, const Packet& packet) {
  return start(path, Operation::Kind::send, to, packet, [&](Bytes bytes, void* descriptor, void* context) {
    const iovec piece{const_cast<std::byte*>(bytes.data()), bytes.size()};
    const fi_msg message{&piece, &descriptor, 1, *to, context, 0};
    return fi_sendmsg(fabric_.endpoint.get(), &message, flags_);
  });
}

bool OfiTransport::read(OfiPath& path, const Entry& from, const Packet& packet, const Reference& reference) {
  return start(path, Operation::Kind::read, from, packet,
               [&](MutableBytes room, void* descriptor, void* context) {
                 return fi_read(fabric_.endpoint.get(), room.data(), room.size(), descriptor, *from,
                                reference.address, reference.key, context);
               });
}

Status OfiTransport::post_receives() {
  for (; !unposted_.empty(); unposted_.pop_back()) {
    Operation& receive = *unposted_.back();
    const MutableBytes room = receive.packet.bytes();
    const ssize_t error = fi_recv(fabric_.endpoint.get(), room.data(), room.size(),
                                  descriptor_of(receive.packet), FI_ADDR_UNSPEC, &receive);
    if (error != 0) return error == -FI_EAGAIN ? Status() : ofi_failure("post a receive", error);
  }
  return {};
}

void OfiTransport::on_success(const Operation& operation, std::size_t size) {
  const Bytes bytes = operation.packet.bytes();
  if (operation.kind == Operation::Kind::read) {
    if (OfiPath* path = path_of(operation.token)) path->on_read(bytes);
  } else if (operation.kind == Operation::Kind::receive) {
    demux.dispatch(bytes.first(std::min(size, bytes.size())));
  }
}

void OfiTransport::end(Operation& operation) {
  operation.kind == Operation::Kind::receive ? unposted_.push_back(&operation) : started_.recycle(operation);
}

/// A failed receive names no sender, so it is left to that sender to find that its path has stalled.
void OfiTransport::take_error() {
  fi_cq_err_entry error{};
  if (fi_cq_readerr(fabric_.queue.get(), &error, 0) != 1) return;
  auto* operation = static_cast<Operation*>(error.op_context);
  const bool sent = operation != nullptr && operation->kind != Operation::Kind::receive;
  const Status failure = ofi_failure(sent ? "reach it" : "receive", error.err);
  log_.say(LogLevel::debug, "ofi {}", failure.message());
  if (Path* path = sent ? path_of(operation->token) : nullptr)
    path->fail(Errc::peer_unreachable, std::string(failure.message()));
  if (operation != nullptr) end(*operation);
}

bool OfiTransport::poll() {
  if (demux.empty()) return false;
  std::array<fi_cq_msg_entry, 32> polled;
  const ssize_t count = fi_cq_read(fabric_.queue.get(), polled.data(), polled.size());
  try {
    if (count == -FI_EAVAIL) take_error();
    for (const fi_cq_msg_entry& done :
         std::span(polled).first(static_cast<std::size_t>(std::max<ssize_t>(count, 0)))) {
      auto& operation = *static_cast<Operation*>(done.op_context);
      on_success(operation, done.len);
      end(operation);
    }
    if (const Status posted = post_receives(); !posted) log_.say(LogLevel::debug, "ofi {}", posted.message());
  } catch (const std::bad_alloc&) {
    // Only the text of an error needs memory.
  }
  const bool worked = count > 0 || count == -FI_EAVAIL;
  worked_ |= worked;
  return worked;
}

/// Some providers have no descriptor, and others have timers that do not wake it. Both are polled, the less
/// often the longer that nothing has happened.
Duration OfiTransport::arm() {
  if (demux.empty()) return forever;
  const Time now = clock_.now();
  if (std::exchange(worked_, false)) last_work_ = now;
  const bool trusted = fabric_.descriptor >= 0 && fabric_.try_wait();
  const Duration longest = !trusted ? 8ms : started_.size() > 0 ? 50ms : 1s;
  return std::clamp<Duration>((now - last_work_) / (trusted ? 1 : 4), trusted ? 1ms : 20us, longest);
}

Result<std::unique_ptr<Transport>> open_ofi(const Host& host, const std::string& provider) {
  auto transport = std::make_unique<OfiTransport>(host.log);
  if (Status opened = transport->open(host.settings, provider); !opened) return opened;
  return std::unique_ptr<Transport>(std::move(transport));
}

}  // namespace sennit::detail::ofi
