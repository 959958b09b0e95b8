#include "review/authors.h"

#include <algorithm>

#include "base/text.h"
#include "review/history/work_log.h"

namespace escrow::review {
namespace {

constexpr size_t kMostNamedAuthors = 6;

std::string short_list(std::vector<std::string> words) {
  if (words.size() <= kMostNamedAuthors) return join(words, ", ");
  const size_t more = words.size() - kMostNamedAuthors;
  words.resize(kMostNamedAuthors);
  return fmt::format("{} and {} more", join(words, ", "), with_commas(more));
}

}  // namespace

class Authors::Replay {
 public:
  Replay(Authors& authors, const StagedRoots& staged) : out_(authors), staged_(staged) {}

  void add(const audit::Record& record, bool is_inherited) {
    using audit::Type;
    // A fork begins outside of any turn, and has a `turn-0` of its own.
    if (std::exchange(was_inherited_, is_inherited) != is_inherited) {
      turn_ = 0;
      has_turn_ = false;
    }
    switch (record.type()) {
      case Type::read:
        return;
      case Type::run:
        return begin_turn(record.as<audit::Run>().turn, false);
      case Type::turn: {
        const auto turn = record.as<audit::Turn>();
        return begin_turn(turn.turn, turn.process.is_persons);
      }
      case Type::step: {
        const auto step = record.as<audit::Step>();
        return mark({fmt::format("turn-{}.{}", step.turn, step.step), fmt::format("turn-{}", step.turn)});
      }
      case Type::checkpoint:
        return mark({record.as<audit::Checkpoint>().name});
      case Type::rewind: {
        const auto rewind = record.as<audit::Rewind>();
        return go_back(rewind.name, rewind.paths);
      }
      case Type::commit:
        return forget(record.as<audit::Commit>(), kBeforeCommit);
      case Type::discard:
        return forget(record.as<audit::Discard>(), fs::kDiscarded);
      case Type::undo:
        return undo();
      default:
        if (audit::is_file_event(record.type())) write(record.as<audit::FileEvent>());
    }
  }

 private:
  using Heads = std::vector<Head>;

  static constexpr std::string_view kBeforeCommit = "/commit";  // no checkpoint can have this name

  void begin_turn(uint32_t turn, bool is_persons) {
    is_persons_turn_ = is_persons;
    if (std::exchange(turn_, turn) == turn || turn == 0) return;
    mark({fmt::format("turn-{}.0", turn), fmt::format("turn-{}", turn)});
    if (!std::exchange(has_turn_, true)) mark({"turn-0"});
  }

  void mark(const std::vector<std::string>& names) {
    for (const std::string& name : names) checkpoints_[name] = now_;
    ++now_;
  }

  void write(const audit::FileEvent& event) {
    const bool is_rename = event.type == audit::Type::rename;
    if (!staged_.contain(event.path) && !(is_rename && staged_.contain(event.to))) return;
    const auto [program, is_new] = programs_.emplace(event.process.program, programs_.size());
    if (is_new) out_.programs_.push_back(event.process.program);
    // An agent that the person started with `exec` has turns too.
    const bool is_in_turn = !event.process.is_persons || is_persons_turn_;
    const Author author = {is_in_turn ? turn_ : 0, program->second, event.process.is_persons};
    if (is_rename) {
      for (const auto& [path, link] : beneath(event.path))
        copy_authors(link, event.to + path.substr(event.path.size()));
      add_author(event.to, author);
    }
    add_author(event.path, author);
    if (!is_rename || !event.directory) return;
    add_author(event.path + '/', author);
    add_author(event.to + '/', author);
    out_.has_renamed_directories_ = true;
  }

  // The present list of `top`, and of each path beneath it.
  std::vector<std::pair<std::string, uint32_t>> beneath(const std::string& top) {
    std::vector<std::pair<std::string, uint32_t>> lists;
    for_each({top},
             [&](const std::string& path, Heads& heads) { lists.emplace_back(path, heads.back().link); });
    return lists;
  }

  void copy_authors(uint32_t link, const std::string& path) {
    for (; link != 0; link = out_.links_[link].next) add_author(path, out_.links_[link].author);
  }

  // An author is listed once, or else the list of a file that is renamed to and fro would double each time.
  void add_author(const std::string& path, Author author) {
    Heads& heads = out_.heads_[path];
    const uint32_t first = heads.empty() ? 0 : heads.back().link;
    for (uint32_t link = first; link != 0; link = out_.links_[link].next) {
      if (out_.links_[link].author == author) return;
    }
    out_.links_.push_back({author, first});
    set(heads, static_cast<uint32_t>(out_.links_.size() - 1));
  }

