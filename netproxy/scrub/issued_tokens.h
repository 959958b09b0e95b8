#pragma once

#include <deque>
#include <set>
#include <string>

#include "rules/host.h"
#include "secrets/filter.h"

namespace escrow::netproxy {

// The tokens that servers have sent during this run. Sending one back to where it came from leaks nothing,
// and is how registry tokens and signed URLs work. Only digests are kept, and only the latest few thousand.
class IssuedTokens {
 public:
  // It may go back to `issuer`, to its siblings, and to the host of the URL that it is part of.
  void note(const secrets::Find& token, const rules::Host& issuer);

  bool may_go_to(const secrets::Find& token, const rules::Host& host) const;

 private:
  void grant(std::string_view token, std::string_view domain);

  std::set<std::string> grants_;
  std::deque<std::set<std::string>::iterator> by_age_;
};

}  // namespace escrow::netproxy
