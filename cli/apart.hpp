#pragma once

// Every check that opens an endpoint or loads a library runs in a process of its own, since what is being
// diagnosed may crash, hang or print.

#include <array>
#include <optional>
#include <sennit/operation.hpp>

#include "support/child.hpp"
#include "support/fd.hpp"
#include "support/findings.hpp"

namespace cli {

class Apart {
 public:
  using Say = std::function<void(const Json&)>;

  /// `timeout` is for each answer.
  Apart(sennit::Duration timeout, const std::function<void(const Say&)>& body);

  /// The next thing that the body says. Throws a Trouble that the body threw, or one with `cure` if it fails
  /// otherwise.
  Json hear(const std::string& cure);

 private:
  Apart(sennit::Duration timeout, const std::function<void(const Say&)>& body, std::array<int, 2> pipe);
  [[nodiscard]] std::string last_words() const;

  sennit::Duration timeout_;
  bench::Fd answers_;
  bench::Fd printed_;
  Child child_;
};

/// What `check` finds, or else one finding of how it failed.
Findings find_apart(sennit::Duration timeout, const std::string& cure,
                    const std::function<Findings()>& check);

}  // namespace cli
