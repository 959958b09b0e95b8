#include "netproxy/http/http2_session.h"

#include <nghttp2/nghttp2.h>

#include <array>

#include "base/handle.h"
#include "netproxy/http/exchange.h"
#include "netproxy/io/task_group.h"

namespace escrow::netproxy {
namespace {

constexpr uint32_t kMaxStreams = 100;
constexpr size_t kMaxBlocks = 16;  // unread, of one stream
constexpr size_t kHighWater = 64 << 10;
constexpr size_t kFramePiece = 64 << 10;

// Frames that wait for a peer which sends and does not read. Each stream needs a few at most.
constexpr size_t kMaxQueuedFrames = 4096;

// A window bounds both a stream's memory and its bytes in a round trip, and only servers are far away.
// Every stream starts narrow. One that carries bulk is widened, for as long as there is room for that.
constexpr uint32_t kNarrowWindow = 128 << 10;
constexpr int32_t kWindowForCommand = 256 << 10;
constexpr int32_t kWindowForServer = 2 << 20;
constexpr size_t kRoomToWiden = 64 << 20;
constexpr int32_t kConnectionWindow = 1 << 30;

// Counted over all the sessions on this thread's loop.
thread_local size_t accepted_streams = 0;
thread_local size_t widened_bytes = 0;

// nghttp2 copies these, and puts the names in lower case.
std::vector<nghttp2_nv> pairs(const Fields& fields) {
  const auto raw = [](const std::string& text) {
    return reinterpret_cast<uint8_t*>(const_cast<char*>(text.data()));
  };
  std::vector<nghttp2_nv> list;
  list.reserve(fields.size());
  for (const Field& field : fields) {
    const uint8_t flags = field.never_indexed ? NGHTTP2_NV_FLAG_NO_INDEX : NGHTTP2_NV_FLAG_NONE;
    list.push_back({raw(field.name), raw(field.value), field.name.size(), field.value.size(), flags});
  }
  return list;
}

std::string_view text_of(const uint8_t* bytes, size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

}  // namespace

struct Http2Session::Callbacks {
  static Http2Stream* find(void* self, int32_t id) {
    const auto& streams = static_cast<Http2Session*>(self)->streams_;
    const auto found = streams.find(id);
    return found == streams.end() ? nullptr : found->second.get();
  }

  static bool opens_stream(const nghttp2_frame* frame) {
    return frame->hd.type == NGHTTP2_HEADERS && frame->headers.cat == NGHTTP2_HCAT_REQUEST;
  }

  static int begin_headers(nghttp2_session*, const nghttp2_frame* frame, void* self) {
    if (opens_stream(frame)) static_cast<Http2Session*>(self)->add(frame->hd.stream_id);
    return 0;
  }

  static int header(nghttp2_session*, const nghttp2_frame* frame, const uint8_t* name, size_t name_size,
                    const uint8_t* value, size_t value_size, uint8_t flags, void* self) {
    Http2Stream* const stream = find(self, frame->hd.stream_id);
    if (stream == nullptr) return 0;
    if (stream->blocks_.size() >= kMaxBlocks) return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    Http2Stream::Block& block = stream->arriving_;
    if (!block.is_too_large()) {
      block.fields.add(text_of(name, name_size), text_of(value, value_size));
      block.fields.back().never_indexed = (flags & NGHTTP2_NV_FLAG_NO_INDEX) != 0;
    }
    block.size += name_size + value_size + 32;
    return 0;
  }

