#include "netproxy/tls/authority.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>

#include <initializer_list>

#include "base/digest.h"
#include "base/error.h"
#include "base/text.h"

namespace escrow::netproxy {
namespace {

constexpr long kHour = 3600;
constexpr long kLifetime = 365 * 24 * kHour;  // Chromium's limit is 398 days
constexpr size_t kMaxCommonName = 64;

void must(bool succeeded) {
  if (succeeded) return;
  const char* reason = ERR_reason_error_string(ERR_get_error());
  ERR_clear_error();  // what is left would be taken for the next connection's failure
  fail("OpenSSL cannot make a certificate: {}", reason ? reason : "no reason given");
}

using Extension = std::pair<int, std::string>;

// Self-signed when there is no `issuer`.
Certificate sign(std::string_view name, EVP_PKEY* key, X509* issuer, EVP_PKEY* issuer_key,
                 std::initializer_list<Extension> extensions) {
  Certificate certificate(X509_new());
  X509* const made = certificate.get();
  must(made != nullptr && X509_set_version(made, X509_VERSION_3));
  if (issuer == nullptr) issuer = made;
  must(ASN1_INTEGER_set_uint64(X509_get_serialNumber(made), *parse_number(hex(random_bytes(8)), 16) | 1));
  must(X509_gmtime_adj(X509_getm_notBefore(made), -kHour) &&
       X509_gmtime_adj(X509_getm_notAfter(made), kLifetime));
  must(X509_NAME_add_entry_by_NID(X509_get_subject_name(made), NID_commonName, MBSTRING_ASC,
                                  reinterpret_cast<const unsigned char*>(name.data()),
                                  static_cast<int>(std::min(name.size(), kMaxCommonName)), -1, 0));
  must(X509_set_issuer_name(made, X509_get_subject_name(issuer)) && X509_set_pubkey(made, key));

  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer, made, nullptr, nullptr, 0);
  for (const auto& [id, value] : extensions) {
    const Handle<X509_EXTENSION, X509_EXTENSION_free> extension(
        X509V3_EXT_conf_nid(nullptr, &context, id, value.c_str()));
    must(extension && X509_add_ext(made, extension.get(), -1));
  }
  must(X509_sign(made, issuer_key, EVP_sha256()) > 0);
  return certificate;
}

}  // namespace

void Authority::make_keys() {
  std::call_once(made_, [this] {
    root_key_.reset(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
    server_key_.reset(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
    must(root_key_ && server_key_);
    root_ = sign("escrow sandbox " + hex(random_bytes(4)), root_key_.get(), nullptr, root_key_.get(),
                 {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                  {NID_key_usage, "critical,keyCertSign,cRLSign"},
                  {NID_subject_key_identifier, "hash"}});
  });
}

std::string Authority::der() {
  make_keys();
  return to_der(root_.get());
}

Certificate Authority::issue(const rules::Host& host) {
  make_keys();
  return sign(host.str(), server_key_.get(), root_.get(), root_key_.get(),
              {{NID_basic_constraints, "critical,CA:FALSE"},
               {NID_key_usage, "critical,digitalSignature"},
               {NID_ext_key_usage, "serverAuth"},
               {NID_subject_alt_name, (host.address() ? "IP:" : "DNS:") + host.str()},
               {NID_subject_key_identifier, "hash"},
               {NID_authority_key_identifier, "keyid"}});
}

EVP_PKEY* Authority::server_key() {
  make_keys();
  return server_key_.get();
}

std::string to_der(const X509* certificate) {
  const int size = i2d_X509(certificate, nullptr);
  must(size > 0);
  std::string der(size, '\0');
  auto* cursor = reinterpret_cast<unsigned char*>(der.data());
  i2d_X509(certificate, &cursor);
  return der;
}

}  // namespace escrow::netproxy
