// Brings into the recorded ABI the types that cross it without being in any function's signature.

#include "sennit/status.hpp"

namespace sennit {
inline namespace v1 {

SENNIT_API Error abi_root_error() { return Error(Errc::closed); }

}  // namespace v1
}  // namespace sennit
