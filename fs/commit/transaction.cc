#include "fs/commit/transaction.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <climits>
#include <utility>

#include "fs/commit/planner.h"
#include "fs/commit/recovery.h"
#include "fs/overlay/codec.h"
#include "fs/overlay/frames.h"
#include "fs/overlay/host.h"
#include "fs/overlay/host_edits.h"

namespace escrow::fs {
namespace {

constexpr size_t kMostHeldDirectories = 256;

// The person changed a path after the plan was made.
class Overtaken : public Error {
 public:
  explicit Overtaken(AbsolutePath where)
      : Error(where.str() + " changed during the commit"), path(std::move(where)) {}

  AbsolutePath path;
};

// Whether a link in the store can keep an old file. One that lives on under another name could change there.
bool is_alone(const Stat& old) {
  return old.links == 1 && old.uid == ::geteuid();
}

// `edits` are carried out.
void add_host_edits(const Edits& edits, HostEdits& told) {
  for (const auto& [path, edit] : edits) {
    HostEdit& each = told.all.emplace_back(HostEdit{.path = path, .has_unseen_edits = edit.has_unseen_edits});
    if (!edit.result || !edit.result->is_regular()) continue;
    each.result = edit.result;
    each.content = edit.fresh->content;
    each.source = edit.fresh->source.unboxed();
    each.original = edit.fresh->original.value_or(Stat());
  }
}

class Executor {
 public:
  Executor(OverlayWriter& writer, Transaction transaction, const Progress& progress)
      : writer_(writer),
        transaction_(std::move(transaction)),
        edits_(transaction_.edits),
        progress_(progress),
        files_(writer.directory()),
        plan_(make_plan(edits_)),
        few_(edits_.size() + transaction_.copies.size() <= kFewFiles) {}

  std::optional<AbsolutePath> run() {
    try {
      begin();
      prepare_all();
      apply();
      conclude();
    } catch (const Overtaken& overtaken) {
      abandon();
      return overtaken.path;
    } catch (const Error& error) {
      const std::optional<AbsolutePath> moved = find_moved_directory();
      abandon(error.what());
      if (moved) return moved;
      throw Error(fmt::format("{}. Nothing was changed", error.what()), error.code());
    }
    announce("tidying up");
    try {
      finish_up();
    } catch (const Error&) {
      finish_again();
    }
    if (follow_moved_directories()) remove_temporaries(plan_);
    return std::nullopt;
  }

 private:
  void begin() {
    for (auto& [path, edit] : edits_) {
      if (!transaction_.keep_displaced || !edit.old || !edit.old->is_regular() || stays_in_place(edit))
        continue;
      plan_.contents.push_back(edit.kept = writer_.store().take_number());
    }
    for (const auto& [id, source] : transaction_.copies) plan_.contents.push_back(id);
    for (const AbsolutePath& directory : directories_of(plan_)) {
      if (held_.size() < kMostHeldDirectories)
        held_[directory] = host::try_open(directory, O_PATH | O_DIRECTORY);
    }
    writer_.sync_directory();  // or a power cut could lose the session that knows how to recover
    disk::make_directory(files_.directory);
    publish(files_.preparing, encode(plan_));
    disk::sync(writer_.directory());
    if (!plan_.unlocked.empty()) pause_command();
    for (const ModeChange& change : plan_.unlocked) disk::set_permissions(change.path, change.permissions);
    for (const auto& [id, source] : transaction_.copies) copy_to_store(source, id);
  }

  // Comes before the first change that a running command could see.
  void pause_command() {
    writer_.pause();
    if (const auto on_pause = std::exchange(transaction_.on_pause, nullptr)) on_pause();
  }

  // A renamed file is prepared as another link to it, which shows in its attributes. So those come last.
  void prepare_all() {
    const auto is_link = [](const auto& each) { return each.second.fresh && each.second.fresh->linked; };
    std::vector<Step*> linking;
    for (Step& step : plan_.steps) {
      if (is_link(*edits_.find(step.path)) || std::ranges::any_of(beneath(edits_, step.path), is_link)) {
        linking.push_back(&step);
      } else {
        prepare(step);
      }
    }
    copy_old_files();
    if (!linking.empty()) pause_command();
    for (Step* step : linking) prepare(*step);
  }

