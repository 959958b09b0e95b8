#include "audit/encoding.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "review/history/contacts.h"
#include "rules/url_path.h"
#include "shim/views/report.h"

namespace escrow::views {
namespace {

// The log holds no header, cookie or body.
constexpr std::string_view kNoHeaders = R"("cookies":[],"headers":[],"headersSize":-1)";

std::string_view version_of(const audit::Request& event) {
  return event.protocol == "h2" ? "HTTP/2" : "HTTP/1.1";
}

// A client may send bytes that a URL cannot hold.
std::string request_url(const review::Contact& contact) {
  const audit::Request& event = *contact.request();
  std::string target = event.path.starts_with('/') ? event.path : "/";
  if (event.query && !event.query->empty()) target.append("?").append(*event.query);
  std::string url = (event.tls ? "https://" : "") + contact.place();
  for (const unsigned char c : target) {
    const bool is_plain =
        c > ' ' && c < 0x7f &&
        std::string_view("\"<>[\\]^`{|}").find(static_cast<char>(c)) == std::string_view::npos;
    is_plain ? url += static_cast<char>(c) : url += fmt::format("%{:02X}", c);
  }
  return url;
}

std::string request_of(const review::Contact& contact) {
  const audit::Request& event = *contact.request();
  std::vector<JsonObject> parameters;
  const std::string query = event.query.value_or("");
  for (const std::string_view parameter : split(query, '&')) {
    if (parameter.empty()) continue;
    const size_t equals = parameter.find('=');
    const std::string_view value = equals == std::string_view::npos ? "" : parameter.substr(equals + 1);
    parameters.emplace_back()
        .text("name", rules::percent_decode(parameter.substr(0, equals)))
        .text("value", rules::percent_decode(value));
  }
  JsonObject json;
  json.text("method", event.method).text("url", request_url(contact)).text("httpVersion", version_of(event));
  json.objects("queryString", parameters).number("bodySize", contact.completion().sent);
  return fmt::format("{{{},{}}}", json.members(), kNoHeaders);
}

std::string response_of(const review::Contact& contact) {
  const audit::Request& event = *contact.request();
  JsonObject json;
  json.number("status", event.status).text("statusText", contact.is_denied() ? "Denied by escrow" : "");
  json.text("httpVersion", version_of(event))
      .text("redirectURL", "")
      .number("bodySize", contact.completion().received);
  json.number("_transferSize", contact.completion().received);
  if (!contact.completion().error.empty()) json.text("comment", contact.completion().error);
  if (!contact.has_ended()) json.text("comment", "the log has no end for this request");
  return fmt::format(R"({{{},{},"content":{{"size":{},"mimeType":"x-unknown"}}}})", json.members(),
                     kNoHeaders, contact.completion().received);
}

class Har : public Report {
 public:
  explicit Har(terminal::Output& out) : out_(out) {
    out_.write(R"({"log":{"version":"1.2","creator":{"name":"escrow","version":")" ESCROW_VERSION
               R"("},"entries":[)");
  }

  void add(const audit::Record& record) override { contacts_.add(record); }

  void finish() override {
    contacts_.finish();
    out_.line("\n]}}");
  }

 private:
  void print(const review::Contact& contact) {
    if (!contact.request()) return;
    const audit::Request& event = *contact.request();
    const audit::Milliseconds time = std::max<audit::Milliseconds>(contact.time - contact.started, 0);
    JsonObject json;
    json.text("startedDateTime", audit::to_log_time(contact.started)).number("time", time);
    json.number("_seq", contact.seq).text("_decision", audit::name_of(event.decision));
    json.text("_rule", event.rule).text("_program", event.process.program);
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
