#include <algorithm>
#include <array>

#include "base/json_writer.h"
#include "base/text.h"
#include "review/history/contacts.h"
#include "review/history/times.h"
#include "shim/views/report.h"

namespace escrow::views {
namespace {

constexpr size_t kMostPrograms = 8;

struct Row {
  uint64_t requests = 0;
  uint64_t connections = 0;
  uint64_t sent = 0;
  uint64_t received = 0;
  uint64_t allowed = 0;
  uint64_t denied = 0;
  uint64_t held = 0;
  audit::Milliseconds first = INT64_MAX;
  audit::Milliseconds last = 0;
  std::vector<std::string> programs;

  std::string decisions() const {
    std::vector<std::string> parts;
    if (allowed > 0) parts.push_back(with_commas(allowed) + " allowed");
    if (held > 0) parts.push_back(with_commas(held) + " held");
    if (denied > 0) parts.push_back(with_commas(denied) + " denied");
    return join(parts, ", ");
  }
};

class HostTable : public Report {
 public:
  HostTable(terminal::Output& out, bool as_json) : out_(out), as_json_(as_json) {}

  void add(const audit::Record& record) override { contacts_.add(record); }

  void finish() override {
    contacts_.finish();
    std::vector<const Rows::value_type*> busiest_first;
    busiest_first.reserve(rows_.size());
    for (const auto& row : rows_) busiest_first.push_back(&row);
    std::ranges::stable_sort(busiest_first, std::greater(),
                             [](const auto* row) { return row->second.requests + row->second.connections; });
    as_json_ ? print_json(busiest_first) : print_table(busiest_first);
  }

 private:
  using Rows = std::map<std::pair<std::string, uint64_t>, Row>;

  void count(const review::Contact& contact) {
    const audit::Traffic& traffic = contact.traffic();
    Row& row = rows_[{traffic.host, traffic.port}];
    ++(contact.request() ? row.requests : row.connections);
    ++(contact.is_denied() ? row.denied : traffic.decision == audit::Decision::hold ? row.held : row.allowed);
    // What a refused client wrote went no further than the proxy.
    if (contact.request() || !contact.is_denied()) {
      row.sent += contact.completion().sent;
      row.received += contact.completion().received;
    }
    row.first = std::min(row.first, contact.started);
    row.last = std::max(row.last, contact.time);
    const std::string& program = traffic.process.program;
    if (!program.empty() && row.programs.size() < kMostPrograms &&
        std::ranges::count(row.programs, program) == 0)
      row.programs.emplace_back(program);
  }

  void print_json(const std::vector<const Rows::value_type*>& rows) {
    std::vector<JsonObject> objects;
    for (const auto* each : rows) {
      const auto& [place, row] = *each;
      JsonObject& json = objects.emplace_back().text("host", place.first).number("port", place.second);
      json.number("requests", row.requests).number("connections", row.connections);
      json.number("sent", row.sent).number("received", row.received);
      json.text("first", audit::to_log_time(row.first)).text("last", audit::to_log_time(row.last));
      json.number("allowed", row.allowed).number("held", row.held).number("denied", row.denied);
      json.texts("programs", row.programs);
    }
    out_.line(json_array(objects));
  }

  void print_table(const std::vector<const Rows::value_type*>& rows) {
    using Cells = std::array<std::string, 9>;
    constexpr size_t kLastNumber = 4;
    std::vector<Cells> table = {
        {"HOST", "REQUESTS", "RAW", "SENT", "RECEIVED", "FIRST", "LAST", "DECISIONS", "PROGRAMS"}};
    for (const auto* each : rows) {
      const auto& [place, row] = *each;
      const auto& [host, port] = place;
      const std::string name = host.find(':') == std::string::npos ? host : '[' + host + ']';
      std::vector<std::string> programs;
      programs.reserve(row.programs.size());
      for (const std::string& program : row.programs)
        programs.emplace_back(program.substr(program.rfind('/') + 1));
      const std::string first = review::to_local_time(row.first);
      std::string last = review::to_local_time(row.last);
      if (const size_t day = first.find(' ') + 1; last.starts_with(first.substr(0, day))) last.erase(0, day);
      table.push_back({printable(port == 443 || port == 0 ? name : fmt::format("{}:{}", name, port)),
                       with_commas(row.requests), with_commas(row.connections), byte_size(row.sent),
                       byte_size(row.received), first, last, row.decisions(),
                       printable(join(programs, ", "))});
    }
    std::array<size_t, Cells().size()> widths = {};
    for (const Cells& cells : table) {
      for (size_t i = 0; i + 1 < cells.size(); ++i) widths[i] = std::max(widths[i], cells[i].size());
    }
    for (const Cells& cells : table) {
      std::string line;
      for (size_t i = 0; i < cells.size(); ++i) {
        const std::string padding(widths[i] - std::min(widths[i], cells[i].size()), ' ');
        line += (i > 0 && i <= kLastNumber ? padding + cells[i] : cells[i] + padding) + "  ";
      }
      out_.line(
          out_.painted(&cells == table.data() ? terminal::Style::dim : terminal::Style::plain, trim(line)));
    }
  }

  terminal::Output& out_;
  bool as_json_;
  Rows rows_;
  review::Contacts contacts_{[this](const review::Contact& contact) { count(contact); }};
};

}  // namespace

std::unique_ptr<Report> make_host_table(terminal::Output& out, bool as_json) {
  return std::make_unique<HostTable>(out, as_json);
}

}  // namespace escrow::views