  void set(Heads& heads, uint32_t link) const {
    if (!heads.empty() && heads.back().link == link) return;
    if (!heads.empty() && heads.back().since == now_) heads.pop_back();
    heads.push_back({now_, link});
  }

  static uint32_t link_at(const Heads& heads, uint32_t checkpoint) {
    const auto later = std::ranges::upper_bound(heads, checkpoint, {}, &Head::since);
    return later == heads.begin() ? 0 : std::prev(later)->link;
  }

  // Visits these paths and what is beneath them; with none, everything.
  void for_each(const std::vector<std::string>& tops,
                const std::function<void(const std::string&, Heads&)>& visit) {
    auto& all = out_.heads_;
    if (tops.empty()) {
      for (auto& [path, heads] : all) visit(path, heads);
    }
    for (const std::string& top : tops) {
      if (const auto own = all.find(top); own != all.end()) visit(top, own->second);
      const std::string start = top + '/';
      for (auto each = all.lower_bound(start); each != all.end() && each->first.starts_with(start); ++each)
        visit(each->first, each->second);
    }
  }

  void go_back(const std::string& name, const std::vector<std::string>& paths) {
    const auto checkpoint = checkpoints_.find(name);
    if (checkpoint == checkpoints_.end()) return;
    for_each(paths,
             [&](const std::string&, Heads& heads) { set(heads, link_at(heads, checkpoint->second)); });
  }

  // The log does not say which changes a review has taken and which it has left, so their authors all stay.
  void forget(const auto& decision, std::string_view checkpoint) {
    if (decision.changes == 0) return;
    mark({std::string(checkpoint)});
    if (decision.paths.empty() && decision.remaining > 0) return;
    for_each(decision.paths, [&](const std::string&, Heads& heads) { set(heads, 0); });
  }

  void undo() {
    const auto checkpoint = checkpoints_.find(std::string(kBeforeCommit));
    if (checkpoint == checkpoints_.end()) return;
    for_each({}, [&](const std::string& path, Heads& heads) {
      copy_authors(link_at(heads, checkpoint->second), path);
    });
  }

  Authors& out_;
  const StagedRoots& staged_;
  std::map<std::string, uint32_t> programs_;
  std::map<std::string, uint32_t> checkpoints_;  // the `now_` of each
  uint32_t now_ = 0;
  uint32_t turn_ = 0;
  bool has_turn_ = false;
  bool is_persons_turn_ = false;
  bool was_inherited_ = false;
};

Authors::Authors(const session::Session& session, const session::Metadata& metadata) {
  const StagedRoots staged(metadata);
  Replay replay(*this, staged);
  read_work_logs(session, staged,
                 [&](const audit::Record& record, bool is_inherited) { replay.add(record, is_inherited); });
}

Authorship Authors::of(const fs::Change& change) const {
  Authorship found;
  collect(change, found);
  return found;
}

Authorship Authors::of(std::span<const fs::Change* const> changes) const {
  Authorship found;
  for (const fs::Change* change : changes) collect(*change, found);
  return found;
}

void Authors::collect(const fs::Change& change, Authorship& found) const {
  const std::string_view path = change.path.str();
  collect(path, found);
  if (!has_renamed_directories_) return;
  for (size_t slash = path.find('/'); slash != std::string_view::npos; slash = path.find('/', slash + 1))
    collect(path.substr(0, slash + 1), found);
}

void Authors::collect(std::string_view key, Authorship& found) const {
  const auto heads = heads_.find(key);
  if (heads == heads_.end()) return;
  for (uint32_t link = heads->second.back().link; link != 0; link = links_[link].next) {
    const Author& author = links_[link].author;
    if (author.turn != 0) found.turns.insert(author.turn);
    if (!programs_[author.program].empty()) found.programs.insert(programs_[author.program]);
    (author.is_person ? found.by_person : found.by_agent) = true;
  }
}

std::string describe(const Authorship& authorship) {
  std::set<std::string> names;
  for (const std::string& program : authorship.programs) names.insert(program.substr(program.rfind('/') + 1));
  const std::string programs = short_list({names.begin(), names.end()});
  if (authorship.turns.empty() && !authorship.by_agent)
    return !authorship.by_person ? "" : programs.empty() ? "you" : "you, with " + programs;

  std::vector<std::string> turns;
  turns.reserve(authorship.turns.size());
  for (const uint32_t turn : authorship.turns) turns.push_back(std::to_string(turn));
  std::vector<std::string> words;
  if (!turns.empty()) words = {turns.size() == 1 ? "turn" : "turns", short_list(turns)};
  if (!programs.empty()) words.push_back("by " + programs);
  return join(words, " ") + (authorship.by_agent && authorship.by_person ? ", and you" : "");
}

}  // namespace escrow::review
