#include "link/net/conversation.hpp"

namespace sennit::detail::net {

bool Conversation::encrypt(std::shared_ptr<const TlsContext> context, bool client) {
  tls_ = context->open(socket_, client);
  context_ = std::move(context);
  return encrypted();
}

void Conversation::introduce(const Greeting& greeting) {
  greeting_ = std::make_unique<Greeting>(greeting);
  greeting_left_ = sizeof greeting;
}

void Conversation::say_last(const Greeting& greeting) {
  constexpr int most_tries = 8;
  Bytes rest = bytes_of(greeting);
  for (int tries = 0; tries < most_tries && !broken() && (!rest.empty() || !flush()); ++tries) {
    if (!rest.empty())
      rest = rest.subspan(static_cast<std::size_t>(std::max<std::ptrdiff_t>(write({&rest, 1}), 0)));
  }
}

/// So that the end is not taken for the peer's own closing, and the other direction ends too.
void Conversation::note_tls_end() {
  if (!tls_->rejected()) return;
  socket_.note_error(EBADMSG);
  socket_.shut();
}

std::ptrdiff_t Conversation::pass_on(std::span<const Bytes> pieces) {
  const std::ptrdiff_t result = encrypted() ? tls_->write(pieces) : socket_.write(pieces);
  if (result >= 0) return result;
  broken_ = true;
  if (encrypted()) note_tls_end();
  socket_.shut();
  return result;
}

bool Conversation::write_greeting() {
  if (greeting_ == nullptr) [[likely]]
    return true;
  const std::ptrdiff_t written = pass_on(std::array{bytes_of(*greeting_).last(greeting_left_)});
  if (written > 0 && (greeting_left_ -= static_cast<std::size_t>(written)) == 0) greeting_.reset();
  return greeting_ == nullptr;
}

std::ptrdiff_t Conversation::write(std::span<const Bytes> pieces) {
  if (greeting_ == nullptr && !encrypted()) [[likely]]
    return socket_.write(pieces);
  return write_greeting() ? pass_on(pieces) : broken_ ? -1 : 0;
}

bool Conversation::flush() { return write_greeting() && (!encrypted() || tls_->flush()); }

std::ptrdiff_t Conversation::read(const ReadBuffers& into) {
  return encrypted() ? decrypt(into) : socket_.read(into);
}

[[gnu::noinline]] std::ptrdiff_t Conversation::decrypt(const ReadBuffers& into) {
  const std::ptrdiff_t result = tls_->read(into);
  if (tls_->rejected()) note_tls_end();
  return result;
}

void Conversation::trim() {
  if (encrypted()) tls_->trim();
}

GreetingReader::State GreetingReader::read(Duplex& from) {
  // Another version's may be shorter.
  const auto whole = [&] {
    return filled_ == sizeof greeting_ || (filled_ >= offsetof(Hello, kind) && !hello().legible());
  };
  if (whole()) return State::whole;
  const std::ptrdiff_t size =
      from.read({{}, std::as_writable_bytes(std::span(&greeting_, 1)).subspan(filled_)});
  if (size < 0) return State::ended;
  filled_ += static_cast<std::size_t>(size);
  return whole() ? State::whole : State::incomplete;
}

}  // namespace sennit::detail::net
