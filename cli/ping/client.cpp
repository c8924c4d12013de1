#include <fmt/format.h>

#include <thread>

#include "ping/causes.hpp"
#include "ping/knock.hpp"
#include "ping/protocol.hpp"
#include "support/failure.hpp"
#include "trial.hpp"

namespace cli {
namespace {

/// Each stage returns what it found, or throws a Trouble. It may count on those before it.
class Stages {
 public:
  Stages(std::string listener, sennit::Duration timeout)
      : listener_(std::move(listener)), timeout_(timeout) {}

  Finding resolve();
  Finding connect();
  Finding handshake();
  Finding link();
  Finding small() { return {.fact = trial_->small_messages()}; }
  Finding large() { return {.fact = trial_->large_message()}; }
  Finding read() { return {.fact = trial_->remote_read()}; }
  Finding way_back();

  [[nodiscard]] bool met() const { return !card_.is_null(); }

 private:
  Json ask(sennit::HandlerId question, const Json& request, sennit::Duration timeout);
  Trouble explain_control(sennit::Errc status);
  [[nodiscard]] bool dead_end(const std::string& place) const;

  std::string listener_;
  sennit::Duration timeout_;
  Logged control_{control_options()};
  sennit::Peer peer_{};
  Knock ends_;
  Json card_;
  std::optional<Trial> trial_;
};

Finding Stages::resolve() {
  const sennit::Result<sennit::Address> address = sennit::Address::resolve(listener_);
  if (address.status() == sennit::Errc::not_found)
    throw Trouble(std::string(address.status().message()), "check the name, or give the host's IP address");
  if (!address) throw Failure(Exit::bad_input, std::string(address.status().message()));
  if (!address->names_port()) throw Failure(Exit::bad_input, "name the listener as HOST:PORT");
  peer_ = control_->add_peer(*address).value();
  return {.fact = fmt::format("{} is {}", listener_, address->location())};
}

Finding Stages::connect() {
  // A script may have started both sides at once.
  const auto deadline = std::chrono::steady_clock::now() + timeout_;
  while ((ends_ = knock(listener_, timeout_)).error == ECONNREFUSED &&
         std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  if (ends_.error != 0) throw explain_fixed_port(listener_, ends_.error);
  return {.fact = fmt::format("{} accepts TCP connections from {}", listener_, ends_.own_ip)};
}

Trouble Stages::explain_control(sennit::Errc status) {
  const std::string other_port = "start `sennit ping --listen` at a free port, and name that";
  if (status == sennit::Errc::no_handler)
    return {"a Sennit program listens there, but not `sennit ping`", other_port};
  if (met()) return {"the listener has gone or has stopped answering", "start it again with a longer --wait"};
  // The library's refusals read `ADDRESS gave "CAUSE; CURE"`.
  std::string said = control_.reason_in("cannot reach");
  if (const std::size_t quote = said.find('"'); quote != std::string::npos)
    said = said.substr(quote + 1, said.find('"', quote + 1) - quote - 1);
  if (const std::size_t cure = said.find("; "); cure != std::string::npos)
    return {said.substr(0, cure), said.substr(cure + 2)};
  // With a job key, the handshake itself may fill a packet.
  if (status == sennit::Errc::timed_out && knock(listener_, timeout_, true).drops_large_packets)
    return {"connections are accepted, but something on the path drops large packets", kLowerMtu};
  return {"what listens there does not answer as Sennit does: it is another program, or it is stopped",
          other_port};
}

Json Stages::ask(sennit::HandlerId question, const Json& request, sennit::Duration timeout) {
  const std::string text = to_text(request);
  std::array<char, 4096> reply{};
  const sennit::Status accepted =
      control_->call(peer_, question, std::as_bytes(std::span(text)),
                     std::as_writable_bytes(std::span(reply)), {.timeout = timeout});
  const sennit::Completion done =
      accepted ? control_.finish() : sennit::Completion{.status = accepted.code()};
  if (done.status != sennit::Errc::ok) throw explain_control(done.status);
  return Json::parse(std::string_view(reply.data(), done.size));
}

Finding Stages::handshake() {
  card_ = ask(kGreet, {{"dialled", ends_.peer_ip}}, timeout_);
  return {.fact = fmt::format("it is Sennit {}, with the same protocol and job key",
                              card_.at("version").get<std::string>())};
}

bool Stages::dead_end(const std::string& place) const {
  const int error = offered_ip(place).empty() ? 0 : knock(place, timeout_).error;
  return error != 0 && error != EINVAL;  // That is for a link-local address, which lacks its interface here.
}

Finding Stages::link() {
  const char* whose = "the listener's host";
  const std::string place = sennit::Address::parse(card_.at("address").get<std::string>()).value().location();
  std::string link;
  try {
    link = trial_.emplace(sennit::EndpointOptions(), card_, timeout_).connect();
  } catch (const Trouble&) {
    const Obstacle obstacle = find_obstacle(place, ends_.peer_ip, timeout_);
    if (obstacle == Obstacle::none) throw;
    if (card_.at("behind_nat")) throw explain_nat(ends_.peer_ip, whose);
    throw explain_obstacle(obstacle, place, ends_.peer_ip, whose);
  }
  if (link == "tcp" && dead_end(place)) {
    return {
        Verdict::warn,
        fmt::format("a job would use tcp, but only after a wait: {} offers {} first, which does not answer",
                    whose, offered_ip(place)),
        "mend that network, or leave its interface out of SENNIT_INTERFACES there"};
  }
  const std::string fact = fmt::format("a job would use {}: {}", link, trial_->choice());
  if (link == "shm" || card_.at("boot") != boot_id()) return {.fact = fact};
  return {Verdict::warn, fact + ". Yet both sides are on one machine, where shm is faster",
          "run both as one user, in one network namespace or with one directory as SENNIT_RUN_DIR, and with "
          "shm in SENNIT_LINKS"};
}

/// In a job either side may speak first. The endpoint is a new one, so that no connection is there to be
/// reused.
Finding Stages::way_back() {
  trial_.reset();
  Logged own({.background_progress = true});
  const Json answer =
      ask(kDialBack,
          {{"address", own->address().to_string()}, {"ip", ends_.own_ip}, {"timeout", timeout_.count()}},
          4 * timeout_);
  if (answer.at("reached")) return {.fact = "the listener can open a connection to this host too"};
  if (const std::string source = answer.at("source"); !source.empty() && !is_own_ip(source))
    throw explain_nat(source, "this host");
  if (answer.at("obstacle") == Obstacle::none)
    throw Trouble("the listener can connect to this host, but its message did not arrive",
                  "run the ping the other way round");
  throw explain_obstacle(answer.at("obstacle"), own->address().location(), ends_.own_ip, "this host");
}

}  // namespace

bool ping(const std::string& listener, sennit::Duration timeout, Report& report) {
  constexpr std::array<std::pair<const char*, Finding (Stages::*)()>, 8> kStages{
      {{"resolve", &Stages::resolve},
       {"connect", &Stages::connect},
       {"handshake", &Stages::handshake},
       {"link", &Stages::link},
       {"small", &Stages::small},
       {"large", &Stages::large},
       {"read", &Stages::read},
       {"way back", &Stages::way_back}}};
  Stages stages(listener, timeout);
  for (const auto& [name, stage] : kStages) {
    try {
      report.add(name, (stages.*stage)());
    } catch (const Trouble& trouble) {
      report.add(name, Finding{Verdict::fail, trouble.what(), trouble.cure});
      break;
    } catch (const sennit::Error& error) {
      report.add(name, Finding{Verdict::fail, error.what(), "run `sennit doctor` on this host"});
      break;
    }
  }
  return stages.met();
}

}  // namespace cli
