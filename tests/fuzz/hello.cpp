// A good hello, with the input laid over it by exclusive or, must be refused, and with a reason.

#include "link/hello.hpp"

#include "fuzz/fuzz.hpp"

void sennit::detail::fuzz(Bytes input) {
  const Identity speaker{{.incarnation = {3, 4}}, {std::byte{1}}};
  const Identity listener{{.incarnation = {1, 2}}, {std::byte{1}}};
  for (const Incarnation& target : {listener.contact.incarnation, Incarnation{}}) {
    const Hello good = speaker.hello_to(target);
    auto bytes = std::bit_cast<std::array<std::byte, sizeof good>>(good);
    for (std::size_t i = 0; i < std::min(input.size(), bytes.size()); ++i) bytes[i] ^= input[i];
    const auto hello = std::bit_cast<Hello>(bytes);
    const bool unaltered = std::ranges::equal(bytes, bytes_of(good));
    require(hello.explain(listener.check(hello)).ok() == unaltered);
    require(listener.check_answer(hello, {}) != Hello::Fault::none);
  }
}