  // Copies the old files that `undo` needs and that a link cannot keep, before a running command is paused.
  // An edit after the copy is noticed when the file is displaced.
  void copy_old_files() {
    const uint64_t store_device = stat_of(writer_.store().directory()).device;
    std::set<std::string_view> moving;
    for (const Expected& linked : plan_.linked) moving.insert(linked.name);
    for (const auto& [path, edit] : edits_) {
      if (edit.kept == kNoContent || moving.contains(path.str())) continue;
      if (is_alone(*edit.old) && edit.old->device == store_device) continue;
      report("keeping the old files", copied_.size(), 0);
      copy_to_store(path, edit.kept);
      copied_.insert(edit.kept);
    }
  }

  void copy_to_store(const AbsolutePath& source, ContentId id) {
    const Fd file = disk::open(source);
    if (!file) throw Overtaken(source);
    disk::make_file(writer_.store().path_of(id), {.source = file.get(), .durable = few_});
    has_unsynced_copies_ = !few_;
  }

  void prepare(Step& step) {
    const auto add = [&](const AbsolutePath& path, Edit& edit) {
      if (!edit.fresh) return;
      report("writing", prepared_++, edits_.size());
      std::string name(*path.relative_to(step.path));
      const AbsolutePath place = located(step.prepared(), name);
      make(place, path, edit);
      edit.result = disk::stat(place);
      if (!edit.result) throw Overtaken(path);
      step.fresh.push_back({std::move(name), *edit.result});
    };
    step.fresh.reserve(1 + std::ranges::distance(beneath(edits_, step.path)));
    add(step.path, edits_.at(step.path));
    for (auto& [path, edit] : beneath(edits_, step.path)) add(path, edit);
  }

  void make(const AbsolutePath& place, const AbsolutePath& path, const Edit& edit) {
    const Item& item = *edit.fresh;
    if (S_ISDIR(item.mode)) {
      disk::make_directory(place);
      disk::set_permissions(place, (item.mode & ALLPERMS) | S_IRWXU);
      if (!item.xattrs.empty()) disk::change_xattrs(place, item.xattrs, path);
      made_directories_.insert(place);
      return;
    }
    if (item.linked && link_original(place, path, item)) return;
    if (item.inode != kNoNode) {
      const auto [first, is_first] = first_names_.try_emplace(item.inode, place);
      if (!is_first && disk::link(first->second, place)) return;
    }
    if (S_ISLNK(item.mode)) return disk::make_symlink(place, item.bytes);
    if (!S_ISREG(item.mode)) return disk::make_special(place, item.mode);

    const std::optional<AbsolutePath> from =
        item.content != kNoContent ? writer_.store().path_of(item.content) : item.source.unboxed();
    const Fd source = from ? disk::open(*from) : Fd();
    if (from && !source) throw Overtaken(*from);
    const AbsolutePath* forebear = edit.old && edit.old->is_regular() ? &path : nullptr;
    disk::make_file(place, {source.get(), item.bytes, item.mode & ALLPERMS, item.modified,
                            item.original ? &*item.source : forebear, few_, item.xattrs});
    if (item.original && !stat_of(source.get()).same_bytes(*item.original)) throw Overtaken(*item.source);
  }

  bool link_original(const AbsolutePath& place, const AbsolutePath& path, const Item& item) {
    if (find_edit(*item.source, {{"", *item.original}}, true)) throw Overtaken(*item.source);
    if (!disk::link(*item.source, place)) return false;
    if (find_edit(place, {{"", *item.original}}, false)) throw Overtaken(*item.source);
    if (const auto source = edits_.find(*item.source);
        source != edits_.end() && !stays_in_place(source->second)) {
      source->second.moved_to = path;
    }
    return true;
  }

  void apply() {
    for (ModeChange& change : plan_.directory_modes) {
      const auto edit = edits_.find(change.path);
      if (edit != edits_.end() && edit->second.result) change.old = *edit->second.result;
    }
    // A power cut must not leave a name on a file whose bytes never reached the disk.
    made_directories_.merge(directories_of(plan_));
    if (std::exchange(has_unsynced_copies_, false)) made_directories_.insert(writer_.store().path());
    sync(made_directories_, few_);
    applying_ = true;
    publish(files_.applying, encode(plan_));
    pause_command();

    for (const Step& step : plan_.steps) {
      report("applying", displaced_.size(), plan_.steps.size());
      displaced_.push_back(take(step));
    }
    // A copy, where the disk made no link, has its attributes and its mode already.
    const auto is_copy = [&](const auto& change) {
      const std::optional<Stat>& made = edits_.at(change.path).result;
      return made && !is_same_inode(*made, change.old);
    };
    for (const XattrEdit& edit : plan_.xattrs) {
      if (is_copy(edit)) continue;
      if (!is_same_inode(disk::stat(edit.path).value_or(Stat()), edit.old)) throw Overtaken(edit.path);
      disk::change_xattrs(edit.path, edit.changes, edit.path);
      disk::sync(edit.path);
    }
    for (const ModeChange& change : plan_.file_modes) {
      if (is_copy(change)) continue;
      if (find_edit(change.path, {{"", change.old}}, false)) throw Overtaken(change.path);
      disk::set_permissions(change.path, change.permissions);
    }
  }

