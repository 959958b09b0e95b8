#include "netproxy/tls/sessions.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>

#include <cstdlib>

#include "base/error.h"
#include "netproxy/tls/trust.h"

namespace escrow::netproxy {
namespace {

constexpr size_t kMaxIssued = 1024;
constexpr std::string_view kBothProtocols = "\x02h2\x08http/1.1";
constexpr std::string_view kHttp1Alone = kBothProtocols.substr(3);

const unsigned char* raw(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

void require_tls(bool succeeded) {
  if (succeeded) return;
  const char* reason = ERR_reason_error_string(ERR_get_error());
  fail("OpenSSL cannot set up TLS: {}", reason ? reason : "no reason given");
}

int choose_protocol(SSL*, const unsigned char** chosen, unsigned char* size, const unsigned char* offered,
                    unsigned offered_size, void*) {
  const int result = SSL_select_next_proto(const_cast<unsigned char**>(chosen), size, raw(kBothProtocols),
                                           kBothProtocols.size(), offered, offered_size);
  return result == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

SSL_CTX* new_context(const SSL_METHOD* method) {
  SSL_CTX* const context = SSL_CTX_new(method);
  require_tls(context != nullptr);
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  return context;
}

// A hashed directory is read one root at a time, when it is needed; a bundle takes 50 ms to load.
void trust_system_roots(SSL_CTX* context) {
  SSL_CTX_set_default_verify_dir(context);
  if (std::getenv(X509_get_default_cert_file_env()) != nullptr) {
    SSL_CTX_set_default_verify_file(context);
  } else if (const auto bundle = system_bundle(); bundle && bundle->parent().str() != "/etc/ssl/certs") {
    SSL_CTX_load_verify_file(context, bundle->c_str());
  }
  ERR_clear_error();
}

}  // namespace

TlsSessions::TlsSessions(std::shared_ptr<Authority> authority, std::vector<Certificate> extra_roots)
    : authority_(std::move(authority)), extra_roots_(std::move(extra_roots)) {}

Connection::TlsSession TlsSessions::as_server(const rules::Host& host) {
  if (!server_) {
    server_.reset(new_context(TLS_server_method()));
    SSL_CTX_set_alpn_select_cb(server_.get(), choose_protocol, nullptr);
    // This side never leaves the machine, so it takes the fastest that the client has.
    SSL_CTX_set_options(server_.get(), SSL_OP_NO_TICKET | SSL_OP_CIPHER_SERVER_PREFERENCE);
    SSL_CTX_set_num_tickets(server_.get(), 0);
    SSL_CTX_set1_groups_list(server_.get(), "X25519:P-256:P-384:P-521");
    SSL_CTX_set_ciphersuites(server_.get(),
                             "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256");
    ERR_clear_error();
  }
  if (issued_.size() > kMaxIssued) issued_.clear();
  Certificate& certificate = issued_[host];
  if (!certificate) certificate = authority_->issue(host);

  Connection::TlsSession session(SSL_new(server_.get()), SSL_free);
  require_tls(session &&
              SSL_use_cert_and_key(session.get(), certificate.get(), authority_->server_key(), nullptr, 1));
  SSL_set_accept_state(session.get());
  return session;
}

Connection::TlsSession TlsSessions::as_client(const rules::Host& host, bool offer_http2) {
  if (!client_) {
    client_.reset(new_context(TLS_client_method()));
    SSL_CTX_set_verify(client_.get(), SSL_VERIFY_PEER, nullptr);
    trust_system_roots(client_.get());
    X509_STORE* const store = SSL_CTX_get_cert_store(client_.get());
    X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);  // --ca may name an intermediate
    for (const Certificate& root : extra_roots_) require_tls(X509_STORE_add_cert(store, root.get()));
  }
  Connection::TlsSession session(SSL_new(client_.get()), SSL_free);
  require_tls(session != nullptr);
  const char* name = host.str().c_str();
  if (host.address()) {
    require_tls(X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session.get()), name));
  } else {
    SSL_set_hostflags(session.get(),
                      X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS | X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);
    require_tls(SSL_set1_host(session.get(), name) && SSL_set_tlsext_host_name(session.get(), name));
  }
  const std::string_view protocols = offer_http2 ? kBothProtocols : kHttp1Alone;
  require_tls(SSL_set_alpn_protos(session.get(), raw(protocols), protocols.size()) == 0);
  SSL_set_connect_state(session.get());
  return session;
}

bool agreed_on_http2(const Connection& connection) {
  const unsigned char* protocol = nullptr;
  unsigned size = 0;
  SSL_get0_alpn_selected(connection.tls(), &protocol, &size);
  return std::string_view(reinterpret_cast<const char*>(protocol), size) == "h2";
}

std::string_view requested_name(const Connection& connection) {
  const char* name = SSL_get_servername(connection.tls(), TLSEXT_NAMETYPE_host_name);
  return name ? name : "";
}

}  // namespace escrow::netproxy
