#include "netproxy/http/coding.h"

#define ZLIB_CONST
#include <brotli/decode.h>
#include <brotli/encode.h>
#include <zlib.h>
#include <zstd.h>

#include <array>
#include <cstdlib>
#include <map>

#include "base/handle.h"
#include "netproxy/http/buffer_share.h"

namespace escrow::netproxy {
namespace {

constexpr int kGzipWindow = 16 + MAX_WBITS;
constexpr int kMaxZstdWindowLog = 25;  // RFC 9659 lets senders use 23

// The last five are not codings, but object stores are often set up to send them as Content-Encoding.
constexpr std::pair<std::string_view, Coding> kNames[] = {
    {"gzip", Coding::gzip},       {"x-gzip", Coding::gzip},         {"deflate", Coding::deflate},
    {"br", Coding::brotli},       {"zstd", Coding::zstd},           {"identity", Coding::identity},
    {"none", Coding::identity},   {"utf-8", Coding::identity},      {"utf8", Coding::identity},
    {"binary", Coding::identity}, {"aws-chunked", Coding::identity}};

const uint8_t* raw(std::string_view text) {
  return reinterpret_cast<const uint8_t*>(text.data());
}

void must(bool succeeded) {
  if (!succeeded) throw std::bad_alloc();
}

class Buffer {
 public:
  static constexpr size_t kSize = 64 << 10;

  uint8_t* data() { return bytes_.get(); }
  std::string_view all_but(size_t room) const {
    return {reinterpret_cast<char*>(bytes_.get()), kSize - room};
  }

 private:
  BufferShare share_{kSize};
  std::unique_ptr<uint8_t[]> bytes_ = std::make_unique_for_overwrite<uint8_t[]>(kSize);
};

// Brotli's allocator. A stream's first byte can ask for a window of 16 MiB.
class BrotliMemory {
 public:
  static void* allocate(void* self, size_t size) {
    auto& memory = *static_cast<BrotliMemory*>(self);
    memory.total_ += size;
    void* const block = std::malloc(size);
    memory.sizes_[block] = size;
    return block;
  }

  static void release(void* self, void* block) {
    auto& memory = *static_cast<BrotliMemory*>(self);
    if (const auto known = memory.sizes_.extract(block)) memory.total_ -= known.mapped();
    std::free(block);
  }

  // After each step, since the library cannot pass an exception on.
  void account() { share_.resize(total_); }

 private:
  std::map<void*, size_t> sizes_;
  size_t total_ = 0;
  BufferShare share_;
};

// One step of a library may take input and give nothing, as at the end of a frame.
class SteppingDecompressor : public Decompressor {
 public:
  std::string_view expand(std::string_view& input) final {
    while (!input.empty() || !complete_) {
      const size_t room = step(input);
      if (room < Buffer::kSize || input.empty()) return output_.all_but(room);
    }
    return {};
  }

  bool is_complete() const final { return complete_; }

 protected:
  // Returns the room that is left in `output_`.
  virtual size_t step(std::string_view& input) = 0;

  Buffer output_;
  bool complete_ = true;
};

class Inflater : public SteppingDecompressor {
 public:
  explicit Inflater(Coding coding) : coding_(coding) { must(inflateInit(&stream_) == Z_OK); }
  ~Inflater() override { inflateEnd(&stream_); }

 private:
  size_t step(std::string_view& input) override {
    if (complete_) {
      // Some servers send "deflate" without zlib's header, whose first byte ends in 8.
      const bool bare = (input.front() & 0x8f) != 8;
      inflateReset2(&stream_, coding_ == Coding::gzip ? kGzipWindow : bare ? -MAX_WBITS : MAX_WBITS);
    }
    stream_.next_in = raw(input);
    stream_.avail_in = input.size();
    stream_.next_out = output_.data();
    stream_.avail_out = Buffer::kSize;
    const int result = inflate(&stream_, Z_SYNC_FLUSH);
    if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR) {
      fail("the body is not valid {}", coding_ == Coding::gzip ? "gzip" : "deflate");
    }
    complete_ = result == Z_STREAM_END;
    input.remove_prefix(input.size() - stream_.avail_in);
    return stream_.avail_out;
  }

  Coding coding_;
  z_stream stream_{};
};

class BrotliDecompressor : public SteppingDecompressor {
  size_t step(std::string_view& input) override {
    must(state_ != nullptr);
    size_t left = input.size();
    const uint8_t* from = raw(input);
    size_t room = Buffer::kSize;
    uint8_t* to = output_.data();
    const auto result = BrotliDecoderDecompressStream(state_.get(), &left, &from, &room, &to, nullptr);
    complete_ = result == BROTLI_DECODER_RESULT_SUCCESS;
    if (result == BROTLI_DECODER_RESULT_ERROR || (complete_ && left > 0)) fail("the body is not valid br");
    memory_.account();
    input.remove_prefix(input.size() - left);
    return room;
  }

  BrotliMemory memory_;
  Handle<BrotliDecoderState, BrotliDecoderDestroyInstance> state_{
      BrotliDecoderCreateInstance(BrotliMemory::allocate, BrotliMemory::release, &memory_)};
};

class ZstdDecompressor : public SteppingDecompressor {
 public:
  ZstdDecompressor() {
    must(state_ != nullptr);
    ZSTD_DCtx_setParameter(state_.get(), ZSTD_d_windowLogMax, kMaxZstdWindowLog);
  }

