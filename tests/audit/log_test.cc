#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <thread>

#include "audit/log_head.h"
#include "audit/log_reader.h"
#include "audit/log_writer.h"
#include "audit/record.h"
#include "audit/verify.h"
#include "base/file.h"
#include "base/text.h"
#include "tests/support/temporary_directory.h"

namespace escrow::audit {
namespace {

using Paths = std::vector<std::string>;

Event read_of(std::string_view path) {
  return FileEvent{.path = std::string(path)};
}

class Log : public testing::Test {
 protected:
  // Appends one block, and returns its bytes.
  std::string append(std::string_view path) {
    const size_t before = bytes().size();
    LogWriter(path_).record(read_of(path));
    return bytes().erase(0, before);
  }

  Paths paths() const {
    Paths found;
    LogReader reader(path_);
    while (const auto line = reader.next()) {
      const Record record(*line);
      found.emplace_back(record.as<FileEvent>().path);
      EXPECT_EQ(record.seq(), found.size());
    }
    return found;
  }

  std::string bytes() const { return read_file(path_, SIZE_MAX).value_or(""); }

  void overwrite(std::string_view contents) const {
    remove_tree(path_);
    write_all(open_file(path_, O_WRONLY | O_CREAT).get(), contents, "the log");
  }

  test::TemporaryDirectory directory_;
  AbsolutePath path_ = directory_ / "log";
};

TEST_F(Log, ContinuesAcrossWritersAndKeepsAnyBytes) {
  append("/a");
  append("/\xff\n\"type\":\"x\"");
  EXPECT_EQ(paths(), (Paths{"/a", "/\xff\n\"type\":\"x\""}));
  EXPECT_EQ(Record(*LogReader(path_).next()).type(), Type::read);
}

TEST_F(Log, RecordNowWritesEverythingBeforeIt) {
  LogWriter writer(path_);
  writer.record(read_of("/a"));
  writer.record_now(read_of("/b"));
  EXPECT_EQ(paths(), (Paths{"/a", "/b"}));
}

TEST_F(Log, ThreadsLoseNothing) {
  {
    LogWriter writer(path_);
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (int i = 0; i < 5000; ++i)
          i % 500 ? writer.record(read_of("/a")) : writer.record_now(read_of("/b"));
      });
    }
  }
  EXPECT_EQ(paths().size(), 20000U);
}

TEST_F(Log, ATornEndIsDropped) {
  const std::string first = append("/a");
  const std::string head = *read_file(head_path(path_), SIZE_MAX);
  const std::string second = append("/b");
  for (size_t kept = 0; kept <= second.size(); ++kept) {
    write_all(open_file(head_path(path_), O_WRONLY).get(), head, "the head");
    overwrite(first + (kept < second.size() ? second.substr(0, kept) : std::string(kept, '\0')));
    ASSERT_EQ(paths(), Paths{"/a"}) << kept;
    append("/c");
    ASSERT_EQ(paths(), (Paths{"/a", "/c"})) << kept;
    ASSERT_EQ(verify(path_).end.events, 2U);
  }
}

TEST_F(Log, EveryChangedByteIsFoundAndNothingIsCut) {
  append("/a");
  append("/b");
  const std::string whole = bytes();
  for (size_t i = 0; i < whole.size(); ++i) {
    std::string damaged = whole;
    damaged[i] ^= 0x10;
    overwrite(damaged);
    EXPECT_THROW(paths(), Error) << i;
    try {
      append("/c");
    } catch (const Error&) {
      // A damaged seal stops a writer too.
    }
    EXPECT_TRUE(bytes().starts_with(damaged)) << i;
  }
}

TEST_F(Log, RemovedAndReorderedBlocksBreakTheChain) {
  const std::string a = append("/a");
  const std::string b = append("/b");
  const std::string c = append("/c");
  for (const std::string& contents : {a + c, b + c, a + c + b}) {
    overwrite(contents);
    EXPECT_THROW(paths(), Error);
  }
}

TEST_F(Log, EveryCutIsFoundAndOutlivesLaterEvents) {
  append("/a");
  append("/b");
  const std::string whole = bytes();
  const std::string head = *read_file(head_path(path_), SIZE_MAX);
  EXPECT_EQ(verify(path_).end.events, 2U);
  for (size_t kept = 0; kept < whole.size(); ++kept) {
    overwrite(whole.substr(0, kept));
    write_all(open_file(head_path(path_), O_WRONLY).get(), head, "the head");
    EXPECT_THROW(verify(path_), Error) << kept;
    append("/c");
    append("/d");
    EXPECT_THROW(verify(path_), Error) << kept;
  }
}

TEST_F(Log, OnlyAGrowingLogMayEndInPartOfABlock) {
  const std::string block = append("/a");
  overwrite(block + block.substr(0, 20));
  EXPECT_THROW(verify(path_), Error);
  EXPECT_EQ(verify(path_, {.is_growing = true}).end.events, 1U);
}

TEST_F(Log, AKeptHashFindsARewriteOfBothFiles) {
  append("/a");
  const std::string kept = hex(verify(path_).end.hash);
  append("/b");
  EXPECT_EQ(verify(path_, {.kept_hash = kept}).kept_events, 1U);
  remove_tree(head_path(path_));
  EXPECT_THROW(verify(path_), Error);
  overwrite("");
  append("/innocent");
  EXPECT_NO_THROW(verify(path_));
  EXPECT_THROW(verify(path_, {.kept_hash = kept}), Error);
}

TEST_F(Log, ANewerFormatIsRefusedByName) {
  std::string block = append("/a");
  block[8] = 2;
  overwrite(block);
  try {
    paths();
    FAIL();
  } catch (const Error& error) {
    EXPECT_NE(std::string_view(error.what()).find("has format 2"), std::string_view::npos);
  }
}

TEST_F(Log, AFailedWriteIsReportedOnceAndRefusesLaterEvents) {
  int failures = 0;
  const Fd sealed(::memfd_create("log", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  ASSERT_EQ(::fcntl(sealed.get(), F_ADD_SEALS, F_SEAL_GROW), 0);
  ASSERT_EQ(::symlink(fmt::format("/proc/self/fd/{}", sealed.get()).c_str(), path_.c_str()), 0);
  LogWriter writer(path_, [&](const Error&) { ++failures; });
  EXPECT_THROW(writer.record_now(read_of("/a")), Error);
  EXPECT_THROW(writer.record(read_of("/b")), Error);
  EXPECT_EQ(failures, 1);
}

}  // namespace
}  // namespace escrow::audit
