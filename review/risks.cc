#include "review/risks.h"

#include <fcntl.h>

#include <algorithm>

#include "base/error.h"
#include "base/file.h"
#include "base/mutex.h"
#include "base/parallel.h"
#include "base/text.h"
#include "fs/git/index.h"
#include "fs/git/place.h"
#include "fs/overlay/contents.h"
#include "fs/overlay/host.h"
#include "review/causes.h"
#include "review/commit_risks.h"
#include "review/content_search.h"
#include "review/git_config.h"
#include "review/install_scripts.h"
#include "review/lfs_hooks.h"
#include "rules/risk_list.h"

namespace escrow::review {
namespace {

using fs::Change;
using fs::ChangeKind;
using Depth = ContentSearch::Depth;

void stream(const fs::Side& side, const fs::Output& output) {
  side.file ? fs::stream_contents(side.file.get(), output) : output(side.target);
}

// Nothing if it is too large.
std::optional<std::string> text_of(const fs::Side& side) {
  if (!side.file) return side.target;
  if (fs::stat_of(side.file.get()).size > fs::kLargestMerge) return std::nullopt;
  return fs::whole_contents(side.file.get());
}

// A symlink of the host's: a change at or beneath `end` is also one at or beneath `link`.
struct Alias {
  AbsolutePath link;
  AbsolutePath end;
};

// Looks only where links to hooks and settings usually are: a walk would cost by the size of the workspace.
std::vector<Alias> aliases_in(const AbsolutePath& workspace) {
  std::vector<Alias> aliases;
  std::vector<AbsolutePath> places = {workspace, workspace / ".git/hooks"};
  for (size_t i = 0; i < places.size(); ++i) {
    if (!fs::host::try_open(places[i], O_RDONLY | O_DIRECTORY)) continue;
    for (const fs::host::Name& entry : fs::host::list(places[i])) {
      const AbsolutePath path = places[i] / entry.name;
      if (i == 0 && entry.name.starts_with('.')) places.push_back(path);
      const std::optional<fs::Stat> stat = fs::host::try_stat(path);
      if (!stat || !stat->is_symlink()) continue;
      const AbsolutePath end = real_path(path).value_or(path.parent().resolve(fs::host::read_link(path)));
      aliases.push_back({path, end});
    }
  }
  return aliases;
}

class Assessor {
 public:
  Assessor(const session::OpenSession& opened, const fs::Inspection& inspection,
           std::span<const Alias> aliases)
      : opened_(opened),
        inspection_(inspection),
        aliases_(aliases),
        changes_(inspection.set().changes),
        search_(opened.session()) {}

  Assessment run(const fs::Progress& progress) && {
    uint64_t done = 0;
    Mutex mutex;  // guards `result_`, and serialises the checks that read or mask the host's files
    in_parallel(changes_.size(), [&](size_t begin, size_t end) {
      Assessor part(opened_, inspection_, aliases_);
      for (const Change& change : std::span(changes_).subspan(begin, end - begin)) {
        if (begin == 0) progress("looking for risks", done++, end);
        if (inspection_.is_self_contained(change)) {
          part.check_change(change);
        } else {
          const MutexLock lock(mutex);
          part.check_change(change);
        }
      }
      const MutexLock lock(mutex);
      result_.risks.merge(part.result_.risks);
    });
    check_deletions();
    for (const auto& [from, to] : inspection_.uncovered()) check_uncovering(from, to);
    const auto path_risk = [&](const AbsolutePath& path, bool is_deleted) {
      const std::string* reason = is_deleted ? reason_for_removal(subject(path)) : reason_for(path);
      return reason != nullptr ? *reason : "";
    };
    assess_commits(opened_, inspection_, search_, path_risk, progress, result_);
    result_.causes = find_causes(opened_.workspace(), inspection_, result_.risks);
    return std::move(result_);
  }

 private:
  void flag(const Change& change, const std::string& reason) {
    std::vector<std::string>& reasons = result_.risks[change.path];
    if (std::ranges::count(reasons, reason) == 0) reasons.push_back(reason);
  }

