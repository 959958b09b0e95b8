#include "netproxy/login/logins.h"

#include <algorithm>

#include "netproxy/login/login_draft.h"
#include "secrets/scanner.h"

namespace escrow::netproxy {
namespace {

rules::SecretBinding binding_of(const rules::Login& login) {
  return {.name = "login " + login.name, .hosts = login.hosts, .exclusive = true, .source = login.source};
}

}  // namespace

Logins::Logins(const std::vector<rules::Login>& logins, const secrets::Credentials& credentials)
    : base_(credentials) {
  for (const rules::Login& login : logins) {
    Account& account = accounts_.emplace_back(Account{login, latest_tokens(login)});
    note_stand_ins(account);
  }
  rebuild();
}

std::vector<GeneratedFile> Logins::files() const {
  std::map<AbsolutePath, std::vector<std::pair<const rules::Login*, Tokens>>> by_file;
  for (const Account& account : accounts_) {
    if (account.tokens) by_file[account.login.file].emplace_back(&account.login, *account.tokens);
  }
  std::vector<GeneratedFile> files;
  files.reserve(by_file.size());
  for (const auto& [path, logins] : by_file) {
    files.push_back({path, [text = shown_file(logins, base_.scanner().placeholders())] { return text; }});
  }
  return files;
}

std::shared_ptr<const secrets::Credentials> Logins::credentials_for(const rules::Origin& origin) {
  for (Account& account : accounts_) {
    if (account.tokens && binding_of(account.login).goes_to(origin)) reread(account);
  }
  return current_;
}

std::vector<Logins::Account*> Logins::renewed_at(const rules::Origin& origin, std::string_view path) {
  std::vector<Account*> found;
  for (Account& account : accounts_) {
    if (account.login.token_origin == origin && account.login.token_path == path) found.push_back(&account);
  }
  return found;
}

void Logins::reread(Account& account) {
  // An agent outside may be halfway through writing the file. After a logout, the server refuses the old
  // token.
  if (std::optional<Tokens> tokens = latest_tokens(account.login)) set_tokens(account, std::move(*tokens));
}

void Logins::set_tokens(Account& account, Tokens tokens) {
  if (!account.tokens) return;
  const bool changed = tokens.access != account.tokens->access || tokens.refresh != account.tokens->refresh;
  account.tokens = std::move(tokens);
  if (changed) rebuild();
}

std::string Logins::hand_out(Account& account) {
  note_stand_ins(account);
  rebuild();
  return refresh_reply(account.tokens.value_or(Tokens()), base_.scanner().placeholders());
}

void Logins::note_stand_ins(Account& account) {
  if (!account.tokens) return;
  const secrets::Placeholders& placeholders = base_.scanner().placeholders();
  account.given = account.tokens->access;
  account.access_stand_ins.insert(stand_in_for(account.tokens->access, placeholders));
  if (!account.tokens->refresh.empty())
    account.refresh_stand_ins.insert(stand_in_for(account.tokens->refresh, placeholders));
}

void Logins::rebuild() {
  std::vector<secrets::Credentials::Secret> secrets;
  for (const Account& account : accounts_) {
    if (!account.tokens) continue;
    const rules::SecretBinding binding = binding_of(account.login);
    for (const std::string& stand_in : account.access_stand_ins)
      secrets.push_back({binding, account.tokens->access, stand_in});
    for (const std::string& token : {account.tokens->access, account.tokens->refresh, account.tokens->id}) {
      if (!token.empty()) seen_[token] = binding.name;
    }
  }
  std::vector<secrets::Needle> needles;
  for (const auto& [token, name] : seen_) {
    // A JWT's claims are in its stand-in too, so the search is for what differs.
    const std::string stand_in = stand_in_for(token, base_.scanner().placeholders());
    const size_t start = token.starts_with("eyJ") && stand_in.starts_with("eyJ") ? token.rfind('.') + 1 : 0;
    std::ranges::move(secrets::Needle::forms(name, token.substr(start), stand_in.substr(start)),
                      std::back_inserter(needles));
  }
  current_ = secrets.empty()
                 ? std::shared_ptr<const secrets::Credentials>(std::shared_ptr<void>(), &base_)
                 : std::make_shared<secrets::Credentials>(base_, std::move(secrets), std::move(needles));
}

}  // namespace escrow::netproxy
