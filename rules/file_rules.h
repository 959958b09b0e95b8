#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/path.h"
#include "rules/ignore_pattern.h"

namespace escrow::rules {

// What becomes of a write to a path.
enum class FileClass {
  stage,    // held for review, and committed
  scratch,  // kept with the session, never committed
  read,     // refused with EROFS
  hide,     // refused with EACCES; the path does not exist
};

// "stage", "scratch", "read" or "hide".
std::string_view name_of(FileClass kind);

// How much of the host's entry at a path is in the view.
enum class HostEntry {
  absent,    // nothing: the path is free for the command's own files, unless it is hidden
  ancestor,  // a directory on the way to something visible. It exists even if the host has none there.
             // Its entries are judged one by one, and most are absent: `leading_from` names the others
  visible,   // the entry as it is
};

struct Placement {
  FileClass kind = FileClass::hide;
  HostEntry host = HostEntry::absent;

  friend bool operator==(const Placement&, const Placement&) = default;
};

// Gives every path of the view its class. Paths are real ones, free of symlinks but for their last name.
// A value: it touches no disk, and is safe to read from many threads.
class FileRules {
 public:
  // The placement of a path and of all beneath it, until a longer one takes over.
  struct Root {
    Placement placement;
    bool named = false;  // the user named this very path, which lifts a built-in hide or mask
    std::string source;  // for `explain`

    // A kept root is scratch that outlives the session: it shows this directory or file in place of the
    // host's, and what the command writes is saved there, but for entries with one of these names.
    std::optional<AbsolutePath> kept_in;
    std::vector<std::string> unkept;
  };

  // What is hidden, or masked, wherever the host's files are visible.
  struct Pattern {
    AbsolutePath base;    // the directory whose ignore file the pattern is read as a line of
    std::string pattern;  // gitignore syntax
    bool built_in = false;
    std::string source;  // for `explain`
  };

  using Roots = std::map<std::string, Root, std::less<>>;

  // A later root for the same path replaces the earlier.
  void add_root(const AbsolutePath& path, Root root);

  // Both throw `UsageError` for a malformed pattern.
  void add_hide(Pattern pattern) { hides_.add(std::move(pattern)); }
  void add_mask(Pattern pattern) { masks_.add(std::move(pattern)); }

  // Whether the host's file at `path` shows with placeholders for its credentials.
  bool masks(const AbsolutePath& path) const;

  // `is_directory` matters only to patterns that end in a slash.
  Placement classify(const AbsolutePath& path, bool is_directory) const;

  // The source of the root, hide or mask that decides a path's class; empty if none does.
  std::string_view explain(const AbsolutePath& path, bool is_directory) const;

  // Where the host has what shows at `path`: there, unless it is kept.
  AbsolutePath source_of(const AbsolutePath& path) const;

  // The names in `directory` that are roots, or on the way to one.
  std::vector<std::string> leading_from(const AbsolutePath& directory) const;

  const Roots& roots() const { return roots_; }
  const std::vector<Pattern>& hides() const { return hides_.written; }
  const std::vector<Pattern>& masks() const { return masks_.written; }

 private:
  struct Patterns {
    void add(Pattern pattern);
    const Pattern* match(const AbsolutePath& path, bool is_directory, size_t exempt_length) const;

    std::vector<Pattern> written;
    std::vector<IgnorePattern> parsed;

    // Every component of every path is matched, so a prefilter rules out most patterns: for each group of 64
    // patterns and each byte, the patterns that can match a name starting (or ending) with that byte.
    using Prefilter = std::vector<std::array<uint64_t, 256>>;
    Prefilter by_first_byte;
    Prefilter by_last_byte;
  };

  bool leads_to_root(const AbsolutePath& directory) const;
  const Roots::value_type* root_above(const AbsolutePath& path) const;
  const Pattern* hide_of(const AbsolutePath& path, bool is_directory, const Roots::value_type& root) const;
  const Pattern* mask_of(const AbsolutePath& path) const;

  Roots roots_;
  std::vector<std::pair<AbsolutePath, AbsolutePath>> kept_;  // roots, and where each is kept
  Patterns hides_;
  Patterns masks_;
};

}  // namespace escrow::rules
