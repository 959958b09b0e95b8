#pragma once

#include <openssl/types.h>

#include <exception>
#include <memory>
#include <string>
#include <string_view>

#include "netproxy/io/loop.h"

namespace escrow::netproxy {

// A stream socket, plain or under TLS, with a buffer each way. One task may read while others send, and any
// of them may be cancelled without loss. Failures are thrown as `Error`.
class Connection {
 public:
  explicit Connection(Fd socket);
  ~Connection();

  int fd() const { return socket_.get(); }
  Descriptor& descriptor() { return socket_; }

  // What has arrived and is not consumed. The view lasts until the next `fill`.
  std::string_view input() const { return {input_.get() + begin_, end_ - begin_}; }
  void consume(size_t count) { begin_ += count; }

  // Adds at least one byte to `input`. False at the end of the stream.
  Task<bool> fill();

  // Fills until `input` holds `count` bytes. False if the stream ends first.
  Task<bool> fill_to(size_t count);

  // Whether the peer has neither sent anything nor hung up. Does not wait.
  bool is_quiet();

  // Queues bytes. They leave once the caller suspends, so what is sent in one go shares a packet.
  void send(std::string_view bytes);

  // Backpressure: waits until the queue is short.
  Task<> drain();
  bool is_congested() const;

  // Sends all that is queued, then the end of the stream.
  Task<> close_output();

  // Drops input until the peer hangs up or falls silent. Closing while it still sends resets the connection,
  // and it could lose what it has not read yet.
  Task<> linger();

  // Sends all that is queued.
  Task<> flush();

  // Makes the close a reset, so that the peer cannot take it for an orderly end.
  void abort();

  // Bytes so far, inside any TLS.
  uint64_t received() const { return received_; }
  uint64_t sent() const { return sent_; }

  // Runs TLS's handshake, of which `input` may hold the start. `session` is set to accept or to connect.
  using TlsSession = std::unique_ptr<SSL, void (*)(SSL*)>;
  Task<> start_tls(TlsSession session);
  SSL* tls() const { return tls_.get(); }

 private:
  enum class Progress { some, none, end };

  Progress receive();
  Progress receive_plain();
  Progress receive_tls();
  void make_room();
  void encrypt_queued();
  Task<> transmit();

  // OpenSSL reads the socket itself, and writes to `wire_`.
  static BIO* new_transport(Connection& connection);

  Descriptor socket_;
  TlsSession tls_{nullptr, nullptr};
  std::string early_;  // of the handshake, read before TLS began

  std::unique_ptr<char[]> input_;
  size_t capacity_ = 0;
  size_t begin_ = 0;
  size_t end_ = 0;
  bool busy_ = false;     // the last read filled the buffer
  bool emptied_ = false;  // the last read took all that the kernel had
  bool ended_ = false;
  bool socket_ended_ = false;         // beneath TLS
  std::exception_ptr input_failure_;  // thrown once the bytes before it have been given
  int reads_in_turn_ = 0;
  uint64_t received_ = 0;
  uint64_t sent_ = 0;

  std::string queued_;  // to be encrypted
  std::string wire_;    // to be written
  std::exception_ptr output_failure_;
  Signal has_output_;
  Signal output_left_;
  Task<> transmitter_;
};

}  // namespace escrow::netproxy
