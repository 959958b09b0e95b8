#include "review/history/traffic.h"

#include <algorithm>
#include <map>
#include <vector>

#include "audit/record.h"
#include "audit/verify.h"
#include "base/text.h"
#include "shim/views/event_text.h"

namespace escrow::review {
namespace {

using terminal::Style;

constexpr size_t kMostRows = 8;
constexpr size_t kMostSubjects = 10'000;  // the command can make up any number

class Tally {
 public:
  // The first in the listing says what is counted, unless `noun` is empty.
  explicit Tally(std::string_view noun = "") : noun_(noun) {}

  void add(const std::string& subject) {
    const bool fits = counts_.size() < kMostSubjects || counts_.contains(subject);
    if (fits) ++counts_[subject];
    is_partial_ = is_partial_ || !fits;
  }
  bool empty() const { return counts_.empty(); }
  std::string busiest() const { return rows().front().first; }

  std::string listing() const {
    std::vector<std::string> parts;
    for (const auto& [subject, count] : rows()) {
      if (parts.size() == kMostRows) {
        parts.push_back((is_partial_ ? "over " : "") + with_commas(counts_.size() - kMostRows) +
                        " more in `escrow log`");
        break;
      }
      const bool says_noun = parts.empty() && !noun_.empty();
      parts.push_back(
          fmt::format("{} ({})", subject, says_noun ? counted(count, noun_) : with_commas(count)));
    }
    return join(parts, ", ");
  }

 private:
  std::vector<std::pair<std::string, uint64_t>> rows() const {
    std::vector<std::pair<std::string, uint64_t>> rows(counts_.begin(), counts_.end());
    std::ranges::stable_sort(rows, std::greater(), [](const auto& row) { return row.second; });
    return rows;
  }

  std::string_view noun_;
  std::map<std::string, uint64_t> counts_;
  bool is_partial_ = false;
};

std::string describe_limit(const audit::Record& event) {
  const std::string_view limit = event.text("limit");
  const uint64_t value = event.number("value");
  const std::string_view killed = event.text("killed");
  if (limit == "files") return fmt::format("new files were refused after {} in one run", with_commas(value));
  std::string what = fmt::format("reached {} {}", with_commas(value), limit);
  if (limit == "time") {
    what = fmt::format("ended after {} s", static_cast<double>(value) / 1000);
  } else if (limit == "memory") {
    what =
        fmt::format("{} was killed at {} of memory", killed.empty() ? "a process" : killed, byte_size(value));
  } else if (limit == "upload" || limit == "download") {
    what = fmt::format("reached {} of {}", byte_size(value), limit);
  } else if (limit == "disk") {
    what = fmt::format("writes were refused at {} of disk", byte_size(value));
  }
  return fmt::format("{}; to raise: --max-{}", what, limit);
}

std::string describe_scrub(const audit::Record& event) {
  const std::string_view action = event.text("action");
  return fmt::format("{} {} {}, {}",
                     event.text("secret").empty() ? fmt::format("{} credential", event.text("format"))
                                                  : std::string(event.text("secret")),
                     event.text("direction") == "inbound" ? "from" : "to", event.text("host"),
                     action == "replace"  ? "replaced"
                     : action == "refuse" ? "refused"
                                          : "sent as it was");
}

struct Traffic {
  void add(const audit::Record& event) {
    const std::string_view type = event.text("type");
    const std::string_view protocol = event.text("protocol");
    if (type == "login") {
      if (event.text("action") == "saved")
        logins.add(fmt::format("renewed, and saved to {}", event.text("path")));
      if (event.text("action") == "failed") logins.add(std::string(event.text("error")));
      return;
    }
    if (type == "exec") {
      if (event.denied()) commands.add(std::string(event.text("rule")));
      return;
    }
    if (type == "editor") return editor.add(views::kept_from_editor(event));
    input_tokens += event.number("input_tokens");
    output_tokens += event.number("output_tokens");
    if (event.text("decision") == "hold") return;
    if (type == "limit") return limits.add(describe_limit(event));
    if (type == "scrub") return scrubbed.add(describe_scrub(event));
    if (type == "ssh_agent") {
      if (event.text("operation") == "sign") signatures.add(std::string(event.text("key")));
      return;
    }
    // Its requests speak for such a connection.
    if (type == "connect" && (protocol == "https" || protocol == "http")) return;

    const std::string place = views::place_of(event);
    const std::string_view reason = event.text("reason");
    if (event.denied() && event.text("rule") == "quiet") {
      ++quiet;
    } else if (event.denied()) {
      // A rule is the usual reason, and the fix says it already.
      const bool is_usual = reason.empty() || reason == "unlisted" || reason == "rule";
      const std::string subject =
          is_usual ? place : fmt::format("{} [{}]", place, reason == "protocol" ? protocol : reason);
      denied.add(subject);
      if (!event.text("fix").empty()) fixes.add(std::string(event.text("fix")));
    } else if (!event.text("error").empty()) {
      failed.add(fmt::format("{} [{}]", place, reason));
    } else if (type == "request") {
      requests.add(place);
    } else if (protocol != "tls") {
      tunnels.add(place);
    }
  }

