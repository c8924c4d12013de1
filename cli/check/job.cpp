#include "check/job.hpp"

#include <fmt/format.h>

#ifndef SENNIT_WITHOUT_SHMEM
#include <shmem.h>
#endif

#include "support/failure.hpp"

namespace cli {
namespace {

constexpr std::uint64_t kSizeTag = 1;
constexpr std::uint64_t kTextTag = 2;
constexpr const char* kJobLinks = "shm,tcp";

sennit::Result<sennit::Endpoint> open_for_job(const std::string& listen, sennit::Duration wait) {
  return sennit::Endpoint::open(
      {.settings = {{"SENNIT_LINKS", kJobLinks},
                    {"SENNIT_STALL_WARNING", "inf"},
                    {"SENNIT_CLOSE_TIMEOUT", "10s"},
                    {"SENNIT_CONNECT_TIMEOUT", fmt::format("{}ms", wait / std::chrono::milliseconds(1))}},
       .listen = listen});
}

sennit::Endpoint or_bad_input(sennit::Result<sennit::Endpoint> opened) {
  if (!opened) throw Failure(Exit::bad_input, std::string(opened.status().message()));
  return std::move(opened).value();
}

void expect_contact(const sennit::Status& status, std::size_t rank) {
  if (!status)
    throw Failure(Exit::no_peer, fmt::format("lost contact with rank {}: {}", rank, status.message()));
}

#ifdef SENNIT_WITHOUT_SHMEM
std::vector<std::string> gather_by_launcher(const sennit::Address& /*own*/) {
  throw Failure(Exit::bad_input,
                "Sennit was built without OpenSHMEM, which talks to the launcher; give --meet");
}
#else
/// OpenSHMEM knows the launchers.
std::vector<std::string> gather_by_launcher(const sennit::Address& own) {
  const char* const chosen = std::getenv("SENNIT_LINKS");
  const std::string links = chosen != nullptr ? chosen : "";
  setenv("SENNIT_LINKS", kJobLinks, 1);
  shmem_init();
  setenv("SENNIT_LINKS", links.c_str(), 1);
  const auto count = static_cast<std::size_t>(shmem_n_pes());
  const std::span all(static_cast<std::byte*>(shmem_malloc((count + 1) * own.size)), (count + 1) * own.size);
  std::ranges::copy(own.bytes(), all.last(own.size).begin());
  shmem_fcollectmem(SHMEM_TEAM_WORLD, all.data(), all.last(own.size).data(), own.size);
  std::vector<std::string> addresses;
  while (addresses.size() < count)
    addresses.push_back(
        sennit::Address::from_bytes(all.subspan(addresses.size() * own.size, own.size)).value().to_string());
  shmem_finalize();
  return addresses;
}
#endif

}  // namespace

Job Job::launched() {
  Job job(or_bad_input(open_for_job("", std::chrono::seconds(30))));
  job.add_peers(gather_by_launcher(job.endpoint_.address()));
  return job;
}

Job Job::meeting_at(const std::string& port, std::size_t size, sennit::Duration wait) {
  sennit::Result<sennit::Endpoint> listening = open_for_job(port, wait);
  if (listening.status() == sennit::Errc::invalid_argument && std::getenv("SENNIT_KEY") == nullptr)
    throw Failure(Exit::bad_input, std::string(listening.status().message()));
  const bool first = listening.ok();
  Job job(or_bad_input(first ? std::move(listening) : open_for_job("", wait)));
  sennit::Endpoint& endpoint = job.endpoint_;
  std::vector<std::string> addresses{endpoint.address().to_string()};
  if (first) {
    job.peers_ = {sennit::any_peer};
    for (std::array<char, 256> text{}; addresses.size() < size;) {
      endpoint.receive(sennit::any_peer, 0, std::as_writable_bytes(std::span(text)), {.timeout = wait})
          .check();
      const sennit::Completion came = job.finish();
      if (came.status != sennit::Errc::ok)
        throw Failure(Exit::no_peer,
                      fmt::format("only {} of {} ranks have come to {}", addresses.size(), size, port));
      addresses.emplace_back(text.data(), came.size);
      job.peers_.push_back(came.peer);
    }
  } else {
    const sennit::Result<sennit::Address> address = sennit::Address::resolve(port);
    if (!address) throw Failure(Exit::bad_input, fmt::format("--meet: {}", address.status().message()));
    job.rank_ = 1;
    job.peers_ = {endpoint.add_peer(*address).value()};
    expect_contact(endpoint.inject(job.peers_[0], 0, std::as_bytes(std::span(addresses[0]))), 0);
  }
  job.add_peers(job.broadcast(addresses));
  return job;
}

void Job::add_peers(const std::vector<std::string>& addresses) {
  peers_.clear();
  for (const std::string& text : addresses) {
    if (text == endpoint_.address().to_string()) rank_ = peers_.size();
    peers_.push_back(endpoint_.add_peer(sennit::Address::parse(text).value()).value());
  }
}

sennit::Completion Job::finish() {
  std::array<sennit::Completion, 1> done;
  while (endpoint_.wait(done).empty()) {
  }
  return done[0];
}

void Job::send(std::size_t to, const Json& value) {
  const std::string text = to_text(value);
  const std::uint64_t size = text.size();
  for (const auto& [tag, bytes] :
       {std::pair<std::uint64_t, sennit::Bytes>(kSizeTag, std::as_bytes(std::span(&size, 1))),
        std::pair<std::uint64_t, sennit::Bytes>(kTextTag, std::as_bytes(std::span(text)))}) {
    expect_contact(endpoint_.send(peers_[to], tag, bytes), to);
    expect_contact(finish().status, to);
  }
}

std::optional<Json> Job::receive(std::size_t from, sennit::Duration timeout) {
  std::uint64_t size = 0;
  expect_contact(endpoint_.receive(peers_[from], kSizeTag, std::as_writable_bytes(std::span(&size, 1)),
                                   {.timeout = timeout}),
                 from);
  const sennit::Errc status = finish().status;
  if (status == sennit::Errc::timed_out) return std::nullopt;
  expect_contact(status, from);
  std::string text(size, ' ');
  expect_contact(endpoint_.receive(peers_[from], kTextTag, std::as_writable_bytes(std::span(text))), from);
  expect_contact(finish().status, from);
  return Json::parse(text);
}

std::vector<Json> Job::gather(const Json& own) {
  if (rank_ != 0) send(0, own);
  std::vector<Json> all;
  while (rank_ == 0 && all.size() < size())
    all.push_back(all.empty() ? own : receive(all.size(), sennit::forever).value());
  return all;
}

Json Job::broadcast(const Json& value) {
  if (rank_ != 0) return receive(0, sennit::forever).value();
  for (std::size_t to = 1; to < size(); ++to) send(to, value);
  return value;
}

}  // namespace cli
