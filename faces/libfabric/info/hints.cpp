// Checking a request against the limits. Each refusal names its hint.

#include <cstring>

#include "info/capabilities.hpp"
#include "info/info.hpp"
#include "provider.hpp"

namespace sennit::provider {
namespace {

/// Remembers the first check that fails.
class Verdict {
 public:
  void require(bool holds, std::string_view hint, std::string_view why) {
    if (!holds && text_.empty()) text_ = fmt::format("{} {}", hint, why);
  }

  void only_bits(std::string_view hint, std::uint64_t asked, std::uint64_t allowed, fi_type type) {
    if (const std::uint64_t extra = asked & ~allowed) {
      require(false, hint, fmt::format("has {}, which is not supported", spell(extra, type)));
    }
  }

  void at_most(std::string_view hint, std::size_t asked, std::size_t limit) {
    if (asked > limit) require(false, hint, fmt::format("is {}, and the limit is {}", asked, limit));
  }

  /// 0 is UNSPEC in each of libfabric's enumerations.
  template <typename Value>
  void one_of(std::string_view hint, Value asked, std::initializer_list<Value> allowed, fi_type type) {
    if (asked == Value{} || std::ranges::count(allowed, asked) > 0) return;
    require(false, hint, fmt::format("is {}; ask for {}", spell(asked, type), spell(*allowed.begin(), type)));
  }

  void named(std::string_view hint, const char* asked) {
    if (asked != nullptr && strcasecmp(asked, name) != 0) {
      require(false, hint, fmt::format("is {:?}; the only one is \"{}\"", std::string_view(asked), name));
    }
  }

  std::string text() && { return std::move(text_); }

