// `sennit ping`.

#include "ping/protocol.hpp"
#include "preflight.hpp"
#include "subcommands.hpp"
#include "support/failure.hpp"
#include "support/seconds.hpp"

namespace cli {
namespace {

constexpr const char* kPingFooter =
    R"(The stages are: resolve, connect, handshake, link, small and large message, remote read, and the way back. The
first that fails is given its cause and a cure. Give each side the settings that your job has there. Off
loopback a listener needs a job key: any long random text, the same on both sides.

Examples:
  SENNIT_KEY=... sennit ping --listen :7000    on node1
  SENNIT_KEY=... sennit ping node1:7000        on node2

Exit codes: 0 success, 1 a stage after the handshake failed, 2 a bad option or setting,
3 the other side was not reached.)";

struct PingOptions {
  std::string listener, listen;
  sennit::Duration timeout = std::chrono::seconds(5);
  sennit::Duration wait = std::chrono::minutes(5);
  bool json = false;
};

void run_ping(PingOptions options) try {
  for (std::string* place : {&options.listener, &options.listen})
    std::erase_if(*place, [](unsigned char c) { return std::isspace(c); });
  refuse_bad_settings();
  if (options.listener.empty() == options.listen.empty())
    throw Failure(Exit::bad_input,
                  "run `sennit ping --listen :PORT` on one host, and `sennit ping HOST:PORT` on the other");
  if (!options.listen.empty()) {
    if (options.json)
      throw Failure(Exit::bad_input, "--json does not go with --listen: the other side reports");
    if (options.listen.find_first_not_of("0123456789") == std::string::npos) options.listen.insert(0, 1, ':');
    return serve_ping(options.listen, options.wait);
  }
  warn_of_mistyped_settings();
  Report report(options.json);
  const bool met = ping(options.listener, options.timeout, report);
  if (!report.finish()) std::exit(static_cast<int>(met ? Exit::failed : Exit::no_peer));
} catch (const sennit::Error& error) {
  throw Failure(error.code() == sennit::Errc::invalid_argument ? Exit::bad_input : Exit::failed,
                error.what());
}

}  // namespace

void add_ping(CLI::App& app) {
  const auto options = std::make_shared<PingOptions>();
  CLI::App& ping = *app.add_subcommand("ping", "Test the path between two hosts, stage by stage");
  ping.footer(kPingFooter);
  ping.add_option("LISTENER", options->listener, "Where the other side listens")->type_name("HOST:PORT");
  ping.add_option("--listen", options->listen, "Serve one ping, and exit")->type_name("[HOST]:PORT");
  add_seconds(ping, "--timeout", options->timeout, "How long each stage may take");
  add_seconds(ping, "--wait", options->wait, "How long to listen");
  ping.add_flag("--json", options->json, "Print JSON");
  ping.callback([=] { run_ping(*options); });
}

}  // namespace cli
