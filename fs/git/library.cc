#include "fs/git/library.h"

#include <array>
#include <mutex>

#include "base/digest.h"
#include "base/error.h"
#include "base/text.h"

namespace escrow::fs {
namespace {

constexpr const char* kLibrary = "libgit2.so." LIBGIT2_SOVERSION;

void start() {
  if (reinterpret_cast<decltype(&::git_libgit2_init)>(find_in_library(kLibrary, "git_libgit2_init"))() < 0)
    fail("cannot start libgit2");
  const auto set =
      reinterpret_cast<decltype(&::git_libgit2_opts)>(find_in_library(kLibrary, "git_libgit2_opts"));
  // The check guards against programs named in another user's configuration, and libgit2 runs none.
  set(GIT_OPT_SET_OWNER_VALIDATION, 0);
  // A repository is opened only for its settings and its ignore rules, which libgit2 can read with these.
  std::array extensions = {"compatobjectformat", "objectformat",      "partialclone",  "preciousobjects",
                           "refstorage",         "relativeworktrees", "worktreeconfig"};
  set(GIT_OPT_SET_EXTENSIONS, extensions.data(), extensions.size());
}

}  // namespace

void* find_in_libgit2(const char* name) {
  static std::once_flag started;
  std::call_once(started, start);
  return find_in_library(kLibrary, name);
}

std::string git_blob_name(std::string_view bytes, size_t digits) {
  if (digits == 2 * kSha256Size) return hex(sha256({fmt::format("blob {}{}", bytes.size(), '\0'), bytes}));
  git_oid id = {};
  check_git(git_odb_hash(&id, bytes.data(), bytes.size(), GIT_OBJECT_BLOB), "cannot hash a file");
  return git_oid_tostr_s(&id);
}

void check_git(int result, std::string_view action) {
  if (result >= 0) return;
  const git_error* error = git_error_last();
  fail("{}: {}", action, error != nullptr ? error->message : "libgit2 gives no reason");
}

}  // namespace escrow::fs
