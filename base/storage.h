#pragma once

#include <fcntl.h>
#include <sys/types.h>

#include <functional>
#include <string_view>

#include "base/path.h"

// The system calls by which escrow changes what it must not lose. All pass one hook, which tests install to
// fail a call, to die at it or to cut the power. Each returns what its system call does, and sets errno.
namespace escrow::storage {

// A directory entry, as the calls that end in "at" take it. It borrows its name.
struct Entry {
  Entry() = default;
  Entry(int parent, const char* relative) : directory(parent), name(relative) {}
  Entry(const AbsolutePath& path) : name(path.c_str()) {}  // NOLINT(google-explicit-constructor)

  int directory = AT_FDCWD;
  const char* name = nullptr;
};

struct Call {
  enum class Kind {
    read,       // changes nothing. Only a commit reports these, since the person can race with them
    create,     // `entry`, of any type
    write,      // a file's bytes, size or attributes
    sync,       // `file`, which may be a directory
    sync_disk,  // the filesystem that holds `file`
    link,       // `from` as `entry`
    rename,     // `from` to `entry`, with `flags`
    remove,     // `entry`, with `flags`
  };

  Kind kind = Kind::read;
  Entry entry;
  Entry from;
  int file = -1;
  unsigned flags = 0;
};

using SystemCall = std::function<ssize_t()>;

// While it lives, `handler` stands in for each call of every thread: it runs the call, or sets errno and
// returns -1. Make and destroy it while no other thread makes calls. A later one runs its calls through an
// earlier one.
class Hook {
 public:
  using Handler = std::function<ssize_t(const Call&, const SystemCall&)>;

  explicit Hook(Handler handler);
  Hook(const Hook&) = delete;
  Hook& operator=(const Hook&) = delete;
  ~Hook();

  // Null outside tests.
  static const Handler* current() { return current_; }

 private:
  static inline const Handler* current_ = nullptr;
  const Handler* const earlier_;
  const Handler handler_;
};

// For a call that has no function below.
template <typename Run>
auto perform(const Call& call, Run run) -> decltype(run()) {
  const Hook::Handler* const handler = Hook::current();
  return handler == nullptr ? run() : static_cast<decltype(run())>((*handler)(call, run));
}

// Close-on-exec. Passes the hook only with O_CREAT or O_TRUNC, as `create`.
int open(Entry entry, int flags, mode_t mode = 0600);
int make_directory(Entry entry);  // mode 0700

// At the file's own offset, or at `offset`.
ssize_t write(int file, std::string_view bytes);
ssize_t write(int file, std::string_view bytes, off_t offset);
int truncate(int file, off_t size);

int sync(int file);
int sync_data(int file);
int sync_disk(int file);

int link(Entry from, Entry to);
int rename(Entry from, Entry to, unsigned flags = 0);
int remove(Entry entry, int flags = 0);

}  // namespace escrow::storage
