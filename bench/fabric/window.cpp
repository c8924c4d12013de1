#include "fabric/window.hpp"

namespace bench {

FabricEndpoint::Window::Window(FabricEndpoint& owner, Bytes memory, const Control& control)
    : owner_(owner), endpoint_(owner.endpoint_.get()) {
  constexpr std::uint64_t kRequestedKey = 1;
  create(region_, "fi_mr_reg", [&](auto out) {
    return fi_mr_reg(owner.domain_.get(), memory.data(), memory.size(), FI_REMOTE_READ | FI_REMOTE_WRITE, 0,
                     kRequestedKey, 0, out, nullptr);
  });
  if ((owner.mr_mode_ & FI_MR_ENDPOINT) != 0) {
    check_fabric(fi_mr_bind(region_.get(), &endpoint_->fid, 0), "fi_mr_bind");
    check_fabric(fi_mr_enable(region_.get()), "fi_mr_enable");
  }
  const bool by_address = (owner.mr_mode_ & FI_MR_VIRT_ADDR) != 0;
  address_ = control.exchange(by_address ? reinterpret_cast<std::uint64_t>(memory.data()) : 0);
  key_ = control.exchange(fi_mr_key(region_.get()));
}

}  // namespace bench
