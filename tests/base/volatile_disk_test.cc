// The fake disk forgets what it should, and so catches a missing sync.
#include <gtest/gtest.h>

#include <set>

#include "base/durable.h"
#include "base/file.h"
#include "tests/support/faults.h"
#include "tests/support/temporary_directory.h"

namespace escrow::test {
namespace {

using Loss = VolatileDisk::Loss;

std::string text_of(const AbsolutePath& path) {
  return read_file(path, SIZE_MAX).value_or("absent");
}

ino_t inode_of(const AbsolutePath& path) {
  struct stat status = {};
  check(::lstat(path.c_str(), &status), "cannot examine {}", path.str());
  return status.st_ino;
}

TEST(VolatileDisk, BringsBackTheSameInodes) {
  const TemporaryDirectory top("/dev/shm");
  const std::vector<std::string> names = {"a", "b", "tree", "tree/c", "tree/link"};
  for (const char* name : {"a", "b", "tree/c"}) publish_file(top / name, name);
  ASSERT_EQ(::symlink("c", (top / "tree/link").c_str()), 0);
  std::map<std::string, ino_t> before;
  for (const std::string& name : names) before[name] = inode_of(top / name);

  VolatileDisk disk;
  write_all(open_file(top / "a", O_WRONLY | O_TRUNC).get(), "new", "a");
  ASSERT_EQ(storage::rename(top / "a", top / "b"), 0);
  ASSERT_EQ(storage::rename(top / "b", top / "tree", RENAME_EXCHANGE), 0);
  remove_tree(top / "b");
  make_directories(top / "a/b");
  disk.cut_power(Loss::everything);

  EXPECT_EQ(list_directory(top.path()), (std::vector<std::string>{"a", "b", "tree"}));
  for (const std::string& name : names) EXPECT_EQ(inode_of(top / name), before[name]) << name;
  for (const char* name : {"a", "b", "tree/c"}) EXPECT_EQ(text_of(top / name), name);
}

TEST(VolatileDisk, KeepsTheNamesOfASyncedDirectoryAlone) {
  const TemporaryDirectory top("/dev/shm");
  make_directories(top / "synced");
  VolatileDisk disk;
  for (const char* name : {"file", "synced/file"})
    write_all(open_file(top / name, O_WRONLY | O_CREAT).get(), "x", name);
  sync_directory(top / "synced");
  disk.cut_power(Loss::everything);
  EXPECT_EQ(text_of(top / "file"), "absent");
  EXPECT_EQ(text_of(top / "synced/file"), "");
}

// What publishing "new" leaves after any fault, on a disk that ignores its `ignored`th sync.
std::set<std::string> results_of_publishing(int ignored) {
  std::set<std::string> results;
  for (const Fault& fault : all_faults()) {
    for (int step = 1;; ++step) {
      const TemporaryDirectory top("/dev/shm");
      const Outcome outcome = inject(fault, step, [&] {
        int syncs = 0;
        const storage::Hook lazy([&](const storage::Call& call, const storage::SystemCall& run) {
          return call.kind == storage::Call::Kind::sync && ++syncs == ignored ? 0 : run();
        });
        publish_file(top / "parent/file", "new");
      });
      const std::string text = text_of(top / "parent/file");
      results.insert(text == "new"      ? "whole"
                     : text != "absent" ? "torn"
                     : outcome.struck   ? "absent"
                                        : "lost");
      if (!outcome.struck) break;
    }
  }
  return results;
}

TEST(PublishFile, IsWholeOrAbsentAndDurableOnceItReturns) {
  EXPECT_EQ(results_of_publishing(0), (std::set<std::string>{"absent", "whole"}));
}

TEST(VolatileDisk, CatchesEachMissingSync) {
  EXPECT_TRUE(results_of_publishing(1).contains("torn")) << "of the file";
  EXPECT_TRUE(results_of_publishing(2).contains("lost")) << "of its directory";
  EXPECT_TRUE(results_of_publishing(3).contains("lost")) << "of the parent of that";
}

}  // namespace
}  // namespace escrow::test
