#pragma once

#include <memory>

#include "base/address/contact.hpp"
#include "base/crypto/crypto.hpp"

namespace sennit::detail {

/// The first bytes on every stream. It says who is speaking, and proves that the speaker knows the job key
/// and the listener's incarnation without repeating either.
struct Hello {
  static constexpr std::array<char, 6> sennit{'S', 'E', 'N', 'N', 'I', 'T'};
  static constexpr std::uint16_t wire_version = 8;

  enum class Kind : std::uint8_t {
    greeting,
    inquiry,   ///< Asks who listens at a port, and so is made for a blank incarnation.
    answer,    ///< To a greeting or an inquiry. It cannot be replayed as a greeting.
    refusal,   ///< In place of an answer, with a `fault` and no proof.
    wireup,    ///< A greeting whose frames are to go through a NIC, once the two sides have agreed on one.
    farewell,  ///< The speaker has closed, but its earlier frames are stuck. It gets no answer.
    resume,    ///< Another connection for a stream that both sides know.
  };
  enum class Fault : std::uint8_t { none, foreign, version, key, target, no_inquiries, given_up, other_user };

  std::array<char, 6> magic = sennit;
  std::uint16_t version = wire_version;  ///< Every version starts with these two.
  Kind kind = Kind::greeting;
  Fault fault = Fault::none;
  std::uint8_t route = 0;  ///< Which of the stream's routes the connection takes. 0 is that of first contact.
  std::uint8_t key_hint = 0;  ///< More of it than the Contact has room for.
  std::uint32_t stream = 0;   ///< Tells apart the streams between the same two endpoints.
  Contact from{};
  Digest proof{};

  [[nodiscard]] bool legible() const { return magic == sennit && version == wire_version; }
  /// Says why the two sides cannot talk, whichever of them found the fault in this hello or its answer.
  [[nodiscard]] Status explain(Fault found) const;
};
static_assert(sizeof(Hello) == 144);

namespace net {
class TlsContext;
}

struct Identity {
  Contact contact{};
  Digest job_key{};                              ///< Zero if there is none.
  std::shared_ptr<const net::TlsContext> tls{};  ///< Null without a key.

  /// For a blank incarnation it is an inquiry.
  [[nodiscard]] Hello hello_to(const Incarnation& target, Hello::Kind kind = Hello::Kind::greeting,
                               std::uint32_t stream = 0, std::uint8_t route = 0) const;
  [[nodiscard]] Hello answer_to(const Incarnation& caller) const;
  /// Why a hello is not a greeting or an inquiry for this endpoint.
  [[nodiscard]] Hello::Fault check(const Hello& hello) const;
  /// Why it is not the answer to hello_to(target). For a refusal, the reason that it gives.
  [[nodiscard]] Hello::Fault check_answer(const Hello& answer, const Incarnation& target) const;
};

}  // namespace sennit::detail