  std::string shown(const AbsolutePath& path) const { return session::name_in(opened_.workspace(), path); }

  // The text that patterns are matched against. It starts with the workspace's name, which may be .github.
  std::string subject(const AbsolutePath& path) const {
    return lower(
        path.relative_to(opened_.workspace().parent()).value_or(std::string_view(path.str()).substr(1)));
  }

  // The same, with .git added to a git directory of another name, since the patterns expect that.
  std::string subject_in_git(const AbsolutePath& path) const {
    const std::optional<AbsolutePath> git = git_directory_of(path);
    if (!git || git->name() == ".git") return subject(path);
    return subject(*git / ".git" / *path.relative_to(*git));
  }

  std::optional<AbsolutePath> git_directory_of(const AbsolutePath& path) const {
    return fs::git_directory_of(opened_.metadata().files, path, true);
  }

  bool is_in_work_tree(const AbsolutePath& path) const {
    return opened_.workspace().contains(path) && !git_directory_of(path);
  }

  void check_change(const Change& change) {
    const std::string name = change.in_git ? subject_in_git(change.path) : subject(change.path);
    const bool was_there = change.kind == ChangeKind::modified;
    const bool in_package = list_.packages.matches(lower(shown(change.path)));
    if (!in_package && !S_ISDIR(change.old_mode) && (change.from || change.kind == ChangeKind::deleted))
      check_removal(change, change.from ? subject_in_git(*change.from) : name);
    if (change.new_mode == 0) return;
    check_mode(change);
    if (change.in_git && change.from && is_in_work_tree(*change.from) && !is_in_work_tree(change.path))
      flag(change, fmt::format("takes {} away, into a git directory", shown(*change.from)));
    if (S_ISDIR(change.new_mode) || (change.checkout && change.checkout->familiar) || adds_lfs_hook(change))
      return;
    if (change.in_git && change.path.parent().parent().name() == "objects" && S_ISREG(change.new_mode) &&
        change.path.parent().name() != "info") {
      return;  // searched as part of its commit
    }

    check_name(change, name, in_package);
    if (!result_.risks.contains(change.path)) check_aliases(change);
    if (was_there && (change.ignored || in_package) && !result_.risks.contains(change.path) &&
        (list_.code.matches(name) || (change.new_mode & S_IXUSR) != 0)) {
      flag(change, in_package ? "changes code of an installed package"
                              : "changes code that git ignores, so no diff shows it");
    }
    if (was_there && change.ignored && !in_package && inspection_.gets_unmasked(change))
      flag(change, "changes a masked file that git ignores, so diff shows it only by name");
    if (was_there && change.git_data && fs::is_git_index(change.path) && !fs::read_git_index(change.path))
      flag(change,
           "has an index that escrow cannot read, so masked files may be in it with their placeholders");
    if (S_ISLNK(change.new_mode)) check_link(change, name);
    if (list_.git_config_files.matches(name) && (change.in_git || !in_package)) check_git_config(change);
    if (name.ends_with("/package.json") && !in_package) check_package(change);
    if (S_ISREG(change.new_mode) && !inspection_.keeps_bytes(change)) {
      check_contents(change, in_package                                           ? Depth::placeholders
                             : (change.ignored && !change.cache) || change.in_git ? Depth::credentials
                                                                                  : Depth::everything);
    }
    if (change.binary && !in_package) check_binary(change, name);
  }

  bool adds_lfs_hook(const Change& change) const {
    return change.kind == ChangeKind::added && S_ISREG(change.new_mode) &&
           is_lfs_hook_name(change.path.name()) &&
           is_lfs_hook(change.path.name(), text_of(inspection_.after(change)).value_or(""));
  }

