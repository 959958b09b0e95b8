#include "session/policy/mentioned_files.h"

#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/file.h"
#include "base/text.h"
#include "rules/literal_pattern.h"
#include "session/places.h"
#include "session/view/command_files.h"
#include "session/view/workspace_secrets.h"

namespace escrow::session {
namespace {

constexpr int kDeepestImport = 5;  // as in Claude Code and Gemini CLI

struct Language {
  std::string_view endings;  // of its scripts, each before a space
  std::string_view manifest;
};

constexpr auto kLanguages = std::to_array<Language>({{".js .mjs .cjs .ts .mts ", "package.json"},
                                                     {".py ", "pyproject.toml"},
                                                     {".py ", "requirements.txt"},
                                                     {".rb ", "Gemfile"},
                                                     {".sh .bash .zsh .pl .php .jar .dll ", ""}});

bool is_script_of(const Language& language, std::string_view name) {
  const size_t dot = name.rfind('.');
  return dot != std::string_view::npos &&
         language.endings.find(std::string(name.substr(dot)) + ' ') != std::string_view::npos;
}

bool has_type(const AbsolutePath& path, mode_t type) {
  struct stat status = {};
  return ::stat(path.c_str(), &status) == 0 && (status.st_mode & S_IFMT) == type;
}

std::vector<AbsolutePath> matches_of(const AbsolutePath& pattern) {
  if (pattern.name().find('*') == std::string_view::npos) return {pattern};
  std::vector<AbsolutePath> paths;
  if (!has_type(pattern.parent(), S_IFDIR)) return paths;
  for (const std::string& name : list_directory(pattern.parent())) {
    if (::fnmatch(std::string(pattern.name()).c_str(), name.c_str(), FNM_PERIOD) == 0)
      paths.push_back(pattern.parent() / name);
  }
  return paths;
}

// The words of a command line or of prose, cut at spaces, quotes and the shell's operators.
std::vector<std::string> words_in(std::string text) {
  std::erase_if(text, [](char c) { return c == '"' || c == '\''; });
  std::ranges::replace_if(
      text, [](char c) { return std::string_view("\t\r\n;|&()<>`").find(c) != std::string_view::npos; }, ' ');
  std::vector<std::string> words;
  for (const std::string_view word : split(text, ' ')) {
    if (!word.empty()) words.emplace_back(word);
  }
  return words;
}

class MentionedFiles {
 public:
  explicit MentionedFiles(AgentSettings& agent) : agent_(agent), places_(agent.places()) {}

  void add(const rules::Setting& setting) {
    source_ = setting.source;
    if (setting.key == "files.scratch" && setting.built_in && setting.value.find('*') != std::string::npos) {
      for (const AbsolutePath& path : matches_of(AbsolutePath(setting.value))) show(path);
    } else if (setting.key == "files.instructions") {
      for (const AbsolutePath& file : matches_of(AbsolutePath(setting.value)))
        add_instructions(file, AbsolutePath(), 0);
    } else if (setting.key == "files.above") {
      for (AbsolutePath folder = places_.workspace; !folder.is_root();) {
        folder = folder.parent();
        add_above(folder.resolve(setting.value), folder);
      }
    } else if (setting.key == "files.named") {
      for (const AgentValue& value : agent_.find(setting.value)) add_named(value);
    } else if (setting.key == "files.programs") {
      previous_word_.clear();
      for (const AgentValue& value : agent_.find(setting.value)) add_command(value);
    }
  }

  void add_unusual_settings() {
    source_ = "the agent's settings";
    for (const AbsolutePath& file : agent_.unusual_files()) {
      if (show(file)) settings_.push_back({"files.mask", rules::literal_pattern(file), source_, true});
    }
  }

  std::vector<rules::Setting> take() { return std::move(settings_); }

 private:
  // Returns whether it is newly shown.
  bool show(const AbsolutePath& path) {
    if (places_.is_in_workspace(path) || !shown_.insert(path).second) return false;
    settings_.push_back({"files.scratch", path.str(), source_, true});
    return true;
  }

