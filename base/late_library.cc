#include "base/late_library.h"

#include <dlfcn.h>

#include "base/error.h"

namespace escrow {

void* find_in_library(const char* library, const char* function) {
  void* const loaded = ::dlopen(library, RTLD_LAZY);
  if (loaded == nullptr) fail("cannot load {}, which escrow needs: {}", library, ::dlerror());
  void* const found = ::dlsym(loaded, function);
  if (found == nullptr) fail("{} lacks {}; install it again", library, function);
  return found;
}

}  // namespace escrow