  void check_binary(const Change& change, const std::string& name) {
    const auto start_of = [](const fs::Side& side) {
      return side.file ? read_at(side.file.get(), 0, 8000, "a file") : side.target.substr(0, 8000);
    };
    const auto [before, after] = inspection_.sides(change);
    const std::string was = S_ISREG(before.mode) ? start_of(before) : "";
    const std::string is = start_of(after);
    if (!fs::is_binary(is)) return;
    if (list_.source.matches(name) || (is.starts_with("#!") && !fs::is_binary(was))) {
      flag(change, "is source code with a NUL in it, so no diff shows it");
    } else if (!was.empty() && !fs::is_binary(was)) {
      flag(change, "was text and now has a NUL in it, so no diff shows it");
    }
  }

  const std::string* reason_for_removal(const std::string& name) const {
    for (const rules::RiskList::PathRule& rule : list_.paths) {
      if (!rule.deleted.empty() && rule.names.matches(name)) return &rule.deleted;
    }
    return nullptr;
  }

  void check_removal(const Change& change, const std::string& name) {
    if (const std::string* reason = reason_for_removal(name)) flag(change, *reason);
  }

  void check_name(const Change& change, const std::string& name, bool in_package) {
    if (!in_package && change.kind != ChangeKind::modified &&
        list_.find_invisible(shown(change.path)).first != std::string::npos) {
      flag(change, "has an invisible or direction-changing character in its name");
    }
    if (const std::string* reason = reason_for(change.path, name, in_package)) flag(change, *reason);
  }

  // Why a file written at `path` is risky by its name alone. Null if it is not.
  const std::string* reason_for(const AbsolutePath& path, const std::string& name, bool in_package) const {
    for (const rules::RiskList::PathRule& rule : list_.paths) {
      if (rule.reason.empty() || (in_package && !rule.in_packages) || !rule.names.matches(name)) continue;
      if (!rule.in_old_directory || fs::host::try_stat(path.parent())) return &rule.reason;
    }
    return nullptr;
  }

  const std::string* reason_for(const AbsolutePath& path) const {
    return reason_for(path, subject(path), list_.packages.matches(lower(shown(path))));
  }

  void check_aliases(const Change& change) {
    for (const auto& [link, end] : aliases_) {
      const std::optional<std::string_view> rest = change.path.relative_to(end);
      if (!rest) continue;
      const AbsolutePath other = link.resolve(*rest);
      if (const std::string* reason = reason_for(other))
        flag(change, fmt::format("is also {}, by a symlink, and so {}", shown(other), *reason));
    }
  }

  void check_mode(const Change& change) {
    // A directory inherits setgid, and it runs nothing.
    const mode_t special = S_ISREG(change.new_mode) ? change.new_mode & (S_ISUID | S_ISGID) : 0;
    if (special != 0) flag(change, "is setuid or setgid: it would run with your rights, for anyone");
    if (change.old_mode != 0 && !S_ISLNK(change.new_mode) &&
        (change.new_mode & ~change.old_mode & S_IWOTH) != 0)
      flag(change, "becomes writable by every user of your machine");
  }

  void check_link(const Change& change, const std::string& name) {
    const AbsolutePath end = inspection_.destination(change);
    const rules::FileRules& rules = opened_.metadata().files;
    const rules::FileClass kind = rules.classify(end, false).kind;
    if (opened_.workspace().contains(end)) {
      if (kind == rules::FileClass::hide || rules.masks(end))
        flag(change, fmt::format("is a symlink to {}, which is hidden or masked", shown(end)));
    } else if (kind != rules::FileClass::read || !list_.interpreters.matches(name) ||
               !list_.interpreters.matches(subject(end))) {
      flag(change, fmt::format("is a symlink that leaves the workspace, to {}", end.str()));
    }
  }

  // The old and the new text. A renamed file has no old text, since it had no effect under its old name.
  std::optional<std::pair<std::string, std::string>> texts_of(const Change& change) {
    const auto [before, after] = inspection_.sides(change);
    std::optional<std::string> text = S_ISREG(after.mode) ? text_of(after) : std::nullopt;
    if (text) return std::pair(change.from ? "" : text_of(before).value_or(""), std::move(*text));
    if (change.in_git || change.path.name() != "config")
      flag(change, "holds settings that can run programs, and is too large to check or not a plain file");
    return std::nullopt;
  }

