#pragma once

#include <optional>
#include <string>

#include "base/fd.h"
#include "netproxy/login/login_file.h"

// Saving refreshed tokens. The old refresh token is spent by then, so they must not be lost.
namespace escrow::netproxy {

// Keeps other escrow processes from renewing the login. An empty `Fd` if one of them holds the lock.
Fd try_lock_login(const rules::Login& login);

// The next version of a login file, beside it. It is made before a refresh token is spent, with room for the
// new ones, so that a full or read-only disk stops the refresh and does not lose the login. Its name has a
// hash of that token, so a draft that is left behind applies only while the file still holds the spent token.
//
// The caller holds the login's lock.
class LoginDraft {
 public:
  // Throws unless the file holds a login.
  explicit LoginDraft(const rules::Login& login);
  LoginDraft(const LoginDraft&) = delete;
  ~LoginDraft();

  // Replaces the file at once and durably, keeping all else that it holds by now. A file that is gone comes
  // back as it was, and one that has a newer login stays. One that cannot be read or parsed stays too: then
  // this throws, and the draft keeps the tokens.
  void save(const Tokens& tokens);

  // Saves the tokens of a draft that was left behind, if there is one.
  static void recover(const rules::Login& login);

 private:
  const rules::Login& login_;
  const AbsolutePath path_;
  const std::string old_text_;
  const std::string spent_;
  const AbsolutePath draft_path_;
  Fd draft_;
};

// As `read_tokens`, after recovering a draft if it can. The caller need not hold the lock.
std::optional<Tokens> latest_tokens(const rules::Login& login);

}  // namespace escrow::netproxy