 private:
  std::string text_;
};

void check(Verdict& verdict, const fi_ep_attr& ep) {
  verdict.one_of("ep_attr->type", ep.type, {FI_EP_RDM}, FI_TYPE_EP_TYPE);
  verdict.one_of("ep_attr->protocol", ep.protocol, {own_format}, FI_TYPE_PROTOCOL);
  verdict.at_most("ep_attr->protocol_version", ep.protocol_version, 1);
  verdict.at_most("ep_attr->max_msg_size", ep.max_msg_size, limits::max_message_size);
  verdict.at_most("ep_attr->max_order_raw_size", ep.max_order_raw_size, limits::max_message_size);
  verdict.at_most("ep_attr->max_order_waw_size", ep.max_order_waw_size, limits::max_message_size);
  verdict.at_most("ep_attr->max_order_war_size", ep.max_order_war_size, limits::max_message_size);
  if (ep.tx_ctx_cnt != FI_SHARED_CONTEXT)
    verdict.at_most("ep_attr->tx_ctx_cnt", ep.tx_ctx_cnt, limits::contexts);
  verdict.require(ep.rx_ctx_cnt != FI_SHARED_CONTEXT, "ep_attr->rx_ctx_cnt",
                  "asks for a shared context; ask for 1");
  verdict.at_most("ep_attr->rx_ctx_cnt", ep.rx_ctx_cnt, limits::contexts);
  verdict.at_most("ep_attr->auth_key_size", ep.auth_key_size, 0);
}

void check(Verdict& verdict, const fi_tx_attr& tx) {
  verdict.only_bits("tx_attr->caps", tx.caps, limits::caps, FI_TYPE_CAPS);
  verdict.only_bits("tx_attr->op_flags", tx.op_flags, ~limits::refused_send_flags, FI_TYPE_OP_FLAGS);
  verdict.only_bits("tx_attr->msg_order", tx.msg_order, limits::message_order, FI_TYPE_MSG_ORDER);
  verdict.require(tx.comp_order == 0, "tx_attr->comp_order", "must be FI_ORDER_NONE");
  verdict.at_most("tx_attr->inject_size", tx.inject_size, max_inject_size);
  verdict.at_most("tx_attr->size", tx.size, max_outstanding_sends);
  verdict.at_most("tx_attr->iov_limit", tx.iov_limit, max_segments);
  verdict.at_most("tx_attr->rma_iov_limit", tx.rma_iov_limit, limits::remote_ranges);
}

void check(Verdict& verdict, const fi_rx_attr& rx) {
  verdict.only_bits("rx_attr->caps", rx.caps, limits::caps, FI_TYPE_CAPS);
  verdict.only_bits("rx_attr->msg_order", rx.msg_order, limits::message_order, FI_TYPE_MSG_ORDER);
  verdict.require(rx.comp_order == 0, "rx_attr->comp_order", "must be FI_ORDER_NONE");
  verdict.at_most("rx_attr->size", rx.size, max_posted_receives);
  verdict.at_most("rx_attr->iov_limit", rx.iov_limit, max_segments);
}

void check(Verdict& verdict, const fi_domain_attr& domain) {
  verdict.named("domain_attr->name", domain.name);
  verdict.one_of("domain_attr->threading", domain.threading,
                 {FI_THREAD_DOMAIN, FI_THREAD_SAFE, FI_THREAD_FID, FI_THREAD_COMPLETION, FI_THREAD_ENDPOINT},
                 FI_TYPE_THREADING);
  verdict.one_of(
      "domain_attr->data_progress", domain.data_progress,
      {FI_PROGRESS_MANUAL, FI_PROGRESS_AUTO, static_cast<fi_progress>(fi2::progress_control_unified)},
      FI_TYPE_PROGRESS);
  verdict.one_of("domain_attr->av_type", domain.av_type, {FI_AV_TABLE, FI_AV_MAP}, FI_TYPE_AV_TYPE);
  verdict.only_bits("domain_attr->caps", domain.caps, limits::domain_caps, FI_TYPE_CAPS);
  verdict.at_most("domain_attr->cq_data_size", domain.cq_data_size, limits::data_size);
  verdict.at_most("domain_attr->mr_key_size", domain.mr_key_size, limits::key_size);
  verdict.at_most("domain_attr->cq_cnt", domain.cq_cnt, limits::objects);
  verdict.at_most("domain_attr->ep_cnt", domain.ep_cnt, limits::objects);
  verdict.at_most("domain_attr->cntr_cnt", domain.cntr_cnt, limits::objects);
  verdict.at_most("domain_attr->max_ep_tx_ctx", domain.max_ep_tx_ctx, limits::contexts);
  verdict.at_most("domain_attr->max_ep_rx_ctx", domain.max_ep_rx_ctx, limits::contexts);
  verdict.at_most("domain_attr->max_ep_stx_ctx", domain.max_ep_stx_ctx, limits::objects);
  verdict.at_most("domain_attr->max_ep_srx_ctx", domain.max_ep_srx_ctx, 0);
  verdict.at_most("domain_attr->mr_iov_limit", domain.mr_iov_limit, 1);
  verdict.at_most("domain_attr->auth_key_size", domain.auth_key_size, 0);
}

}  // namespace

std::string find_unmet(const fi_info& hints) {
  Verdict verdict;
  if (hints.ep_attr != nullptr) check(verdict, *hints.ep_attr);
  verdict.require((hints.caps & FI_HMEM) == 0 || takes_gpu_buffers(), "caps",
                  "has FI_HMEM, which needs a driver for CUDA 12 or later and SENNIT_GPU_BUFFERS=on");
  verdict.only_bits("caps", hints.caps, limits::caps, FI_TYPE_CAPS);
  if (hints.addr_format != FI_FORMAT_UNSPEC && hints.addr_format != own_format) {
    verdict.require(
        false, "addr_format",
        fmt::format("is {}; ask for FI_FORMAT_UNSPEC", spell(hints.addr_format, FI_TYPE_ADDR_FORMAT)));
  }
  const Result<Address> source = Address::from_bytes(
      {static_cast<const std::byte*>(hints.src_addr), hints.src_addr != nullptr ? hints.src_addrlen : 0});
  verdict.require(hints.src_addr == nullptr || (source && source->names_port()), "src_addr",
                  "is not what fi_getinfo gives for FI_SOURCE");
  verdict.require(hints.dest_addr == nullptr || hints.dest_addrlen == Address::size, "dest_addr",
                  "is not what fi_getname or fi_getinfo gives");
  verdict.require((hints.caps & FI_SOURCE_ERR) == 0 || (hints.caps & FI_SOURCE) != 0, "caps",
                  "has FI_SOURCE_ERR, which needs FI_SOURCE");
  if (hints.tx_attr != nullptr) check(verdict, *hints.tx_attr);
  if (hints.rx_attr != nullptr) check(verdict, *hints.rx_attr);
  if (hints.domain_attr != nullptr) check(verdict, *hints.domain_attr);
  if (hints.fabric_attr != nullptr) verdict.named("fabric_attr->name", hints.fabric_attr->name);
  return std::move(verdict).text();
}

std::string find_unsupported_mode(const fi_info& info) {
  // These bind only the user, so it does no harm that they are not needed.
  constexpr std::uint64_t harmless =
      FI_CONTEXT | FI_CONTEXT2 | FI_ASYNC_IOV | fi1::local_mr | FI_NOTIFY_FLAGS_ONLY | FI_RESTRICTED_COMP;
  const std::uint64_t modes = info.mode | or_blank(info.tx_attr).mode | or_blank(info.rx_attr).mode;
  if ((modes & ~harmless) == 0) return {};
  // libfabric 2 has dropped this name.
  const std::string bits =
      (modes & fi1::buffered_recv) != 0 ? "FI_BUFFERED_RECV" : spell(modes & ~harmless, FI_TYPE_MODE);
  return fmt::format("mode has {}, which is not supported; keep the mode that fi_getinfo returned", bits);
}

}  // namespace sennit::provider
