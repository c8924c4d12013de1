#pragma once

// What libfabric's clients ask of a provider.

#include <rdma/fabric.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

namespace cli {

struct Hint {
  std::string name;
  std::function<void(fi_info&)> apply;
};

struct Request {
  std::uint32_t api_version = 0;
  std::vector<Hint> hints;
};

/// By the names that `--for` takes.
const std::map<std::string, Request>& client_requests();

}  // namespace cli
