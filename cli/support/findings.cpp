#include "support/findings.hpp"

#include <fmt/format.h>

#include <cstring>

namespace cli {

void to_json(Json& json, const Finding& finding) {
  json = {{"verdict", finding.verdict}, {"fact", finding.fact}, {"cure", finding.cure}};
}

void from_json(const Json& json, Finding& finding) {
  finding = {json.at("verdict"), json.at("fact"), json.at("cure")};
}

void Report::add(std::string_view check, Finding finding) {
  // These can end any trial, whatever it was meant to find.
  if (finding.verdict >= Verdict::warn && finding.fact.find(std::strerror(EMFILE)) != std::string::npos)
    finding.cure = "raise `ulimit -n`";
  if (finding.verdict >= Verdict::warn &&
      finding.fact.find("every port in SENNIT_PORTS") != std::string::npos)
    finding.cure = "give SENNIT_PORTS a range with two free ports for each rank of the host";
  warnings_ += finding.verdict == Verdict::warn;
  failures_ += finding.verdict == Verdict::fail;
  entries_.push_back({{"check", check}});
  entries_.back().update(Json(finding));
  if (as_json_) return;
  print_line(fmt::format("{:5} {:12} {}", Json(finding.verdict).get<std::string>(), check, finding.fact));
  if (!finding.cure.empty()) print_line(fmt::format("{:18} cure: {}", "", finding.cure));
}

void Report::add(std::string_view check, const Findings& findings) {
  for (const Finding& finding : findings) add(check, finding);
}

void Report::add_outcome(std::string_view check, const std::function<Findings()>& find) {
  Findings findings;
  try {
    findings = find();
  } catch (const Trouble& trouble) {
    findings = {{Verdict::fail, trouble.what(), trouble.cure}};
  } catch (const std::system_error& error) {
    findings = {{Verdict::fail, error.what(), "see that the limits in `ulimit -a` are not too low"}};
  }
  add(check, findings);
}

bool Report::finish() {
  if (as_json_) {
    print_json({{"ok", failures_ == 0}, {"findings", entries_}});
  } else {
    print_line(fmt::format("Failures: {}. Warnings: {}.", failures_, warnings_));
  }
  return failures_ == 0;
}

}  // namespace cli
