#pragma once

#include <rdma/fi_eq.h>

#include <atomic>

#include "completion/waitable.hpp"

namespace sennit::provider {

/// A completion as libfabric has it. Each CQ format is a prefix of `tagged`.
struct Entry {
  fi_cq_tagged_entry tagged{};
  std::size_t cut = 0;
  Errc status = Errc::ok;
  fi_addr_t source = FI_ADDR_NOTAVAIL;
  std::unique_ptr<Address> unknown{};  ///< For FI_SOURCE_ERR: a source that the address vector lacks.
};

/// Hands an endpoint's completions straight to the reader, and keeps only those that cannot go yet: errors,
/// what is behind them, and what turned up while another queue was being read. So it cannot overrun.
class CompletionQueue final : public Object<CompletionQueue, fid_cq, FI_CLASS_CQ>, public Waitable {
 public:
  CompletionQueue(std::shared_ptr<Shared> domain, fi_cq_format format, void* context);

  using Waitable::control;
  int in_use() { return endpoints.in_use("completion queue"); }

  void keep(Entry entry);
  [[nodiscard]] std::size_t kept() const { return kept_.size() - first_kept_; }

 private:
  template <typename Format>
  static fi_ops_cq table;

  template <typename Format>
  static ssize_t read(fid_cq* handle, void* buffer, std::size_t count);
  ssize_t stop_at(const Completion& failure, std::span<const Completion> ended);
  template <typename Format>
  ssize_t read_from(void* buffer, std::size_t count, fi_addr_t* sources);
  template <typename Format>
  ssize_t wait(void* buffer, std::size_t count, const void* condition, int timeout);
  template <typename Format>
  ssize_t wait_from(void* buffer, std::size_t count, fi_addr_t* sources, const void* condition, int timeout);
  ssize_t read_error(fi_cq_err_entry* error, std::uint64_t flags);
  int signal();
  /// These two need one to be kept.
  [[nodiscard]] const Entry& first() const { return kept_[first_kept_]; }
  void drop_first();
  bool has_news() override { return !kept_.empty() || signalled_; }

  std::vector<Entry> kept_;
  std::size_t first_kept_ = 0;
  Address last_unknown_;
  std::atomic<bool> signalled_{false};
};

}  // namespace sennit::provider
