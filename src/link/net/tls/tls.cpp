#include "link/net/tls/tls.hpp"

#include <fmt/format.h>

#ifdef SENNIT_WITHOUT_OPENSSL

namespace sennit::detail::net {

Result<std::shared_ptr<const TlsContext>> make_tls_context(const Digest& /*job_key*/) {
  return Status(
      Errc::no_resources,
      "SENNIT_KEY is set, but Sennit was built without OpenSSL; build it with -DSENNIT_WITH_OPENSSL=ON");
}

}  // namespace sennit::detail::net

#else

#include <atomic>
#include <mutex>
#include <vector>

#include "link/gatherer.hpp"
#include "link/net/tls/openssl.hpp"

namespace sennit::detail::net {
namespace {

constexpr std::size_t record_size = 16 << 10;
constexpr std::size_t record_overhead = 64;
// OpenSSL would make a system call for each record.
constexpr std::size_t records_at_once = 8;
// RFC 8446, section 5.5, allows AES-GCM about three times as many.
constexpr std::uint64_t records_for_one_key = 1 << 23;
constexpr std::string_view psk_identity = "sennit";

struct FreeOpenSsl {
  void operator()(SSL* it) const { openssl().SSL_free(it); }
  void operator()(SSL_CTX* it) const { openssl().SSL_CTX_free(it); }
  void operator()(BIO_METHOD* it) const { openssl().BIO_meth_free(it); }
};

class TlsConnection final : public Tls {
 public:
  TlsConnection(SSL_CTX* context, BIO_METHOD* method, Duplex& under, bool client)
      : under_(under), ssl_(api_.SSL_new(context)) {
    BIO* bio = ssl_ != nullptr ? api_.BIO_new(method) : nullptr;
    if (bio == nullptr) throw std::bad_alloc();
    api_.BIO_set_data(bio, this);
    api_.BIO_set_init(bio, 1);
    api_.SSL_set_bio(ssl_.get(), bio, bio);
    // No certificate is trusted, so a server that offers one in place of the key is refused.
    if (client) api_.SSL_set_verify(ssl_.get(), SSL_VERIFY_PEER, nullptr);
    (client ? api_.SSL_set_connect_state : api_.SSL_set_accept_state)(ssl_.get());
  }

  std::ptrdiff_t write(std::span<const Bytes> pieces) override;
  std::ptrdiff_t read(const ReadBuffers& into) override;
  bool flush() override {
    const std::lock_guard lock(mutex_);
    return send_records();
  }
  [[nodiscard]] std::size_t room() const override { return under_.room(); }
  [[nodiscard]] std::optional<std::size_t> unacknowledged() const override {
    const std::lock_guard lock(mutex_);
    const std::optional<std::size_t> queued = under_.unacknowledged();
    if (!queued) return queued;
    const std::size_t all = *queued + out_.size() - out_sent_;
    return all == 0 ? 0 : all + record_size;  // A part of a record is of no use.
  }
  [[nodiscard]] bool rejected() const override { return rejected_; }
  [[nodiscard]] bool established() const override { return established_; }
  [[nodiscard]] Bytes opening() const override { return Bytes(opening_).first(opening_size_); }
  [[nodiscard]] bool has_unread() const override {
    const std::lock_guard lock(mutex_);
    return api_.SSL_has_pending(ssl_.get()) != 0;
  }
  void trim() override {
    const std::lock_guard lock(mutex_);
    if (out_.empty()) out_ = std::vector<std::byte>();
  }

  static int take_records(BIO* bio, const char* data, int size);
  static int give_records(BIO* bio, char* data, int size);

 private:
  bool check(int result);
  bool shake_hands();
  bool send_records();
  bool make_room(std::size_t size);
  MutableBytes rest_of_opening() { return MutableBytes(opening_).subspan(opening_size_); }

