#include "supervisor/acp/messages.h"

#include <algorithm>
#include <optional>
#include <set>

#include "base/text.h"
#include "supervisor/acp/opening.h"
#include "supervisor/acp/sax_reader.h"

namespace escrow::acp {
namespace {

using nlohmann::json;

constexpr size_t kMostLevels = 256;
constexpr size_t kMostValues = 500'000;
constexpr size_t kMostInBatch = 1024;
constexpr int kMethodNotFound = -32601;
constexpr int kInvalidRequest = -32600;

// Bounds a message before its tree is built, and notices a repeated key, which the tree would hide.
class ShapeReader : public SaxReader {
 public:
  bool repeats_key = false;

  bool key(string_t& name) override {
    if (!keys_.back().insert(name).second) repeats_key = true;
    return true;
  }

 private:
  bool scalar(Scalar /*kind*/, std::string_view /*text*/) override { return ++values_ <= kMostValues; }

  bool open(bool /*is_object*/) override {
    keys_.emplace_back();
    return ++values_ <= kMostValues && keys_.size() <= kMostLevels;
  }

  bool close() override {
    keys_.pop_back();
    return true;
  }

  std::vector<std::set<std::string>> keys_;
  size_t values_ = 0;
};

// JavaScript writes half a surrogate pair when it cuts a string short, and nlohmann rejects that.
std::string without_lone_surrogates(std::string_view line) {
  std::string text(line);
  const auto top_bits = [&](size_t at) {
    const bool is_escape = at + 6 <= text.size() && text[at] == '\\' && text[at + 1] == 'u';
    return is_escape ? parse_number(line.substr(at + 2, 4), 16).value_or(0) & 0xFC00 : 0;
  };
  for (size_t at = 0; (at = text.find('\\', at)) != std::string::npos; at += 2) {
    if (top_bits(at) == 0xD800 && top_bits(at + 6) == 0xDC00) {
      at += 6;
    } else if (top_bits(at) == 0xD800 || top_bits(at) == 0xDC00) {
      text.replace(at + 2, 4, "fffd");
    }
  }
  return text;
}

// Go's decoder matches keys whatever their case, and takes U+017F for an "s".
std::string folded(std::string_view key) {
  std::string text;
  for (size_t at = 0; at < key.size(); ++at) {
    const bool is_long_s = key.substr(at, 2) == "\xC5\xBF";
    text += is_long_s ? 's' : key[at];
    if (is_long_s) ++at;
  }
  return lower(text);
}

// Every member that some editor could take for `name`, which is in lower case.
std::vector<json*> members(json& object, std::string_view name) {
  std::vector<json*> found;
  if (!object.is_object()) return found;
  for (auto& [key, value] : object.get_ref<json::object_t&>()) {
    if (folded(key) == name) found.push_back(&value);
  }
  return found;
}

std::string text_of(const json& object, const char* key) {
  const auto member = object.find(key);
  return member != object.end() && member->is_string() ? member->get<std::string>() : "";
}

bool mentions_terminal(const json& value) {
  return lower(value.dump()).find("\"terminal") != std::string::npos;
}

// Under `fs`, everything. Elsewhere whatever is named for a terminal, but for `terminal_output` and its
// variants, which only let the editor show what the agent has run itself.
void withdraw_capabilities(json& capabilities, bool is_under_fs = false) {
  if (!capabilities.is_object()) return;
  for (auto member = capabilities.begin(); member != capabilities.end();) {
    const std::string name = lower(member.key());
    const bool is_terminal =
        name.find("terminal") != std::string::npos && !name.starts_with("terminal_output");
    if (!is_under_fs && !is_terminal && (name != "fs" || member->is_object())) {
      withdraw_capabilities(*member++, name == "fs");
    } else if (member->is_boolean()) {
      *member++ = false;
    } else {
      member = capabilities.erase(member);
    }
  }
}

bool acts_on_host(const json& method) {
  if (!method.is_string()) return true;
  const std::string name = folded(trim(method.get_ref<const std::string&>()));
  return name.starts_with("fs/") || name.starts_with("terminal/");
}

// An editor carries out the other types of login itself, by starting a program with the arguments and
// variables that the agent names. An older form has these in `_meta`.
bool is_agents_own_login(json& method) {
  const auto is_agent = [](const json* type) { return *type == "agent" || type->is_null(); };
  const auto names_terminal = [](const json* meta) { return mentions_terminal(*meta); };
  return method.is_object() && std::ranges::all_of(members(method, "type"), is_agent) &&
         std::ranges::none_of(members(method, "_meta"), names_terminal);
}

// Returns whether `result` offered any.
bool remove_host_logins(json& result) {
  size_t removed = 0;
  for (json* methods : members(result, "authmethods")) {
    if (!methods->is_array()) continue;
    removed += std::erase_if(methods->get_ref<json::array_t&>(), std::not_fn(is_agents_own_login));
  }
  return removed > 0;
}

Refusal refusal_of(const json& message, Refusal::Reason reason) {
  Refusal refusal = {reason, text_of(message, "method")};
  const auto params = message.find("params");
  if (params == message.end()) return refusal;
  refusal.path = text_of(*params, "path");
  if (params->contains("command")) refusal.argv.push_back(text_of(*params, "command"));
  if (const auto arguments = params->find("args"); arguments != params->end()) {
    for (const json& argument : *arguments) {
      if (argument.is_string()) refusal.argv.push_back(argument.get<std::string>());
    }
  }
  return refusal;
}

// Nothing for a notification or a response.
std::optional<json> error_for(const json& message, Refusal::Reason reason) {
  if (!message.contains("method") || !message.contains("id")) return std::nullopt;
  const bool is_call = reason == Refusal::Reason::call;
  const json error = {
      {"code", is_call ? kMethodNotFound : kInvalidRequest},
      {"message", is_call ? "escrow: the editor does not read or write files or run commands; do it yourself"
                          : "escrow: the editor could read this message in more than one way"}};
  return json{{"jsonrpc", "2.0"}, {"id", message["id"]}, {"error", error}};
}

// Nothing if the message may pass.
std::optional<Refusal::Reason> reason_to_refuse(json& message) {
  // Rust's serde also fills a structure from an array, by position.
  const auto is_positional = [](const json* result) {
    return result->is_array() && mentions_terminal(*result);
  };
  if (!message.is_object() || std::ranges::any_of(members(message, "result"), is_positional))
    return Refusal::Reason::ambiguous;
  const auto is_refused = [](const json* method) { return acts_on_host(*method); };
  if (std::ranges::any_of(members(message, "method"), is_refused)) return Refusal::Reason::call;
  return std::nullopt;
}

Filtered filter_messages(std::string_view line, json parsed, bool is_ambiguous) {
  const bool is_batch = parsed.is_array();
  json::array_t messages;
  if (is_batch) {
    messages = std::move(parsed.get_ref<json::array_t&>());
  } else {
    messages.push_back(std::move(parsed));
  }
  if (messages.size() > kMostInBatch) return {.refusals = {{Refusal::Reason::size}}};

  Filtered filtered;
  json passed = json::array();
  json errors = json::array();
  for (json& message : messages) {
    const std::optional<Refusal::Reason> reason =
        is_ambiguous ? Refusal::Reason::ambiguous : reason_to_refuse(message);
    if (reason) {
      filtered.refusals.push_back(refusal_of(message, *reason));
      if (std::optional<json> error = error_for(message, *reason)) errors.push_back(std::move(*error));
      continue;
    }
    for (json* result : members(message, "result")) {
      if (remove_host_logins(*result)) filtered.refusals.push_back({Refusal::Reason::login});
    }
    passed.push_back(std::move(message));
  }
  const auto as_line = [&](const json& list) {
    return list.empty() ? "" : (is_batch ? list : list[0]).dump() + '\n';
  };
  filtered.for_editor = filtered.refusals.empty() ? std::string(line) : as_line(passed);
  filtered.for_agent = as_line(errors);
  return filtered;
}

}  // namespace

std::string without_host_capabilities(std::string_view line) {
  if (classify_opening(line) != Opening::acp) return std::string(line);
  const size_t start = line.find_first_not_of(kBlank);
  const size_t end = line.find_last_not_of(kBlank) + 1;
  const json original = json::parse(without_lone_surrogates(line.substr(start, end - start)), nullptr, false);
  if (original.is_discarded()) return std::string(line);
  json request = original;
  for (json* params : members(request.is_array() ? request[0] : request, "params")) {
    // Version 2 calls them `capabilities`.
    for (const char* name : {"clientcapabilities", "capabilities"}) {
      for (json* capabilities : members(*params, name)) withdraw_capabilities(*capabilities);
    }
  }
  if (request == original) return std::string(line);
  return std::string(line.substr(0, start)).append(request.dump()).append(line.substr(end));
}

Filtered filter_agent_line(std::string_view line) {
  // No parser finds a message in this, or the end of one.
  if (line.find_first_of("{}[]") == std::string_view::npos) return {std::string(line)};

  const std::string text = without_lone_surrogates(line);
  ShapeReader shape;
  const bool is_whole = json::sax_parse(text, &shape);
  if (!is_whole && shape.error_position() == 0) return {.refusals = {{Refusal::Reason::size}}};
  // nlohmann takes a NUL for the end of its input.
  if (!is_whole || text.find('\0') != std::string::npos) return {.refusals = {{Refusal::Reason::malformed}}};
  json parsed = json::parse(text);
  if (parsed.is_string()) return {.refusals = {{Refusal::Reason::malformed}}};
  // To JSON a carriage return is white space, but Java and Python end a line there.
  const bool has_inner_return = trim(line).find('\r') != std::string_view::npos;
  return filter_messages(line, std::move(parsed), shape.repeats_key || has_inner_return);
}

}  // namespace escrow::acp
