#pragma once

#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_tagged.h>

#include <array>
#include <memory>

#include "common/control.hpp"
#include "common/options.hpp"
#include "fabric/error.hpp"

namespace bench {

/// A Transport over a libfabric endpoint. The timed calls are inline so that the benchmark adds little.
class FabricEndpoint {
 public:
  /// Both processes construct one at the same point, and trade addresses over `control`.
  FabricEndpoint(fi_info& info, const Control& control);

  void send(ConstBytes message) {
    if (message.size() <= inject_size_) {
      retry("fi_tinject",
            [&] { return fi_tinject(endpoint_.get(), message.data(), message.size(), peer_, kTag); });
      return;
    }
    void* context = next_context();
    retry("fi_tsend", [&] {
      return fi_tsend(endpoint_.get(), message.data(), message.size(), nullptr, peer_, kTag, context);
    });
    ++pending_;
  }

  void receive(Bytes buffer) {
    void* context = next_context();
    retry("fi_trecv", [&] {
      return fi_trecv(endpoint_.get(), buffer.data(), buffer.size(), nullptr, FI_ADDR_UNSPEC, kTag, kIgnore,
                      context);
    });
    ++pending_;
  }

  void finish() {
    while (pending_ > 0) poll();
  }

  void poll() {
    const ssize_t count = fi_cq_read(queue_.get(), completions_.data(), completions_.size());
    if (count == -FI_EAGAIN) return;
    if (count < 0 || count > pending_) throw_queue_error(count);
    pending_ -= count;
  }

 private:
  struct Close {
    void operator()(auto* object) const { fi_close(&object->fid); }
  };
  template <typename Object>
  using Owned = std::unique_ptr<Object, Close>;

  static constexpr std::uint64_t kTag = 1;
  // An MPI's ordinary receives ignore its protocol bits, which rules out matching on the exact tag.
  static constexpr std::uint64_t kIgnore = std::uint64_t{3} << 32;
  // A window and its acknowledgement, rounded up to a power of two.
  static constexpr std::size_t kMostPending = 2 * kWindow;

  void retry(const char* call, const auto& post) {
    ssize_t result = 0;
    while ((result = post()) == -FI_EAGAIN) poll();
    check_fabric(result, call);
  }

  void* next_context() { return &contexts_[contexts_used_++ % contexts_.size()]; }
  void open(fi_info& info);
  void meet_peer(const Control& control);
  [[noreturn]] void throw_queue_error(ssize_t result) const;

  // Declared before the endpoint, which may use them until it is closed.
  std::array<fi_context2, kMostPending> contexts_{};
  std::array<fi_cq_tagged_entry, kWindow> completions_{};
  Owned<fid_fabric> fabric_;
  Owned<fid_domain> domain_;
  Owned<fid_av> addresses_;
  Owned<fid_cq> queue_;
  Owned<fid_ep> endpoint_;
  fi_addr_t peer_ = FI_ADDR_NOTAVAIL;
  std::size_t inject_size_;
  std::size_t contexts_used_ = 0;
  ssize_t pending_ = 0;
};

}  // namespace bench