  const OpenSsl& api_ = openssl();
  Duplex& under_;
  mutable std::mutex mutex_;
  std::vector<std::byte> out_;
  std::size_t out_sent_ = 0;
  std::uint64_t records_ = 0;
  std::array<std::byte, 16> opening_{};
  std::size_t opening_size_ = 0;
  bool waiting_ = false;  // The last read of `under_` has found nothing.
  bool drained_ = false;  // Or less than it asked for.
  bool read_ended_ = false;
  bool write_ended_ = false;
  std::atomic<bool> rejected_ = false;
  std::atomic<bool> established_ = false;
  std::unique_ptr<SSL, FreeOpenSsl> ssl_;
};

int TlsConnection::take_records(BIO* bio, const char* data, int size) {
  auto& it = *static_cast<TlsConnection*>(openssl().BIO_get_data(bio));
  const Bytes bytes = std::as_bytes(std::span(data, static_cast<std::size_t>(size)));
  if (!it.make_room(bytes.size())) {
    it.read_ended_ = it.write_ended_ = true;
    return -1;
  }
  it.out_.insert(it.out_.end(), bytes.begin(), bytes.end());
  return size;
}

int TlsConnection::give_records(BIO* bio, char* data, int size) {
  auto& it = *static_cast<TlsConnection*>(openssl().BIO_get_data(bio));
  const MutableBytes room = std::as_writable_bytes(std::span(data, static_cast<std::size_t>(size)));
  const std::ptrdiff_t got = it.drained_ ? 0 : it.under_.read({{}, room});
  if (const MutableBytes rest = it.rest_of_opening(); got > 0) {
    const std::size_t kept = std::min(static_cast<std::size_t>(got), rest.size());
    copy_bytes(rest.data(), room.data(), kept);
    it.opening_size_ += kept;
  }
  it.drained_ = got < size;
  it.read_ended_ |= got < 0;
  it.waiting_ = got == 0;
  (it.waiting_ ? it.api_.BIO_set_flags : it.api_.BIO_clear_flags)(bio,
                                                                  BIO_FLAGS_READ | BIO_FLAGS_SHOULD_RETRY);
  return got > 0 ? static_cast<int>(got) : -1;
}

bool TlsConnection::make_room(std::size_t size) try {
  if (out_.capacity() < out_.size() + size) out_.reserve(out_.size() + size);
  return true;
} catch (const std::bad_alloc&) {
  return false;
}

/// Returns whether a call has succeeded.
bool TlsConnection::check(int result) {
  if (result == 1 || std::exchange(waiting_, false)) return result == 1;
  if (!read_ended_) {
    // Newer OpenSSLs give up after a record's header, which is too short to tell who has sent it.
    if (const MutableBytes rest = rest_of_opening(); !rest.empty())
      opening_size_ += static_cast<std::size_t>(std::max<std::ptrdiff_t>(under_.read({{}, rest}), 0));
    rejected_ = true;
  }
  read_ended_ = true;
  api_.ERR_clear_error();  // The program may use OpenSSL too.
  send_records();          // An alert.
  write_ended_ = true;
  return false;
}

bool TlsConnection::shake_hands() {
  drained_ = waiting_ = false;
  if (established_ || read_ended_) return established_;
  established_ = check(api_.SSL_do_handshake(ssl_.get()));
  send_records();
  return established_;
}

/// Returns whether all have gone.
bool TlsConnection::send_records() {
  if (out_.empty() || write_ended_) return out_.empty();
  const std::ptrdiff_t sent = under_.write(std::array{Bytes(out_).subspan(out_sent_)});
  write_ended_ = sent < 0;
  if (sent < 0 || (out_sent_ += static_cast<std::size_t>(sent)) < out_.size()) return false;
  out_.clear();
  out_sent_ = 0;
  return true;
}

std::ptrdiff_t TlsConnection::write(std::span<const Bytes> pieces) {
  const std::lock_guard lock(mutex_);
  std::size_t taken = 0;
  const std::size_t size = total_size(pieces);
  Gatherer source(pieces);
  for (bool flowing = shake_hands() && send_records(); flowing && taken < size; flowing = send_records()) {
    if (!make_room(std::min(size - taken, records_at_once * record_size) + records_at_once * record_overhead))
      break;
    for (std::size_t count = 0; count < records_at_once && taken < size; ++count) {
      std::array<std::byte, record_size> joined;
      const Bytes record = source.next(joined);
      if (++records_ % records_for_one_key == 0)
        api_.SSL_key_update(ssl_.get(), SSL_KEY_UPDATE_NOT_REQUESTED);
      std::size_t written = 0;
      if (!check(api_.SSL_write_ex(ssl_.get(), record.data(), record.size(), &written))) return -1;
      taken += written;
    }
  }
  return write_ended_ ? -1 : static_cast<std::ptrdiff_t>(taken);
}

std::ptrdiff_t TlsConnection::read(const ReadBuffers& into) {
  const std::lock_guard lock(mutex_);
  std::size_t total = 0;
  bool flowing = shake_hands() && !read_ended_;
  for (MutableBytes room : {into.direct, into.ahead}) {
    for (std::size_t got = 0; flowing && !room.empty(); room = room.subspan(got)) {
      got = 0;
      flowing = check(api_.SSL_read_ex(ssl_.get(), room.data(), room.size(), &got));
      total += got;
    }
  }
  return total == 0 && read_ended_ ? -1 : static_cast<std::ptrdiff_t>(total);
}

class SharedKeyContext final : public TlsContext {
 public:
  explicit SharedKeyContext(const Digest& job_key)
      : key_(digest(std::as_bytes(std::span(psk_identity)), job_key)) {}

