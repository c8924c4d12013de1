#pragma once

#include <sennit/settings.hpp>

#include "support/failure.hpp"

namespace cli {

/// Throws a Failure for a bad setting, before an MPI or a peer can bury its reason.
inline void refuse_bad_settings() {
  for (const sennit::SettingState& setting : sennit::list_settings()) {
    if (!setting.fault.empty()) throw Failure(Exit::bad_input, setting.fault);
  }
}

inline void warn_of_mistyped_settings() {
  for (const std::string& each : sennit::mistyped_settings()) remark("warning: " + each);
}

}  // namespace cli
