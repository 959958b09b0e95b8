#include "rules/profiles.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/file.h"
#include "base/spelling.h"
#include "base/text.h"
#include "rules/policy_file.h"

namespace escrow::rules {
namespace {

constexpr std::string_view kSuffix = ".toml";

class Profiles {
 public:
  explicit Profiles(const PathContext& own) : own_(own), own_files_(list_directory(own.directory)) {}

  // Returns whether there is such a profile. Those that it names come before it.
  bool add(const std::string& name) {
    if (added_.contains(name)) return true;
    const auto built_in = std::ranges::find(built_in_profiles(), name, &Profile::name);
    const auto own = std::ranges::find(own_files_, name + std::string(kSuffix), lower);
    if (built_in == built_in_profiles().end() && own == own_files_.end()) return false;
    added_.insert(name);
    if (built_in != built_in_profiles().end()) add_text(built_in->text, "profile " + name);
    if (own != own_files_.end()) {
      const AbsolutePath path = own_.directory / *own;
      add_text(read_policy_text(path).value_or(""), path.str());
    }
    return true;
  }

  void add_tools() {
    for (const Profile& tool : built_in_tools()) add_text(tool.text, "tool " + std::string(tool.name));
    const AbsolutePath folder = own_.directory.parent() / "tools";
    for (const std::string& name : list_directory(folder)) {
      if (lower(name).ends_with(kSuffix) && !name.starts_with('.'))
        add_text(read_policy_text(folder / name).value_or(""), (folder / name).str());
    }
  }

  void add_named_in(std::span<const Setting> settings) {
    for (const Setting& setting : settings) {
      if (setting.key == "profiles" && !add(lower(trim(setting.value)))) fail_unknown(setting);
    }
  }

  std::vector<Setting> take() { return std::move(settings_); }

 private:
  void add_text(std::string_view text, std::string_view name) {
    std::vector<Setting> settings = parse_policy_file(text, name, own_);
    add_named_in(settings);
    for (Setting& setting : settings) {
      setting.built_in = true;
      settings_.push_back(std::move(setting));
    }
  }

  [[noreturn]] void fail_unknown(const Setting& setting) const {
    std::vector<std::string> names;
    for (const Profile& profile : built_in_profiles()) names.emplace_back(profile.name);
    for (const std::string& file : own_files_) {
      if (file.ends_with(kSuffix)) names.push_back(file.substr(0, file.size() - kSuffix.size()));
    }
    std::ranges::sort(names);
    const std::string nearest = suggestion(setting.value, names);
    fail_usage("{}: there is no profile '{}'{}", setting.source, setting.value,
               nearest.empty() ? "; choose from " + join(names, ", ") : nearest);
  }

  const PathContext& own_;
  const std::vector<std::string> own_files_;
  std::set<std::string> added_;
  std::vector<Setting> settings_;
};

}  // namespace

bool is_default_source(std::string_view source) {
  return source.starts_with("profile default,") || source.starts_with("tool ");
}

std::vector<Setting> with_profiles(std::span<const Setting> chosen, std::string_view command,
                                   const PathContext& own) {
  Profiles profiles(own);
  profiles.add("default");
  profiles.add_tools();
  profiles.add(lower(command.substr(command.rfind('/') + 1)));
  profiles.add_named_in(chosen);
  std::vector<Setting> settings = profiles.take();
  settings.insert(settings.end(), chosen.begin(), chosen.end());
  return settings;
}

}  // namespace escrow::rules
