#include "netproxy/io/connection.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"

namespace escrow::netproxy {
namespace {

constexpr size_t kRecord = 16 << 10;  // the most that one TLS record holds
constexpr size_t kBulkBuffer = 64 << 10;
constexpr size_t kHighWater = 64 << 10;
constexpr int kReadsInTurn = 8;
constexpr Duration kLinger{10'000};

Error tls_failure(const SSL* session) {
  const int code = errno;
  const unsigned long error = ERR_get_error();
  ERR_clear_error();
  if (const long verdict = SSL_get_verify_result(session); verdict != X509_V_OK) {
    return Error(X509_verify_cert_error_string(verdict), EKEYREJECTED);
  }
  if (const char* reason = ERR_reason_error_string(error)) return Error(reason, EPROTO);
  return system_failure(code == 0 || code == EAGAIN ? ECONNRESET : code, "the connection broke");
}

}  // namespace

Connection::Connection(Fd socket) : socket_(std::move(socket)), transmitter_(transmit()) {
  const int on = 1;
  ::setsockopt(fd(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);  // a unix socket refuses, harmlessly
  transmitter_.start();
}

// Sends a server TLS's close_notify alert, unless other output is still queued.
Connection::~Connection() {
  if (!tls_ || SSL_is_server(tls()) || !SSL_is_init_finished(tls())) return;
  if (input_failure_ || output_failure_ || socket_ended_ || !queued_.empty() || !wire_.empty()) return;
  if (SSL_shutdown(tls()) < 0) ERR_clear_error();
  if (!wire_.empty()) ::send(fd(), wire_.data(), wire_.size(), MSG_NOSIGNAL);
}

void Connection::make_room() {
  const size_t used = end_ - begin_;
  const size_t wanted = used + (busy_ ? kBulkBuffer : kRecord);
  if (capacity_ < wanted) {
    capacity_ = std::max(wanted + kRecord, 2 * used);
    auto larger = std::make_unique_for_overwrite<char[]>(capacity_);
    std::copy_n(input_.get() + begin_, used, larger.get());
    input_ = std::move(larger);
  } else if (begin_ > 0) {
    std::memmove(input_.get(), input_.get() + begin_, used);
  }
  begin_ = 0;
  end_ = used;
}

Connection::Progress Connection::receive_plain() {
  const ssize_t count = ::recv(fd(), input_.get() + end_, capacity_ - end_, 0);
  if (count < 0 && errno != EAGAIN) fail_errno("the connection broke");
  if (count > 0) end_ += count;
  emptied_ = end_ < capacity_;
  ended_ = count == 0;
  return count > 0 ? Progress::some : ended_ ? Progress::end : Progress::none;
}

Connection::Progress Connection::receive_tls() {
  const size_t before = end_;
  do {
    size_t count = 0;
    if (SSL_read_ex(tls(), input_.get() + end_, capacity_ - end_, &count) == 1) {
      end_ += count;
      continue;
    }
    const int reason = SSL_get_error(tls(), 0);
    if (reason == SSL_ERROR_WANT_READ) break;
    if (reason != SSL_ERROR_ZERO_RETURN) input_failure_ = std::make_exception_ptr(tls_failure(tls()));
    ERR_clear_error();
    ended_ = true;
  } while (!ended_ && capacity_ - end_ >= kRecord && (!emptied_ || SSL_has_pending(tls())));
  return end_ > before ? Progress::some : ended_ ? Progress::end : Progress::none;
}

Connection::Progress Connection::receive() {
  Progress progress = Progress::end;
  if (!ended_) {
    make_room();
    const size_t before = end_;
    progress = tls_ ? receive_tls() : receive_plain();
    received_ += end_ - before;
    busy_ = capacity_ - end_ < kRecord;
  }
  if (progress == Progress::end && input_failure_) std::rethrow_exception(input_failure_);
  return progress;
}

Task<bool> Connection::fill() {
  if (++reads_in_turn_ > kReadsInTurn) {
    reads_in_turn_ = 0;
    co_await yield();
  }
  // A read that is bound to find nothing is a system call wasted.
  bool must_wait = emptied_ && !ended_ && !(tls_ && SSL_has_pending(tls()));
  for (;; must_wait = true) {
    if (must_wait) {
      reads_in_turn_ = 0;
      co_await socket_.readable();
    }
    const Progress progress = receive();
    if (progress != Progress::none) co_return progress == Progress::some;
  }
}

Task<bool> Connection::fill_to(size_t count) {
  bool open = true;
  while (open && input().size() < count) open = co_await fill();
  co_return open;
}

bool Connection::is_quiet() {
  try {
    return input().empty() && !output_failure_ && receive() == Progress::none;
  } catch (const Error&) {
    return false;
  }
}

void Connection::send(std::string_view bytes) {
  if (output_failure_) return;
  sent_ += bytes.size();
  (tls_ ? queued_ : wire_).append(bytes);
  has_output_.notify();
}

bool Connection::is_congested() const {
  return queued_.size() + wire_.size() >= kHighWater;
}

Task<> Connection::drain() {
  while (is_congested()) co_await output_left_.wait();
  if (output_failure_) std::rethrow_exception(output_failure_);
}

Task<> Connection::flush() {
  while (!queued_.empty() || !wire_.empty()) co_await output_left_.wait();
  if (output_failure_) std::rethrow_exception(output_failure_);
}

Task<> Connection::close_output() {
  co_await flush();
  if (tls_ && !input_failure_ && SSL_shutdown(tls()) < 0) ERR_clear_error();
  co_await flush();
  ::shutdown(fd(), SHUT_WR);
}

Task<> Connection::linger() {
  for (bool open = true; open;) {
    consume(input().size());
    const std::optional<bool> more = co_await within(kLinger, fill());
    open = more.value_or(false);
  }
}

void Connection::abort() {
  const ::linger at_once{.l_onoff = 1, .l_linger = 0};
  ::setsockopt(fd(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
}

void Connection::encrypt_queued() {
  size_t count = 0;
  if (!queued_.empty() && SSL_write_ex(tls(), queued_.data(), queued_.size(), &count) != 1)
    throw tls_failure(tls());
  queued_.clear();
}

Task<> Connection::transmit() {
  try {
    for (;;) {
      while (queued_.empty() && wire_.empty()) co_await has_output_.wait();
      encrypt_queued();
      const ssize_t count = ::send(fd(), wire_.data(), wire_.size(), MSG_NOSIGNAL);
      if (count < 0 && errno != EAGAIN) fail_errno("the connection broke");
      if (count > 0) wire_.erase(0, count);
      output_left_.notify();
      if (!wire_.empty()) co_await socket_.writable();
    }
  } catch (const Error&) {
    output_failure_ = std::current_exception();
  }
  queued_.clear();
  wire_.clear();
  output_left_.notify();
}

BIO* Connection::new_transport(Connection& connection) {
  static const BIO_METHOD* const method = [] {
    BIO_METHOD* made = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "connection");
    BIO_meth_set_read(made, [](BIO* bio, char* bytes, int size) {
      auto& self = *static_cast<Connection*>(BIO_get_data(bio));
      BIO_clear_retry_flags(bio);
      if (!self.early_.empty()) {
        const size_t count = self.early_.copy(bytes, size);
        self.early_.erase(0, count);
        return static_cast<int>(count);
      }
      const auto count = static_cast<int>(::recv(self.fd(), bytes, size, 0));
      if (count < 0 && errno == EAGAIN) BIO_set_retry_read(bio);
      self.emptied_ = count < size;
      self.socket_ended_ = count == 0;
      return count;
    });
    BIO_meth_set_write(made, [](BIO* bio, const char* bytes, int size) {
      auto& self = *static_cast<Connection*>(BIO_get_data(bio));
      if (!self.output_failure_) self.wire_.append(bytes, size);
      self.has_output_.notify();
      return size;
    });
    BIO_meth_set_ctrl(made, [](BIO* bio, int command, long, void*) -> long {
      if (command == BIO_CTRL_EOF) return static_cast<Connection*>(BIO_get_data(bio))->socket_ended_;
      return command == BIO_CTRL_FLUSH;
    });
    return made;
  }();
  BIO* const bio = BIO_new(method);
  if (bio == nullptr) throw std::bad_alloc();
  BIO_set_data(bio, &connection);
  BIO_set_init(bio, 1);
  return bio;
}

Task<> Connection::start_tls(TlsSession session) {
  early_ = input();
  consume(early_.size());
  received_ = sent_ = 0;
  tls_ = std::move(session);
  BIO* const transport = new_transport(*this);
  SSL_set_bio(tls(), transport, transport);
  // Most peers close without close_notify. HTTP's framing shows a cut body, where it has any.
  SSL_set_options(tls(), SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_RENEGOTIATION);
  SSL_set_read_ahead(tls(), 1);
  SSL_set_default_read_buffer_len(tls(), kBulkBuffer);
  ERR_clear_error();
  for (int result = SSL_do_handshake(tls()); result != 1; result = SSL_do_handshake(tls())) {
    if (SSL_get_error(tls(), result) != SSL_ERROR_WANT_READ) {
      const int code = errno;
      ::send(fd(), wire_.data(), wire_.size(), MSG_NOSIGNAL);  // the alert, which tells the peer why
      wire_.clear();
      errno = code;
      throw tls_failure(tls());
    }
    co_await socket_.readable();
  }
}

}  // namespace escrow::netproxy
