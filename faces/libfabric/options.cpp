// fi_getopt and fi_setopt.

#include <cstring>

#include "endpoint.hpp"

namespace sennit::provider {
namespace {

template <typename Value>
int give(Value value, void* to, std::size_t* size) {
  if (std::exchange(*size, sizeof value) < sizeof value) return -FI_ETOOSMALL;
  std::memcpy(to, &value, sizeof value);
  return 0;
}

/// Returns what `use` does with the value.
template <typename Value, typename Use>
int take(const void* from, std::size_t size, Use use) {
  if (size != sizeof(Value))
    return refuse(FI_EINVAL, "that option has {} bytes, not {}", sizeof(Value), size);
  return use(*static_cast<const Value*>(from));
}

}  // namespace

std::size_t* Endpoint::size_option(int option) {
  if (option == FI_OPT_MIN_MULTI_RECV) return &min_multi_receive_;
  const auto index = static_cast<std::size_t>(option - fi2::opt_max_msg_size);
  return index < size_limits_.size() ? &size_limits_[index] : nullptr;
}

int Endpoint::get_option(int level, int option, void* value, std::size_t* size) {
  if (level != FI_OPT_ENDPOINT) return -FI_ENOPROTOOPT;
  if (const std::size_t* known = size_option(option)) return give(*known, value, size);
  return option == FI_OPT_FI_HMEM_P2P ? give(peer_to_peer_, value, size) : -FI_ENOPROTOOPT;
}

int Endpoint::set_option(int level, int option, const void* value, std::size_t size) {
  if (level != FI_OPT_ENDPOINT) return -FI_ENOPROTOOPT;
  // A lower limit is the user's own promise, and changes nothing.
  if (std::size_t* known = size_option(option)) {
    const std::size_t most = known == &min_multi_receive_
                                 ? SIZE_MAX
                                 : limits::sizes[static_cast<std::size_t>(known - size_limits_.data())];
    return take<std::size_t>(value, size, [&](std::size_t asked) {
      if (asked > most) return refuse(FI_EINVAL, "that option is at most {}, and not {}", most, asked);
      *known = asked;
      return 0;
    });
  }
  // Clients try these and do without, so a refusal is not logged. GPU buffers are staged by calls to CUDA.
  const bool gpu_buffers = (caps_ & FI_HMEM) != 0;
  switch (option) {
    case FI_OPT_FI_HMEM_P2P:
      return take<int>(value, size, [&](int asked) {
        if (asked < FI_HMEM_P2P_ENABLED || asked > FI_HMEM_P2P_DISABLED) return -FI_EINVAL;
        if (asked == FI_HMEM_P2P_REQUIRED) return -FI_EOPNOTSUPP;
        peer_to_peer_ = asked;
        return 0;
      });
    case fi2::opt_cuda_api_permitted:
      return take<bool>(value, size,
                        [&](bool permitted) { return permitted || !gpu_buffers ? 0 : -FI_EOPNOTSUPP; });
    case fi2::opt_shared_memory_permitted:
      return take<bool>(value, size, [](bool permitted) { return permitted ? 0 : -FI_EOPNOTSUPP; });
    default: return -FI_ENOPROTOOPT;
  }
}

}  // namespace sennit::provider
