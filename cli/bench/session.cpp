#include "bench/session.hpp"

#include <fmt/format.h>

#include "support/failure.hpp"

namespace cli {
namespace {

constexpr std::uint64_t kHelloTag = 0x62656e6368;  // "bench"
constexpr std::uint64_t kControlTag = kHelloTag + 1;

sennit::Endpoint open_control(const std::string& listen, double wait) {
  auto endpoint = sennit::Endpoint::open(
      {.settings = {{"SENNIT_CONNECT_TIMEOUT", fmt::format("{:f}", wait)}, {"SENNIT_CLOSE_TIMEOUT", "1s"}},
       .listen = listen});
  if (!endpoint) throw Failure(Exit::bad_input, std::string(endpoint.status().message()));
  return std::move(endpoint).value();
}

}  // namespace

bool is_departure(const sennit::Error& error) {
  using enum sennit::Errc;
  return error.code() == peer_closed || error.code() == peer_died || error.code() == peer_unreachable;
}

Session::Session(const std::string& listen, double wait)
    : wait_(std::chrono::duration_cast<sennit::Duration>(std::chrono::duration<double>(wait))),
      endpoint_(open_control(listen, wait)) {}

sennit::Status Session::dial(const sennit::Address& address) {
  const sennit::Peer peer = endpoint_.add_peer(address).value();
  endpoint_.send(peer, kHelloTag, sennit::Bytes(), {.level = sennit::Level::delivered, .timeout = wait_})
      .check();
  return meet();
}

sennit::Status Session::accept() {
  endpoint_.receive(sennit::any_peer, kHelloTag, sennit::MutableBytes(), {.timeout = wait_}).check();
  return meet();
}

sennit::Status Session::meet() {
  std::array<sennit::Completion, 1> hello;
  while (endpoint_.wait(hello).empty()) {
  }
  if (hello[0].status != sennit::Errc::ok) return hello[0].status;
  peer_ = hello[0].peer;
  return endpoint_.watch(peer_);
}

std::string Session::exchange_text(std::string_view mine) {
  const std::vector<std::byte> theirs = trade(std::as_bytes(std::span(mine)), {});
  return {reinterpret_cast<const char*>(theirs.data()), theirs.size()};
}

void Session::check_alive() {
  std::array<sennit::Completion, 1> scratch;
  for (const sennit::Completion& ended : endpoint_.poll(scratch)) sennit::Status(ended.status).check();
}

std::vector<std::byte> Session::trade(bench::ConstBytes mine, const bench::Idle& idle) {
  endpoint_.receive(peer_, kControlTag, inbox_).check();
  endpoint_.inject(peer_, kControlTag, mine).check();
  std::array<sennit::Completion, 1> ended;
  while (endpoint_.poll(ended).empty()) {
    if (idle) idle();
  }
  sennit::Status(ended[0].status).check();
  return {inbox_.data(), inbox_.data() + ended[0].size};
}

}  // namespace cli