  // Returns where the old entry went.
  AbsolutePath take(const Step& step) {
    const auto verify = [&](const AbsolutePath& place, bool unmoved) {
      if (const auto name = find_edit(place, step.old, unmoved)) throw Overtaken(located(step.path, *name));
    };
    verify(step.path, true);
    AbsolutePath displaced = step.prepared();
    try {
      if (step.old.empty() || step.fresh.empty() || !disk::exchange(step.prepared(), step.path)) {
        displaced = step.set_aside();
        if (!step.old.empty()) disk::rename(step.path, displaced);
        if (!step.fresh.empty()) disk::rename(step.prepared(), step.path);
      }
    } catch (const Error& error) {
      if (error.code() == EEXIST || error.code() == ENOENT) throw Overtaken(step.path);
      throw;
    }
    // An edit can still fall between the check and the rename. Then it is in what came out.
    if (!step.old.empty()) verify(displaced, false);
    return displaced;
  }

  void conclude() {
    for (size_t i = 0; i < plan_.steps.size(); ++i) {
      if (transaction_.keep_displaced) report("keeping the old files", i, plan_.steps.size());
      for (const auto& [name, stat] : plan_.steps[i].old) {
        keep(located(displaced_[i], name), located(plan_.steps[i].path, name));
      }
    }
    for (const ModeChange& change : plan_.directory_modes) last_modes_[change.path] = change.permissions;
    HostEdits host_edits;
    for (const AbsolutePath& path : transaction_.touched) touches_.touch(path, host_edits);
    for (auto& [path, edit] : edits_) edit.result = edit.fresh ? examine(path) : std::nullopt;
    if (writer_.is_borrowed()) {
      add_host_edits(edits_, host_edits);
      disk::make_file(host_edits_path(writer_.directory()), {.bytes = encode(host_edits)});
    }
    Transaction::Sequel sequel =
        transaction_.sequel(edits_, [this](const auto& path) { return examine_as_tidied(path); }, touches_);
    for (auto& [path, base] : sequel.state.bases) {
      if (base) touches_.update(*base);
    }
    const auto others =
        transaction_.keep_checkpoints ? OverlayWriter::Others::keep : OverlayWriter::Others::forget;
    const std::string journal = writer_.next_journal(sequel.state, others);
    if (writer_.is_borrowed() && !shows_tidying(plan_) && plan_.file_modes.empty() && !has_unsynced_copies_)
      return conclude_provisionally(journal, std::move(sequel.undo));
    disk::make_file(files_.next_journal, {.bytes = journal, .durable = true});
    publish(files_.next_undo, std::move(sequel.undo));
    // The journal is about to forget the staged files, so the host must have them for good.
    std::set<AbsolutePath> changed = directories_of(plan_);
    changed.insert(writer_.store().path());
    // The new files are synced already, so few directories are enough however many files they got.
    const bool singly = few_ || (!has_unsynced_copies_ && plan_.file_modes.size() <= kFewFiles);
    for (const ModeChange& change : plan_.file_modes) {
      if (edits_.at(change.path).result.value_or(Stat()).is_regular())
        changed.insert(singly ? change.path : change.path.parent());
    }
    sync(changed, singly);
    verify_displaced();
    disk::replace(files_.applying, files_.done);
  }

  // Syncs nothing, so that a running command can go on at once. There is no way back but after a power cut.
  void conclude_provisionally(std::string_view journal, std::string undo) {
    disk::make_file(files_.next_undo, {.bytes = undo.insert(0, sealed_prefix(undo))});
    disk::make_file(files_.next_journal, {.bytes = journal});
    verify_displaced();
    disk::replace(files_.next_journal, files_.provisional);
    is_provisional_ = true;
  }

  // Whoever had an old file open may have written to it since.
  void verify_displaced() const {
    for (const auto& [path, displaced] : kept_) {
      if (find_edit(displaced, {{"", *edits_.at(path).old}}, false)) throw Overtaken(path);
    }
  }

