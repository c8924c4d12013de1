#pragma once

#include <algorithm>
#include <vector>

#include "provider.hpp"

namespace sennit::provider {

/// The endpoints that are bound to an object, which cannot close before they have.
class Bindings {
 public:
  void add(Endpoint& endpoint) {
    if (std::ranges::count(endpoints_, &endpoint) == 0) endpoints_.push_back(&endpoint);
  }
  void remove(Endpoint& endpoint) { std::erase(endpoints_, &endpoint); }
  [[nodiscard]] const std::vector<Endpoint*>& all() const { return endpoints_; }

  [[nodiscard]] int in_use(std::string_view what) const {
    return endpoints_.empty()
               ? 0
               : refuse(FI_EBUSY, "close the endpoints before the {} that they are bound to", what);
  }

 private:
  std::vector<Endpoint*> endpoints_;
};

}  // namespace sennit::provider
