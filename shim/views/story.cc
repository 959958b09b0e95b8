#include <algorithm>

#include "base/text.h"
#include "review/history/contacts.h"
#include "shim/views/event_text.h"
#include "shim/views/paragraph.h"
#include "shim/views/report.h"

namespace escrow::views {
namespace {

using audit::Record;
using terminal::Style;

// Nothing is folded across a pause as long as this.
constexpr review::Milliseconds kPause = 3000;
constexpr size_t kMostAlike = 10;

struct FileVerb {
  std::string_view type;
  std::string_view done;
  Style style;
};

constexpr FileVerb kFileVerbs[] = {{"read", "read", Style::dim},         {"write", "wrote", Style::yellow},
                                   {"create", "created", Style::green},  {"delete", "deleted", Style::red},
                                   {"rename", "renamed", Style::yellow}, {"chmod", "chmod", Style::yellow}};
constexpr std::string_view kMilestones[] = {"commit", "discard", "undo", "checkpoint", "rewind", "gap"};

// What is held has its request's line.
constexpr std::pair<std::string_view, std::string_view> kApprovalVerbs[] = {
    {"ask", "asked"},    {"edit", "edited"},     {"approve", "approved"},  {"always", "approved"},
    {"deny", "refused"}, {"timeout", "expired"}, {"withdraw", "withdrawn"}};

bool is_beneath(std::string_view path, const AbsolutePath& directory) {
  const std::string& start = directory.str();
  return directory.is_root() ||
         (path.starts_with(start) && (path.size() == start.size() || path[start.size()] == '/'));
}

// "src/" for src/a/b.c, and "~/.npm/" for what is in there.
std::string_view top_of(std::string_view name) {
  return name.substr(0, name.find('/', name.starts_with("~/") ? 2 : 1) + 1);
}

// What programs keep for themselves. Git's hooks and settings are not among it.
bool is_bookkeeping(std::string_view name) {
  if (name.starts_with(".git/")) return !name.starts_with(".git/hooks/") && !name.starts_with(".git/config");
  return name.starts_with("~/.");
}

// It then folds with its like under the same top directory.
Deed by_place(Deed deed) {
  deed.group = top_of(deed.subject);
  if (is_bookkeeping(deed.subject)) deed.group += '.';
  deed.most_lines = kMostAlike;
  return deed;
}

Deed with_verb(std::string_view verb, Deed deed) {
  deed.verb = verb;
  return deed;
}

class Story : public Report {
 public:
  Story(terminal::Output& out, const session::Metadata& session)
      : lines_(out), workspace_(session.workspace), home_(session.home), own_{session.workspace} {
    for (const auto& [path, root] : session.files.roots()) {
      if (root.named || root.placement.kind == rules::FileClass::stage) own_.emplace_back(path);
    }
  }

  void add(std::string_view line) override {
    const std::string_view type = Record::type_of(line);
    const auto* verb = std::ranges::find(kFileVerbs, type, &FileVerb::type);
    if (verb != std::end(kFileVerbs)) return tell_of_file(*verb, line);
    const Record event(line);
    if (review::Contacts::needs(type)) contacts_.add(event);
    if (type == "run") {
      heading(event, Style::bold, "run " + command_line(event), "in " + name_from_home(event.text("cwd")));
      expected_ = event.texts("argv");
    } else if (type == "exec") {
      tell_of_command(event);
    } else if (type == "exit") {
      heading(event, Style::bold, fmt::format("exit {}", event.text("code")),
              event.number("signal") == 0 ? "" : fmt::format("by signal {}", event.number("signal")));
    } else if (std::ranges::count(kMilestones, type) > 0) {
      heading(event, type == "gap" ? Style::red : Style::bold, std::string(type), details_of(event));
    } else if (type == "approval") {
      tell_of_approval(event);
    } else if (type == "editor") {
      const bool is_call = event.text("reason") == "call";
      Deed deed = denial(event, is_call ? subject_of(event) : kept_from_editor(event));
      deed.detail = "kept from the editor";
      tell(std::move(deed));
    } else if (type == "dns") {
      if (event.denied()) tell(denial(event, fmt::format("lookup {}", event.text("host"))));
    } else if (!review::Contacts::needs(type)) {
      Deed deed = deed_for(event, type, subject_of(event), event.denied() ? Style::red : Style::yellow);
      deed.group = deed.detail = details_of(event);
      tell(std::move(deed));
    }
  }

