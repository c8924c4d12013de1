#pragma once

// Real traffic between two endpoints that are set up as a job's would be. `ping` and `doctor` both judge by
// it.

#include <mutex>
#include <sennit/sennit.hpp>

#include "support/findings.hpp"

namespace cli {

/// An endpoint whose log is kept, because that has the causes of its failures.
class Logged {
 public:
  /// Throws sennit::Error.
  explicit Logged(sennit::EndpointOptions options);

  sennit::Endpoint* operator->() { return &endpoint_; }
  /// What follows the last line's first ": ", among the lines that have `text`. Empty if there is none.
  std::string reason_in(std::string_view text);
  /// The last line about a failure, or else the description of `status`.
  std::string cause_of(sennit::Errc status);
  bool warned_of(std::string_view text);
  /// Waits for the one operation that is under way.
  sennit::Completion finish();
  /// Without waiting for a peer that cannot be reached.
  ~Logged() { (void)endpoint_.close(std::chrono::milliseconds(200)); }

 private:
  sennit::EndpointOptions keeping_log(sennit::EndpointOptions options);

  std::mutex mutex_;
  std::vector<std::pair<sennit::LogLevel, std::string>> lines_;
  sennit::Endpoint endpoint_;
};

/// The passive side. It serves while `endpoint` makes progress.
class Echo {
 public:
  explicit Echo(sennit::EndpointOptions options);

  /// For a Trial. It holds the endpoint's address, and so is not to be shown.
  [[nodiscard]] const Json& card() const { return card_; }

  std::vector<std::byte> readable;
  Logged endpoint;

 private:
  Json card_;
};

/// The active side. Each step returns what it found, or throws a Trouble.
class Trial {
 public:
  Trial(sennit::EndpointOptions options, const Json& card, sennit::Duration timeout);

  /// The name of the link.
  std::string connect();
  /// Why it was that link and no better one.
  std::string choice();
  std::string small_messages();
  std::string large_message();
  std::string remote_read();

 private:
  void echo(std::size_t size, const std::string& cure_for_silence);
  void expect(const std::vector<std::byte>& arrived, const std::string& cure_for_silence);

  Logged endpoint_;
  sennit::Peer peer_;
  sennit::Key key_;
  sennit::Duration timeout_;
};

inline constexpr const char* kLowerMtu =
    "lower the MTU on both hosts to what the switches take (`ip link set DEVICE mtu 1280` will tell)";

/// "1.25 ms".
std::string format_time(sennit::Duration time);

}  // namespace cli
