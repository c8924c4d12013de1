#pragma once

#include <array>
#include <functional>
#include <list>

#include "support/data.hpp"

namespace sennit::test {

using Settings = std::map<std::string, std::string>;

/// The context of an operation, which gathers its completions.
struct Op {
  std::vector<Completion> completions;

  [[nodiscard]] bool done() const { return !completions.empty(); }
};

/// One way for two endpoints to talk.
struct LinkCase {
  std::string name;
  std::string link;
  Settings settings;

  friend void PrintTo(const LinkCase& it, std::ostream* out) { *out << it.name; }
};
/// With "self" or without.
std::vector<LinkCase> all_links();
std::vector<LinkCase> links_between_processes();
/// Those on which a receiver cannot read a sender's ordinary memory.
std::vector<LinkCase> links_without_pull();
/// Those of them that this host has.
std::vector<LinkCase> links_named(std::initializer_list<std::string_view> names);
/// Whether `rc` and `ud` are among them.
bool has_rdma();
/// Whether this is the machine of tests/rdma/guest, which is some twenty times slower.
bool emulated();

/// An endpoint whose contexts are Ops.
class Node : public Endpoint {
 public:
  explicit Node(Settings settings = {}, const Settings& more = {});
  explicit Node(EndpointOptions options);

  /// Polls once, or waits, and files the completions.
  void turn(Duration timeout = Duration::zero());

  std::vector<Completion> strays;  ///< Completions without a context.
};

/// The nodes of this process, polled in turn.
class Nodes {
 public:
  Node& add(Settings settings = {}, const Settings& more = {}) {
    return nodes_.emplace_back(std::move(settings), more);
  }

  Node& add_with(EndpointOptions options) { return nodes_.emplace_back(std::move(options)); }

  void turn();
  /// Throws if that takes longer than `patience`.
  void until(const std::function<bool()>& condition);
  void run_for(Duration span);
  /// The one completion of an operation.
  Completion await(const Op& op);
  /// Repeats a call for as long as it is busy.
  Status insist(const std::function<Status()>& call);

 private:
  std::list<Node> nodes_;
};

/// Before a process opens the first of several. Over psm3 it otherwise has only one.
void allow_many_endpoints();

/// Two endpoints in this process. On the self link they are the same one.
class PairTest : public testing::TestWithParam<LinkCase>, protected Nodes {
 protected:
  explicit PairTest(const Settings& more = {});
  void TearDown() override;

  /// Exchanges a message each way, so that what follows does not depend on wire-up.
  void connect();
  /// Returns once `b` has everything that `a` has sent, as expected or unexpected messages.
  void settle();
  /// Polls only `a`.
  bool ends_without_b(const Op& op, Duration span);

  Node& a;
  Node& b;
  Peer to_b;
  Peer to_a;
};

#define ON_LINKS(suite, links)                                \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::ValuesIn(links), \
                           [](const auto& each) { return each.param.name; })

/// "127.0.0.1:PORT". Until this process ends, the kernel gives that port to nobody who does not name it.
std::string free_port();

std::string stderr_of(const std::function<void()>& action);

/// Resident memory, in bytes.
std::size_t resident_bytes();
std::ptrdiff_t entries_of(const char* directory);
/// Bytes that malloc has handed out, or 0 under a sanitizer.
std::size_t heap_bytes();
/// CPU time of all of this process's threads.
Duration cpu_time();

}  // namespace sennit::test