 private:
  size_t step(std::string_view& input) override {
    ZSTD_inBuffer from{input.data(), input.size(), 0};
    ZSTD_outBuffer to{output_.data(), Buffer::kSize, 0};
    const size_t result = ZSTD_decompressStream(state_.get(), &to, &from);
    if (ZSTD_isError(result)) fail("the body is not valid zstd: {}", ZSTD_getErrorName(result));
    share_.resize(ZSTD_sizeof_DCtx(state_.get()));
    complete_ = result == 0;
    input.remove_prefix(from.pos);
    return to.size - to.pos;
  }

  BufferShare share_;
  Handle<ZSTD_DCtx, ZSTD_freeDCtx> state_{ZSTD_createDCtx()};
};

class Deflater : public Compressor {
 public:
  explicit Deflater(Coding coding) {
    const int window = coding == Coding::gzip ? kGzipWindow : MAX_WBITS;
    must(deflateInit2(&stream_, Z_BEST_SPEED, Z_DEFLATED, window, 8, Z_DEFAULT_STRATEGY) == Z_OK);
  }
  ~Deflater() override { deflateEnd(&stream_); }

  std::string compress(std::string_view piece) override {
    std::string output;
    stream_.next_in = raw(piece);
    stream_.avail_in = piece.size();
    do {
      stream_.next_out = buffer_.data();
      stream_.avail_out = Buffer::kSize;
      deflate(&stream_, piece.empty() ? Z_FINISH : Z_SYNC_FLUSH);
      output += buffer_.all_but(stream_.avail_out);
    } while (stream_.avail_out == 0);
    return output;
  }

 private:
  z_stream stream_{};
  Buffer buffer_;
};

class BrotliCompressor : public Compressor {
 public:
  BrotliCompressor() { must(state_ && BrotliEncoderSetParameter(state_.get(), BROTLI_PARAM_QUALITY, 2)); }

  std::string compress(std::string_view piece) override {
    const auto operation = piece.empty() ? BROTLI_OPERATION_FINISH : BROTLI_OPERATION_FLUSH;
    std::string output;
    size_t left = piece.size();
    const uint8_t* from = raw(piece);
    do {
      size_t room = Buffer::kSize;
      uint8_t* to = buffer_.data();
      must(BrotliEncoderCompressStream(state_.get(), operation, &left, &from, &room, &to, nullptr));
      output += buffer_.all_but(room);
    } while (left > 0 || BrotliEncoderHasMoreOutput(state_.get()));
    memory_.account();
    return output;
  }

 private:
  BrotliMemory memory_;
  Handle<BrotliEncoderState, BrotliEncoderDestroyInstance> state_{
      BrotliEncoderCreateInstance(BrotliMemory::allocate, BrotliMemory::release, &memory_)};
  Buffer buffer_;
};

class ZstdCompressor : public Compressor {
 public:
  ZstdCompressor() { must(state_ != nullptr); }

  std::string compress(std::string_view piece) override {
    std::string output;
    ZSTD_inBuffer from{piece.data(), piece.size(), 0};
    for (size_t left = 1; left > 0;) {
      ZSTD_outBuffer to{buffer_.data(), Buffer::kSize, 0};
      left = ZSTD_compressStream2(state_.get(), &to, &from, piece.empty() ? ZSTD_e_end : ZSTD_e_flush);
      must(!ZSTD_isError(left));
      output += buffer_.all_but(to.size - to.pos);
    }
    share_.resize(ZSTD_sizeof_CCtx(state_.get()));
    return output;
  }

 private:
  BufferShare share_;
  Handle<ZSTD_CCtx, ZSTD_freeCCtx> state_{ZSTD_createCCtx()};
  Buffer buffer_;
};

}  // namespace

std::optional<Coding> coding_named(std::string_view name) {
  for (const auto& [known, coding] : kNames) {
    if (name == known) return coding;
  }
  return std::nullopt;
}

std::optional<Coding> coding_of(const Fields& fields) {
  Coding found = Coding::identity;
  for (const std::string& name : fields.items("content-encoding")) {
    const auto coding = coding_named(name);
    if (coding == Coding::identity) continue;
    if (!coding || found != Coding::identity) return std::nullopt;
    found = *coding;
  }
  return found;
}

std::unique_ptr<Decompressor> Decompressor::make(Coding coding) {
  if (coding == Coding::brotli) return std::make_unique<BrotliDecompressor>();
  if (coding == Coding::zstd) return std::make_unique<ZstdDecompressor>();
  return std::make_unique<Inflater>(coding);
}

std::unique_ptr<Compressor> Compressor::make(Coding coding) {
  if (coding == Coding::brotli) return std::make_unique<BrotliCompressor>();
  if (coding == Coding::zstd) return std::make_unique<ZstdCompressor>();
  return std::make_unique<Deflater>(coding);
}

std::optional<std::string> unpacked(const Fields& fields, std::string_view body, size_t limit) {
  const Coding coding = coding_of(fields).value_or(Coding::identity);
  if (coding == Coding::identity) return std::nullopt;
  const std::unique_ptr<Decompressor> decompressor = Decompressor::make(coding);
  std::string plain;
  try {
    for (std::string_view piece; plain.size() <= limit && !(piece = decompressor->expand(body)).empty();)
      plain += piece;
  } catch (const Error&) {
    return std::nullopt;
  }
  if (plain.size() > limit || !decompressor->is_complete()) return std::nullopt;
  return plain;
}

}  // namespace escrow::netproxy
