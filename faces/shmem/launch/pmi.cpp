// PMI-1: lines of name=value words, over a socket that the launcher has left open. A process has only that
// one connection, and so shares it with any MPI that the program uses too.

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/sockios.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <chrono>
#include <utility>

#include "launch/launcher.hpp"
#include "launch/mpi.hpp"
#include "launch/pmi_relay.hpp"

namespace sennit::shmem {
namespace {

using namespace std::chrono_literals;

std::string field(const std::string& line, const std::string& name) {
  const std::size_t found = (" " + line).find(" " + name + "=");
  if (found == std::string::npos) return {};
  const std::size_t start = found + name.size() + 1;
  return line.substr(start, line.find(' ', start) - start);
}

class Pmi final : public Launcher {
 public:
  /// It has a descriptor of its own, as an MPI in the same process may close the first. MPICH's launcher,
  /// even within a Slurm job, does not set PMI_JOBID.
  explicit Pmi(int socket)
      : given_(socket),
        socket_(fcntl(socket, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)),
        is_slurm_(std::getenv("PMI_JOBID") != nullptr) {
    passes_on_status = !is_slurm_;
  }
  Pmi(const Pmi&) = delete;
  Pmi& operator=(const Pmi&) = delete;
  ~Pmi() override {
    relay_.reset();
    close(socket_);
  }

  Status greet() {
    // Where an MPI has begun with PMI-2, Slurm stops reading from the host's first task, and closes the
    // others.
    constexpr int most_seconds = 20;
    const std::lock_guard lock(turn_);
    // Slurm ignores a second `init`, and complains of it on the job's stderr.
    const bool greets = !is_slurm_ || !has_mpi_started();
    if (greets && !say("init pmi_version=1 pmi_subversion=1"))
      return unwelcome(refusal("cannot be sent", "init"));
    // An MPI may have been here all the same, if it is linked statically or uses sessions.
    bool answered = greets;
    for (int seconds = 0; is_slurm_ && answered && is_silent(1s); ++seconds) {
      if (seconds == most_seconds) return unwelcome(refusal("does not read", "init"));
      answered = !has_read();
    }
    Result<std::string> answer = answered ? hear("init") : std::string();
    if (!answer) return unwelcome(answer.status());
    std::string greeting = *answer;

    constexpr std::string_view naming = "get_my_kvsname";
    if (!say(naming)) return unwelcome(refusal("cannot be sent", naming));
    if (!answered && is_silent(most_seconds * 1s)) return unwelcome(refusal("does not answer", naming));
    answer = hear(naming);
    // The answer to `init` was only late.
    if (answer && field(*answer, "cmd") == "response_to_init")
      greeting = *std::exchange(answer, hear(naming));
    if (!answer) return unwelcome(answer.status());
    store_ = field(*answer, "kvsname");
    return is_slurm_ && !greeting.empty() ? relay_.emplace(socket_, turn_, greeting).replace(given_)
                                          : Status();
  }

  void abort(int status) override {
    pollfd end{socket_, POLLRDHUP, 0};
    if (say(fmt::format("abort exitcode={}", status))) poll(&end, 1, 5000);
  }
  /// MPICH finalizes in an exit handler, and would die of SIGPIPE if that had been done already.
  void leave() override { ends_well_ = true; }
  void hang_up() override {
    // The last words of MPI_Abort may still be there.
    if (relay_) relay_->pass_on();
    // This fails if an MPI has said it already.
    if (ends_well_) (void)ask("finalize");
  }

 private:
  Status publish(const std::string& key, const std::string& value) override {
    const Result<std::string> put = ask(fmt::format("put kvsname={} key={} value={}", store_, key, value));
    return put ? ask("barrier_in").status() : put.status();
  }

  Result<std::string> look_up(const std::string& key, int /*of*/) override {
    const Result<std::string> answer = ask(fmt::format("get kvsname={} key={}", store_, key));
    return answer ? field(*answer, "value") : answer;
  }

  /// Adds the usual causes. Older MPIs end the connection in MPI_Finalize.
  [[nodiscard]] Status unwelcome(const Status& status) const {
    return {
        status.code(),
        fmt::format("{}. Start OpenSHMEM before MPI_Finalize{}", status.message(),
                    is_slurm_
                        ? ", and if this program's MPI speaks PMI-2, use srun --mpi=pmix or shmemx_init_with"
                        : "")};
  }

  static Status refusal(std::string_view what, std::string_view command) {
    return {Errc::peer_unreachable,
            fmt::format("the launcher {} PMI's {:?}", what, command.substr(0, command.find(' ')))};
  }

  [[nodiscard]] bool say(std::string_view command) const {
    const std::string line = fmt::format("cmd={}\n", command);
    return TEMP_FAILURE_RETRY(send(socket_, line.data(), line.size(), MSG_NOSIGNAL)) == std::ssize(line);
  }

  /// Whether nothing can be read for `patience`.
  [[nodiscard]] bool is_silent(std::chrono::milliseconds patience) const {
    const auto deadline = std::chrono::steady_clock::now() + patience;
    for (pollfd answer{socket_, POLLIN, 0}; std::chrono::steady_clock::now() < deadline;) {
      if (poll(&answer, 1, 100) > 0) return false;
    }
    return true;
  }

  /// Whether the launcher has read all that was said. Slurm loses a request that it reads with another.
  [[nodiscard]] bool has_read() const {
    int unread = 0;
    return ioctl(socket_, SIOCOUTQ, &unread) != 0 || unread == 0;
  }

  Result<std::string> hear(std::string_view command) {
    while (unread_.find('\n') == std::string::npos) {
      std::array<char, 1024> part{};
      const ssize_t length = TEMP_FAILURE_RETRY(read(socket_, part.data(), part.size()));
      if (length <= 0) return refusal("has gone without answering", command);
      unread_.append(part.data(), static_cast<std::size_t>(length));
    }
    std::string line = unread_.substr(0, unread_.find('\n'));
    unread_.erase(0, line.size() + 1);
    if (parse_number(field(line, "rc")).value_or(0) != 0)
      return refusal(fmt::format("answers {:?} to", line), command);
    return line;
  }

  Result<std::string> ask(std::string_view command) {
    const std::lock_guard lock(turn_);
    if (!say(command)) return refusal("cannot be sent", command);
    return hear(command);
  }

  int given_;
  int socket_;
  bool is_slurm_;
  bool ends_well_ = false;
  std::mutex turn_;
  std::string unread_;
  std::string store_;
  std::optional<PmiRelay> relay_;
};

}  // namespace

Result<std::unique_ptr<Launcher>> open_pmi() {
  auto pmi = std::make_unique<Pmi>(number_in("PMI_FD").value_or(-1));
  pmi->rank = number_in("PMI_RANK").value_or(-1);
  pmi->size = number_in("PMI_SIZE").value_or(0);
  if (pmi->rank < 0 || pmi->rank >= pmi->size)
    return Status(Errc::invalid_argument,
                  "PMI_FD is set, but PMI_RANK and PMI_SIZE do not name a process of a job");
  if (Status greeted = pmi->greet(); !greeted) return greeted;
  return std::unique_ptr<Launcher>(std::move(pmi));
}

}  // namespace sennit::shmem
