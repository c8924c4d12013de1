#include "ucx/window.hpp"

namespace bench {

UcxWorker::Window::Window(UcxWorker& owner, Bytes memory, const Control& control)
    : owner_(owner),
      plain_(owner.tracked()),
      fetching_(plain_),
      address_(control.exchange(reinterpret_cast<std::uint64_t>(memory.data()))) {
  fetching_.op_attr_mask |= UCP_OP_ATTR_FIELD_DATATYPE | UCP_OP_ATTR_FIELD_REPLY_BUFFER;
  fetching_.datatype = ucp_dt_make_contig(sizeof old_);
  fetching_.reply_buffer = &old_;

  ucp_mem_map_params_t range{};
  range.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH;
  range.address = memory.data();
  range.length = memory.size();
  ucp_context_h context = owner.context_.get();
  ucp_mem_h region = nullptr;
  check_ucx(ucp_mem_map(context, &range, &region), "ucp_mem_map");
  region_ = {region, [context](ucp_mem_h mapped) { ucp_mem_unmap(context, mapped); }};

  void* packed = nullptr;
  std::size_t size = 0;
  check_ucx(ucp_rkey_pack(context, region, &packed, &size), "ucp_rkey_pack");
  const std::vector<std::byte> theirs = control.exchange(ConstBytes(static_cast<std::byte*>(packed), size));
  ucp_rkey_buffer_release(packed);
  ucp_rkey_h key = nullptr;
  check_ucx(ucp_ep_rkey_unpack(owner.peer_, theirs.data(), &key), "ucp_ep_rkey_unpack");
  key_.reset(key);
}

}  // namespace bench
