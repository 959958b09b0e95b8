#include "tests/support/volatile_disk.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <filesystem>
#include <ranges>

#include "base/at_exit.h"
#include "base/file.h"

namespace escrow::test {
namespace {

using Kind = storage::Call::Kind;

// Not an `Error`, which the code under test would take for a failure of the disk.
void require(bool succeeded, const std::string& action) {
  if (!succeeded) throw std::logic_error("the volatile disk cannot " + action + ": " + std::strerror(errno));
}

std::string path_of(int file) {
  return "/proc/self/fd/" + std::to_string(file);
}

struct stat status_of(const Fd& file) {
  struct stat status = {};
  require(::fstat(file.get(), &status) == 0, "examine a file");
  return status;
}

// Lends the owner the right to read and write, which an ordinary user needs.
class Unlocked {
 public:
  explicit Unlocked(const Fd& file) : path_(path_of(file.get())), mode_(status_of(file).st_mode) {
    if (is_locked()) ::chmod(path_.c_str(), mode_ | S_IRWXU);
  }
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked() {
    if (is_locked()) ::chmod(path_.c_str(), mode_);
  }

 private:
  bool is_locked() const { return !S_ISLNK(mode_) && (~mode_ & (S_IRUSR | S_IWUSR)) != 0; }

  std::string path_;
  mode_t mode_;
};

void unlock_tree(const std::filesystem::path& directory) {
  ::chmod(directory.c_str(), S_IRWXU);
  for (const auto& entry : std::filesystem::directory_iterator(directory)) {
    if (!entry.is_symlink() && entry.is_directory()) unlock_tree(entry.path());
  }
}

}  // namespace

VolatileDisk::VolatileDisk()
    : hook_(
          std::make_unique<storage::Hook>([this](const storage::Call& call, const storage::SystemCall& run) {
            return following_ ? follow(call, run) : run();
          })) {}

VolatileDisk::~VolatileDisk() {
  remove_spares();
}

ssize_t VolatileDisk::follow(const storage::Call& call, const storage::SystemCall& run) {
  if (call.kind == Kind::read) return run();
  if (call.file < 0) return change_entries(call, run);
  const Inode& inode = *find(call.file);
  if (call.kind == Kind::write && S_ISREG(inode.type) && !synced_.contains(inode.id))
    synced_[inode.id] = contents_of(inode);
  const ssize_t result = run();
  if (result < 0) return result;
  if (call.kind == Kind::sync) sync(inode);
  if (call.kind == Kind::sync_disk) {
    for (const auto& [id, each] : inodes_) {
      if (id.first == inode.id.first) sync(each);
    }
  }
  return result;
}

ssize_t VolatileDisk::change_entries(const storage::Call& call, const storage::SystemCall& run) {
  Change change;
  for (const storage::Entry& entry : {call.entry, call.kind == Kind::rename ? call.from : storage::Entry()}) {
    if (entry.name == nullptr) continue;
    const std::filesystem::path path = std::filesystem::path(".") / entry.name;
    const Inode* const directory = find(entry.directory, path.parent_path().c_str(), O_DIRECTORY);
    if (directory == nullptr) return run();
    change.entries.push_back({directory, path.filename(), find(entry.directory, entry.name)});
  }

  // An inode that is about to lose its last name gets a spare one.
  const EntryChange& target = change.entries.front();
  const Inode* const old = target.before;
  const bool replaces =
      call.kind == Kind::rename && call.flags == 0 && change.entries.back().before != nullptr;
  std::string spare;
  if (old != nullptr && S_ISDIR(old->type)) {
    const bool removes = call.kind == Kind::remove && call.flags == AT_REMOVEDIR;
    if ((removes || (replaces && S_ISDIR(change.entries.back().before->type))) &&
        ::access(path_of(target.directory->handle.get()).c_str(), W_OK) == 0 &&
        std::filesystem::is_empty(path_of(old->handle.get()))) {
      move_aside(target, *old);
      change.removed_directory = old;
      require(::mkdirat(target.directory->handle.get(), target.name.c_str(), 0700) == 0, "make a stand-in");
    }
  } else if (old != nullptr && (replaces || call.kind == Kind::remove) &&
             status_of(old->handle).st_nlink == 1) {
    spare = spare_name(*old);
    require(::linkat(call.entry.directory, call.entry.name, AT_FDCWD, spare.c_str(), 0) == 0, "keep a file");
  } else if (old != nullptr && call.kind == Kind::create && S_ISREG(old->type)) {
    synced_.try_emplace(old->id, contents_of(*old));  // the call may truncate it
  }

  const ssize_t result = run();
  const AtExit keep_errno([code = errno] { errno = code; });
  if (result < 0 && !spare.empty()) ::unlink(spare.c_str());
  for (EntryChange& entry : change.entries)
    entry.after = find(entry.directory->handle.get(), entry.name.c_str());
  if (target.after == old) return result;
  if (call.kind == Kind::create && S_ISREG(target.after->type)) synced_[target.after->id] = {};
  changes_.push_back(std::move(change));
  return result;
}

void VolatileDisk::sync(const Inode& inode) {
  synced_.erase(inode.id);
  for (size_t i = 0; i < changes_.size(); ++i) {
    if (std::ranges::count(changes_[i].entries, &inode, &EntryChange::directory) > 0) make_durable(i);
  }
}

// With the earlier changes that it depends on.
void VolatileDisk::make_durable(size_t index) {
  if (std::exchange(changes_[index].durable, true)) return;
  for (size_t i = 0; i < index; ++i) {
    for (const EntryChange& earlier : changes_[i].entries) {
      if (earlier.directory == changes_[index].removed_directory) make_durable(i);
      for (const EntryChange& entry : changes_[index].entries) {
        if (earlier.directory == entry.directory && earlier.name == entry.name) make_durable(i);
      }
    }
  }
}

void VolatileDisk::cut_power(Loss loss, unsigned seed) {
  following_ = false;
  std::mt19937 random(seed);
  for (size_t i = 0; i < changes_.size(); ++i) {
    if (loss == Loss::bytes || (loss == Loss::mixture && random() % 2 == 0)) make_durable(i);
  }
  for (const Change& change : std::views::reverse(changes_)) {
    if (!change.durable) take_back(change);
  }
  for (const auto& [id, synced] : synced_) restore(inodes_.at(id), synced, loss, random);
  remove_spares();
}

void VolatileDisk::take_back(const Change& change) {
  for (const EntryChange& entry : change.entries) {
    if (entry.after != nullptr) move_aside(entry, *entry.after);
  }
  for (const auto& [directory, name, before, after] : change.entries) {
    if (before == nullptr) continue;
    const Unlocked parent(directory->handle);
    const std::string handle = path_of(before->handle.get());
    if (S_ISDIR(before->type)) {
      const Unlocked moved(before->handle);
      const std::string spare = std::filesystem::read_symlink(handle);
      require(::renameat(AT_FDCWD, spare.c_str(), directory->handle.get(), name.c_str()) == 0,
              "restore " + name);
    } else {
      require(
          ::linkat(AT_FDCWD, handle.c_str(), directory->handle.get(), name.c_str(), AT_SYMLINK_FOLLOW) == 0,
          "restore " + name);
    }
  }
}

void VolatileDisk::restore(const Inode& file, Contents synced, Loss loss, std::mt19937& random) {
  if (loss == Loss::names || (loss == Loss::mixture && random() % 3 == 0)) return;
  const std::string now = contents_of(file).bytes;
  if (now == synced.bytes) return;
  if (loss == Loss::mixture && now.starts_with(synced.bytes) && random() % 2 == 0)
    synced.bytes = now.substr(0, synced.bytes.size() + random() % (now.size() - synced.bytes.size()));
  const Unlocked unlocked(file.handle);
  const Fd opened(::open(path_of(file.handle.get()).c_str(), O_WRONLY | O_TRUNC | O_CLOEXEC));
  const std::array<timespec, 2> times = {{{0, UTIME_OMIT}, synced.modified}};
  require(::write(opened.get(), synced.bytes.data(), synced.bytes.size()) == std::ssize(synced.bytes) &&
              ::futimens(opened.get(), times.data()) == 0,
          "restore a file's bytes");
}

const VolatileDisk::Inode* VolatileDisk::find(int directory, const char* name, int flags) {
  Fd handle(::openat(directory, name, O_PATH | O_CLOEXEC | flags));
  require(handle || errno != EMFILE, "hold so many files");
  if (!handle) return nullptr;
  const struct stat status = status_of(handle);
  const InodeId id = {status.st_dev, status.st_ino};
  return &inodes_.try_emplace(id, Inode{std::move(handle), id, status.st_mode & S_IFMT}).first->second;
}

const VolatileDisk::Inode* VolatileDisk::find(int file) {
  const Inode* const inode = find(AT_FDCWD, path_of(file).c_str(), 0);
  require(inode != nullptr, "find an open file");
  return inode;
}

VolatileDisk::Contents VolatileDisk::contents_of(const Inode& file) {
  const Unlocked unlocked(file.handle);
  return {read_file(AbsolutePath(path_of(file.handle.get())), SIZE_MAX).value(),
          status_of(file.handle).st_mtim};
}

std::string VolatileDisk::spare_name(const Inode& inode) {
  std::string& directory = spares_[inode.id.first];
  if (directory.empty()) {
    const bool in_memory = find(AT_FDCWD, "/dev/shm", O_DIRECTORY)->id.first == inode.id.first;
    directory = (in_memory ? "/dev/shm" : std::filesystem::temp_directory_path()) / "escrow-test-XXXXXX";
    require(::mkdtemp(directory.data()) != nullptr, "make " + directory);
  }
  return directory + '/' + std::to_string(++spare_names_);
}

void VolatileDisk::move_aside(const EntryChange& entry, const Inode& inode) {
  const Unlocked parent(entry.directory->handle);
  const Unlocked moved(inode.handle);
  require(
      ::renameat(entry.directory->handle.get(), entry.name.c_str(), AT_FDCWD, spare_name(inode).c_str()) == 0,
      "move " + entry.name);
}

void VolatileDisk::remove_spares() {
  for (const auto& [device, directory] : std::exchange(spares_, {})) {
    unlock_tree(directory);
    std::filesystem::remove_all(directory);
  }
}

}  // namespace escrow::test
