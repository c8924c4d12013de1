#pragma once

#include <map>
#include <sennit/operation.hpp>

#include "support/findings.hpp"

namespace cli {

/// A TCP interface or an RDMA port.
struct Nic {
  std::string name;
  double gigabits = 0;  ///< Its nominal rate, or 0 if it has none.
};
void to_json(Json& json, const Nic& nic);
void from_json(const Json& json, Nic& nic);

/// What a host has.
struct Survey {
  std::string name;
  std::vector<std::size_t> ranks;
  std::map<std::string, std::string> links;  ///< Those that are usable, and what each goes through.
  std::vector<Nic> ports;                    ///< Those that `rc` may use.
  std::map<std::string, Nic> interfaces;     ///< By IP address.
  std::map<std::string, std::string> settings;
  Findings findings;
};
void to_json(Json& json, const Survey& survey);
void from_json(const Json& json, Survey& survey);

Survey survey_host(sennit::Duration timeout);

}  // namespace cli
