#include "fs/overlay/xattrs.h"

#include <fcntl.h>
#include <sys/xattr.h>

#include <utility>

#include "base/text.h"
#include "fs/overlay/codec.h"
#include "fs/overlay/host.h"

namespace escrow::fs {
namespace {

constexpr size_t kXattrOverhead = 24;  // ext4's entry, and its padding

// The result of a call that tells its size when it is given no buffer. Nothing on failure.
template <typename Call>
std::optional<std::string> read_sized(Call call) {
  const ssize_t size = call(nullptr, 0);
  if (size < 0) return std::nullopt;
  std::string bytes(size, '\0');
  if (size > 0 && call(bytes.data(), bytes.size()) != size) return std::nullopt;
  return bytes;
}

// The calls for attributes take no O_PATH descriptor.
std::string name_in_proc(const Fd& entry) {
  return fmt::format("/proc/self/fd/{}", entry.get());
}

}  // namespace

const XattrChanges::Entries& XattrChanges::entries() const {
  static const Entries kNone;
  return entries_ ? *entries_ : kNone;
}

XattrChanges::Entries XattrChanges::changed() const {
  Entries changed = entries();
  std::erase_if(changed, [](const auto& each) { return each.second.before == each.second.after; });
  return changed;
}

size_t XattrChanges::size() const {
  size_t size = 0;
  for (const auto& [name, entry] : entries())
    size += kXattrOverhead + name.size() + (entry.after ? entry.after->size() : 0);
  return size;
}

void XattrChanges::set(std::string_view name, const Value& before, Value after) {
  if (!entries_) entries_ = Entries();
  entries_->try_emplace(std::string(name), Entry{before}).first->second.after = std::move(after);
}

void XattrChanges::forget(std::string_view name) {
  if (entries_) entries_->erase(std::string(name));
}

void XattrChanges::carry(const Xattrs& others) {
  for (const auto& [name, value] : others) {
    if (!entries().contains(name)) set(name, value, value);
  }
}

void XattrChanges::rebase_on(const XattrChanges& committed) {
  for (const auto& [name, earlier] : committed.entries()) {
    const auto own = entries().find(name);
    Value after = own != entries().end() ? own->second.after : earlier.before;
    forget(name);
    if (after != earlier.after) set(name, earlier.after, std::move(after));
  }
}

Xattrs XattrChanges::applied_to(Xattrs xattrs) const {
  for (const auto& [name, entry] : entries()) {
    if (entry.after) {
      xattrs[name] = *entry.after;
    } else {
      xattrs.erase(name);
    }
  }
  return xattrs;
}

XattrChanges XattrChanges::inverse(const AbsolutePath& path) const {
  const Xattrs now = empty() ? Xattrs() : host::xattrs(path);
  XattrChanges back;
  for (const auto& [name, entry] : entries()) {
    if (Value value = value_in(now, name); value != entry.after)
      back.set(name, entry.after, std::move(value));
  }
  return back;
}

bool XattrChanges::would_change(const AbsolutePath& path) const {
  return !inverse(path).empty();
}

std::optional<std::string> XattrChanges::find_clash(const AbsolutePath& path) const {
  const Xattrs now = empty() ? Xattrs() : host::xattrs(path);
  for (const auto& [name, entry] : changed()) {
    if (const Value value = value_in(now, name); value != entry.before && value != entry.after) return name;
  }
  return std::nullopt;
}

void XattrChanges::yield_to(const AbsolutePath& path) {
  while (const std::optional<std::string> name = find_clash(path)) forget(*name);
}

void XattrChanges::put_into(Encoder& encoder) const {
  encoder.put(entries().size());
  for (const auto& [name, entry] : entries()) {
    encoder.put(name);
    encoder.put(entry.before);
    encoder.put(entry.after);
  }
}

void XattrChanges::get_from(Decoder& decoder) {
  size_t count = 0;
  for (decoder.get(count); count > 0; --count) {
    std::string name;
    Entry entry;
    decoder.get(name);
    decoder.get(entry.before);
    decoder.get(entry.after);
    set(name, entry.before, std::move(entry.after));
  }
}

XattrChanges::Value value_in(const Xattrs& xattrs, std::string_view name) {
  const auto found = xattrs.find(name);
  return found == xattrs.end() ? std::nullopt : std::optional(found->second);
}

XattrChanges::Value xattr_of(const Fd& entry, const char* name) {
  const std::string file = name_in_proc(entry);
  return read_sized([&](char* bytes, size_t size) { return ::getxattr(file.c_str(), name, bytes, size); });
}

Xattrs xattrs_of(const Fd& entry) {
  const std::string file = name_in_proc(entry);
  const auto list = [&](char* bytes, size_t size) { return ::listxattr(file.c_str(), bytes, size); };
  const std::string names = read_sized(list).value_or("");
  Xattrs found;
  for (const std::string_view name : split(names, '\0')) {
    if (!is_user_xattr(name)) continue;
    if (XattrChanges::Value value = xattr_of(entry, std::string(name).c_str()))
      found.emplace(name, std::move(*value));
  }
  return found;
}

Xattrs host::xattrs(const AbsolutePath& path) {
  const Fd entry = try_open(path, O_PATH);
  return entry ? xattrs_of(entry) : Xattrs();
}

bool host::supports_xattrs(const AbsolutePath& path) {
  const Fd entry = try_open(path, O_PATH | O_DIRECTORY);
  if (!entry) return path.is_root() || supports_xattrs(path.parent());
  return ::getxattr(name_in_proc(entry).c_str(), "user.escrow", nullptr, 0) >= 0 || errno != EOPNOTSUPP;
}

}  // namespace escrow::fs