  void pause() override { paragraph_.print(lines_); }

  void finish() override {
    contacts_.finish();
    pause();
  }

 private:
  void heading(const Record& event, Style style, const std::string& text, const std::string& detail) {
    pause();
    lines_.heading(review::from_log_time(event.text("time")), style, text, detail);
  }

  void tell(Deed deed) {
    if (deed.time - latest_ >= kPause || paragraph_.is_full()) pause();
    latest_ = deed.time;
    paragraph_.add(std::move(deed));
  }

  static Deed deed_for(const Record& event, std::string_view verb, std::string subject, Style style) {
    return {.time = review::from_log_time(event.text("time")),
            .verb = std::string(verb),
            .subject = std::move(subject),
            .program = std::string(program_name(event.text("program"))),
            .style = style,
            .noun = "event"};
  }

  static Deed denial(const Record& event, std::string subject) {
    Deed deed = deed_for(event, "DENIED", std::move(subject), Style::red);
    if (!event.text("fix").empty()) {
      deed.detail = fmt::format("to allow: {}", event.text("fix"));
    } else if (!event.text("error").empty()) {
      deed.detail = event.text("error");
    } else if (!event.text("rule").empty()) {
      deed.detail = fmt::format("by the rule '{}'", event.text("rule"));
    }
    return deed;
  }

  void tell_of_command(const Record& event) {
    if (event.denied()) return tell(denial(event, "$ " + command_line(event)));
    if (std::exchange(expected_, {}) == event.texts("argv")) return;  // the run's own line has said it
    const std::string directory = name_of(event.text("cwd"));
    heading(event, Style::cyan, "$ " + command_line(event), directory == "." ? "" : "in " + directory);
  }

  void tell_of_approval(const Record& event) {
    const std::string_view action = event.text("action");
    for (const auto& [known, verb] : kApprovalVerbs) {
      if (action != known) continue;
      Deed deed = deed_for(event, verb, subject_of(event), Style::yellow);
      deed.detail = event.text("id");
      if (action == "ask") deed.detail += fmt::format(", why: {}", event.text("why"));
      if (action == "always") deed.detail += ", for the rest of the session";
      deed.group = deed.detail;
      tell(std::move(deed));
    }
  }

  // Most events are these, so they are not parsed whole.
  void tell_of_file(const FileVerb& verb, std::string_view line) {
    const std::string path = Record::text_in(line, "path");
    const bool is_read = verb.type == "read";
    const bool is_denied = Record::text_in(line, "decision") == "deny";
    const auto holds_it = [&](const AbsolutePath& root) { return is_beneath(path, root); };
    if (is_read && !is_denied && std::ranges::none_of(own_, holds_it)) return;

    const bool is_directory = Record::text_in(line, "directory") == "true";
    if (is_read && is_directory && !is_denied) return;

    Deed deed = {.time = review::from_log_time(Record::text_in(line, "time")),
                 .verb = std::string(verb.done),
                 .subject = name_of(path) + (is_directory ? "/" : ""),
                 .program = std::string(program_name(Record::text_in(line, "program"))),
                 .style = verb.style,
                 .most_lines = 1};
    if (is_denied) {
      deed.verb = fmt::format("DENIED  {}", verb.type);
      deed.style = Style::red;
      tell(by_place(std::move(deed)));
    } else if (is_read) {
      tell(std::move(deed));
    } else if (verb.type == "rename") {
      tell_of_rename(std::move(deed), name_of(Record::text_in(line, "to")));
    } else if (verb.type != "write" || !paragraph_.has(with_verb("created", by_place(deed)))) {
      tell_of_change(std::move(deed));
    }
  }

