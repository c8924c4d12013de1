#include "launch/launcher.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <charconv>
#include <sstream>

namespace sennit::shmem {
namespace {

/// A PE's children inherit its environment and its descriptors, and would take its place in the job. So a
/// PE leaves its pid and its Launch in this variable.
constexpr const char* taken_variable = "SENNIT_SHMEM_PARENT_PE";

/// What launchers give this process. Each is a word that no other launch gives, or else `none`.
struct Launch {
  static constexpr const char* none = "-";

  static Launch read() {
    const auto pair = [](const char* first, const char* second) -> std::string {
      if (std::getenv(first) == nullptr) return none;
      const char* const rest = std::getenv(second);
      return std::to_string(
          std::hash<std::string>()(fmt::format("{} {}", std::getenv(first), rest != nullptr ? rest : "")));
    };
    struct stat file {};
    const bool is_socket = fstat(number_in("PMI_FD").value_or(-1), &file) == 0 && S_ISSOCK(file.st_mode);
    return {is_socket ? std::to_string(file.st_ino) : none, pair("PMIX_NAMESPACE", "PMIX_RANK"),
            pair("SLURM_JOB_ID", "SLURM_STEP_ID")};
  }

  static std::optional<Launch> taken_by_an_ancestor() {
    const char* const text = std::getenv(taken_variable);
    std::istringstream words(text != nullptr ? text : "");
    pid_t taker = 0;
    Launch taken;
    words >> taker >> taken.pmi >> taken.pmix >> taken.slurm_step;
    // A PE that has called exec keeps its place.
    return words && taker != getpid() ? std::optional(taken) : std::nullopt;
  }

  void mark_as_taken() const {
    setenv(taken_variable, fmt::format("{} {} {} {}", getpid(), pmi, pmix, slurm_step).c_str(), 1);
  }

  std::string pmi;
  std::string pmix;
  std::string slurm_step;
};

Result<std::unique_ptr<Launcher>> open_first(const Launch& own, const std::optional<Launch>& taken) {
  const auto is_new = [&](std::string Launch::*field) {
    return own.*field != Launch::none && (!taken || own.*field != *taken.*field);
  };
  if (is_new(&Launch::pmi)) return open_pmi();
  if (is_new(&Launch::pmix)) return open_pmix();
  // Otherwise each process would quietly be a job of its own.
  if (!taken && std::getenv("PMI_FD") != nullptr)
    return Status(Errc::invalid_argument,
                  "PMI_FD names no socket, so something between the launcher and this program has closed it; "
                  "have that keep its descriptors open, or unset PMI_FD to run as one PE");
  if (!taken && std::getenv("PMI_PORT") != nullptr)
    return Status(Errc::invalid_argument,
                  "the launcher offers PMI at a port; have it pass a descriptor, as without -pmi-port");
  if ((!taken || is_new(&Launch::slurm_step)) && number_in("SLURM_STEP_NUM_TASKS").value_or(1) > 1)
    return Status(Errc::invalid_argument,
                  "srun offers neither PMI nor PMIx; give it --mpi=pmix or --mpi=pmi2");
  return std::unique_ptr<Launcher>();
}

}  // namespace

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
  std::string own_digits;
  for (const std::byte each : mine) own_digits += fmt::format("{:02x}", std::to_integer<unsigned>(each));
  if (Status published = publish(key_of(rank), own_digits); !published) return published;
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
  Result<std::unique_ptr<Launcher>> found = open_first(Launch::read(), Launch::taken_by_an_ancestor());
  // It reads the Launch again, since a relay may have taken the socket's place.
  if (found && *found != nullptr) Launch::read().mark_as_taken();
  return found;
}

}  // namespace sennit::shmem
