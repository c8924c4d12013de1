#pragma once

// What `doctor`, `ping` and `check` report.

#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#include "support/printing.hpp"

namespace cli {

enum class Verdict : std::uint8_t {
  ok,
  note,  ///< Worth knowing, and probably as intended.
  warn,  ///< Some jobs will be slow or will fail.
  fail,
};
NLOHMANN_JSON_SERIALIZE_ENUM(
    Verdict, {{Verdict::ok, "ok"}, {Verdict::note, "note"}, {Verdict::warn, "warn"}, {Verdict::fail, "fail"}})

struct Finding {
  Verdict verdict = Verdict::ok;
  std::string fact{};
  std::string cure{};
};
using Findings = std::vector<Finding>;

void to_json(Json& json, const Finding& finding);
void from_json(const Json& json, Finding& finding);

/// A failure whose cure is known.
struct Trouble : std::runtime_error {
  Trouble(const std::string& cause, std::string its_cure)
      : std::runtime_error(cause), cure(std::move(its_cure)) {}

  std::string cure;
};

/// Prints findings as they come or, as JSON, at the end.
class Report {
 public:
  explicit Report(bool as_json) : as_json_(as_json) {}

  void add(std::string_view check, Finding finding);
  void add(std::string_view check, const Findings& findings);
  /// Adds what `find` returns, or a failure for what it throws.
  void add_outcome(std::string_view check, const std::function<Findings()>& find);
  /// Returns whether nothing has failed.
  bool finish();
  [[nodiscard]] const Json& entries() const { return entries_; }

 private:
  bool as_json_;
  Json entries_ = Json::array();
  int warnings_ = 0;
  int failures_ = 0;
};

}  // namespace cli
