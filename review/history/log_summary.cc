#include "review/history/log_summary.h"

#include <algorithm>

#include "audit/encoding.h"
#include "audit/verify.h"
#include "base/error.h"
#include "review/history/contacts.h"
#include "review/history/phrases.h"
#include "review/history/work_log.h"

namespace escrow::review {
namespace {

constexpr size_t kMostSubjects = 10'000;

using HostCounts = LogSummary::HostCounts;

// The entry for `key`, or null if it is new and there is no room.
template <typename Map>
Map::mapped_type* entry_for(Map& map, const typename Map::key_type& key, LogSummary& summary) {
  if (map.size() < kMostSubjects || map.contains(key)) return &map[key];
  summary.is_partial = true;
  return nullptr;
}

void count_for_host(const audit::Traffic& traffic, uint64_t HostCounts::* count, LogSummary& summary) {
  if (HostCounts* const counts = entry_for(summary.hosts, {traffic.host, traffic.port}, summary))
    ++(counts->*count);
}

void add_limit(const audit::Limit& event, LogSummary& summary) {
  const std::string text = describe_limit(event);
  summary.limits.add(text);
  if (audit::Limit* const entry = entry_for(summary.limit_events, text, summary)) *entry = event;
  summary.is_over_budget = summary.is_over_budget || event.resource >= audit::Limit::Resource::requests;
}

// Counts a denial or a failure. Returns whether the traffic went through instead.
bool went_through(const audit::Traffic& traffic, LogSummary& summary) {
  const audit::Completion& end = *traffic.completion;
  if (traffic.decision == audit::Decision::hold) return false;
  if (traffic.decision == audit::Decision::allow) {
    if (end.error.empty()) return true;
    summary.failed.add(fmt::format("{} [{}]", traffic.place(), audit::name_of(end.reason)));
    count_for_host(traffic, &HostCounts::failed, summary);
    return false;
  }
  if (traffic.rule == audit::kQuietRule) {
    ++summary.quiet;
    return false;
  }
  // A rule is the usual reason, and the fix says so already.
  const bool is_usual = end.reason == audit::Reason::none || end.reason == audit::Reason::unlisted ||
                        end.reason == audit::Reason::rule;
  const std::string_view why =
      end.reason == audit::Reason::protocol ? traffic.protocol : audit::name_of(end.reason);
  summary.denied.add(is_usual ? traffic.place() : fmt::format("{} [{}]", traffic.place(), why));
  if (!end.fix.empty()) summary.fixes.add(end.fix);
  const LogSummary::Denial denial = {traffic.host, traffic.port, end.reason, end.fix};
  if (uint64_t* const count = entry_for(summary.denials, denial, summary)) ++*count;
  return false;
}

void add_to_summary(const audit::Record& record, LogSummary& summary) {
  using audit::Type;
  summary.spending.add(record);
  switch (record.type()) {
    case Type::request: {
      const auto request = record.as<audit::Request>();
      if (!went_through(request, summary)) break;
      summary.requests.add(request.place());
      count_for_host(request, &HostCounts::requests, summary);
      break;
    }
    case Type::connect: {
      const auto connection = record.as<audit::Connection>();
      if (connection.carried_requests() || !went_through(connection, summary) || connection.is_bare_tls())
        break;
      summary.tunnels.add(connection.place());
      count_for_host(connection, &HostCounts::connections, summary);
      break;
    }
    case Type::connect_start: {
      const auto connection = record.as<audit::Connection>();
      if (connection.is_forwarded()) summary.forwarded.add(connection.place());
      break;
    }
    case Type::login: {
      const auto login = record.as<audit::Login>();
      if (login.action == audit::Login::Action::saved)
        summary.logins.add("renewed, and saved to " + login.path);
      if (login.action == audit::Login::Action::failed) summary.logins.add(login.error);
      break;
    }
    case Type::ssh_agent: {
      const auto use = record.as<audit::SshAgent>();
      if (use.operation == audit::SshAgent::Operation::sign) summary.signatures.add(use.key);
      break;
    }
    case Type::recording:
      summary.recordings_are_full = summary.recordings_are_full || record.as<audit::Recorded>().is_full;
      break;
    case Type::exec:
      if (record.is_denied()) summary.commands.add(record.as<audit::Exec>().rule);
      break;
    case Type::editor:
      summary.editor.add(kept_from_editor(record.as<audit::Editor>()));
      break;
    case Type::limit:
      add_limit(record.as<audit::Limit>(), summary);
      break;
    case Type::run:
      summary.is_over_budget = false;
      summary.has_direct_run = summary.has_direct_run || !record.as<audit::Run>().direct.empty();
      break;
    case Type::scrub:
      summary.scrubbed.add(describe_scrub(record.as<audit::Scrub>()));
      break;
    default:
      break;
  }
}

// Counts the traffic that has a start and no end. A request's start is parsed only if it turns out so.
class Unfinished {
 public:
  explicit Unfinished(LogSummary& summary) : summary_(summary) {}

  void add(const audit::Record& record) {
    if (record.type() == audit::Type::run) finish();
    if (record.type() == audit::Type::request_start) {
      requests_.insert_or_assign(record.request_id(), std::string(record.line()));
    } else if (record.type() == audit::Type::request) {
      requests_.erase(record.request_id());
    } else {
      connections_.add(record);
    }
  }

  void finish() {
    for (const auto& [id, line] : std::exchange(requests_, {}))
      count(audit::Record(line).as<audit::Request>(), summary_.requests, &HostCounts::requests);
    connections_.finish();
  }

 private:
  void count(const audit::Traffic& traffic, Tally& tally, uint64_t HostCounts::* kind) {
    if (traffic.completion) return;
    tally.add(traffic.place());
    summary_.unfinished.add(traffic.place());
    for (const auto each : {kind, &HostCounts::unfinished}) count_for_host(traffic, each, summary_);
  }

  LogSummary& summary_;
  std::map<uint64_t, std::string> requests_;
  Contacts connections_{[this](const Contact& contact) {
    count(contact.traffic(), summary_.tunnels, &HostCounts::connections);
  }};
};

}  // namespace

void Tally::add(const std::string& subject) {
  const bool fits = counts_.size() < kMostSubjects || counts_.contains(subject);
  if (fits) ++counts_[subject];
  is_partial_ = is_partial_ || !fits;
}

std::vector<std::pair<std::string, uint64_t>> Tally::rows() const {
  std::vector<std::pair<std::string, uint64_t>> rows(counts_.begin(), counts_.end());
  std::ranges::stable_sort(rows, std::greater(), [](const auto& row) { return row.second; });
  return rows;
}

LogSummary summarize_log(const session::Session& session, const session::Metadata& metadata) {
  LogSummary summary;
  Unfinished unfinished(summary);
  bool has_gap = false;
  const auto visit = [&](const audit::Record& record) {
    has_gap = has_gap || record.type() == audit::Type::gap;
    add_to_summary(record, summary);
    unfinished.add(record);
  };
  try {
    const off_t known = read_work_log(session.log_path(), StagedRoots(metadata), visit);
    summary.end = audit::verify(session.log_path(), {.is_growing = true, .known = has_gap ? 0 : known}).end;
  } catch (const Error& error) {
    summary.damage = error.what();
  }
  const TokenCounts tokens = summary.spending.total().tokens;
  summary.input_tokens = tokens.prompt();
  summary.output_tokens = tokens.output;
  unfinished.finish();
  return summary;
}

}  // namespace escrow::review
