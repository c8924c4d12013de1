#include "bench/meeting.hpp"

#include <fmt/format.h>

#include <optional>

#include "bench/process.hpp"
#include "bench/session.hpp"
#include "bench/sweep.hpp"
#include "support/failure.hpp"

namespace cli {
namespace {

/// Call this while handling `error`.
[[noreturn]] void explain(const sennit::Error& error, Exit code, std::string_view who) {
  if (!is_departure(error)) throw;
  throw Failure(code, fmt::format("lost {} before the end: {}", who, error.what()));
}

}  // namespace

Results measure_here(const Plan& plan) {
  std::optional<Session> session(std::in_place, "", plan.timeout);
  const sennit::Address address = session->address();
  Measurer follower([&] {
    Session own("", plan.timeout);
    own.dial(address).check();
    follow(own, plan.timeout);
  });
  try {
    session->accept().check();
    return lead(*session, plan);
  } catch (const sennit::Error& error) {
    // The follower may be about to say why it left.
    session.reset();
    const Watchdog watchdog(plan.timeout);
    follower.join();
    explain(error, Exit::failed, "a measuring process");
  }
}

Results measure_with(const std::string& listener, const Plan& plan, double wait) try {
  const auto address = sennit::Address::resolve(listener);
  if (!address) throw Failure(Exit::bad_input, fmt::format("--connect: {}", address.status().message()));
  Session session("", wait);
  fmt::print(stderr, "Connecting to {}, for up to {} s\n", address->location(), wait);
  if (!session.dial(*address)) {
    throw Failure(
        Exit::no_peer,
        fmt::format("no listener answered at {}. Check that `sennit bench --listen` runs there, that both "
                    "sides have the same SENNIT_KEY, and that no firewall is in the way",
                    listener));
  }
  return lead(session, plan);
} catch (const sennit::Error& error) {
  explain(error, Exit::no_peer, "the listener");
}

void serve_at(const std::string& port, double wait) try {
  Session session(port, wait);
  fmt::print(stderr, "Listening at {}, for up to {} s\n", session.address().location(), wait);
  if (!session.accept()) {
    throw Failure(Exit::no_peer,
                  fmt::format("no client came within {} s. Run `sennit bench --connect HOST:PORT` "
                              "with the same SENNIT_KEY, or raise --wait",
                              wait));
  }
  fmt::print(stderr, "Serving a client, which will have the results\n");
  follow(session, wait);
} catch (const sennit::Error& error) {
  explain(error, Exit::no_peer, "the client");
}

}  // namespace cli
