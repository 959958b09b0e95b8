#include "base/digest.h"

#include <openssl/sha.h>
#include <sys/random.h>

#include "base/error.h"

namespace escrow {

std::string sha256(std::initializer_list<std::string_view> pieces) {
  SHA256_CTX context;
  SHA256_Init(&context);
  for (const std::string_view piece : pieces) SHA256_Update(&context, piece.data(), piece.size());
  std::string digest(kSha256Size, '\0');
  SHA256_Final(reinterpret_cast<unsigned char*>(digest.data()), &context);
  return digest;
}

std::string random_bytes(size_t count) {
  std::string bytes(count, '\0');
  for (size_t done = 0; done < count;) {
    done += check(uninterrupted([&] { return ::getrandom(&bytes[done], count - done, 0); }),
                  "cannot get random bytes");
  }
  return bytes;
}

}  // namespace escrow