  void keep(const AbsolutePath& displaced, const AbsolutePath& path) {
    Edit& edit = edits_.at(path);
    if (!edit.old->is_directory()) ++displaced_names_[edit.old->id()];
    if (edit.moved_to) edit.kept = kNoContent;
    if (edit.kept == kNoContent) return;
    if (!copied_.contains(edit.kept) &&
        !(is_alone(*edit.old) && disk::link(displaced, writer_.store().path_of(edit.kept)))) {
      copy_to_store(displaced, edit.kept);
    }
    if (edit.old->links == 1) kept_.emplace_back(path, displaced);
  }

  std::optional<Stat> examine(const AbsolutePath& path) {
    std::optional<Stat> stat = disk::stat(path);
    if (const auto mode = last_modes_.find(path); stat && mode != last_modes_.end())
      stat->mode = stat->type() | mode->second;
    return stat;
  }

  // The same without the links that displaced names still add.
  std::optional<Stat> examine_as_tidied(const AbsolutePath& path) {
    std::optional<Stat> stat = examine(path);
    const auto displaced = stat ? displaced_names_.find(stat->id()) : displaced_names_.end();
    if (displaced != displaced_names_.end()) stat->links -= displaced->second;
    return stat;
  }

  void sync(const std::set<AbsolutePath>& directories, bool singly) {
    report("syncing", 0, 0);
    singly ? sync_directories(directories) : sync_disks(directories);
  }

  // Where a directory that we have written in is now.
  static std::optional<AbsolutePath> whereabouts(const Fd& directory) {
    std::array<char, PATH_MAX> text;
    const ssize_t size =
        ::readlink(fmt::format("/proc/self/fd/{}", directory.get()).c_str(), text.data(), text.size());
    if (size <= 0 || text.front() != '/') return std::nullopt;
    return AbsolutePath(std::string_view(text.data(), size));
  }

  std::optional<AbsolutePath> find_moved_directory() const {
    for (const auto& [path, directory] : held_) {
      if (!directory || whereabouts(directory).value_or(path) != path) return path;
    }
    return std::nullopt;
  }

  // If the person moved a directory meanwhile, our temporary files went with it.
  bool follow_moved_directories() {
    if (!find_moved_directory()) return false;
    for (Step& step : plan_.steps) {
      const auto held = held_.find(step.path.parent());
      if (held != held_.end()) step.path = whereabouts(held->second).value_or(held->first) / step.path.name();
    }
    return true;
  }

  void abandon(std::string_view cause = "a file changed during the commit") {
    announce("taking it back");
    follow_moved_directories();
    try {
      roll_back(writer_, plan_, applying_, touches_);
    } catch (const Error& error) {
      throw Error(
          fmt::format("{}; and then, while taking the commit back: {}. Nothing is lost: mend the cause, and "
                      "the next escrow command on this session goes on from here",
                      cause, error.what()),
          error.code());
    }
  }

  void finish_up() {
    if (is_provisional_) {
      writer_.resume();
      confirm(writer_, plan_);
      is_provisional_ = false;
    }
    finish(writer_, plan_);
  }

  void finish_again() {
    try {
      finish_up();
    } catch (const Error& error) {
      throw Error(
          fmt::format("the changes are applied, but not tidied up: {}. Mend the cause, and the next escrow "
                      "command on this session finishes the job",
                      error.what()),
          error.code());
    }
  }

  void report(std::string_view activity, uint64_t done, uint64_t total) const {
    if (progress_) progress_(activity, done, total);
  }

  void announce(std::string_view activity) const {
    try {
      report(activity, 0, 0);
    } catch (const Error&) {
      // It is too late to be interrupted.
    }
  }

  OverlayWriter& writer_;
  Transaction transaction_;
  Edits& edits_;
  const Progress& progress_;
  const PlanFiles files_;
  Plan plan_;
  Touches touches_;
  const bool few_;
  bool applying_ = false;
  bool is_provisional_ = false;
  bool has_unsynced_copies_ = false;
  uint64_t prepared_ = 0;
  std::map<AbsolutePath, Fd> held_;
  std::map<NodeId, AbsolutePath> first_names_;
  std::set<AbsolutePath> made_directories_;
  std::set<ContentId> copied_;                               // by `copy_old_files`
  std::vector<AbsolutePath> displaced_;                      // for each step that is taken
  std::vector<std::pair<AbsolutePath, AbsolutePath>> kept_;  // old files, and where each went
  std::map<AbsolutePath, mode_t> last_modes_;
  std::map<FileId, uint32_t> displaced_names_;
};

}  // namespace

std::optional<AbsolutePath> carry_out(OverlayWriter& writer, Transaction transaction,
                                      const Progress& progress) {
  return Executor(writer, std::move(transaction), progress).run();
}

}  // namespace escrow::fs