  Tally requests{"request"};
  Tally tunnels{"connection"};
  Tally signatures{"signature"};
  Tally failed;
  Tally denied;
  Tally fixes;
  Tally scrubbed;
  Tally limits;
  Tally logins;
  Tally commands;
  Tally editor{"refusal"};
  uint64_t quiet = 0;
  uint64_t input_tokens = 0;
  uint64_t output_tokens = 0;
};

}  // namespace

void show_traffic(terminal::Output& out, const AbsolutePath& log) {
  Traffic traffic;
  const auto visit = [&](std::string_view line) {
    const std::string_view type = audit::Record::type_of(line);
    if (type == "request" || type == "connect" || type == "scrub" || type == "ssh_agent" || type == "limit" ||
        type == "login" || type == "editor" ||
        (type == "exec" && line.find("\"deny\"") != std::string_view::npos)) {
      traffic.add(audit::Record(line));
    }
  };
  std::string seal;
  try {
    const audit::LogEnd end = audit::verify(log, {.is_growing = true, .visit = visit}).end;
    seal = out.painted(Style::dim,
                       fmt::format("  log:     {}, head {}", counted(end.events, "event"), hex(end.hash)));
  } catch (const Error& error) {
    seal = "  log:     " + out.styled(Style::red, error.what());
  }
  const auto show = [&](std::string_view label, const Tally& tally, Style style,
                        const std::string& tail = "") {
    if (!tally.empty()) out.line(fmt::format("  {:8} {}{}", label, out.styled(style, tally.listing()), tail));
  };
  show("network:", traffic.requests, Style::plain);
  if (const uint64_t tokens = traffic.input_tokens + traffic.output_tokens; tokens > 0) {
    out.line(fmt::format("  tokens:  {} ({} in, {} out)", with_commas(tokens),
                         with_commas(traffic.input_tokens), with_commas(traffic.output_tokens)));
  }
  show("raw TCP:", traffic.tunnels, Style::plain);
  show("ssh key:", traffic.signatures, Style::plain);
  show("login:", traffic.logins, Style::plain);
  show("failed:", traffic.failed, Style::yellow);
  show("scrub:", traffic.scrubbed, Style::yellow);
  if (traffic.quiet > 0)
    out.line(out.painted(Style::dim, fmt::format("  quiet:   {} of telemetry and update checks denied",
                                                 counted(traffic.quiet, "request"))));
  show("not run:", traffic.commands, Style::red);
  show("editor:", traffic.editor, Style::red);
  show("limit:", traffic.limits, Style::red);
  show("denied:", traffic.denied, Style::red,
       traffic.fixes.empty() ? "" : "   " + out.styled(Style::dim, "to allow: " + traffic.fixes.busiest()));
  out.line(seal);
}

}  // namespace escrow::review
