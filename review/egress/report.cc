#include "review/egress/report.h"

#include <algorithm>
#include <optional>

#include "audit/encoding.h"
#include "audit/verify.h"
#include "review/egress/attribution.h"
#include "review/egress/sent_body.h"
#include "review/history/phrases.h"
#include "review/history/turn_starts.h"
#include "session/workspace.h"

namespace escrow::review {
namespace {

using Place = EgressReport::Place;

constexpr size_t kLatestListed = 500;

Criteria without_paths(Criteria criteria) {
  criteria.paths.clear();
  return criteria;
}

// Adds one session to a report.
class SessionAudit {
 public:
  SessionAudit(EgressReport& report, const Criteria& criteria)
      : report_(report),
        number_(report.sessions.size() - 1),
        session_(report.sessions.back()),
        criteria_(criteria),
        filter_(criteria, session_.workspace),
        event_criteria_(without_paths(criteria)),
        event_filter_(event_criteria_, session_.workspace) {}

  void read_log() {
    try {
      audit::verify(session_.session.log_path(),
                    {.is_growing = true, .visit = [this](const audit::Record& record) { add(record); }});
    } catch (const Error& error) {
      report_.damage.emplace_back(error.what());
    }
    contacts_.finish();
  }

  void read_recordings(session::Observer& observer) {
    if (departed_.empty()) return;
    audit::RecordingReader reader(session_.session.recordings_directory());
    recordings_ = reader.all();
    if (!recordings_.empty()) {
      session::OpenSession opened(session_.session, fs::Overlay::Access::read_only, observer);
      session_.unknown_files =
          candidates_.load(opened, reader, recordings_[audit::kFilesRecording], last_sent_);
      std::erase_if(session_.unknown_files, [&](const UnknownFile& file) {
        return file.reason != UnknownFile::Reason::history && !is_wanted(file.path);
      });
      for (UnknownFile& file : session_.unknown_files) file.path = name_of_file(file.path);
    }
    for (const auto& [place, contacts] : departed_) search(place, contacts, reader);
    if (!reader.damage().empty()) report_.damage.push_back(reader.damage());
  }

 private:
  // A head, body or message that left.
  struct Sighting {
    const Contact* contact = nullptr;
    const audit::Section* section = nullptr;
  };

  void add(const audit::Record& record) {
    using audit::Type;
    candidates_.add(record);
    contacts_.add(record);
    if (audit::is_file_event(record.type())) return;
    turns_.add(record);
    if (record.type() == Type::recording) was_full_ = was_full_ || record.as<audit::Recorded>().is_full;
    if (!event_filter_.passes(record)) return;
    report_.spending.add(record, session_.workspace.str());
    if (record.type() == Type::scrub)
      note(report_.scrubs[describe_scrub(record.as<audit::Scrub>())], record.seq());
  }

  void note(EgressReport::Occurrences& occurrences, uint64_t seq) const {
    if (occurrences.count++ == 0) occurrences = {1, number_, seq};
  }

  bool is_wanted(const Contact& contact) {
    const bool is_early = contact.time < criteria_.since || contact.seq < criteria_.first_seq;
    const audit::Traffic& traffic = contact.traffic();
    return !(is_early && contact.has_ended()) &&
           (criteria_.hosts.empty() || filter_.fits_host({.host = traffic.host, .port = traffic.port}));
  }

  bool is_wanted(const std::string& path) { return criteria_.paths.empty() || filter_.fits_path(path); }

  std::string name_of_file(const std::string& path) const {
    return session::name_in(session_.workspace, AbsolutePath(path));
  }

