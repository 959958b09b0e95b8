#pragma once

#include <openssl/ssl.h>

#include <map>
#include <memory>
#include <vector>

#include "netproxy/io/connection.h"
#include "netproxy/tls/authority.h"

namespace escrow::netproxy {

// Makes the TLS sessions of both sides. OpenSSL is set up on first use, which keeps it off the start-up.
class TlsSessions {
 public:
  // `extra_roots` count besides the system's when a server is verified.
  TlsSessions(std::shared_ptr<Authority> authority, std::vector<Certificate> extra_roots);

  // Presents a certificate for `host` to the command, and offers HTTP/2 and HTTP/1.1.
  Connection::TlsSession as_server(const rules::Host& host);

  // Fails its handshake unless the peer proves to be `host`.
  Connection::TlsSession as_client(const rules::Host& host, bool offer_http2);

 private:
  using Context = Handle<SSL_CTX, SSL_CTX_free>;

  std::shared_ptr<Authority> authority_;
  std::vector<Certificate> extra_roots_;
  std::map<rules::Host, Certificate> issued_;
  Context server_;
  Context client_;
};

// After the handshake.
bool agreed_on_http2(const Connection& connection);
std::string_view requested_name(const Connection& connection);  // SNI; may be empty

}  // namespace escrow::netproxy