  void tell_of_rename(Deed deed, const std::string& target) {
    const auto take_back = [&](std::string_view verb) {
      return paragraph_.take_back(with_verb(verb, by_place(deed)));
    };
    if (is_bookkeeping(deed.subject) && is_bookkeeping(target)) {
      deed.subject = target;
      return tell_of_change(std::move(deed));
    }
    // Editors save by way of a temporary file.
    if (!deed.subject.ends_with('/') && take_back("created")) {
      take_back("chmod");
      deed.subject = target;
      return tell_of_change(with_verb("wrote", std::move(deed)));
    }
    deed = by_place(std::move(deed));
    deed.subject += " -> " + target;
    tell(std::move(deed));
  }

  void tell_of_change(Deed deed) {
    deed = by_place(std::move(deed));
    if (is_bookkeeping(deed.subject)) {
      deed.verb = "changed";
      deed.style = Style::dim;
      deed.most_lines = 1;
    }
    tell(std::move(deed));
  }

  void tell_of_contact(const review::Contact& contact) {
    const Record& event = contact.event;
    const std::string subject = contact.place().append(event.text("path"));
    const std::string_view verb = contact.is_request() ? event.text("method") : event.text("protocol");
    Deed deed;
    if (event.denied()) {
      paragraph_.take_back(denial(event, fmt::format("lookup {}", contact.host())));
      deed = denial(event, fmt::format("{} {}", verb, subject));
    } else {
      const bool is_held = event.text("decision") == "hold";
      deed = deed_for(event, verb, subject, is_held ? Style::yellow : Style::cyan);
      deed.detail = is_held ? "held for review" : outcome_of(contact);
    }
    // One that failed is not folded in with those that went through.
    deed.group = fmt::format("{} {} {} {} {}", verb, contact.place(), event.number("status") / 100,
                             event.text("reason"), event.text("decision"));
    deed.most_lines = kMostAlike;
    deed.noun = contact.is_request() ? "request" : "connection";
    tell(std::move(deed));
  }

  static std::string outcome_of(const review::Contact& contact) {
    const Record& event = contact.event;
    if (!contact.has_ended) return "started, and no end is logged";
    if (!event.text("error").empty()) return fmt::format("failed: {}", event.text("error"));
    std::vector<std::string> parts;
    if (event.number("status") != 0) parts.emplace_back(event.text("status"));
    if (event.number("sent") > 0) parts.push_back(byte_size(event.number("sent")) + " up");
    if (event.number("received") > 0) parts.push_back(byte_size(event.number("received")) + " down");
    if (!event.text("reason").empty()) parts.emplace_back(event.text("reason"));
    if (!event.texts("secrets").empty()) parts.push_back("with " + join(event.texts("secrets"), " and "));
    return join(parts, ", ");
  }

  std::string name_of(std::string_view path) const {
    if (path == workspace_.str()) return ".";
    if (workspace_.is_root() || !is_beneath(path, workspace_)) return name_from_home(path);
    const std::string_view name = path.substr(workspace_.str().size() + 1);
    return (name.starts_with('~') ? "./" : "") + std::string(name);
  }

  std::string name_from_home(std::string_view path) const {
    if (home_.is_root() || !is_beneath(path, home_)) return std::string(path);
    return '~' + std::string(path.substr(home_.str().size()));
  }

  StoryLines lines_;
  Paragraph paragraph_;
  review::Contacts contacts_{[this](const review::Contact& contact) { tell_of_contact(contact); }};
  AbsolutePath workspace_;
  AbsolutePath home_;
  std::vector<AbsolutePath> own_;  // where the person's files are, as opposed to the system's
  std::vector<std::string> expected_;
  review::Milliseconds latest_ = 0;
};

}  // namespace

std::unique_ptr<Report> make_story(terminal::Output& out, const session::Metadata& session) {
  return std::make_unique<Story>(out, session);
}

}  // namespace escrow::views