  // Only files beneath `limit` are imported.
  void add_instructions(const AbsolutePath& file, const AbsolutePath& limit, int depth) {
    if (!has_type(file, S_IFREG) || !limit.contains(nearly_real(file)) || !show(file)) return;
    if (depth == kDeepestImport) return;
    for (const std::string& word : words_in(small_text(file))) {
      if (!word.starts_with('@')) continue;
      const std::string path =
          word.substr(1, std::min(word.find('#'), word.find_last_not_of(".,:!?") + 1) - 1);
      // A file that is a symlink may import from beside either of its names.
      for (const AbsolutePath& base : {file, nearly_real(file)})
        add_instructions(rules::PathContext{places_.home, base.parent()}.resolve(path), limit, depth + 1);
    }
  }

  // A folder above the workspace may be shared, as /tmp is, or be a stranger's repository.
  void add_above(const AbsolutePath& file, const AbsolutePath& folder) {
    struct stat status = {};
    if (::lstat(file.c_str(), &status) < 0 || (status.st_uid != ::getuid() && status.st_uid != 0)) return;
    add_instructions(file, folder == nearly_real(places_.home) ? AbsolutePath() : folder, 0);
  }

  void add_named(const AgentValue& value) {
    if (value.in_workspace || value.text.empty()) return;
    std::string_view text = value.text;
    if (const size_t start = text.find("{file:"); start != std::string_view::npos) {
      text.remove_prefix(text.find(':', start) + 1);
      text = text.substr(0, text.find('}'));
    }
    const rules::PathContext paths = {places_.home, value.file ? value.file->parent() : places_.directory};
    for (const AbsolutePath& file : matches_of(paths.resolve(text))) {
      if (has_type(file, S_IFREG)) show(file);
    }
  }

  void add_command(const AgentValue& value) {
    if (value.in_workspace || value.text.empty()) return;
    if (value.path.back() == "cwd") previous_word_ = "--directory";
    // One item of a list of arguments may be a path with spaces.
    const bool is_one_path = value.text.starts_with('/') && real_path(AbsolutePath(value.text));
    for (const std::string& word : is_one_path ? std::vector{value.text} : words_in(value.text)) {
      const bool names_project = previous_word_ == "--directory" || previous_word_ == "--project";
      previous_word_ = word;
      if (!word.starts_with('/') && !word.starts_with("~/")) continue;
      const AbsolutePath path = rules::PathContext{places_.home, places_.directory}.resolve(word);
      if (places_.is_in_workspace(path)) continue;
      if (has_type(path, S_IFREG)) add_program(path);
      // Any other folder in a command line is data, which the user must show themselves.
      const auto is_project_of = [&](const Language& language) {
        return is_package(nearly_real(path), language);
      };
      if (names_project && std::ranges::any_of(kLanguages, is_project_of)) show(path);
    }
  }

  bool is_package(const AbsolutePath& folder, const Language& language) const {
    return !language.manifest.empty() && has_type(folder / language.manifest, S_IFREG) &&
           !folder.contains(places_.workspace) && !agent_.holds_source(folder);
  }

  // A file that is no program may be the program's credentials, and stays out.
  void add_program(const AbsolutePath& file) {
    const AbsolutePath real = nearly_real(file);
    const auto is_script = [&](const Language& language) { return is_script_of(language, real.name()); };
    if (::access(file.c_str(), X_OK) < 0 && std::ranges::none_of(kLanguages, is_script)) return;
    const AbsolutePath home = nearly_real(places_.home);
    for (AbsolutePath folder = real.parent(); !folder.contains(home); folder = folder.parent()) {
      const auto owns_it = [&](const Language& each) { return is_script(each) && is_package(folder, each); };
      if (std::ranges::none_of(kLanguages, owns_it)) continue;
      show(folder);
      break;
    }
    const std::vector<AbsolutePath> search_path = folders_on(variable("PATH").value_or(""));
    for (const AbsolutePath& path :
         command_files(file.str(), places_.directory, search_path, places_.workspace))
      show(path);
    show(file);
  }

  AgentSettings& agent_;
  const RunPlaces& places_;
  std::string source_;
  std::string previous_word_;
  std::set<AbsolutePath> shown_;
  std::vector<rules::Setting> settings_;
};

}  // namespace

std::vector<rules::Setting> mentioned_files(std::span<const rules::Setting> layers, AgentSettings& agent) {
  MentionedFiles files(agent);
  for (const rules::Setting& setting : layers) files.add(setting);
  files.add_unusual_settings();
  return files.take();
}

}  // namespace escrow::session
