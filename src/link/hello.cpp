#include "link/hello.hpp"

#include <fmt/format.h>

#include "base/bytes.hpp"

namespace sennit::detail {
namespace {

using Fault = Hello::Fault;

Digest prove(const Hello& hello, const Incarnation& target, const Digest& job_key) {
  std::array<std::byte, sizeof target + sizeof job_key> secret{};
  store(store(secret.data(), target), job_key);
  return digest(bytes_of(hello).first(sizeof hello - sizeof hello.proof), secret);
}

std::uint8_t hint_of(const Digest& job_key) { return std::to_integer<std::uint8_t>(digest(job_key)[1]); }

Fault check_proof(const Identity& self, const Hello& hello) {
  if (hello.magic != Hello::sennit) return Fault::foreign;
  if (hello.version != Hello::wire_version) return Fault::version;
  if (hello.from.version != Contact::current_version || hello.from.names_port()) return Fault::foreign;
  const bool inquiry = hello.kind == Hello::Kind::inquiry;
  if (same_digest(hello.proof,
                  prove(hello, inquiry ? Incarnation{} : self.contact.incarnation, self.job_key)))
    return Fault::none;
  const bool same_key =
      hello.from.key_hint == self.contact.key_hint && hello.key_hint == hint_of(self.job_key);
  return inquiry || !same_key ? Fault::key : Fault::target;
}

}  // namespace

Status Hello::explain(Fault found) const {
  const auto unreachable = [](std::string why) { return Status(Errc::peer_unreachable, std::move(why)); };
  switch (found) {
    case Fault::none: return {};
    case Fault::version:
      return unreachable(
          fmt::format("it speaks protocol {} and this library speaks {}; use one release on both sides",
                      version, wire_version));
    case Fault::key: return unreachable(std::string(key_mismatch));
    case Fault::target: return {Errc::peer_died, "the endpoint at that port is not the one that was meant"};
    case Fault::no_inquiries:
      return unreachable(
          "the endpoint at that port was not opened to listen for clients, or lacks the SENNIT_KEY that it "
          "needs for that");
    case Fault::given_up: return unreachable("one side has given the other up; open a new endpoint");
    case Fault::other_user:
      return unreachable(
          "a server without a job key serves only its own user; give both sides one SENNIT_KEY, or set "
          "SENNIT_LISTEN_WITHOUT_KEY=on for the server");
    default: return unreachable("it does not speak Sennit's protocol");
  }
}

Hello Identity::hello_to(const Incarnation& target, Hello::Kind kind, std::uint32_t stream,
                         std::uint8_t route) const {
  Hello hello{.kind = target == Incarnation{} ? Hello::Kind::inquiry : kind,
              .route = route,
              .key_hint = hint_of(job_key),
              .stream = stream,
              .from = contact};
  hello.proof = prove(hello, target, job_key);
  return hello;
}

Hello Identity::answer_to(const Incarnation& caller) const {
  Hello hello{.kind = Hello::Kind::answer, .key_hint = hint_of(job_key), .from = contact};
  hello.proof = prove(hello, caller, job_key);
  return hello;
}

Fault Identity::check(const Hello& hello) const {
  if (const Fault fault = check_proof(*this, hello); fault != Fault::none) return fault;
  // Refuse this endpoint's own incarnation: its frames are trusted with its memory.
  const bool greets = (hello.kind == Hello::Kind::greeting || hello.kind == Hello::Kind::wireup ||
                       hello.kind == Hello::Kind::farewell || hello.kind == Hello::Kind::resume) &&
                      hello.from.incarnation != contact.incarnation;
  return greets || hello.kind == Hello::Kind::inquiry ? Fault::none : Fault::foreign;
}

Fault Identity::check_answer(const Hello& answer, const Incarnation& target) const {
  if (answer.legible() && answer.kind == Hello::Kind::refusal)
    return answer.fault != Fault::none ? answer.fault : Fault::foreign;
  if (const Fault fault = check_proof(*this, answer); fault != Fault::none) return fault;
  const bool meant = target == Incarnation{} || answer.from.incarnation == target;
  return answer.kind == Hello::Kind::answer && meant ? Fault::none : Fault::target;
}

}  // namespace sennit::detail
