#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/generated_file.h"
#include "netproxy/tls/authority.h"

// What makes the clients inside the sandbox trust the run's authority, with no settings of their own.
namespace escrow::netproxy {

// The bundle of roots that always exists inside.
inline constexpr const char* kTrustBundle = "/etc/ssl/certs/ca-certificates.crt";

// The certificates in PEM or DER files. Throws `UsageError` if one holds none.
std::vector<Certificate> read_certificates(const std::vector<AbsolutePath>& paths);

// The system's bundle of roots, if it has one in any of the usual places.
std::optional<AbsolutePath> system_bundle();

// The system's bundle, Java's key store and Chromium's policy. Each keeps the system's roots and gains
// `extra_roots` (DER), since a tunnel shows the command the server's own certificate.
std::vector<GeneratedFile> trust_files(const std::shared_ptr<Authority>& authority,
                                       const std::vector<std::string>& extra_roots);

// Adds to the `files` of `trust_files` a replacement for each of a tool's own `stores`: the bundle for one
// that holds PEM on the host, and Java's key store for any other.
void replace_trust_stores(std::vector<GeneratedFile>& files, const std::vector<AbsolutePath>& stores);

// The variables that most clients read. Those of single tools are in rules/tools/.
std::map<std::string, std::string> trust_environment();

}  // namespace escrow::netproxy
