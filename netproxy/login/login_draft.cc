#include "netproxy/login/login_draft.h"

#include <sys/file.h>
#include <sys/stat.h>

#include "base/diagnostics.h"
#include "base/digest.h"
#include "base/durable.h"
#include "base/error.h"
#include "base/file.h"
#include "base/storage.h"
#include "base/text.h"

namespace escrow::netproxy {
namespace {

constexpr off_t kRoomToGrow = 64 << 10;

// The view hides each name that begins like this one.
AbsolutePath temporary_for(const AbsolutePath& file) {
  return AbsolutePath(file.str() + ".escrow");
}

// Several logins can share a file.
std::string draft_prefix(const rules::Login& login, const AbsolutePath& file) {
  return fmt::format("{}-{}-", temporary_for(file).name(), hex(sha256({login.name}).substr(0, 2)));
}

AbsolutePath draft_for(const rules::Login& login, const AbsolutePath& file, std::string_view spent) {
  return file.parent() / (draft_prefix(login, file) + hex(sha256({spent}).substr(0, 8)));
}

std::string refresh_token_in(const rules::Login& login, std::string_view text) {
  return parse_tokens(login, text).value_or(Tokens()).refresh;
}

// Root may renew a user's login.
void take_owner(int file, const AbsolutePath& model) {
  struct stat status = {};
  if (::geteuid() == 0 && ::stat(model.c_str(), &status) == 0)
    check(::fchown(file, status.st_uid, status.st_gid), "cannot keep the owner of {}", model.str());
}

// Writes `text` to the login's `file` or to its `draft`, without the room that the draft holds.
void rewrite(const AbsolutePath& target, const AbsolutePath& file, const AbsolutePath& draft,
             std::string_view text) {
  make_directories(file.parent());
  take_owner(replace_file(target, temporary_for(file), text).get(), target == file ? draft : file);
  sync_directory(file.parent());
  if (target == file) storage::remove(draft);
}

}  // namespace

// On the directory: a rename replaces the file, and a lock file would be left behind.
Fd try_lock_login(const rules::Login& login) {
  Fd directory = open_file(nearly_real(login.file).parent(), O_RDONLY | O_DIRECTORY);
  if (::flock(directory.get(), LOCK_EX | LOCK_NB) == 0) return directory;
  if (errno != EWOULDBLOCK) fail_errno("cannot lock {}", login.file.parent().str());
  return {};
}

LoginDraft::LoginDraft(const rules::Login& login)
    : login_(login),
      path_(nearly_real(login.file)),
      old_text_(read_file(path_, kLargestLoginFile).value_or("")),
      spent_(refresh_token_in(login, old_text_)),
      draft_path_(draft_for(login, path_, spent_)) {
  if (spent_.empty()) fail("{} holds no login", path_.str());
  // Other drafts belong to logins that have been replaced since.
  for (const std::string& name : list_directory(path_.parent())) {
    const AbsolutePath leftover = path_.parent() / name;
    if (leftover == temporary_for(path_) || name.starts_with(draft_prefix(login, path_)))
      check(storage::remove(leftover), "cannot remove {}", leftover.str());
  }
  draft_ = open_file(draft_path_, O_WRONLY | O_CREAT | O_EXCL);
  try {
    const auto allocate = [&] {
      errno = ::posix_fallocate(draft_.get(), 0, std::ssize(old_text_) + kRoomToGrow);
      return errno == 0 ? 0 : -1;
    };
    check(storage::perform({.kind = storage::Call::Kind::write, .file = draft_.get()}, allocate),
          "cannot prepare {}", draft_path_.str());
    take_owner(draft_.get(), path_);
    // From here on, one sync of the draft keeps the new tokens through a power cut.
    sync_directory(path_.parent());
  } catch (const Error&) {
    storage::remove(draft_path_);
    throw;
  }
}

LoginDraft::~LoginDraft() {
  if (draft_) storage::remove(draft_path_);
}

void LoginDraft::save(const Tokens& tokens) {
  std::string current;
  try {
    current = read_file(path_, kLargestLoginFile).value_or(old_text_);
  } catch (const Error& error) {
    diagnose("the login {} cannot be read: {}", login_.name, error.what());
  }
  if (const std::string held = refresh_token_in(login_, current); !held.empty() && held != spent_) return;
  const std::optional<std::string> merged = with_tokens(login_, current, tokens);
  const std::string text = merged ? *merged : with_tokens(login_, old_text_, tokens).value_or("");
  const AbsolutePath& target = merged ? path_ : draft_path_;
  const Fd draft = std::move(draft_);
  try {
    write_all(draft.get(), text, draft_path_.str());
    check(storage::truncate(draft.get(), std::ssize(text)), "cannot write {}", draft_path_.str());
    // After a power cut, this file is the only way back in.
    check(storage::sync(draft.get()), "cannot sync {}", draft_path_.str());
    // Also to its own name, which fails if someone has removed it.
    check(storage::rename(draft_path_, target), "cannot move the new login from {}", draft_path_.str());
    sync_directory(path_.parent());
  } catch (const Error& error) {
    diagnose("the login {} is written anew: {}", login_.name, error.what());
    rewrite(target, path_, draft_path_, text);
  }
  if (!merged) {
    fail(
        "{} cannot be read as JSON, and was left alone. Its new tokens are in {}, and go into it once it can",
        path_.str(), draft_path_.str());
  }
}

void LoginDraft::recover(const rules::Login& login) {
  const AbsolutePath file = nearly_real(login.file);
  const std::string current = read_file(file, kLargestLoginFile).value_or("");
  const AbsolutePath draft = draft_for(login, file, refresh_token_in(login, current));
  const std::optional<std::string> drafted = read_file(draft, 2 * kLargestLoginFile);
  if (!drafted) return;
  // Without tokens, its writer died before the server's answer was stored.
  const std::optional<Tokens> tokens = parse_tokens(login, *drafted);
  if (const auto merged = tokens ? with_tokens(login, current, *tokens) : std::nullopt) {
    rewrite(file, file, draft, *merged);
  } else {
    storage::remove(draft);
  }
}

std::optional<Tokens> latest_tokens(const rules::Login& login) {
  std::optional<Tokens> tokens = read_tokens(login);
  if (!tokens || ::access(draft_for(login, nearly_real(login.file), tokens->refresh).c_str(), F_OK) < 0)
    return tokens;
  try {
    if (const Fd lock = try_lock_login(login)) LoginDraft::recover(login);
  } catch (const Error& error) {
    diagnose("the draft of the login {} stays: {}", login.name, error.what());
  }
  return read_tokens(login);
}

}  // namespace escrow::netproxy
