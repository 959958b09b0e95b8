#include "secrets/rsa_key.h"

#include <gtest/gtest.h>

namespace escrow::secrets {
namespace {

// Of a 1,024-bit key's integers, four have a sign byte or not, by chance.
TEST(RsaKey, ReachesEveryUsualSize) {
  constexpr size_t kShortest = 603;
  for (char seed = 1; seed <= 8; ++seed) {
    const std::string modulus = '\xc0' + std::string(127, seed);
    for (size_t size = kShortest; size <= kShortest + 4; ++size)
      EXPECT_EQ(made_up_rsa_key(modulus, size).value_or("").size(), size) << int{seed};
  }
}

}  // namespace
}  // namespace escrow::secrets
