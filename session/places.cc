#include "session/places.h"

#include <pwd.h>

#include <climits>
#include <cstdio>
#include <cstdlib>

#include "base/digest.h"
#include "base/error.h"
#include "base/file.h"
#include "base/storage.h"
#include "base/text.h"

namespace escrow::session {
namespace {

AbsolutePath xdg_directory(const char* name, std::string_view in_home) {
  const std::optional<std::string> base = variable(name);
  return (base && base->starts_with('/') ? AbsolutePath(*base) : home_directory() / in_home) / "escrow";
}

}  // namespace

std::optional<std::string> variable(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr && *value != '\0' ? std::optional<std::string>(value) : std::nullopt;
}

AbsolutePath current_directory() {
  std::string path(PATH_MAX, '\0');
  if (::getcwd(path.data(), path.size()) == nullptr) fail_errno("cannot find the current directory");
  return AbsolutePath(path.c_str());
}

AbsolutePath home_directory() {
  if (const auto home = variable("HOME"); home && home->starts_with('/')) return AbsolutePath(*home);
  const passwd* const account = ::getpwuid(::geteuid());
  if (account == nullptr || account->pw_dir[0] != '/') fail("cannot find your home directory; set HOME");
  return AbsolutePath(account->pw_dir);
}

AbsolutePath own_binary() {
  const std::optional<AbsolutePath> path = real_path(AbsolutePath("/proc/self/exe"));
  if (!path) fail("cannot find escrow's own binary; mount /proc");
  return *path;
}

AbsolutePath state_directory() {
  return xdg_directory("XDG_STATE_HOME", ".local/state");
}

AbsolutePath config_directory() {
  return xdg_directory("XDG_CONFIG_HOME", ".config");
}

std::string placeholder_key() {
  constexpr size_t kSize = 32;
  const AbsolutePath path = state_directory() / "placeholder-key-1";
  std::optional<std::string> key = read_file(path, 1024);
  if (!key) {
    // A link, unlike a rename, fails if another first run got there before.
    const AbsolutePath draft = path.parent() / ("." + hex(random_bytes(8)));
    make_directories(path.parent());
    // The name becomes durable with the first thing that a session syncs beneath this directory.
    const Fd file = open_file(draft, O_WRONLY | O_CREAT | O_EXCL);
    write_all(file.get(), random_bytes(kSize), path.str());
    check(storage::sync_data(file.get()), "cannot sync {}", path.str());
    const bool placed = storage::link(draft, path) == 0 || errno == EEXIST;
    if (!placed) check(storage::rename(draft, path), "cannot make {}", path.str());
    storage::remove(draft);
    key = read_file(path, 1024);
  }
  if (!key || key->size() != kSize)
    fail("{} is damaged; delete it, and placeholders will change", path.str());
  return *key;
}

}  // namespace escrow::session