  void check_git_config(const Change& change) {
    const auto texts = texts_of(change);
    if (!texts) return;
    for (const std::string& reason : git_config_risks(texts->first, texts->second)) flag(change, reason);
  }

  void check_package(const Change& change) {
    const auto texts = texts_of(change);
    if (!texts) return;
    const auto scripts = install_scripts_in(texts->second);
    if (!scripts) {
      if (!trim(texts->second).empty())
        flag(change, "is not valid JSON, so its install scripts cannot be checked");
      return;
    }
    auto earlier = install_scripts_in(texts->first).value_or(std::map<std::string, std::string>());
    for (const auto& [name, command] : *scripts) {
      if (earlier[name] != command)
        flag(change, fmt::format("its {} script would run at the next npm install", name));
    }
  }

  void check_contents(const Change& change, Depth depth) {
    // Search the unmasked text: a placeholder that the commit turns back into its value is no risk.
    const auto committed = [&](const fs::Side& side, const fs::Output& output) {
      const std::optional<std::string> text =
          inspection_.gets_unmasked(change) ? text_of(side) : std::nullopt;
      text ? output(inspection_.unmasked(change, *text)) : stream(side, output);
    };
    const auto before = [&](const fs::Output& output) {
      if (!change.from) return committed(inspection_.sides(change).first, output);
      if (!opened_.metadata().files.masks(*change.from)) stream(inspection_.sides(change).first, output);
    };
    const auto after = [&](const fs::Output& output) { committed(inspection_.after(change), output); };
    for (const std::string& found : search_.find_new(before, after, depth))
      flag(change, "has gained " + found);
  }

  void check_deletions() {
    const auto counts = [](const Change& change) {
      return change.kind == ChangeKind::deleted && !change.ignored && !change.in_git &&
             !S_ISDIR(change.old_mode);
    };
    const auto count = static_cast<uint64_t>(std::ranges::count_if(changes_, counts));
    if (count <= list_.most_deletions) return;
    const std::string reason = fmt::format("is one of {} deleted", counted(count, "file"));
    for (const Change& change : changes_) {
      if (counts(change)) flag(change, reason);
    }
  }

  // A hidden file moves with its directory and has no change of its own, so the changes beside it are
  // flagged.
  void check_uncovering(const AbsolutePath& from, const AbsolutePath& to) {
    if (const Change* own = inspection_.find(to))
      return flag(*own, fmt::format("would get the real credentials of {}, which is masked", shown(from)));
    const bool stays_hidden = opened_.metadata().files.classify(to, true).kind == rules::FileClass::hide;
    const std::string reason = fmt::format("takes the hidden {} along, to {}{}", shown(from), shown(to),
                                           stays_hidden ? "" : ", which is not hidden");
    for (const Change& change : changes_) {
      if (to.parent().contains(change.path) || from.parent().contains(change.from.value_or(change.path)))
        flag(change, reason);
    }
  }

  const rules::RiskList& list_ = rules::risk_list();
  const session::OpenSession& opened_;
  const fs::Inspection& inspection_;
  const std::span<const Alias> aliases_;
  const std::vector<Change>& changes_;
  const ContentSearch search_;
  Assessment result_;
};

}  // namespace

const std::vector<std::string>& risks_of(const Risks& risks, const fs::Change& change) {
  static const std::vector<std::string> kNone;
  const auto found = risks.find(change.path);
  return found != risks.end() ? found->second : kNone;
}

Assessment assess(const session::OpenSession& opened, const fs::Inspection& inspection,
                  const fs::Progress& progress) {
  if (inspection.set().changes.empty()) return {};
  const std::vector<Alias> aliases = aliases_in(opened.workspace());
  return Assessor(opened, inspection, aliases).run(progress);
}

}  // namespace escrow::review
