#include "apart.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <poll.h>
#include <sys/mman.h>

#include <utility>

#include "support/error.hpp"
#include "support/text.hpp"
#include "trial.hpp"

namespace cli {
namespace {

std::array<int, 2> open_pipe() {
  std::array<int, 2> ends{};
  bench::check_system(pipe2(ends.data(), O_CLOEXEC), "pipe");
  return ends;
}

void answer_through(int pipe, const std::function<void(const Apart::Say&)>& body) {
  const auto send = [pipe](const Json& line) { dprintf(pipe, "%s\n", to_text(line).c_str()); };
  try {
    body([&](const Json& value) { send({{"said", value}}); });
  } catch (const Trouble& trouble) {
    send({{"cause", trouble.what()}, {"cure", trouble.cure}});
  } catch (const std::exception& error) {
    send({{"cause", error.what()}});
  }
}

}  // namespace

Apart::Apart(sennit::Duration timeout, const std::function<void(const Say&)>& body)
    : Apart(timeout, body, open_pipe()) {}

Apart::Apart(sennit::Duration timeout, const std::function<void(const Say&)>& body, std::array<int, 2> pipe)
    : timeout_(timeout),
      answers_(pipe[0]),
      printed_(bench::check_system(memfd_create("printed", MFD_CLOEXEC), "memfd_create")),
      child_([&] {
        for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) dup2(printed_.get(), stream);
        answer_through(pipe[1], body);
      }) {
  close(pipe[1]);
}

std::string Apart::last_words() const {
  std::array<char, 400> start{};
  const ssize_t size = pread(printed_.get(), start.data(), start.size(), 0);
  std::vector<std::string> lines = split({start.data(), static_cast<std::size_t>(std::max(size, 0L))}, '\n');
  if (std::cmp_equal(size, start.size()) && lines.size() > 1) lines.back() = "...";
  std::erase_if(lines, [](const std::string& line) { return line.starts_with("---"); });
  return lines.empty() ? "" : fmt::format(", having printed \"{}\"", fmt::join(lines, " "));
}

Json Apart::hear(const std::string& cure) {
  const auto millis = static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(timeout_).count());
  std::string line;
  for (char next = 0; next != '\n'; line += next) {
    pollfd readable{answers_.get(), POLLIN, 0};
    if (poll(&readable, 1, millis) == 0)
      throw Trouble(fmt::format("the trial hung for {}{}", format_time(timeout_), last_words()), cure);
    if (read(answers_.get(), &next, 1) != 1) throw Trouble("the trial ended early" + last_words(), cure);
  }
  const Json answer = Json::parse(line);
  if (answer.contains("cause")) throw Trouble(answer.at("cause"), answer.value("cure", cure));
  return answer.at("said");
}

Findings find_apart(sennit::Duration timeout, const std::string& cure,
                    const std::function<Findings()>& check) try {
  return Apart(timeout, [&](const Apart::Say& say) { say(check()); }).hear(cure);
} catch (const Trouble& trouble) {
  return {{Verdict::fail, trouble.what(), trouble.cure}};
}

}  // namespace cli
