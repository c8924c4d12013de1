#pragma once

#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_tagged.h>

#include <array>
#include <vector>

#include "fabric/owned.hpp"
#include "measure/transport.hpp"
#include "measure/work.hpp"

namespace bench {

/// A Transport over a libfabric endpoint. The timed calls are inline so that the benchmark adds little.
class FabricEndpoint {
 public:
  class Window;

  FabricEndpoint(fi_info& info, std::size_t most_pending, std::size_t most_peers);

  /// Trades addresses with the endpoint on which the other process calls this. Later sends go there.
  void connect(const Control& control);

  void send(ConstBytes message, std::uint64_t tag = kTag) {
    if (message.size() <= inject_size_) {
      retry("fi_tinject",
            [&] { return fi_tinject(endpoint_.get(), message.data(), message.size(), peer_, tag); });
      return;
    }
    start("fi_tsend", [&](void* context) {
      return fi_tsend(endpoint_.get(), message.data(), message.size(), nullptr, peer_, tag, context);
    });
  }

  void receive(Bytes buffer, std::uint64_t tag = kTag) {
    start("fi_trecv", [&](void* context) {
      return fi_trecv(endpoint_.get(), buffer.data(), buffer.size(), nullptr, FI_ADDR_UNSPEC, tag, kIgnore,
                      context);
    });
  }

  void finish() {
    while (pending_ > 0) poll();
    next_context_ = contexts_.data();
  }

  void poll() {
    const ssize_t count = fi_cq_read(queue_.get(), completions_.data(), completions_.size());
    if (count == -FI_EAGAIN) return;
    if (count < 0 || count > pending_) throw_queue_error(count);
    pending_ -= count;
  }

 private:
  void retry(const char* call, const auto& post) {
    ssize_t result = 0;
    while ((result = post()) == -FI_EAGAIN) poll();
    check_fabric(result, call);
  }

  /// Posts an operation that will yield a completion.
  void start(const char* call, const auto& post) {
    void* context = next_context_++;
    retry(call, [&] { return post(context); });
    ++pending_;
  }

  [[noreturn]] void throw_queue_error(ssize_t result) const;

  // Declared before the endpoint, which may use them until it is closed.
  std::vector<fi_context2> contexts_;
  std::array<fi_cq_tagged_entry, kWindow> completions_{};
  Owned<fid_fabric> fabric_;
  Owned<fid_domain> domain_;
  Owned<fid_av> addresses_;
  Owned<fid_cq> queue_;
  Owned<fid_ep> endpoint_;
  fi_addr_t peer_ = FI_ADDR_NOTAVAIL;
  std::size_t inject_size_;
  int mr_mode_;
  fi_context2* next_context_ = contexts_.data();
  ssize_t pending_ = 0;
};

}  // namespace bench
