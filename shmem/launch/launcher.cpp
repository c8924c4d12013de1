#include "launch/launcher.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <charconv>

namespace sennit::shmem {

std::optional<int> parse_number(std::string_view text, int base) {
  int number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

std::optional<int> number_in(const char* variable) {
  const char* text = std::getenv(variable);
  return text != nullptr ? parse_number(text) : std::nullopt;
}

Status Launcher::allgather(Bytes mine, MutableBytes all) {
  const auto key_of = [round = exchanges_++](int of) { return fmt::format("sennit-{}-{}", round, of); };
  if (Status published = publish(key_of(rank), fmt::format("{:02x}", fmt::join(mine, ""))); !published)
    return published;
  auto next = all.begin();
  for (int of = 0; of < size; ++of) {
    const Result<std::string> digits = look_up(key_of(of), of);
    if (!digits) return digits.status();
    if (digits->size() != 2 * mine.size())
      return {Errc::protocol_error, fmt::format("PE {} has another version of Sennit", of)};
    for (std::size_t i = 0; i < digits->size(); i += 2)
      *next++ = static_cast<std::byte>(parse_number(digits->substr(i, 2), 16).value_or(0));
  }
  return {};
}

#ifdef SENNIT_WITHOUT_PMIX
Result<std::unique_ptr<Launcher>> open_pmix() {
  return Status(
      Errc::no_resources,
      "the launcher offers PMIx, but Sennit was built without it; build it with -DSENNIT_WITH_PMIX=ON, or "
      "use a launcher that offers PMI, such as MPICH's mpiexec or srun --mpi=pmi2");
}
#endif

Result<std::unique_ptr<Launcher>> find_launcher() {
  if (std::getenv("PMI_FD") != nullptr) return open_pmi();
  if (std::getenv("PMIX_NAMESPACE") != nullptr) return open_pmix();
  // Otherwise each process would quietly be a job of its own.
  if (std::getenv("PMI_PORT") != nullptr)
    return Status(Errc::invalid_argument,
                  "the launcher offers PMI at a port; have it pass a descriptor, as without -pmi-port");
  if (number_in("SLURM_STEP_NUM_TASKS").value_or(1) > 1)
    return Status(Errc::invalid_argument,
                  "srun offers neither PMI nor PMIx; give it --mpi=pmix or --mpi=pmi2");
  return std::unique_ptr<Launcher>();
}

}  // namespace sennit::shmem
