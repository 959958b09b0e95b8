#include "netproxy/scrub/scrubbed_body.h"

#include "base/text.h"
#include "netproxy/http/grpc.h"

namespace escrow::netproxy {
namespace {

constexpr size_t kMaxWhole = 4 << 20;
constexpr size_t kMaxRepacked = 16 << 20;

// A stream may pause after bytes that only happen to be how a secret starts, and its sender may be waiting
// for an answer to them. A prefix this short reveals little, so it is released after a delay.
constexpr size_t kMostReleased = 3;
constexpr Duration kReleaseAfter{250};

// More than a block of any coding: a receiver could read bytes that the decompressor here has yet to give.
constexpr size_t kWatchedLag = 256 << 10;

class FilteredBody : public Body {
 public:
  FilteredBody(Body& source, secrets::Filter& filter, const Head& head) : source_(source), filter_(filter) {
    const std::string type = lower(head.fields.get("content-type"));
    may_pause_anywhere_ = !head.length && !type.starts_with("text/event-stream");
    if (is_grpc(head.fields)) grpc_.emplace();
  }

  Task<std::string_view> read() override {
    std::string_view output;
    while (output.empty() && !ended_) {
      std::optional<std::string_view> piece;
      if (may_pause_anywhere_ && !grpc_ && filter_.held() > 0 && filter_.held() <= kMostReleased) {
        piece = co_await within(kReleaseAfter, source_.read());
      } else {
        piece = co_await source_.read();
      }
      if (!piece) co_return filter_.release();
      ended_ = piece->empty();
      output = filter_.push(*piece, ended_ || ends_a_message(*piece));
    }
    co_return output;
  }

 private:
  // No credential spans two of gRPC's messages, so nothing need be held between them.
  bool ends_a_message(std::string_view piece) {
    while (grpc_ && !piece.empty()) grpc_->take(piece);
    return grpc_ && grpc_->is_at_end();
  }

  Body& source_;
  secrets::Filter& filter_;
  bool may_pause_anywhere_;
  std::optional<GrpcFraming> grpc_;
  bool ended_ = false;
};

// Gives each piece only after all that it unpacks to has been searched.
class WatchedBody : public Body {
 public:
  WatchedBody(Body& source, secrets::Filter& filter, Coding coding)
      : source_(source), filter_(filter), decompressor_(Decompressor::make(coding)) {}

  Task<std::string_view> read() override {
    std::string_view piece = co_await source_.read();
    const std::string_view packed = piece;
    if (packed.empty()) filter_.push({}, true);
    for (std::string_view plain; !(plain = decompressor_->expand(piece)).empty();) {
      filter_.push(plain);
      if (!piece.empty()) co_await yield();
    }
    if (filter_.replacements() > 0) {
      throw Refusal(403, audit::Reason::credential,
                    "a large compressed body holds a credential, which cannot be replaced");
    }
    co_return packed;
  }

 private:
  Body& source_;
  secrets::Filter& filter_;
  std::unique_ptr<Decompressor> decompressor_;
};

// Stays at least `kWatchedLag` behind its source, until that ends.
class LaggingBody : public Body {
 public:
  explicit LaggingBody(Body& source) : source_(source) {}

  Task<std::string_view> read() override {
    buffer_.erase(0, std::exchange(given_, 0));
    while (!ended_ && buffer_.size() < 2 * kWatchedLag) {
      const std::string_view piece = co_await source_.read();
      ended_ = piece.empty();
      buffer_ += piece;
    }
    given_ = buffer_.size() - (ended_ ? 0 : kWatchedLag);
    co_return std::string_view(buffer_).substr(0, given_);
  }

 private:
  Body& source_;
  BufferShare share_{2 * kWatchedLag};
  std::string buffer_;
  size_t given_ = 0;
  bool ended_ = false;
};

}  // namespace

ScrubbedBody::ScrubbedBody(Body& source, const secrets::Scanner& scanner, secrets::Filter::Tokens tokens,
                           secrets::Filter::Judge judge)
    : scanner_(scanner), tokens_(tokens), filter_(scanner, tokens, std::move(judge)), last_(&source) {}

template <typename Stage, typename... Arguments>
Stage& ScrubbedBody::add_stage(Arguments&&... arguments) {
  auto stage = std::make_unique<Stage>(std::forward<Arguments>(arguments)...);
  Stage& added = *stage;
  last_ = stages_.emplace_back(std::move(stage)).get();
  return added;
}

Task<bool> ScrubbedBody::has_find(BufferedBody& packed, Coding coding) {
  bool found = false;
  secrets::Filter probe(scanner_, tokens_, [&](const secrets::Find&) { return found = true; });
  DecodedBody plain(packed, coding);
  for (bool ended = false; !ended && !found;) {
    const std::string_view piece = co_await plain.read();
    ended = piece.empty();
    probe.push(piece, ended);
  }
  packed.rewind();
  co_return found;
}

Task<> ScrubbedBody::repack_whole(Head& head, Coding coding) {
  auto& original = add_stage<BufferedBody>(*last_);
  co_await original.gather(kMaxWhole);
  const bool found = co_await has_find(original, coding);
  if (!found) co_return;

  DecodedBody plain(original, coding);
  FilteredBody filtered(plain, filter_, head);
  EncodedBody packed(filtered, coding);
  BufferedBody result(static_cast<Body&>(packed));
  co_await result.gather(kMaxRepacked);
  if (!result.is_whole()) fail("a compressed body holds a credential, and is too large to be packed again");
  original.rewind();
  if (filter_.replacements() == 0) co_return;
  head.length = add_stage<BufferedBody>(result.gathered()).gathered().size();
}

Task<> ScrubbedBody::prepare(Head& head, Options options) {
  if (options.coding == Coding::identity) {
    const std::string_view message_coding = head.fields.get("grpc-encoding");
    if (is_grpc(head.fields) && !message_coding.empty() && coding_named(message_coding) != Coding::identity) {
      add_stage<UnpackedGrpcBody>(*last_, coding_named(message_coding));
      head.length.reset();
    }
    add_stage<FilteredBody>(*last_, filter_, head);
  } else if (head.length && *head.length <= kMaxWhole && !options.only_watch) {
    co_await repack_whole(head, options.coding);
  } else if (options.only_watch || (head.length && !options.takes_plain)) {
    add_stage<WatchedBody>(*last_, filter_, options.coding);
    if (!options.only_watch) add_stage<LaggingBody>(*last_);
  } else {
    add_stage<DecodedBody>(*last_, options.coding);
    add_stage<FilteredBody>(*last_, filter_, head);
    head.length.reset();
    if (options.takes_plain) {
      head.fields.remove("content-encoding");
    } else {
      add_stage<EncodedBody>(*last_, options.coding);
    }
  }
}

}  // namespace escrow::netproxy
