#include "netproxy/gate/gate.h"

#include <poll.h>

#include <algorithm>

#include "base/json_writer.h"
#include "base/text.h"
#include "netproxy/counted.h"
#include "netproxy/credentials/authentication.h"
#include "netproxy/io/readable.h"

namespace escrow::netproxy {
namespace {

constexpr size_t kMostPacking = 32;
constexpr Duration kHangUpCheck{200};

// The codecs see most hang-ups first, but not those before a WebSocket or a tunnel has opened.
bool has_hung_up(int socket) {
  pollfd event = {socket, POLLRDHUP};
  return ::poll(&event, 1, 0) > 0;
}

Refusal too_large() {
  return {413, "size",
          fmt::format("a request that a person must review may have a body of at most {}",
                      byte_size(kLargestGatedBody))};
}

// A compressed stream has room for what unpacking does not show, such as gzip's file name.
std::string packed_afresh(const Parcel& parcel, Coding coding) {
  const std::optional<std::string> plain = unpacked(parcel.fields, parcel.body, kLargestGatedBody);
  if (!plain) throw too_large();
  const std::unique_ptr<Compressor> compressor = Compressor::make(coding);
  std::string body = plain->empty() ? "" : compressor->compress(*plain);
  body += compressor->compress("");
  if (body.size() > kLargestGatedBody) throw too_large();
  return body;
}

// The scrubber lets credentials through to exempt hosts, and to the host that issued them.
bool holds_credential(const Parcel& parcel, const Credentials& credentials) {
  bool found = false;
  const auto search = [&](const std::string& text) { found = found || credentials.redact(text) != text; };
  search(parcel.method + ' ' + parcel.origin.authority() + parcel.target);
  search(unpacked(parcel.fields, parcel.body, kLargestGatedBody).value_or(parcel.body));
  for (Field field : parcel.fields) {
    search(field.name);
    edit_decoded(field.value, search);
  }
  return found;
}

}  // namespace

std::vector<Ground> Gate::grounds_for(const rules::Origin& origin, const rules::NetVerdict& verdict) const {
  std::vector<Ground> grounds;
  if (!keeper_) return grounds;
  if (verdict.action == rules::NetAction::ask_once) {
    grounds.push_back({"host " + origin.as_rule(),
                       "no rule names it; the answer holds for all of " + origin.as_rule(), true});
  } else if (verdict.action != rules::NetAction::allow) {
    grounds.push_back({fmt::format("{} {} {}", name_of(verdict.action), origin.as_rule(), verdict.rule),
                       fmt::format("the rule '{}' ({})", verdict.rule, verdict.source)});
  }
  if (std::optional<Ground> exposure = keeper_->exposure(origin)) grounds.push_back(std::move(*exposure));
  std::erase_if(grounds, [&](const Ground& ground) { return keeper_->is_waived(ground); });
  return grounds;
}

Task<Parcel> Gate::pack(rules::Origin origin, const RequestHead& head, BufferedBody* body) {
  Parcel parcel = {std::move(origin), head.method, head.target, head.fields};
  if (head.websocket) parcel.fields.add("Upgrade", "websocket");
  if (!body) co_return parcel;
  if (head.length > kLargestGatedBody) throw too_large();
  if (packing_ == kMostPacking) throw Refusal(403, "full", "too many requests are on their way to a person");
  const Counted counted(packing_);
  co_await body->gather(kLargestGatedBody);
  if (!body->is_whole()) throw too_large();
  parcel.body = body->gathered();
  const Coding coding = coding_of(parcel.fields).value_or(Coding::identity);
  if (!parcel.body.empty() && coding != Coding::identity) parcel.body = packed_afresh(parcel, coding);
  co_return parcel;
}

void Pass::send(uint64_t bytes) {
  const std::optional<Ground> exposure = keeper_ && !is_cleared_ ? keeper_->exposure(origin_) : std::nullopt;
  if (bytes > 0 && exposure && !keeper_->is_waived(*exposure)) {
    throw Refusal(403, kSensitive,
                  fmt::format("a sensitive file was read while data was going to {}. A new request will wait "
                              "for a person's approval",
                              origin_.authority()));
  }
  Share::send(bytes);
}

Task<std::optional<std::string>> Pass::ask(Parcel parcel, std::vector<Ground> grounds, int socket) {
  const std::string what = parcel.method.empty() ? "the connection to " + parcel.origin.authority()
                                                 : parcel.method + " to " + parcel.origin.authority();
  // A whole request was made before whatever is read from now on.
  is_cleared_ = keeper_->exposure(origin_) || (!parcel.method.empty() && parcel.fields.count("upgrade") == 0);
  const std::unique_ptr<Question> question = keeper_->ask(std::move(parcel), std::move(grounds));
  const Clock::time_point deadline = Clock::now() + question->patience();
  for (std::optional<bool> done; !done && Clock::now() < deadline;) {
    done = co_await within(kHangUpCheck, until_readable(question->fd()));
    if (has_hung_up(socket)) throw Refusal(400, "cancelled", "the client hung up before the answer");
  }
  Answer answer = question->close();
  if (answer.kind == Answer::Kind::approved) co_return std::move(answer.edited_body);
  if (answer.kind == Answer::Kind::denied)
    throw Refusal(403, "declined", what + " was denied by the person in charge. Do not try it again");
  throw Refusal(403, "unanswered",
                what + " needs a person's approval, and none came in time. It was not sent");
}

Task<std::string> Gate::hold(Parcel parcel, std::vector<Ground> grounds, const Credentials& credentials) {
  if (parcel.fields.count("upgrade") > 0)
    throw Refusal(403, "protocol", "a WebSocket cannot be held for later");
  if (holds_credential(parcel, credentials)) {
    throw Refusal(403, "credential",
                  "the request holds a real credential, which is never stored. Bind it with --secret, or use "
                  "--ask in place of --hold");
  }
  for (const Credentials::Secret& secret : credentials.secrets()) {
    if (secret.value.empty()) continue;
    if (std::ranges::count(secrets_used(credentials, parcel.origin, parcel.fields), secret.binding.name) == 0)
      continue;
    for (Field field : parcel.fields) {
      edit_decoded(field.value, [&](const std::string& text) {
        if (text.find(secret.placeholder) != std::string::npos)
          parcel.placeholders[secret.binding.name] = secret.placeholder;
      });
    }
  }
  return held_.add(std::move(parcel), std::move(grounds));
}

std::string held_notice(std::string_view id) {
  JsonObject json;
  json.text("status", "held").text("id", id);
  json.text("message",
            "escrow: the request is stored and awaits review by a person, who will send or drop it. "
            "Do not send it again.");
  return json.str() + '\n';
}

}  // namespace escrow::netproxy
