#include "fs/overlay/store.h"

#include <fcntl.h>

#include <algorithm>

#include "base/error.h"
#include "base/file.h"
#include "base/storage.h"
#include "base/text.h"
#include "fs/overlay/contents.h"

namespace escrow::fs {
namespace {

std::string file_name(ContentId id) {
  return std::to_string(number_of(id));
}

}  // namespace

Store::Store(AbsolutePath directory, bool writable) : path_(std::move(directory)) {
  if (writable) make_directories(path_);
  directory_.reset(::open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!directory_ && (writable || errno != ENOENT)) fail_errno("cannot open {}", path_.str());
}

Store::Created Store::create() {
  while (true) {
    const ContentId id{next_++};
    Fd file(storage::open({directory(), file_name(id).c_str()}, O_RDWR | O_CREAT | O_EXCL));
    if (file) return {id, std::move(file)};
    // A number that the journal does not know may be held for `undo`, or left by a killed run.
    if (errno != EEXIST) fail_errno("cannot make a file in {}", path_.str());
  }
}

Store::Created Store::copy_of(int source, uint64_t limit) {
  Created created = create();
  try {
    if (limit > 0) copy_contents(source, created.file.get(), limit);
  } catch (const Error&) {
    remove_unused(created.id);
    throw;
  }
  return created;
}

ContentId Store::take_number() {
  ContentId id{next_++};
  while (stat(id)) id = ContentId{next_++};
  return id;
}

ContentId Store::lend_numbers() {
  constexpr uint64_t kLentNumbers = 1 << 24;  // a commit needs two for each of at most 2,000,000 names
  return ContentId{next_.fetch_add(kLentNumbers)};
}

ContentId Store::renumber(ContentId id) {
  const ContentId fresh = take_number();
  check(storage::rename({directory(), file_name(id).c_str()}, {directory(), file_name(fresh).c_str()}),
        "cannot rename {}", path_of(id).str());
  return fresh;
}

Fd Store::open(ContentId id) const {
  return open_with(id, O_RDONLY);
}

Fd Store::open_for_writing(ContentId id) const {
  return open_with(id, O_RDWR);
}

Fd Store::open_with(ContentId id, int flags) const {
  Fd file(::openat(directory(), file_name(id).c_str(), flags | O_CLOEXEC));
  if (!file && errno != ENOENT) fail_errno("cannot open {}", path_of(id).str());
  return file;
}

std::optional<Stat> Store::stat(ContentId id) const {
  return stat_at(directory(), file_name(id).c_str());
}

AbsolutePath Store::path_of(ContentId id) const {
  return path_ / file_name(id);
}

std::vector<ContentId> Store::list() const {
  std::vector<ContentId> ids;
  for (const std::string& name : list_directory(path_)) {
    if (const auto number = parse_number(name)) ids.push_back(ContentId{*number});
  }
  return ids;
}

bool Store::holds_bytes() const {
  return std::ranges::any_of(list_directory(path_), [&](const std::string& name) {
    const std::optional<Stat> content = stat_at(AT_FDCWD, (path_ / name).c_str());
    return content && content->size > 0;
  });
}

void Store::reserve_below(ContentId id) {
  next_ = std::max(next_.load(), number_of(id));
}

void Store::remove(ContentId id) {
  if (id != kNoContent && !frozen(id)) remove_unused(id);
}

void Store::remove_unused(ContentId id) {
  // A failure only wastes space, until the next sweep.
  storage::remove({directory(), file_name(id).c_str()});
}

void Store::sync_names() const {
  check(storage::sync(directory()), "cannot sync {}", path_.str());
}

}  // namespace escrow::fs
