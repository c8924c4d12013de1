#include "domain.hpp"

#include <cstring>

#include "completion/event_queue.hpp"
#include "endpoint.hpp"
#include "info/info.hpp"
#include "memory_region.hpp"
#include "operations/one_sided.hpp"
#include "scalable/scalable_endpoint.hpp"

namespace sennit::provider {
namespace {

std::shared_ptr<Shared> share_for(std::uint32_t api_version, const fi_info& info) {
  const fi_domain_attr attributes = or_blank(info.domain_attr);
  auto shared = std::make_shared<Shared>();
  shared->api_version = api_version;
  shared->threaded = attributes.threading != FI_THREAD_DOMAIN;
  shared->gpu_buffers = (info.caps & FI_HMEM) != 0;
  shared->automatic_progress = attributes.data_progress == FI_PROGRESS_AUTO;
  // None of these is needed, but a user who has kept one relies on it.
  shared->provider_keys = (attributes.mr_mode & (fi1::mr_basic | FI_MR_PROV_KEY)) != 0;
  shared->virtual_addresses = (attributes.mr_mode & (fi1::mr_basic | FI_MR_VIRT_ADDR)) != 0;
  return shared;
}

template <typename Kind, typename Handle>
int open_waitable(std::unique_ptr<Kind> object, fi_wait_obj wait, Handle** handle) {
  const int error = object->open(wait);
  if (error == 0) *handle = object.release();
  return error;
}

}  // namespace

Domain::Domain(std::uint32_t api_version, const fi_info& info, void* context)
    : Object(share_for(api_version, info), context) {
  static fi_ops_domain table{.size = sizeof table,
                             .av_open = method<&Domain::open_av>,
                             .cq_open = method<&Domain::open_cq>,
                             .endpoint = method<&Domain::open_endpoint>,
                             .scalable_ep = method<&Domain::open_scalable>,
                             .cntr_open = method<&Domain::open_counter>,
                             .poll_open = unsupported,
                             .stx_ctx = method<&Domain::open_shared_transmit>,
                             .srx_ctx = unsupported,
                             .query_atomic = query_atomic,
                             .query_collective = unsupported,
                             .endpoint2 = method<&Domain::open_endpoint_with>};
  ops = &table;
  static fi_ops_mr registration{.size = sizeof registration,
                                .reg = method<&Domain::register_buffer>,
                                .regv = method<&Domain::register_vector>,
                                .regattr = method<&Domain::register_described>};
  mr = &registration;
}

int Domain::bind(::fid* other, std::uint64_t flags) {
  if (EventQueue::from(other) != nullptr && flags == 0) return 0;
  return refuse(FI_EINVAL, "only an event queue, with no flags, can be bound to a domain");
}

/// A raw key is the key's own bytes, so there is nothing to map.
int Domain::control(int command, void* argument) {
  if (command != FI_MAP_RAW_MR) return command == FI_UNMAP_KEY ? 0 : -FI_ENOSYS;
  const auto& raw = *static_cast<struct fi_mr_map_raw*>(argument);
  if (raw.flags != 0) return refuse(FI_EBADFLAGS, "fi_mr_map_raw supports no flags");
  if (raw.key_size != limits::key_size)
    return refuse(FI_EINVAL, "a raw key has {} bytes, not {}", limits::key_size, raw.key_size);
  std::memcpy(raw.key, raw.raw_key, limits::key_size);
  return 0;
}

int Domain::open_shared_transmit(fi_tx_attr* attributes, fid_stx** made, void* context) {
  fi_info asked{};
  asked.tx_attr = attributes;
  if (const std::string why = find_unmet(asked); !why.empty())
    return refuse(FI_EINVAL, "fi_stx_context refused: {}", why);
  *made = new SharedTransmit(share(), context);
  return 0;
}

int Domain::open_av(fi_av_attr* attributes, fid_av** av, void* context) {
  if (attributes == nullptr) return refuse(FI_EINVAL, "fi_av_open needs attributes");
  if (attributes->name != nullptr)
    return refuse(FI_ENOSYS, "named (shared) address vectors are not supported");
  if (const std::uint64_t flags = attributes->flags & ~FI_SYMMETRIC) {
    return refuse(FI_ENOSYS, "fi_av_open does not support the flags {:#x}", flags);
  }
  if (attributes->rx_ctx_bits < 0 || attributes->rx_ctx_bits > 32)
    return refuse(FI_EINVAL, "rx_ctx_bits is from 0 to 32, and not {}", attributes->rx_ctx_bits);
  if (attributes->type == FI_AV_UNSPEC) attributes->type = FI_AV_TABLE;
  *av = new AddressVector(share(), attributes->rx_ctx_bits, context);
  return 0;
}

int Domain::open_cq(fi_cq_attr* attributes, fid_cq** cq, void* context) {
  if (attributes == nullptr) return refuse(FI_EINVAL, "fi_cq_open needs attributes");
  if (attributes->format > FI_CQ_FORMAT_TAGGED) {
    return refuse(FI_ENOSYS, "CQ format {} is not supported", static_cast<int>(attributes->format));
  }
  if (attributes->format == FI_CQ_FORMAT_UNSPEC) attributes->format = FI_CQ_FORMAT_CONTEXT;
  return open_waitable(std::make_unique<CompletionQueue>(share(), attributes->format, context),
                       attributes->wait_obj, cq);
}

int Domain::open_counter(fi_cntr_attr* attributes, fid_cntr** counter, void* context) {
  const fi_cntr_attr asked = or_blank(attributes);
  if (asked.events != FI_CNTR_EVENTS_COMP) return refuse(FI_ENOSYS, "counters count only completions");
  return open_waitable(std::make_unique<Counter>(share(), context), asked.wait_obj, counter);
}

int Domain::open_endpoint(fi_info* info, fid_ep** endpoint, void* context) {
  return open_endpoint_with(info, endpoint, 0, context);
}

int Domain::open_endpoint_with(fi_info* info, fid_ep** endpoint, std::uint64_t flags, void* context) {
  if (info == nullptr) return refuse(FI_EINVAL, "fi_endpoint needs the info that fi_getinfo returned");
  if (flags != 0) return refuse(FI_EBADFLAGS, "fi_endpoint2 supports no flags");
  for (const std::string& why : {find_unmet(*info), find_unsupported_mode(*info)}) {
    if (!why.empty()) return refuse(FI_EINVAL, "fi_endpoint refused: {}", why);
  }
  EndpointOptions options{
      .background_progress = shared().automatic_progress, .keep_receives = true, .usable_at_exit = true};
  if ((info->caps & FI_HMEM) == 0) options.settings["SENNIT_GPU_BUFFERS"] = "off";
  if (info->src_addr != nullptr) {
    const Address source = read_address(info->src_addr).value();
    if (source != any_source()) options.listen = source.location();
  }
  Result<sennit::Endpoint> opened = sennit::Endpoint::open(options);
  if (!opened)
    return refuse(error_of(opened.status().code()), "fi_endpoint failed: {}", opened.status().message());
  *endpoint = new Endpoint(share(), std::move(*opened), *info, context);
  return 0;
}

int Domain::open_scalable(fi_info* info, fid_ep** endpoint, void* context) {
  if (info == nullptr) return refuse(FI_EINVAL, "fi_scalable_ep needs the info that fi_getinfo returned");
  const fi_ep_attr asked = or_blank(info->ep_attr);
  const std::size_t count = std::max({asked.tx_ctx_cnt, asked.rx_ctx_cnt, std::size_t{1}});
  if (count > limits::contexts)
    return refuse(FI_EINVAL, "a scalable endpoint has at most {} contexts, and no shared one",
                  limits::contexts);
  if (count > 1 && (info->caps & FI_SOURCE) != 0)
    return refuse(FI_EOPNOTSUPP, "a scalable endpoint with several contexts does not support FI_SOURCE");
  std::vector<std::unique_ptr<Endpoint>> contexts;
  contexts.reserve(count);
  for (fi_info each = *info; contexts.size() < count; each.src_addr = nullptr) {
    fid_ep* opened = nullptr;
    if (const int error = open_endpoint(&each, &opened, nullptr)) return error;
    contexts.emplace_back(&Endpoint::of(opened));
  }
  auto made = std::make_unique<ScalableEndpoint>(share(), std::move(contexts), context);
  const int error = made->publish();
  if (error == 0) *endpoint = made.release();
  return error;
}

int Domain::register_buffer(const void* buffer, std::size_t size, std::uint64_t access, std::uint64_t offset,
                            std::uint64_t key, std::uint64_t flags, fid_mr** region, void* context) {
  const iovec piece{const_cast<void*>(buffer), size};
  return register_vector(&piece, 1, access, offset, key, flags, region, context);
}

int Domain::register_vector(const iovec* vector, std::size_t count, std::uint64_t access,
                            std::uint64_t offset, std::uint64_t key, std::uint64_t flags, fid_mr** region,
                            void* context) {
  fi_mr_attr attributes{};
  attributes.mr_iov = vector;
  attributes.iov_count = count;
  attributes.access = access;
  attributes.offset = offset;
  attributes.requested_key = key;
  attributes.context = context;
  attributes.iface = FI_HMEM_SYSTEM;
  return register_described(&attributes, flags, region);
}

int Domain::register_described(const fi_mr_attr* attributes, std::uint64_t flags, fid_mr** region) {
  return MemoryRegion::open(share(), *attributes, flags, region);
}

}  // namespace sennit::provider
