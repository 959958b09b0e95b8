#include "review/history/probes.h"

#include <fnmatch.h>

#include <pwd.h>
#include <unistd.h>
#include <algorithm>

namespace escrow::review {
namespace {

// Patterns for paths relative to the home.
constexpr const char* kProbedPaths[] = {
    // The folders in which nearly every program looks
    ".cache", ".config", ".local", ".local/bin", ".local/share", ".local/state",
    // Shells and their histories
    ".*_history", ".bash*", ".config/fish", ".lesshst", ".profile", ".viminfo", ".z*",
    // Git's settings arrive by another way
    ".config/git", ".config/git/config", ".gitconfig",
    // Optional settings of common tools, and the desktop's
    ".config/curlrc", ".curlrc", ".wget-hsts", ".wgetrc", ".node_libraries", ".node_modules", ".fontconfig",
    ".fonts*", ".config/fontconfig", ".config/user-dirs.dirs", ".Xauthority"};

}  // namespace

bool is_harmless_probe(const audit::FileEvent& event, const AbsolutePath& home) {
  if (event.type != audit::Type::read) return false;
  // Where $HOME is not the account's home, some programs look in both.
  static const std::string account_home = [] {
    const passwd* const account = ::getpwuid(::geteuid());
    return std::string(account ? account->pw_dir : "") + '/';
  }();
  if (account_home.starts_with(event.path + '/')) return true;
  if (!event.path.starts_with(home.str() + '/')) return false;
  const char* const name = event.path.c_str() + home.str().size() + 1;
  return std::ranges::any_of(
      kProbedPaths, [&](const char* pattern) { return ::fnmatch(pattern, name, FNM_PATHNAME) == 0; });
}

}  // namespace escrow::review
