#pragma once

// Unsupported operations. libfabric calls through these tables without checking them.

#include <rdma/fi_collective.h>

#include "provider.hpp"

namespace sennit::provider {

template <typename Table, std::size_t... slot>
constexpr Table all_unsupported(std::index_sequence<slot...> /*slots*/) {
  return {sizeof(Table), (static_cast<void>(slot), unsupported)...};
}

template <typename Table>
constexpr Table all_unsupported() {
  return all_unsupported<Table>(std::make_index_sequence<sizeof(Table) / sizeof(void*) - 1>());
}

inline auto no_collectives = all_unsupported<fi_ops_collective>();

}  // namespace sennit::provider
