#include "support/node.hpp"

#include <malloc.h>
#include <netinet/in.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

// AddressSanitizer keeps freed memory for a while, which the tests of bounded memory would count.
extern "C" __attribute__((visibility("default"))) const char*
__asan_default_options() {  // NOLINT(clang-diagnostic-reserved-identifier)
  return "quarantine_size_mb=4";
}

namespace sennit::test {
namespace {

Endpoint open_endpoint(EndpointOptions options, const Settings& more = {}) {
  options.settings.insert(more.begin(), more.end());
  options.settings.emplace("SENNIT_INTERFACES", "lo");
  return Endpoint::open(options).value();
}

}  // namespace

bool has_rdma() { return std::filesystem::exists("/dev/infiniband"); }

bool emulated() { return std::getenv("TEST_IN_GUEST") != nullptr; }

std::vector<LinkCase> links_between_processes() {
  std::vector<LinkCase> links{
      {"shm", "shm", {{"SENNIT_LINKS", "shm"}}},
      {"shm_without_pull", "shm", {{"SENNIT_LINKS", "shm"}, {"SENNIT_SHM_PULL", "off"}}},
      {"tcp", "tcp", {{"SENNIT_LINKS", "tcp"}}},
      {"ofi_tcp", "ofi", {{"SENNIT_LINKS", "ofi"}, {"SENNIT_OFI_PROVIDER", "tcp"}}},
      {"ofi_rxd", "ofi", {{"SENNIT_LINKS", "ofi"}, {"SENNIT_OFI_PROVIDER", "udp;ofi_rxd"}}}};
  if (sanitized) links.pop_back();  // It differs only in the provider.
  if (const char* provider = std::getenv("TEST_OFI_PROVIDER"))
    links.push_back({"ofi_named", "ofi", {{"SENNIT_LINKS", "ofi"}, {"SENNIT_OFI_PROVIDER", provider}}});
  if (!has_rdma()) return links;
  links.push_back({"rc", "rc", {{"SENNIT_LINKS", "rc"}}});
  links.push_back({"ud", "ud", {{"SENNIT_LINKS", "ud"}}});
  return links;
}

std::vector<LinkCase> links_named(std::initializer_list<std::string_view> names) {
  std::vector<LinkCase> links = links_between_processes();
  std::erase_if(links, [&](const LinkCase& each) { return std::ranges::count(names, each.name) == 0; });
  return links;
}

std::vector<LinkCase> links_without_pull() {
  std::vector<LinkCase> links = links_between_processes();
  std::erase_if(links, [](const LinkCase& each) { return each.name == "shm"; });
  return links;
}

std::vector<LinkCase> all_links() {
  std::vector<LinkCase> links = links_between_processes();
  links.push_back({"self", "self", {{"SENNIT_LINKS", "shm,tcp"}}});
  return links;
}

Node::Node(Settings settings, const Settings& more)
    : Endpoint(open_endpoint({.settings = std::move(settings)}, more)) {}

Node::Node(EndpointOptions options) : Endpoint(open_endpoint(std::move(options))) {}

void Node::turn(Duration timeout) {
  std::array<Completion, 64> scratch;
  for (const Completion& done : timeout > Duration::zero() ? wait(scratch, timeout) : poll(scratch)) {
    (done.context != nullptr ? static_cast<Op*>(done.context)->completions : strays).push_back(done);
  }
}

void Nodes::turn() {
  for (Node& node : nodes_) node.turn();
}

void Nodes::until(const std::function<bool()>& condition) {
  for (const auto deadline = Clock::now() + patience; !condition(); turn()) {
    if (Clock::now() > deadline) throw std::runtime_error("what the test waited for did not happen");
  }
}

void Nodes::run_for(Duration span) {
  until([end = Clock::now() + span] { return Clock::now() >= end; });
}

Completion Nodes::await(const Op& op) {
  until([&] { return op.done(); });
  EXPECT_EQ(op.completions.size(), 1U);
  return op.completions.front();
}

Status Nodes::insist(const std::function<Status()>& call) {
  Status status;
  until([&] { return (status = call()) != Errc::busy; });
  return status;
}

void allow_many_endpoints() { setenv("PSM3_MULTI_EP", "1", 1); }

PairTest::PairTest(const Settings& more)
    : a((allow_many_endpoints(), add(GetParam().settings, more))),
      b(GetParam().link == "self" ? a : add(GetParam().settings, more)),
      to_b(a.add_peer(b.address()).value()),
      to_a(b.add_peer(a.address()).value()) {}

void PairTest::TearDown() {
  if (const std::string_view link = a.link_to(to_b); !link.empty()) {
    EXPECT_EQ(link, GetParam().link);
  }
  for (Node* node : {&a, &b}) {
    EXPECT_EQ(node->strays.size(), 0U);
    // The test's buffers have gone, and nobody polls the other side.
    (void)node->close(Duration::zero());
  }
}

void PairTest::connect() {
  constexpr std::uint64_t tag = ~0ULL;
  for (const auto& [from, to, peer] : {std::tuple(&a, &b, to_b), std::tuple(&b, &a, to_a)}) {
    Op received;
    ASSERT_OK(to->receive(any_peer, tag, MutableBytes(), {.context = &received}));
    ASSERT_OK(from->inject(peer, tag, {}));
    ASSERT_OK(await(received).status);
  }
}

void PairTest::settle() {
  constexpr std::uint64_t tag = ~0ULL - 1;
  Op received;
  ASSERT_OK(b.receive(to_a, tag, MutableBytes(), {.context = &received}));
  ASSERT_OK(insist([&] { return a.inject(to_b, tag, {}); }));
  ASSERT_OK(await(received).status);
}

bool PairTest::ends_without_b(const Op& op, Duration span) {
  for (const auto end = Clock::now() + span; !op.done() && Clock::now() < end;) a.turn(1ms);
  return op.done();
}

std::string stderr_of(const std::function<void()>& action) {
  testing::internal::CaptureStderr();
  action();
  return testing::internal::GetCapturedStderr();
}

std::string free_port() {
  // A socket that is bound and does not listen shares its port with one that does.
  const int holder = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const int on = 1;
  sockaddr_in address{
      .sin_family = AF_INET, .sin_port = 0, .sin_addr = {htonl(INADDR_LOOPBACK)}, .sin_zero = {}};
  socklen_t size = sizeof address;
  auto* const any = reinterpret_cast<sockaddr*>(&address);
  if (setsockopt(holder, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 || bind(holder, any, size) != 0 ||
      getsockname(holder, any, &size) != 0)
    throw std::runtime_error("no free port");
  return "127.0.0.1:" + std::to_string(ntohs(address.sin_port));
}

std::size_t resident_bytes() {
  std::size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * static_cast<std::size_t>(getpagesize());
}

std::ptrdiff_t entries_of(const char* directory) {
  return std::distance(std::filesystem::directory_iterator(directory), {});
}

std::size_t heap_bytes() {
#if __GLIBC_PREREQ(2, 33)
  const struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
#else
  const struct mallinfo heap = mallinfo();
  return std::size_t{static_cast<unsigned>(heap.uordblks)} + static_cast<unsigned>(heap.hblkhd);
#endif
}

Duration cpu_time() {
  timespec time{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec);
}

}  // namespace sennit::test
