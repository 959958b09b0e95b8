#include "review/history/filter.h"

#include <algorithm>

#include "audit/record.h"
#include "base/error.h"
#include "base/spelling.h"
#include "base/text.h"

namespace escrow::review {
namespace {

using audit::Record;

constexpr size_t kMostVerdicts = 1024;

constexpr std::string_view kTypes =
    "read write create delete rename chmod exec dns connect connect_start request request_start scrub "
    "ssh_agent editor login approval rule limit run exit commit discard undo checkpoint rewind gap";

template <typename Decide>
bool remembered(std::map<std::string, bool, std::less<>>& verdicts, std::string_view key, Decide decide) {
  if (const auto known = verdicts.find(key); known != verdicts.end()) return known->second;
  if (verdicts.size() == kMostVerdicts) verdicts.clear();
  return verdicts.emplace(key, decide()).first->second;
}

}  // namespace

std::vector<std::string> parse_types(std::string_view list) {
  const std::vector<std::string_view> names = split(kTypes, ' ');
  const std::vector<std::string> known(names.begin(), names.end());
  std::vector<std::string> types;
  for (const std::string_view word : split(list, ',')) {
    const std::string& type = types.emplace_back(lower(trim(word)));
    if (std::ranges::count(known, type) > 0) continue;
    const std::string nearest = suggestion(type, known);
    fail_usage("--type: there is no type '{}'{}", type,
               nearest.empty() ? "; choose from " + join(known, ", ") : nearest);
  }
  return types;
}

bool Filter::passes(std::string_view line) {
  const Criteria& wanted = criteria_;
  if (!wanted.types.empty() && std::ranges::count(wanted.types, Record::type_of(line)) == 0) return false;
  if (!wanted.since.empty() && Record::text_in(line, "time") < wanted.since) return false;
  if (wanted.first_seq > 0 && parse_number(Record::text_in(line, "seq")) < wanted.first_seq) return false;
  if (wanted.denied && Record::text_in(line, "decision") != "deny") return false;
  if (!wanted.hosts.empty() && !fits_host(line)) return false;
  return wanted.paths.empty() || fits_path(Record::text_in(line, "path")) ||
         (Record::type_of(line) == "rename" && fits_path(Record::text_in(line, "to")));
}

bool Filter::fits_host(std::string_view line) {
  std::string name = Record::text_in(line, "host");
  if (name.empty()) name = Record::text_in(line, "address");
  if (name.empty()) return false;
  const std::string port = Record::text_in(line, "port");
  return remembered(verdicts_, port + ':' + name, [&] {
    const auto host = rules::Host::parse(name);
    return host && std::ranges::any_of(criteria_.hosts, [&](const rules::HostPattern& pattern) {
             return pattern.matches(*host, rules::parse_port(port).value_or(0));
           });
  });
}

// As in an ignore file at the top of the workspace, or of the root: a directory stands for all in it.
bool Filter::fits_path(std::string_view path) {
  if (!path.starts_with('/')) return false;
  const auto parent = [](std::string_view child) { return child.substr(0, child.rfind('/')); };
  const auto is_under_named = [&] {
    for (std::string_view above = parent(path); !above.empty(); above = parent(above)) {
      if (is_named(above, true)) return true;
    }
    return false;
  };
  return remembered(verdicts_, parent(path), is_under_named) || is_named(path, false);
}

bool Filter::is_named(std::string_view path, bool is_directory) const {
  return std::ranges::any_of(criteria_.paths, [&](const rules::IgnorePattern& pattern) {
    return (path.starts_with(inside_) && pattern.matches(path.substr(inside_.size()), is_directory)) ||
           pattern.matches(path.substr(1), is_directory);
  });
}

}  // namespace escrow::review
