#pragma once

#include <atomic>
#include <cstddef>

#include "netproxy/http/message.h"

namespace escrow::netproxy {

// A part of the memory that all requests together may take for what cannot be made to wait: bodies read
// whole, WebSocket frames, and the state of compression. Shares may live on different threads.
class BufferShare {
 public:
  static constexpr size_t kTotal = 512 << 20;

  BufferShare() = default;
  explicit BufferShare(size_t size) { resize(size); }
  BufferShare(const BufferShare&) = delete;
  BufferShare& operator=(const BufferShare&) = delete;
  ~BufferShare() { taken() -= size_; }

  // Throws a `Refusal` with status 503, and then keeps its size.
  void resize(size_t size) {
    if (size > size_ && taken() + (size - size_) > kTotal) {
      throw Refusal(503, audit::Reason::busy,
                    "the requests under way have taken all of the proxy's buffers; make fewer at once");
    }
    taken() += size - size_;
    size_ = size;
  }

 private:
  static std::atomic<size_t>& taken() {
    static std::atomic<size_t> bytes = 0;
    return bytes;
  }

  size_t size_ = 0;
};

}  // namespace escrow::netproxy