  void count(const Contact& contact) {
    session_.has_recordings =
        session_.has_recordings || (contact.request() && contact.request()->recording != 0);
    if (!is_wanted(contact)) return;
    const audit::Traffic& traffic = contact.traffic();
    const audit::Completion& end = contact.completion();
    const Place place = {traffic.host, traffic.port};
    HostReport& host = report_.hosts[place];
    for (TrafficCounts* counts :
         {static_cast<TrafficCounts*>(&host), &host.programs[traffic.process.program]}) {
      ++(contact.request() ? counts->requests : counts->connections);
      // What a refused client wrote went no further than the proxy.
      if (!contact.request() && !contact.has_left()) continue;
      counts->sent += end.sent;
      counts->received += end.received;
    }
    host.held += traffic.decision == audit::Decision::hold ? 1 : 0;
    host.unfinished += contact.has_ended() ? 0 : 1;
    host.failed += !contact.is_denied() && !end.error.empty() ? 1 : 0;
    if (contact.is_denied()) {
      ++host.denied;
      const std::string_view why =
          traffic.rule == audit::kQuietRule ? "telemetry" : audit::name_of(end.reason);
      note(report_.denials[{place, std::string(why), end.fix}], contact.seq);
    }
    contact.request() ? keep_request(place, host, contact) : note_connection(place, contact);
  }

  void keep_request(const Place& place, HostReport& host, const Contact& contact) {
    host.latest.emplace_back(number_, contact);
    if (host.latest.size() > kLatestListed) host.latest.pop_front();
    if (!contact.has_left()) return;
    departed_[place].push_back(contact);
    last_sent_ = contact.has_ended() ? std::max(last_sent_, contact.seq) : UINT64_MAX;
  }

  void note_connection(const Place& place, const Contact& contact) {
    if (!contact.has_left()) return;
    const std::string& protocol = contact.traffic().protocol;
    const Unseen reason = protocol == "forward"   ? Unseen::forward
                          : protocol == "publish" ? Unseen::publish
                                                  : Unseen::tunnel;
    note(report_.unseen[{place, reason}], contact.seq);
  }

  void search(const Place& place, const std::vector<Contact>& contacts, audit::RecordingReader& reader) {
    std::map<const Contact*, Unseen> unseen;
    std::vector<Sighting> sightings;
    for (const Contact& contact : contacts) {
      const uint64_t number = contact.request()->recording;
      if (const auto lacking = what_is_lacking(contact, recordings_[number], was_full_))
        unseen[&contact] = *lacking;
      if (number == 0) continue;
      for (const audit::Section& section : recordings_[number].sections) {
        if (audit::is_outbound(section.part)) sightings.push_back({&contact, &section});
      }
    }
    std::ranges::stable_sort(sightings, {}, [](const Sighting& each) {
      return std::pair(each.section->time, each.contact->start_seq);
    });
    for (uint32_t number = 0; number < sightings.size(); ++number) {
      if (const auto reason = search_one(place, sightings[number], number, reader))
        unseen.emplace(sightings[number].contact, *reason);
    }
    for (const auto& [contact, reason] : unseen) note(report_.unseen[{place, reason}], contact->seq);
    list_files(report_.hosts[place], sightings);
  }

  std::optional<Unseen> search_one(const Place& place, const Sighting& sighting, uint32_t number,
                                   audit::RecordingReader& reader) {
    const SentText::LookUp look_up = [&](audit::Fingerprint fingerprint, size_t letters) {
      return candidates_.index.look_up(fingerprint, letters, number);
    };
    SentBody text(look_up, *sighting.contact, sighting.section->part);
    uint64_t size = 0;
    std::optional<Unseen> unseen;
    try {
      reader.read(*sighting.section, [&](std::string_view piece) {
        size += piece.size();
        text.push(piece);
      });
    } catch (const Error&) {
      unseen = Unseen::missing;
    }
    text.finish();
    const audit::Part part = sighting.section->part;
    // The log counts a request's bytes only at its end.
    if (!sighting.contact->has_ended() &&
        (part == audit::Part::request_body || part == audit::Part::sent_message)) {
      HostReport& host = report_.hosts[place];
      host.sent += size;
      host.programs[sighting.contact->traffic().process.program].sent += size;
    }
    return !unseen && text.is_opaque() && part != audit::Part::sent_control ? Unseen::binary : unseen;
  }

