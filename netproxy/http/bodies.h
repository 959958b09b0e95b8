#pragma once

#include <memory>
#include <string>

#include "netproxy/http/buffer_share.h"
#include "netproxy/http/coding.h"
#include "netproxy/http/exchange.h"
#include "netproxy/io/loop.h"

// Bodies that read from other bodies. Each borrows its source.
namespace escrow::netproxy {

// Can read the start of its source in advance, and give it again.
class BufferedBody : public Body {
 public:
  explicit BufferedBody(Body& source) : source_(&source) {}
  explicit BufferedBody(std::string whole) : start_(std::move(whole)), share_(start_.size()) {}

  // Reads ahead until the body ends, passes `limit` bytes, or stalls for longer than `patience`.
  Task<> gather(size_t limit, std::optional<Duration> patience = std::nullopt);

  bool is_whole() const { return source_ == nullptr; }
  const std::string& gathered() const { return start_; }

  // Only valid once `is_whole` is true.
  void rewind() { given_ = 0; }

  Task<std::string_view> read() override;

 private:
  Body* source_ = nullptr;
  std::string start_;
  BufferShare share_;
  size_t given_ = 0;
};

class DecodedBody : public Body {
 public:
  DecodedBody(Body& source, Coding coding) : source_(source), decompressor_(Decompressor::make(coding)) {}
  Task<std::string_view> read() override;

 private:
  Body& source_;
  std::unique_ptr<Decompressor> decompressor_;
  std::string_view input_;
  bool is_expanding_ = false;
};

class EncodedBody : public Body {
 public:
  EncodedBody(Body& source, Coding coding) : source_(source), compressor_(Compressor::make(coding)) {}
  Task<std::string_view> read() override;

 private:
  Body& source_;
  std::unique_ptr<Compressor> compressor_;
  std::string output_;
};

}  // namespace escrow::netproxy
