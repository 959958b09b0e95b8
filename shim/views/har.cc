#include "base/json_writer.h"
#include "base/text.h"
#include "review/history/contacts.h"
#include "rules/url_path.h"
#include "shim/views/report.h"

namespace escrow::views {
namespace {

// The log holds no header, cookie or body.
constexpr std::string_view kNoHeaders = R"("cookies":[],"headers":[],"headersSize":-1)";

std::string_view version_of(const audit::Record& event) {
  return event.text("protocol") == "h2" ? "HTTP/2" : "HTTP/1.1";
}

// A client may send bytes that a URL cannot hold.
std::string url_of(const review::Contact& contact) {
  const audit::Record& event = contact.event;
  std::string target(event.text("path").starts_with('/') ? event.text("path") : "/");
  if (!event.text("query").empty()) target.append("?").append(event.text("query"));
  std::string url = (event.text("scheme") == "http" ? "" : "https://") + contact.place();
  for (const unsigned char c : target) {
    const bool is_plain =
        c > ' ' && c < 0x7f &&
        std::string_view("\"<>[\\]^`{|}").find(static_cast<char>(c)) == std::string_view::npos;
    is_plain ? url += static_cast<char>(c) : url += fmt::format("%{:02X}", c);
  }
  return url;
}

std::string request_of(const review::Contact& contact) {
  const audit::Record& event = contact.event;
  std::vector<JsonObject> parameters;
  for (const std::string_view parameter : split(event.text("query"), '&')) {
    if (parameter.empty()) continue;
    const size_t equals = parameter.find('=');
    const std::string_view value = equals == std::string_view::npos ? "" : parameter.substr(equals + 1);
    parameters.emplace_back()
        .text("name", rules::percent_decode(parameter.substr(0, equals)))
        .text("value", rules::percent_decode(value));
  }
  JsonObject json;
  json.text("method", event.text("method"))
      .text("url", url_of(contact))
      .text("httpVersion", version_of(event));
  json.objects("queryString", parameters).number("bodySize", event.number("sent"));
  return fmt::format("{{{},{}}}", json.members(), kNoHeaders);
}

std::string response_of(const review::Contact& contact) {
  const audit::Record& event = contact.event;
  JsonObject json;
  json.number("status", event.number("status")).text("statusText", event.denied() ? "Denied by escrow" : "");
  json.text("httpVersion", version_of(event))
      .text("redirectURL", "")
      .number("bodySize", event.number("received"));
  json.number("_transferSize", event.number("received"));
  if (!event.text("error").empty()) json.text("comment", event.text("error"));
  if (!contact.has_ended) json.text("comment", "the log has no end for this request");
  return fmt::format(R"({{{},{},"content":{{"size":{},"mimeType":"x-unknown"}}}})", json.members(),
                     kNoHeaders, event.number("received"));
}

class Har : public Report {
 public:
  explicit Har(terminal::Output& out) : out_(out) {
    out_.write(R"({"log":{"version":"1.2","creator":{"name":"escrow","version":")" ESCROW_VERSION
               R"("},"entries":[)");
  }

  void add(std::string_view line) override {
    if (review::Contacts::needs(audit::Record::type_of(line))) contacts_.add(audit::Record(line));
  }

  void finish() override {
    contacts_.finish();
    out_.line("\n]}}");
  }

 private:
  void print(const review::Contact& contact) {
    if (!contact.is_request()) return;
    const audit::Record& event = contact.event;
    const review::Milliseconds time =
        std::max<review::Milliseconds>(review::from_log_time(event.text("time")) - contact.started, 0);
    JsonObject json;
    json.text("startedDateTime", review::to_log_time(contact.started)).number("time", time);
    json.number("_seq", event.number("seq")).text("_decision", event.text("decision"));
    json.text("_rule", event.text("rule")).text("_program", event.text("program"));
    out_.write(fmt::format(
        R"({}{{{},"request":{},"response":{},"cache":{{}},"timings":{{"send":0,"wait":{},"receive":0}}}})",
        std::exchange(separator_, ",\n"), json.members(), request_of(contact), response_of(contact), time));
  }

  terminal::Output& out_;
  std::string_view separator_ = "\n";
  review::Contacts contacts_{[this](const review::Contact& contact) { print(contact); }};
};

}  // namespace

std::unique_ptr<Report> make_har(terminal::Output& out) {
  return std::make_unique<Har>(out);
}

}  // namespace escrow::views
