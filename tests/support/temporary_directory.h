#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

#include "base/error.h"
#include "base/file.h"
#include "base/path.h"

namespace escrow::test {

// A fresh directory with a real path, removed with all that it holds.
class TemporaryDirectory {
 public:
  // In /dev/shm, a sync costs nothing.
  explicit TemporaryDirectory(const std::filesystem::path& parent = std::filesystem::temp_directory_path()) {
    std::string name = parent / "escrow-test-XXXXXX";
    if (::mkdtemp(name.data()) == nullptr) fail_errno("cannot make {}", name);
    path_ = *real_path(AbsolutePath(name));
  }
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory() {
    std::error_code ignored;
    std::filesystem::remove_all(path_.str(), ignored);
  }

  const AbsolutePath& path() const { return path_; }
  AbsolutePath operator/(std::string_view names) const { return path_ / names; }

 private:
  AbsolutePath path_;
};

}  // namespace escrow::test
