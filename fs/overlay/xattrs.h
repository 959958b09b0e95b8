#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/fd.h"
#include "base/path.h"
#include "fs/overlay/boxed.h"

// Extended attributes. Only those of the `user.` kind are shown, staged and committed: the others grant or
// restrict rights.
namespace escrow::fs {

class Encoder;
class Decoder;

using Xattrs = std::map<std::string, std::string, std::less<>>;

// What one inode may hold, as `XattrChanges::size` counts. Every common disk has room for this much.
inline constexpr size_t kMostXattrBytes = 4000;

inline bool is_user_xattr(std::string_view name) {
  return name.starts_with("user.");
}

// The attributes that were set or removed. Those that it does not name stay as the host has them.
class XattrChanges {
 public:
  using Value = std::optional<std::string>;  // nothing where there is no such attribute

  // With both alike, it is one that the file had from a host's file to which it no longer refers.
  struct Entry {
    Value before;
    Value after;

    friend bool operator==(const Entry&, const Entry&) = default;
  };
  using Entries = std::map<std::string, Entry, std::less<>>;

  bool empty() const { return entries().empty(); }
  const Entries& entries() const;

  // The entries whose two values differ.
  Entries changed() const;

  // The room that a disk needs for the values after, and for all names.
  size_t size() const;

  // `before` counts only if it has no entry of that name yet.
  void set(std::string_view name, const Value& before, Value after);
  void forget(std::string_view name);

  // Takes along those of `others` that it does not name yet.
  void carry(const Xattrs& others);

  // The host now has `committed`, which is an earlier state of these.
  void rebase_on(const XattrChanges& committed);

  Xattrs applied_to(Xattrs xattrs) const;

  // The changes that take these back, on the host's entry at `path` as it is now.
  XattrChanges inverse(const AbsolutePath& path) const;

  // Whether the host's entry at `path` is not yet as they would make it.
  bool would_change(const AbsolutePath& path) const;

  // One that they change, and that has a third value there.
  std::optional<std::string> find_clash(const AbsolutePath& path) const;

  // Forgets all those.
  void yield_to(const AbsolutePath& path);

  bool operator==(const XattrChanges& other) const { return entries() == other.entries(); }

  void put_into(Encoder& encoder) const;
  void get_from(Decoder& decoder);

 private:
  Boxed<Entries> entries_;
};

XattrChanges::Value value_in(const Xattrs& xattrs, std::string_view name);

// Of an open file. The first may be of any kind.
XattrChanges::Value xattr_of(const Fd& entry, const char* name);
Xattrs xattrs_of(const Fd& entry);

namespace host {

// Those that the user can read. None if no regular file or directory is there.
Xattrs xattrs(const AbsolutePath& path);

// Whether the disk of `path`, or of the nearest directory above it that exists, keeps attributes.
bool supports_xattrs(const AbsolutePath& path);

}  // namespace host
}  // namespace escrow::fs