  uint64_t turn_of(const Sighting& sighting) const {
    const Contact& contact = *sighting.contact;
    if (sighting.section->part != audit::Part::sent_message) return turns_.turn_of(contact);
    const std::vector<audit::Section>& sections = recordings_.at(contact.request()->recording).sections;
    const auto message = std::ranges::count(sections.data(), sighting.section + 1, audit::Part::sent_message,
                                            &audit::Section::part);
    return turns_.turn_of_message(contact, message, sighting.section->time);
  }

  void list_files(HostReport& host, const std::vector<Sighting>& sightings) {
    FileIndex& index = candidates_.index;
    std::vector<SightingSpan> spans;
    uint64_t previous = 0;
    uint64_t present = 0;
    for (const Sighting& each : sightings) {
      if (each.contact->start_seq != present) previous = std::exchange(present, each.contact->start_seq);
      // Of a WebSocket, the log does not tell when each message went.
      const bool is_timed = each.section->part != audit::Part::sent_message && each.contact->has_ended();
      spans.push_back(is_timed ? SightingSpan{std::min(previous, present), each.contact->seq}
                               : SightingSpan());
    }
    for (const Attribution& found : attribute(index, index.take_matches(), spans)) {
      const FileIndex::Version& version = index.versions[found.version];
      const std::string& path = index.files[version.file].path;
      const Sighting& first = sightings[found.sighting];
      SentFile file = {number_,
                       name_of_file(path),
                       found.lines,
                       version.lines,
                       version.is_binary,
                       version.commit,
                       first.contact->seq,
                       turn_of(first),
                       first.contact->traffic().process.program};
      bool is_asked_for = is_wanted(path);
      for (const uint32_t copy : found.copies) {
        file.copies.push_back(name_of_file(index.files[copy].path));
        is_asked_for = is_asked_for || is_wanted(index.files[copy].path);
      }
      if (is_asked_for) host.files.push_back(std::move(file));
    }
  }

  EgressReport& report_;
  size_t number_;
  EgressReport::Session& session_;
  const Criteria& criteria_;
  Filter filter_;
  Criteria event_criteria_;
  Filter event_filter_;

  Candidates candidates_;
  Contacts contacts_{[this](const Contact& contact) { count(contact); }};
  std::map<Place, std::vector<Contact>> departed_;  // the requests of which anything left
  std::map<uint64_t, audit::Recording> recordings_;
  TurnStarts turns_;
  uint64_t last_sent_ = 0;
  bool was_full_ = false;
};

}  // namespace

std::vector<const std::pair<const Place, HostReport>*> EgressReport::ranked_hosts() const {
  std::vector<const std::pair<const Place, HostReport>*> ranked;
  ranked.reserve(hosts.size());
  for (const auto& host : hosts) ranked.push_back(&host);
  std::ranges::stable_sort(ranked, std::greater(), [](const auto* host) {
    return std::pair(host->second.sent,
                     host->second.requests + host->second.connections - host->second.denied);
  });
  return ranked;
}

EgressReport audit_egress(std::span<const session::Session> sessions, const Criteria& criteria,
                          session::Observer& observer) {
  EgressReport report;
  for (const session::Session& session : sessions) {
    try {
      report.sessions.push_back({session, session.metadata().workspace});
      SessionAudit one(report, criteria);
      one.read_log();
      one.read_recordings(observer);
    } catch (const Error& error) {
      if (sessions.size() == 1) throw;
      if (session.exists())
        report.damage.push_back(fmt::format("session {}: {}", session.name(), error.what()));
    }
  }
  for (auto& [place, host] : report.hosts) {
    std::ranges::sort(host.files, {}, [](const SentFile& file) {
      return std::tuple(file.session, file.path.starts_with('/'), std::string_view(file.path));
    });
  }
  if (!criteria.paths.empty())
    std::erase_if(report.hosts, [](const auto& host) { return host.second.files.empty(); });
  return report;
}

}  // namespace escrow::review
