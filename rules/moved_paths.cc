#include "rules/moved_paths.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <string_view>

#include "base/error.h"
#include "base/text.h"
#include "rules/literal_pattern.h"

namespace escrow::rules {
namespace {

struct Move {
  AbsolutePath from;
  AbsolutePath to;
};

struct Destination {
  std::string variable;
  std::string suffix;  // empty, or from a slash on
};

Destination destination_of(const Setting& move) {
  constexpr std::string_view kLetters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_";
  const std::string_view from = std::string_view(move.key).substr(kMovedKey.size());
  if (!from.starts_with("~/") && !from.starts_with('/'))
    fail_usage("{}: the path that moves must start with ~/ or /", move.source);
  const std::string& text = move.value;
  const size_t end = std::min(text.find_first_not_of(kLetters, 1), text.size());
  if (!text.starts_with('$') || end == 1 || (end < text.size() && text[end] != '/'))
    fail_usage("{}: write where {} moves to as $NAME or $NAME/PATH", move.source, from);
  return {text.substr(1, end - 1), text.substr(end)};
}

// Where `text`, a path or a pattern, goes by each move that covers it.
std::vector<std::string> moved_forms(const std::string& text, bool is_pattern,
                                     const std::vector<Move>& moves) {
  const size_t start = is_pattern && text.starts_with('!') ? 1 : 0;
  std::vector<std::string> forms;
  for (const Move& move : moves) {
    const std::string from = is_pattern ? literal_pattern(move.from) : move.from.str();
    const size_t end = start + from.size();
    if (text.compare(start, from.size(), from) != 0 || (end < text.size() && text[end] != '/')) continue;
    forms.push_back(text.substr(0, start) + (is_pattern ? literal_pattern(move.to) : move.to.str()) +
                    text.substr(end));
  }
  return forms;
}

void add_moved(Setting setting, const std::vector<Move>& moves, const PathContext& paths,
               std::vector<Setting>& settings) {
  for (const std::string_view prefix : {"files.generate.", "files.inherit.", "tool.pin.", "tool.refill."}) {
    if (!setting.key.starts_with(prefix)) continue;
    const auto forms = moved_forms(paths.resolve(setting.key.substr(prefix.size())).str(), false, moves);
    if (!forms.empty()) setting.key = std::string(prefix) + forms.front();
  }
  if (const size_t tilde = setting.value.find("~/");
      setting.key.starts_with("tool.pin.") && tilde != std::string::npos) {
    const auto forms = moved_forms(paths.resolve(setting.value.substr(tilde)).str(), false, moves);
    if (!forms.empty()) setting.value.replace(tilde, std::string::npos, forms.front());
  }
  const SettingKind& kind = kind_of(setting.key);
  const bool is_pattern = kind.form == SettingKind::Form::pattern;
  std::vector<std::string> forms;
  if (is_pattern || kind.form == SettingKind::Form::path)
    forms = moved_forms(setting.value, is_pattern, moves);
  if (!forms.empty() && (kind.single || kind.key == "files.keep")) {
    forms.resize(1);
  } else {
    settings.push_back(setting);
  }
  for (std::string& form : forms) settings.push_back({setting.key, std::move(form), setting.source, true});
}

}  // namespace

std::vector<Setting> follow_moves(std::vector<Setting> settings, std::map<std::string, std::string> outside,
                                  const PathContext& paths) {
  for (const Setting& setting : settings) {
    const size_t equals = setting.key == "env.pass" ? setting.value.find('=') : std::string::npos;
    if (equals != std::string::npos)
      outside[setting.value.substr(0, equals)] = setting.value.substr(equals + 1);
  }

  std::vector<Move> moves;
  std::vector<Setting> followed;
  for (const Setting& setting : settings) {
    if (!setting.key.starts_with(kMovedKey)) continue;
    const Destination destination = destination_of(setting);
    const auto variable = outside.find(destination.variable);
    if (variable == outside.end() || variable->second.empty()) continue;
    followed.push_back({"env.pass", destination.variable, setting.source, true});
    const AbsolutePath from = paths.resolve(setting.key.substr(kMovedKey.size()));
    // GOPATH and its like are lists.
    const char separator = destination.variable.ends_with("PATH") ? ':' : '\0';
    for (const std::string_view place : split(variable->second, separator)) {
      const AbsolutePath to = paths.resolve(std::string(place) + destination.suffix);
      if (place.empty() || to == from) continue;
      moves.push_back({from, to});
      followed.push_back({setting.key, to.str(), setting.source, true});
    }
  }
  std::ranges::stable_sort(moves, std::greater(), [](const Move& move) { return move.from.str().size(); });

  for (Setting& setting : settings) {
    if (setting.key.starts_with(kMovedKey)) continue;
    if (setting.built_in && !moves.empty()) {
      add_moved(std::move(setting), moves, paths, followed);
    } else {
      followed.push_back(std::move(setting));
    }
  }
  return followed;
}

}  // namespace escrow::rules
