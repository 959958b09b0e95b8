#include "fs/changes/git_library.h"

#include <dlfcn.h>

#include "base/error.h"

namespace escrow::fs {
namespace {

constexpr const char* kLibrary = "libgit2.so." LIBGIT2_SOVERSION;

void* find(void* library, const char* name) {
  void* const function = ::dlsym(library, name);
  if (function == nullptr) fail("{} lacks {}; install it again", kLibrary, name);
  return function;
}

void* load() {
  void* const library = ::dlopen(kLibrary, RTLD_LAZY);
  if (library == nullptr) fail("cannot load libgit2: {}; install it", ::dlerror());
  if (reinterpret_cast<decltype(&::git_libgit2_init)>(find(library, "git_libgit2_init"))() < 0)
    fail("cannot start libgit2");
  // The check guards against programs named in another user's configuration, and libgit2 runs none.
  reinterpret_cast<decltype(&::git_libgit2_opts)>(find(library, "git_libgit2_opts"))(
      GIT_OPT_SET_OWNER_VALIDATION, 0);
  return library;
}

}  // namespace

void* find_in_libgit2(const char* name) {
  static void* const library = load();
  return find(library, name);
}

void check_git(int result, std::string_view action) {
  if (result >= 0) return;
  const git_error* error = git_error_last();
  fail("{}: {}", action, error != nullptr ? error->message : "libgit2 gives no reason");
}

}  // namespace escrow::fs