  static int frame_received(nghttp2_session*, const nghttp2_frame* frame, void* self) {
    auto& session = *static_cast<Http2Session*>(self);
    if (frame->hd.type == NGHTTP2_GOAWAY && frame->goaway.error_code == NGHTTP2_HTTP_1_1_REQUIRED)
      session.peer_needs_http1_ = true;
    Http2Stream* const stream = find(self, frame->hd.stream_id);
    if (stream == nullptr || (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA)) return 0;
    stream->input_ended_ = (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
    if (frame->hd.type == NGHTTP2_HEADERS) {
      stream->arriving_.ends_stream = stream->input_ended_;
      stream->blocks_.push_back(std::exchange(stream->arriving_, {}));
      stream->was_answered_ = true;
    }
    if (opens_stream(frame)) session.accepted_.push_back(session.streams_.at(stream->id_));
    stream->changed_.notify();
    return 0;
  }

  static int data(nghttp2_session* session, uint8_t, int32_t id, const uint8_t* bytes, size_t size,
                  void* self) {
    nghttp2_session_consume_connection(session, size);
    Http2Stream* const stream = find(self, id);
    if (stream == nullptr || stream->left_) return nghttp2_session_consume_stream(session, id, size);
    stream->store(text_of(bytes, size));
    stream->changed_.notify();
    return 0;
  }

  static int closed(nghttp2_session*, int32_t id, uint32_t error, void* self) {
    static_cast<Http2Session*>(self)->close_stream(id, error);
    return 0;
  }

  static ssize_t provide(nghttp2_session* session, int32_t id, uint8_t* buffer, size_t size, uint32_t* flags,
                         nghttp2_data_source*, void* self) {
    Http2Stream* const stream = find(self, id);
    if (stream == nullptr) return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    const size_t count = stream->outbox_.copy(reinterpret_cast<char*>(buffer), size, stream->outbox_taken_);
    stream->outbox_taken_ += count;
    if (stream->outbox_taken_ < stream->outbox_.size()) return static_cast<ssize_t>(count);

    stream->outbox_.clear();
    stream->outbox_taken_ = 0;
    stream->changed_.notify();
    if (!stream->output_ended_)
      return count > 0 ? static_cast<ssize_t>(count) : ssize_t{NGHTTP2_ERR_DEFERRED};
    *flags |= NGHTTP2_DATA_FLAG_EOF;
    if (const auto trailers = pairs(stream->trailers_out_); !trailers.empty()) {
      *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
      nghttp2_submit_trailer(session, id, trailers.data(), trailers.size());
    }
    return static_cast<ssize_t>(count);
  }

  static constexpr nghttp2_data_provider kOutbox{.read_callback = provide};
};

Http2Session::Http2Session(Connection& connection, Accept accept)
    : connection_(connection), accept_(std::move(accept)), session_(nullptr, nghttp2_session_del) {
  nghttp2_session_callbacks* calls = nullptr;
  nghttp2_option* options = nullptr;
  nghttp2_session_callbacks_new(&calls);
  nghttp2_option_new(&options);
  const Handle<nghttp2_session_callbacks, nghttp2_session_callbacks_del> calls_owner(calls);
  const Handle<nghttp2_option, nghttp2_option_del> options_owner(options);
  if (calls == nullptr || options == nullptr) throw std::bad_alloc();
  nghttp2_session_callbacks_set_on_begin_headers_callback(calls, Callbacks::begin_headers);
  nghttp2_session_callbacks_set_on_header_callback(calls, Callbacks::header);
  nghttp2_session_callbacks_set_on_frame_recv_callback(calls, Callbacks::frame_received);
  nghttp2_session_callbacks_set_on_data_chunk_recv_callback(calls, Callbacks::data);
  nghttp2_session_callbacks_set_on_stream_close_callback(calls, Callbacks::closed);
  nghttp2_option_set_no_auto_window_update(options, 1);
  nghttp2_option_set_no_closed_streams(options, 1);
  nghttp2_option_set_max_send_header_block_length(options, 2 * kMaxHeadSize);

  nghttp2_session* made = nullptr;
  const auto make = accept_ ? nghttp2_session_server_new2 : nghttp2_session_client_new2;
  if (make(&made, calls, this, options) != 0) throw std::bad_alloc();
  session_.reset(made);

  const std::array<nghttp2_settings_entry, 4> settings = {
      {{NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, kMaxStreams},
       {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, kNarrowWindow},
       {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, kMaxHeadSize},
       {NGHTTP2_SETTINGS_ENABLE_PUSH, 0}}};
  nghttp2_submit_settings(made, NGHTTP2_FLAG_NONE, settings.data(), settings.size() - (accept_ ? 1 : 0));
  nghttp2_session_set_local_window_size(made, NGHTTP2_FLAG_NONE, 0, kConnectionWindow);
}

Http2Session::~Http2Session() {
  close_streams();
}

std::shared_ptr<Http2Stream> Http2Session::add(int32_t id) {
  return streams_[id] = std::make_shared<Http2Stream>(*this, id);
}

void Http2Session::close_stream(int32_t id, std::optional<uint32_t> error) {
  const auto entry = streams_.extract(id);
  if (!entry) return;
  Http2Stream& stream = *entry.mapped();
  stream.session_ = nullptr;
  stream.error_ = error;
  stream.peer_needs_http1_ = peer_needs_http1_;
  stream.changed_.notify();
}

void Http2Session::close_streams() {
  ended_ = true;
  while (!streams_.empty()) close_stream(streams_.begin()->first, std::nullopt);
}

Task<> Http2Session::receive() {
  for (bool open = true; open;) {
    const std::string_view input = connection_.input();
    const ssize_t result =
        nghttp2_session_mem_recv(get(), reinterpret_cast<const uint8_t*>(input.data()), input.size());
    if (result < 0) fail("HTTP/2: {}", nghttp2_strerror(static_cast<int>(result)));
    if (connection_.is_congested() && nghttp2_session_get_outbound_queue_size(get()) > kMaxQueuedFrames) {
      fail("HTTP/2: the peer sends requests, and reads no answers");
    }
    connection_.consume(input.size());
    for (auto& stream : std::exchange(accepted_, {})) accept_(std::move(stream));
    has_output_.notify();
    open = co_await connection_.fill();
  }
}

Task<> Http2Session::transmit() {
  while (nghttp2_session_want_read(get()) || nghttp2_session_want_write(get())) {
    const uint8_t* bytes = nullptr;
    const ssize_t size = nghttp2_session_mem_send(get(), &bytes);
    if (size < 0) fail("HTTP/2: {}", nghttp2_strerror(static_cast<int>(size)));
    if (size == 0) {
      if (!nghttp2_session_want_read(get())) break;
      co_await has_output_.wait();
      continue;
    }
    connection_.send(text_of(bytes, size));
    if (connection_.is_congested()) co_await connection_.drain();
  }
  co_await connection_.close_output();
}

Task<> Http2Session::run() {
  try {
    co_await either(receive(), transmit());
  } catch (const Error&) {
    close_streams();
    throw;
  }
  close_streams();
}

bool Http2Session::can_request() const {
  const uint32_t limit = nghttp2_session_get_remote_settings(get(), NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
  return !ended_ && nghttp2_session_check_request_allowed(get()) && streams_.size() < limit;
}

std::shared_ptr<Http2Stream> Http2Session::request(const Fields& fields, bool has_body) {
  const auto list = pairs(fields);
  const int32_t id = nghttp2_submit_request(get(), nullptr, list.data(), list.size(),
                                            has_body ? &Callbacks::kOutbox : nullptr, nullptr);
  if (id < 0) fail("HTTP/2: {}", nghttp2_strerror(id));
  has_output_.notify();
  return add(id);
}

bool Http2Stream::Block::is_too_large() const {
  return size > kMaxHeadSize;
}

Http2Stream::Http2Stream(Http2Session& session, int32_t id)
    : session_(&session),
      id_(id),
      is_accepted_(session.accept_ != nullptr),
      is_surplus_(is_accepted_ && ++accepted_streams > kMostAccepted) {}

Http2Stream::~Http2Stream() {
  if (is_accepted_) --accepted_streams;
  widened_bytes -= widened_by_;
}

void Http2Stream::store(std::string_view bytes) {
  if (bytes.empty()) return;
  if (inbox_.empty() || inbox_.back().size() + bytes.size() > kFramePiece) inbox_.emplace_back();
  if (widened_by_ > 0) inbox_.back().reserve(kFramePiece);
  inbox_.back() += bytes;
}

void Http2Stream::widen() {
  const int32_t window = is_accepted_ ? kWindowForCommand : kWindowForServer;
  if (widened_by_ > 0 || widened_bytes + window > kRoomToWiden) return;
  widened_bytes += widened_by_ = window;
  nghttp2_session_set_local_window_size(session_->get(), NGHTTP2_FLAG_NONE, id_, window);
}

void Http2Stream::fail_closed() const {
  const std::string message = error_
                                  ? fmt::format("the stream was reset ({})", nghttp2_http2_strerror(*error_))
                                  : "the connection closed before the message was complete";
  if (was_answered_) throw Error(message);
  const bool is_turned_away = error_ == uint32_t{NGHTTP2_HTTP_1_1_REQUIRED};
  Unanswered failure(message);
  failure.is_unprocessed = is_turned_away || error_ == uint32_t{NGHTTP2_REFUSED_STREAM};
  failure.needs_http1 = is_turned_away || peer_needs_http1_;
  throw failure;
}

Task<Http2Stream::Block> Http2Stream::read_block() {
  while (blocks_.empty() && session_) co_await changed_.wait();
  if (blocks_.empty()) fail_closed();
  Block block = std::move(blocks_.front());
  blocks_.pop_front();
  co_return block;
}

Task<std::string_view> Http2Stream::read() {
  while (inbox_.empty() && !input_ended_ && session_) co_await changed_.wait();
  if (inbox_.empty() && !input_ended_) fail_closed();
  piece_.clear();
  if (!inbox_.empty()) {
    piece_ = std::move(inbox_.front());
    inbox_.pop_front();
  }
  read_ += piece_.size();
  if (session_ && !input_ended_) {
    if (read_ >= kFramePiece) widen();
    nghttp2_session_consume_stream(session_->get(), id_, piece_.size());
    session_->has_output_.notify();
  }
  co_return piece_;
}

Fields Http2Stream::trailers() {
  if (!blocks_.empty() && blocks_.back().is_too_large())
    throw Refusal(431, audit::Reason::malformed, "malformed HTTP: the trailers are longer than 64 KiB");
  Fields fields = blocks_.empty() ? Fields() : blocks_.back().fields;
  fields.remove_hop_by_hop();
  return fields;
}

void Http2Stream::respond(const Fields& fields, bool is_interim, bool has_body) {
  if (!session_) return;
  const auto list = pairs(fields);
  if (is_interim) {
    nghttp2_submit_headers(session_->get(), NGHTTP2_FLAG_NONE, id_, nullptr, list.data(), list.size(),
                           nullptr);
  } else {
    nghttp2_submit_response(session_->get(), id_, list.data(), list.size(),
                            has_body ? &Http2Session::Callbacks::kOutbox : nullptr);
  }
  session_->has_output_.notify();
}

void Http2Stream::resume_sending() {
  if (!session_) return;
  nghttp2_session_resume_data(session_->get(), id_);
  session_->has_output_.notify();
}

Task<> Http2Stream::write(std::string_view piece) {
  outbox_ += piece;
  resume_sending();
  while (outbox_.size() >= kHighWater && session_) co_await changed_.wait();
  if (!session_) fail_closed();
}

void Http2Stream::end(const Fields& trailers) {
  trailers_out_ = trailers;
  output_ended_ = true;
  resume_sending();
}

void Http2Stream::leave() {
  left_ = true;
  if (!session_) return;
  if (output_ended_ && (is_accepted_ || input_ended_)) {
    for (const std::string& piece : inbox_)
      nghttp2_session_consume_stream(session_->get(), id_, piece.size());
  } else {
    nghttp2_submit_rst_stream(session_->get(), NGHTTP2_FLAG_NONE, id_,
                              is_accepted_ ? NGHTTP2_INTERNAL_ERROR : NGHTTP2_CANCEL);
  }
  inbox_.clear();
  session_->has_output_.notify();
}

Task<> Http2Stream::abandoned() {
  while (session_ || (input_ended_ && output_ended_)) co_await changed_.wait();
}

}  // namespace escrow::netproxy
