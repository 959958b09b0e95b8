#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "audit/events.h"
#include "base/error.h"

// HTTP's messages with no wire format: what is left when framing and hop-by-hop fields are taken away.
namespace escrow::netproxy {

inline constexpr size_t kMaxHeadSize = 64 << 10;

struct Field {
  std::string name;  // in the case in which it arrived
  std::string value;
  bool never_indexed = false;  // kept out of HTTP/2's compression tables
};

// Names are compared without regard to case.
class Fields : public std::vector<Field> {
 public:
  void add(std::string_view name, std::string_view value) {
    push_back({std::string(name), std::string(value)});
  }
  void remove(std::string_view name);
  void set(std::string_view name, std::string_view value);

  size_t count(std::string_view name) const;
  std::string_view get(std::string_view name) const;  // the first; empty if there is none

  // The comma-separated items of every such field, in lower case.
  std::vector<std::string> items(std::string_view name) const;
  bool has_item(std::string_view name, std::string_view item) const;

  // Removes what concerns one connection only, Host and Content-Length.
  void remove_hop_by_hop();

  // The same, but a request still says that it takes trailers: gRPC servers insist on it.
  void remove_hop_by_hop_of_request();
};

struct Head {
  Fields fields;
  bool has_body = false;
  std::optional<uint64_t> length;  // if declared; the answer to HEAD declares one and has no body
};

struct RequestHead : Head {
  std::string method;
  std::string authority;  // empty only from HTTP/1.0
  std::string target;     // the path and query, or "*"
  bool websocket = false;

  std::string_view path() const { return std::string_view(target).substr(0, target.find('?')); }
  std::string_view query() const { return std::string_view(target).substr(path().size()); }  // with its "?"
};

struct ResponseHead : Head {
  int status = 0;
  std::string reason;

  bool is_interim() const { return status < 200 && status != 101; }
};

bool response_has_body(std::string_view method, int status);

// Whether both name one host and port, with or without the usual port of `scheme`.
bool is_same_authority(std::string_view one, std::string_view other, std::string_view scheme);

// An answer that the proxy gives in the server's place. `what()` is its body.
class Refusal : public Error {
 public:
  Refusal(int status, audit::Reason reason, const std::string& message, std::string fix = "")
      : Error(message), status_(status), reason_(reason), fix_(std::move(fix)) {}

  int status() const { return status_; }
  audit::Reason reason() const { return reason_; }
  const std::string& fix() const { return fix_; }  // the flag that would let it pass, if one would

 private:
  int status_;
  audit::Reason reason_;
  std::string fix_;
};

}  // namespace escrow::netproxy