  /// False if OpenSSL refuses.
  bool start() {
    const OpenSsl& api = openssl();
    context_.reset(api.SSL_CTX_new(api.TLS_method()));
    method_.reset(api.BIO_meth_new(BIO_TYPE_SOURCE_SINK, "sennit"));
    SSL_CTX* context = context_.get();
    if (context == nullptr || method_ == nullptr) return false;
    api.BIO_meth_set_write(method_.get(), TlsConnection::take_records);
    api.BIO_meth_set_read(method_.get(), TlsConnection::give_records);
    api.BIO_meth_set_ctrl(method_.get(),
                          [](BIO*, int request, long, void*) { return request == BIO_CTRL_FLUSH ? 1L : 0L; });
    api.SSL_CTX_set_psk_server_callback(context, give_key);
    api.SSL_CTX_set_psk_client_callback(context, [](SSL* ssl, const char* /*hint*/, char* identity,
                                                    unsigned room, unsigned char* key, unsigned size) {
      identity[psk_identity.copy(identity, room - 1)] = '\0';
      return give_key(ssl, identity, key, size);
    });
    api.SSL_CTX_ctrl(context, SSL_CTRL_SET_READ_AHEAD, 1, nullptr);
    api.SSL_CTX_ctrl(context, SSL_CTRL_MODE, SSL_MODE_RELEASE_BUFFERS, nullptr);
    api.SSL_CTX_set_default_read_buffer_len(context, 6 * (record_size + record_overhead));
    return api.SSL_CTX_set_ex_data(context, 0, this) == 1 && api.SSL_CTX_set_num_tickets(context, 0) == 1 &&
           api.SSL_CTX_ctrl(context, SSL_CTRL_SET_MIN_PROTO_VERSION, TLS1_3_VERSION, nullptr) == 1 &&
           api.SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256") == 1;
  }

  [[nodiscard]] std::unique_ptr<Tls> open(Duplex& under, bool client) const override {
    if (openssl().OPENSSL_init_ssl(0, nullptr) != 1) return nullptr;
    return std::make_unique<TlsConnection>(context_.get(), method_.get(), under, client);
  }

 private:
  static unsigned give_key(SSL* ssl, const char* /*identity*/, unsigned char* key, unsigned room) {
    const OpenSsl& api = openssl();
    const Digest& own =
        static_cast<SharedKeyContext*>(api.SSL_CTX_get_ex_data(api.SSL_get_SSL_CTX(ssl), 0))->key_;
    if (room < own.size()) return 0;
    std::memcpy(key, own.data(), own.size());
    return sizeof own;
  }

  Digest key_;
  std::unique_ptr<BIO_METHOD, FreeOpenSsl> method_;
  std::unique_ptr<SSL_CTX, FreeOpenSsl> context_;
};

}  // namespace

Result<std::shared_ptr<const TlsContext>> make_tls_context(const Digest& job_key) {
  if (const std::string& failure = openssl().failure; !failure.empty())
    return Status(Errc::no_resources,
                  fmt::format("SENNIT_KEY is set, but OpenSSL cannot be loaded: {}", failure));
  auto context = std::make_shared<SharedKeyContext>(job_key);
  if (context->start()) return std::shared_ptr<const TlsContext>(std::move(context));
  openssl().ERR_clear_error();
  return Status(Errc::no_resources,
                "SENNIT_KEY is set, but OpenSSL refuses TLS 1.3 with AES-128-GCM; see its configuration");
}

}  // namespace sennit::detail::net

#endif
