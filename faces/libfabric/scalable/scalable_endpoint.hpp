#pragma once

#include "endpoint.hpp"

namespace sennit::provider {

/// A set of endpoints under one name. The transmit and the receive context of one number are the same
/// Endpoint.
class ScalableEndpoint final : public Object<ScalableEndpoint, fid_ep, FI_CLASS_SEP> {
 public:
  ScalableEndpoint(std::shared_ptr<Shared> domain, std::vector<std::unique_ptr<Endpoint>> contexts,
                   void* context);
  ~ScalableEndpoint();

  /// Lets peers find the contexts. Returns 0 or a negative error.
  int publish();
  int bind(::fid* other, std::uint64_t flags);
  int control(int command, void* /*argument*/) { return command == FI_ENABLE ? 0 : -FI_ENOSYS; }
  int in_use();
  void detach();
  int finish();

 private:
  template <typename Attributes>
  int open_context(int index, Attributes* attributes, fid_ep** made, void* context);
  int get_name(void* address, std::size_t* size);
  int get_option(int level, int option, void* value, std::size_t* size);
  int set_option(int level, int option, const void* value, std::size_t size);
  /// Those that have not been closed.
  [[nodiscard]] std::vector<Endpoint*> contexts() const;

  Address name_;
  std::vector<std::shared_ptr<Endpoint*>> slots_;
  std::vector<Endpoint*> unused_;  // Once it is detached: those that the user has never opened.
};

}  // namespace sennit::provider
