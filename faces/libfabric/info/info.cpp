// The answer to fi_getinfo. What the hints leave open is settled here.

#include "info/info.hpp"

#include <cstdlib>
#include <cstring>
#include <memory>

#include "info/capabilities.hpp"
#include "provider.hpp"

namespace sennit::provider {
namespace {

template <typename Value>
Value or_else(Value asked, Value fallback) {
  return asked != Value{} ? asked : fallback;
}

void* duplicate(const void* bytes, std::size_t size) {
  void* copy = std::malloc(size);  // fi_freeinfo frees it.
  if (copy == nullptr) throw std::bad_alloc();
  return std::memcpy(copy, bytes, size);
}

char* duplicate_name() { return static_cast<char*>(duplicate(name, std::strlen(name) + 1)); }

std::uint64_t choose_caps(std::uint64_t asked) {
  // FI_SOURCE_ERR turns successes into errors and FI_HMEM costs time, so only one who names them gets them.
  // With FI_NAMED_RX_CTX, MPICH would take a scalable endpoint where plain ones are faster.
  if (asked == 0) return limits::caps & ~(FI_NAMED_RX_CTX | FI_REMOTE_CQ_DATA | FI_SOURCE_ERR | FI_HMEM);
  if ((asked & (limits::messages | limits::one_sided)) == 0) asked |= limits::messages | limits::one_sided;
  if ((asked & limits::messages) != 0 && (asked & limits::message_directions) == 0)
    asked |= limits::message_directions;
  if ((asked & limits::one_sided) != 0 && (asked & limits::one_sided_directions) == 0)
    asked |= limits::one_sided_directions;
  return asked | limits::domain_caps | ((asked & FI_RECV) != 0 ? FI_MULTI_RECV : 0);
}

int choose_mr_mode(std::uint32_t version, int asked) {
  if (asked == fi1::mr_basic || asked == fi1::mr_scalable) return asked;
  return FI_VERSION_LT(version, FI_VERSION(1, 5)) ? fi1::mr_scalable : 0;
}

void fill(fi_tx_attr& tx, const fi_tx_attr& asked, std::uint64_t caps) {
  tx.caps = caps & limits::transmit_caps;
  tx.op_flags = asked.op_flags;
  tx.msg_order = limits::message_order;
  tx.inject_size = max_inject_size;
  tx.size = max_outstanding_sends;
  tx.iov_limit = max_segments;
  tx.rma_iov_limit = limits::remote_ranges;
  tx.tclass = or_else<std::uint32_t>(asked.tclass, FI_TC_BEST_EFFORT);
}

void fill(fi_rx_attr& rx, const fi_rx_attr& asked, std::uint64_t caps) {
  rx.caps = caps & limits::receive_caps;
  rx.op_flags = asked.op_flags;
  rx.msg_order = limits::message_order;
  rx.total_buffered_recv = asked.total_buffered_recv;
  // Clients size their own arrays by this, so the real limit is given only on request.
  rx.size = std::max(asked.size, max_outstanding_sends);
  rx.iov_limit = max_segments;
}

void fill(fi_ep_attr& ep, const fi_ep_attr& asked) {
  ep.type = FI_EP_RDM;
  ep.protocol = own_format;
  ep.protocol_version = 1;
  ep.max_msg_size = ep.max_order_raw_size = ep.max_order_waw_size = ep.max_order_war_size =
      limits::max_message_size;
  // Any mask works. Open MPI counts the usable bits from the top one.
  ep.mem_tag_format = asked.mem_tag_format >> 63 != 0 ? asked.mem_tag_format : 0xaaaaaaaaaaaaaaaa;
  ep.tx_ctx_cnt = or_else<std::size_t>(asked.tx_ctx_cnt, 1);
  ep.rx_ctx_cnt = or_else<std::size_t>(asked.rx_ctx_cnt, 1);
}

void fill(fi_domain_attr& domain, const fi_domain_attr& asked, std::uint32_t version) {
  domain.name = duplicate_name();
  domain.threading = or_else(asked.threading, FI_THREAD_DOMAIN);
  // Every control call finishes before it returns.
  domain.control_progress = or_else(asked.control_progress, FI_PROGRESS_AUTO);
  domain.data_progress = or_else(asked.data_progress, FI_PROGRESS_MANUAL);
  domain.resource_mgmt = or_else(asked.resource_mgmt, FI_RM_ENABLED);
  domain.av_type = asked.av_type;  // One kind serves as both, which UNSPEC says.
  domain.mr_mode = choose_mr_mode(version, asked.mr_mode);
  domain.mr_key_size = limits::key_size;
  domain.cq_data_size = limits::data_size;
  domain.cq_cnt = domain.ep_cnt = domain.tx_ctx_cnt = domain.rx_ctx_cnt = domain.cntr_cnt = limits::objects;
  domain.mr_cnt = domain.max_ep_stx_ctx = limits::objects;
  domain.max_ep_tx_ctx = domain.max_ep_rx_ctx = limits::contexts;
  domain.mr_iov_limit = 1;
  domain.caps = limits::domain_caps;
  domain.tclass = or_else<std::uint32_t>(asked.tclass, FI_TC_BEST_EFFORT);
}

}  // namespace

int get_info(std::uint32_t version, const char* node, const char* service, std::uint64_t flags,
             const fi_info* hints, fi_info** info) try {
  const fi_info asked = or_blank(hints);
  std::string unmet = find_unmet(asked);
  const void* source = asked.src_addr;
  const void* destination = asked.dest_addr;
  Result<Address> named = Errc::not_found;
  if (unmet.empty() && (node != nullptr || service != nullptr)) {
    named = resolve(node, service);
    if (named) ((flags & FI_SOURCE) != 0 ? source : destination) = named->bytes().data();
    if (!named) unmet = named.status().message();
  }
  if (!unmet.empty()) {
    // Not a warning: clients and libfabric's own layers probe with hints that they can do without.
    say(LogLevel::info, "fi_getinfo has no answer: " + unmet);
    return -FI_ENODATA;
  }

  // Only the library knows how large its structs are.
  std::unique_ptr<fi_info, void (*)(fi_info*)> answer(fi_allocinfo(), fi_freeinfo);
  if (answer == nullptr) return -FI_ENOMEM;
  const fi_tx_attr tx = or_blank(asked.tx_attr);
  const fi_rx_attr rx = or_blank(asked.rx_attr);
  answer->caps = choose_caps(or_else(asked.caps, tx.caps | rx.caps)) | tx.caps | rx.caps;
  answer->addr_format = own_format;
  if (destination != nullptr)
    answer->dest_addr = duplicate(destination, answer->dest_addrlen = Address::size);
  const Address anywhere = any_source();
  if (source == nullptr) source = anywhere.bytes().data();
  answer->src_addr = duplicate(source, answer->src_addrlen = Address::size);
  fill(*answer->tx_attr, tx, answer->caps);
  fill(*answer->rx_attr, rx, answer->caps);
  fill(*answer->ep_attr, or_blank(asked.ep_attr));
  fill(*answer->domain_attr, or_blank(asked.domain_attr), version);
  answer->fabric_attr->name = duplicate_name();  // The library fills in prov_name.
  *info = answer.release();
  return 0;
} catch (const std::bad_alloc&) {
  return -FI_ENOMEM;
}

}  // namespace sennit::provider
