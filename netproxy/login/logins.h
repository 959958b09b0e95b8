#pragma once

#include <list>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "audit/sink.h"
#include "base/generated_file.h"
#include "netproxy/login/login_file.h"
#include "secrets/credentials.h"

namespace escrow::netproxy {

// The user's logins, and the stand-ins that the command has for them. After `files`, for one thread only.
class Logins {
 public:
  struct Account {
    const rules::Login& login;
    std::optional<Tokens> tokens;  // the host's, as last read
    std::string given;             // the access token whose stand-in the command got last
    std::set<std::string> access_stand_ins;
    std::set<std::string> refresh_stand_ins;
  };

  // Both arguments must outlive it.
  Logins(const std::vector<rules::Login>& logins, const secrets::Credentials& credentials);

  // The login files, as the command sees them.
  std::vector<GeneratedFile> files() const;

  // The run's credentials together with the tokens that the host has now. Every stand-in for an access token
  // is a placeholder for the current one.
  std::shared_ptr<const secrets::Credentials> credentials_for(const rules::Origin& origin);

  // The logins that are renewed at this place, whether or not the user has them.
  std::vector<Account*> renewed_at(const rules::Origin& origin, std::string_view path);

  void reread(Account& account);
  void set_tokens(Account& account, Tokens tokens);

  // Notes that the command gets stand-ins for the account's tokens, and returns them as a server would.
  std::string hand_out(Account& account);

 private:
  void note_stand_ins(Account& account);
  void rebuild();

  const secrets::Credentials& base_;
  std::list<Account> accounts_;
  std::map<std::string, std::string> seen_;  // each token that was ever read, and its name
  std::shared_ptr<const secrets::Credentials> current_;
};

}  // namespace escrow::netproxy
