#pragma once

#include <optional>
#include <sennit/sennit.hpp>

#include "support/printing.hpp"

namespace cli {

/// The processes of one `sennit check`. They talk over shm and tcp alone, since the other links are on trial.
class Job {
 public:
  /// Through the launcher's PMI or PMIx.
  static Job launched();
  /// At a port. Whichever process can listen there first is rank 0.
  static Job meeting_at(const std::string& port, std::size_t size, sennit::Duration wait);

  [[nodiscard]] std::size_t rank() const { return rank_; }
  [[nodiscard]] std::size_t size() const { return peers_.size(); }

  /// These throw a Failure if the other rank has gone.
  void send(std::size_t to, const Json& value);
  std::optional<Json> receive(std::size_t from, sennit::Duration timeout);
  /// Every rank's value at rank 0, and nothing at the others.
  std::vector<Json> gather(const Json& own);
  /// Rank 0's.
  Json broadcast(const Json& value);

 private:
  explicit Job(sennit::Endpoint endpoint) : endpoint_(std::move(endpoint)) {}
  void add_peers(const std::vector<std::string>& addresses);
  sennit::Completion finish();

  sennit::Endpoint endpoint_;
  std::vector<sennit::Peer> peers_;
  std::size_t rank_ = 0;
};

}  // namespace cli
