// PMI-1: lines of name=value words, over a socket that the launcher has left open.

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "launch/launcher.hpp"

namespace sennit::shmem {
namespace {

std::string field(const std::string& line, const std::string& name) {
  const std::size_t found = (" " + line).find(" " + name + "=");
  if (found == std::string::npos) return {};
  const std::size_t start = found + name.size() + 1;
  return line.substr(start, line.find(' ', start) - start);
}

class Pmi final : public Launcher {
 public:
  /// It has a descriptor of its own, as an MPI in the same process closes the first.
  explicit Pmi(int socket) : socket_(fcntl(socket, F_DUPFD_CLOEXEC, 0)) {}
  Pmi(const Pmi&) = delete;
  Pmi& operator=(const Pmi&) = delete;
  ~Pmi() override { close(socket_); }

  Status greet() {
    if (const auto answer = ask("init pmi_version=1 pmi_subversion=1"); !answer) return answer.status();
    const Result<std::string> answer = ask("get_my_kvsname");
    if (answer) store_ = field(*answer, "kvsname");
    return answer.status();
  }

  void abort(int status) override {
    pollfd end{socket_, POLLIN, 0};
    if (say(fmt::format("abort exitcode={}", status))) poll(&end, 1, 5000);
  }
  void leave() override { (void)ask("finalize"); }

 private:
  Status publish(const std::string& key, const std::string& value) override {
    const Result<std::string> put = ask(fmt::format("put kvsname={} key={} value={}", store_, key, value));
    return put ? ask("barrier_in").status() : put.status();
  }

  Result<std::string> look_up(const std::string& key, int /*of*/) override {
    const Result<std::string> answer = ask(fmt::format("get kvsname={} key={}", store_, key));
    return answer ? field(*answer, "value") : answer;
  }

  [[nodiscard]] bool say(const std::string& command) const {
    const std::string line = "cmd=" + command + "\n";
    return TEMP_FAILURE_RETRY(send(socket_, line.data(), line.size(), MSG_NOSIGNAL)) == std::ssize(line);
  }

  Result<std::string> ask(const std::string& command) {
    const auto refusal = [&](std::string_view what) {
      return Status(Errc::peer_unreachable,
                    fmt::format("the launcher {} PMI's {:?}", what, command.substr(0, command.find(' '))));
    };
    if (!say(command)) return refusal("cannot be sent");
    std::string line;
    for (std::array<char, 1024> part{}; !line.ends_with('\n');) {
      const ssize_t length = TEMP_FAILURE_RETRY(read(socket_, part.data(), part.size()));
      if (length <= 0) return refusal("has gone without answering");
      line.append(part.data(), static_cast<std::size_t>(length));
    }
    line.pop_back();
    if (parse_number(field(line, "rc")).value_or(0) != 0)
      return refusal(fmt::format("answers {:?} to", line));
    return line;
  }

  int socket_;
  std::string store_;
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
