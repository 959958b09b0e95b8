#include "netproxy/tls/trust.h"

#include <openssl/err.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>

#include "base/base64.h"
#include "base/error.h"
#include "base/file.h"
#include "base/json_writer.h"

namespace escrow::netproxy {
namespace {

// Where Debian, Fedora and SUSE keep theirs.
constexpr std::array kBundles = {kTrustBundle, "/etc/pki/tls/certs/ca-bundle.crt",
                                 "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
                                 "/etc/ssl/ca-bundle.pem"};
constexpr std::array kJavaStores = {"/etc/ssl/certs/java/cacerts", "/etc/pki/java/cacerts"};
// Chromium reads its policy files in order of name, and the last one wins.
constexpr std::array kBrowserPolicies = {"/etc/chromium/policies/managed/zz-escrow.json",
                                         "/etc/opt/chrome/policies/managed/zz-escrow.json"};
constexpr const char* kRootAlone = "/etc/ssl/certs/escrow.pem";
constexpr size_t kMaxBundle = 16 << 20;

constexpr std::string_view kPemBegin = "-----BEGIN CERTIFICATE-----";
constexpr std::string_view kPemEnd = "-----END CERTIFICATE-----";

using Roots = std::vector<std::string>;  // in DER

std::string to_pem(const Roots& roots) {
  std::string pem;
  for (const std::string& root : roots) {
    const std::string text = base64_encode(root);
    pem.append(kPemBegin).append("\n");
    for (size_t at = 0; at < text.size(); at += 64) pem.append(text, at, 64).append("\n");
    pem.append(kPemEnd).append("\n");
  }
  return pem;
}

// Decodes the base64 without parsing the certificates: parsing a whole bundle takes OpenSSL 50 ms.
Roots from_pem(std::string_view pem) {
  Roots roots;
  for (size_t at = pem.find(kPemBegin); at != std::string_view::npos; at = pem.find(kPemBegin, at)) {
    at += kPemBegin.size();
    std::string text(pem.substr(at, pem.find(kPemEnd, at) - at));
    std::erase_if(text, [](unsigned char c) { return std::isspace(c); });
    roots.push_back(base64_decode(text).value_or(""));
  }
  return roots;
}

std::string system_roots() {
  const auto path = system_bundle();
  return path ? read_file(*path, kMaxBundle).value_or("") : "";
}

// The JKS format, since Java takes no trusted certificate from a PKCS#12 that OpenSSL 3.0 writes.
std::string java_key_store(const Roots& roots) {
  std::string store;
  const auto number = [&](uint64_t value, int bytes) {
    while (bytes-- > 0) store += static_cast<char>(value >> (8 * bytes));
  };
  const auto sized = [&](std::string_view bytes, int width) {
    number(bytes.size(), width);
    store += bytes;
  };
  number(0xfeedfeed, 4);
  number(2, 4);  // the version
  number(roots.size(), 4);
  for (size_t i = 0; i < roots.size(); ++i) {
    number(2, 4);  // a trusted certificate
    sized(fmt::format("root{}", i), 2);
    number(0, 8);  // when it was added
    sized("X.509", 2);
    sized(roots[i], 4);
  }

  std::string sealed;
  for (const char c : std::string_view("changeit")) sealed.append({'\0', c});
  sealed += "Mighty Aphrodite" + store;
  std::array<unsigned char, SHA_DIGEST_LENGTH> digest{};
  SHA1(reinterpret_cast<const unsigned char*>(sealed.data()), sealed.size(), digest.data());
  return store.append(digest.begin(), digest.end());
}

std::string browser_policy(Roots roots) {
  for (std::string& root : roots) root = base64_encode(root);
  return JsonObject().texts("CACertificates", roots).flag("QuicAllowed", false).str() + '\n';
}

void add_certificates(const AbsolutePath& path, std::vector<Certificate>& certificates) {
  const auto bytes = read_file(path, kMaxBundle);
  if (!bytes) fail_usage("--ca {}: there is no such file", path.str());
  Roots roots = from_pem(*bytes);
  if (roots.empty()) roots.push_back(*bytes);
  for (const std::string& der : roots) {
    const auto* cursor = reinterpret_cast<const unsigned char*>(der.data());
    if (!certificates.emplace_back(d2i_X509(nullptr, &cursor, static_cast<long>(der.size())))) {
      ERR_clear_error();
      fail_usage("--ca {}: this is not a certificate: give a PEM or DER file of roots", path.str());
    }
  }
}

}  // namespace

std::vector<Certificate> read_certificates(const std::vector<AbsolutePath>& paths) {
  std::vector<Certificate> certificates;
  for (const AbsolutePath& path : paths) add_certificates(path, certificates);
  return certificates;
}

std::optional<AbsolutePath> system_bundle() {
  for (const char* path : kBundles) {
    if (auto real = real_path(AbsolutePath(path))) return real;
  }
  return std::nullopt;
}

std::vector<GeneratedFile> trust_files(const std::shared_ptr<Authority>& authority,
                                       const std::vector<std::string>& extra_roots) {
  const auto ours = [authority, extra_roots] {
    Roots roots = extra_roots;
    roots.insert(roots.begin(), authority->der());
    return roots;
  };
  const auto bundle = [ours] { return to_pem(ours()) + system_roots(); };

  std::vector<GeneratedFile> files = {{AbsolutePath(kRootAlone), [ours] { return to_pem(ours()); }}};
  for (const char* path : kBundles) {
    if (path == kBundles[0] || ::access(path, F_OK) == 0) files.push_back({AbsolutePath(path), bundle});
  }
  for (const char* path : kJavaStores) {
    if (path != kJavaStores[0] && ::access(path, F_OK) != 0) continue;
    files.push_back({AbsolutePath(path), [bundle] { return java_key_store(from_pem(bundle())); }});
  }
  for (const char* path : kBrowserPolicies) {
    files.push_back({AbsolutePath(path), [ours] { return browser_policy(ours()); }});
  }
  return files;
}

void replace_trust_stores(std::vector<GeneratedFile>& files, const std::vector<AbsolutePath>& stores) {
  const auto bundle = std::ranges::find(files, AbsolutePath(kTrustBundle), &GeneratedFile::path)->contents;
  for (const AbsolutePath& store : stores) {
    files.push_back({store, [bundle, store] {
                       const bool is_readable = ::access(store.c_str(), R_OK) == 0;
                       const std::string own = is_readable ? read_file(store, kMaxBundle).value_or("") : "";
                       return own.find(kPemBegin) != std::string::npos ? bundle()
                                                                       : java_key_store(from_pem(bundle()));
                     }});
  }
}

std::map<std::string, std::string> trust_environment() {
  std::map<std::string, std::string> variables = {{"NODE_EXTRA_CA_CERTS", kRootAlone}};
  for (const char* name : {"SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "AWS_CA_BUNDLE",
                           "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH"}) {
    variables[name] = kBundles[0];
  }
  return variables;
}

}  // namespace escrow::netproxy
