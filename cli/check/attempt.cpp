#include "check/attempt.hpp"

#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "check/steps.hpp"
#include "measure/patterns/one_way.hpp"
#include "support/child.hpp"
#include "support/error.hpp"
#include "support/text.hpp"
#include "trial.hpp"

namespace cli {
namespace {

using Clock = std::chrono::steady_clock;

constexpr const char* kOtherStopped = "the other end has stopped";

void say(int socket, const Json& message) {
  const std::string text = to_text(message);
  ::send(socket, text.data(), text.size(), MSG_NOSIGNAL);
}

/// Null at the socket's end. Nothing if there is no message yet.
std::optional<Json> hear(int socket) {
  std::array<char, 32 << 10> text;
  const ssize_t size = recv(socket, text.data(), text.size(), MSG_DONTWAIT);
  if (size < 0 && errno == EAGAIN) return std::nullopt;
  return size > 0 ? Json::parse(text.data(), text.data() + size) : Json();
}

/// The two children trade through their parents.
bench::Control control_through(int socket) {
  return bench::Control([socket](bench::ConstBytes mine, const bench::Idle& idle) {
    say(socket, {{"trade", std::vector(mine.begin(), mine.end())}});
    std::optional<Json> theirs;
    while (!(theirs = hear(socket))) idle ? idle() : void(usleep(100));
    if (theirs->is_null()) throw std::runtime_error(kOtherStopped);
    return theirs->at("trade").get<std::vector<std::byte>>();
  });
}

void take_steps(int socket, const Route& route, bool leader, double seconds) try {
  setenv("SENNIT_LINKS", route.link.c_str(), 1);
  setenv("SENNIT_LOG", "info", 1);
  if (!route.port.empty()) setenv("SENNIT_RDMA_DEVICE", route.port.c_str(), 1);
  const bench::Control control = control_through(socket);
  // It is never closed, since after a failure that may hang.
  auto& transport = *new bench::ApiTransport();
  transport.connect(control);
  transport.watch_peer();
  const End end{{leader, control}, transport, seconds};
  bench::greet(transport, end.side);
  const bool whole = route.port.empty();
  for (const std::span steps : {whole ? speed_steps() : speed_steps().first(2),
                                promise_steps().first(whole ? promise_steps().size() : 0)}) {
    for (const Step& step : steps) {
      say(socket, {{"begun", step.name}});
      Json result = step.take(end);
      if (step.unit != nullptr) result["unit"] = step.unit;
      say(socket, {{step.unit != nullptr ? "figure" : "kept", result}});
    }
  }
  if (!whole) control.barrier([] {});
} catch (const std::exception& error) {
  say(socket, {{"failure", error.what()}});
}

std::vector<std::string> last_lines(const bench::Fd& file) {
  std::array<char, 4096> text{};
  const off_t start = std::max<off_t>(lseek(file.get(), 0, SEEK_END) - std::ssize(text), 0);
  return split({text.data(),
                static_cast<std::size_t>(std::max(pread(file.get(), text.data(), text.size(), start), 0L))},
               '\n');
}

}  // namespace

Json attempt(Job& job, const Route& route, double seconds, sennit::Duration timeout) {
  const bool leader = route.ranks[0] == job.rank();
  const std::size_t other = route.ranks[leader ? 1 : 0];
  std::array<int, 2> ends{};
  bench::check_system(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()), "socketpair");
  const bench::Fd socket(ends[0]);
  const bench::Fd printed(bench::check_system(memfd_create("printed", MFD_CLOEXEC), "memfd_create"));
  std::optional<Child> child(std::in_place, [&] {
    for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) dup2(printed.get(), stream);
    take_steps(ends[1], route, leader, seconds);
    say(ends[1], {{"done", true}});
  });
  close(ends[1]);

  Json result{{"figures", Json::object()}, {"promises", Json::array()}};
  std::string step = "connecting";
  bool other_has_ended = false;
  std::string if_late = "it has hung for " + format_time(timeout);
  const auto end_child = [&](const std::string& why) {
    if (!why.empty()) result["failure"] = fmt::format("{}: {}", step, why);
    child.reset();
    job.send(other, !why.empty());
  };
  for (Clock::time_point deadline = Clock::now() + timeout; child || !other_has_ended;) {
    if (other_has_ended) {
      usleep(1000);
    } else if (const std::optional<Json> theirs = job.receive(other, std::chrono::milliseconds(2))) {
      other_has_ended = theirs->is_boolean();  // Whether it has failed.
      if (*theirs == true) {
        deadline = Clock::now() + std::chrono::seconds(1);
        if_late = kOtherStopped;
      }
      other_has_ended ? void(shutdown(socket.get(), SHUT_WR)) : say(socket.get(), *theirs);
    }
    for (std::optional<Json> own; child && (own = hear(socket.get()));) {
      if (own->is_null()) {
        end_child(!leader && step == promise_steps().back().name ? "" : "the process has crashed");
      } else if (own->contains("trade")) {
        job.send(other, *own);
      } else if (own->contains("begun")) {
        step = own->at("begun");
        deadline = Clock::now() + timeout +
                   std::chrono::ceil<sennit::Duration>(std::chrono::duration<double>(3 * seconds));
      } else if (own->contains("figure")) {
        result["figures"][step] = own->at("figure");
      } else if (own->contains("kept")) {
        result["promises"].push_back(step);
      } else {
        end_child(own->value("failure", ""));
      }
    }
    if (child && Clock::now() > deadline) end_child(if_late);
  }
  result["log"] = last_lines(printed);
  return result;
}

}  // namespace cli
