#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/path.h"
#include "rules/host.h"
#include "rules/net_rule.h"

namespace escrow::rules {

// A `[logins.NAME]` table: where an agent keeps its tokens, and how they are renewed. It never holds one.
// docs/profiles.md lists the keys.
struct Login {
  // Both throw `UsageError`. `set` leaves it to the caller to name the source.
  void set(std::string_view key, std::string_view value);
  void validate() const;

  std::string name;
  std::string source;
  AbsolutePath file;
  std::vector<HostPattern> hosts;  // that get the access token
  std::vector<std::string> allow;  // network rules that hold only for a user who is logged in

  // JSON pointers into the file. All but the first may be empty.
  std::string access;
  std::string refresh;
  std::string id_token;
  std::string expires_ms;
  std::string refreshed_at;
  std::string scopes;
  std::vector<std::string> show;  // what else the command sees

  std::optional<Origin> token_origin;
  std::string token_path;
  bool sends_form = false;  // or else JSON
  std::string client_id;
  bool has_client_secret = false;  // the agent's own, which is part of its code
};

}  // namespace escrow::rules
