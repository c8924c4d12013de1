#include <fmt/format.h>

#include "ping/causes.hpp"
#include "ping/knock.hpp"
#include "ping/protocol.hpp"
#include "support/failure.hpp"
#include "trial.hpp"

namespace cli {
namespace {

void show_refusals(sennit::LogLevel level, std::string_view line) {
  // A client's bare connection is turned away too, and is no news.
  const bool refusal = line.starts_with("turned away") && !line.ends_with("does not speak Sennit's protocol");
  if (refusal || level <= sennit::LogLevel::warn) remark(std::string(line));
}

Json request_of(const sennit::ActiveMessage& call) {
  return Json::parse(std::string_view(reinterpret_cast<const char*>(call.bytes.data()), call.bytes.size()));
}

/// Where a peer's connection seems to come from. Empty if it has none over TCP.
std::string source_of(Logged& endpoint, sennit::Peer peer) {
  for (const sennit::Snapshot all = endpoint->snapshot().value(); const sennit::PeerState& each : all.peers) {
    if (each.peer == peer && !each.rails.empty()) return host_of(each.rails[0].route + ':');
  }
  return "";
}

Json dial_back(Logged& job, const Json& request) {
  const sennit::Address address = sennit::Address::parse(request.at("address").get<std::string>()).value();
  const sennit::Duration timeout = std::min<sennit::Duration>(
      sennit::Duration(request.at("timeout").get<std::int64_t>()), std::chrono::minutes(1));
  const sennit::SendOptions options{.level = sennit::Level::delivered, .timeout = timeout};
  if (job->send(job->add_peer(address).value(), sennit::untagged, sennit::Bytes(), options) &&
      job.finish().status == sennit::Errc::ok)
    return {{"reached", true}};
  return {{"reached", false}, {"obstacle", find_obstacle(address.location(), request.at("ip"), timeout)}};
}

}  // namespace

void serve_ping(const std::string& port, sennit::Duration wait) {
  sennit::EndpointOptions options = control_options();
  options.peer_events = true;
  options.listen = port;
  options.log = show_refusals;
  Logged control(options);
  Echo echo({.background_progress = true, .log = show_refusals});

  std::optional<sennit::Peer> client;
  const auto answer = [&](const sennit::ActiveMessage& call, const Json& reply) {
    const std::string text = to_text(reply);
    (void)control->reply(call.ticket, std::as_bytes(std::span(text)));
  };
  const auto greet = [&](sennit::ActiveMessage& call) {
    client = call.peer;
    remark("serving a client, which will have the results");
    Json card = echo.card();
    const Json request = request_of(call);
    card.update({{"version", sennit::version()},
                 {"boot", boot_id()},
                 {"behind_nat", !is_own_ip(request.at("dialled"))}});
    answer(call, card);
  };
  const auto dial = [&](sennit::ActiveMessage& call) {
    Json reply = dial_back(echo.endpoint, request_of(call));
    reply["source"] = source_of(control, call.peer);
    answer(call, reply);
  };
  control->set_handler(kGreet, greet).check();
  control->set_handler(kDialBack, dial).check();

  remark(fmt::format("listening at {}, for up to {}", control->address().location(), format_time(wait)));
  const auto deadline = std::chrono::steady_clock::now() + wait;
  std::array<sennit::Completion, 1> events;
  for (auto left = wait; left > sennit::Duration::zero();
       left = deadline - std::chrono::steady_clock::now()) {
    for (const sennit::Completion& event : control->wait(events, left)) {
      if (event.operation == sennit::Operation::peer_left && event.peer == client) return;
    }
  }
  throw Failure(
      Exit::no_peer,
      client ? "the client has not finished; raise --wait"
             : "no client got through. Run `sennit ping HOST:PORT` on the other host, or raise --wait");
}

}  // namespace cli
