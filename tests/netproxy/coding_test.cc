#include "netproxy/http/coding.h"

#include <gtest/gtest.h>

#include "base/digest.h"
#include "netproxy/scrub/scrubbed_body.h"

namespace escrow::netproxy {
namespace {

constexpr std::string_view kValue = "real-key-0123456789";
constexpr std::string_view kPlaceholder = "placeholder-9876543";

class Codings : public testing::TestWithParam<Coding> {
 protected:
  static std::string pack(std::string_view plain) {
    const auto compressor = Compressor::make(GetParam());
    const std::string start = compressor->compress(plain);
    return start + compressor->compress({});
  }

  static std::string expand(Decompressor& decompressor, std::string_view input) {
    std::string plain;
    for (std::string_view piece; !(piece = decompressor.expand(input)).empty();) plain += piece;
    return plain;
  }

  static std::string unpack(std::string_view packed) {
    return expand(*Decompressor::make(GetParam()), packed);
  }

  // Keeps what got through in `passed_`, also if it throws.
  void scrub(const std::string& packed, bool takes_plain) {
    head_.length = packed.size();
    run_loop(read_scrubbed(packed, takes_plain));
  }

  Head head_;
  std::string passed_;

 private:
  Task<> read_scrubbed(std::string packed, bool takes_plain) {
    const secrets::Scanner scanner(secrets::Needle::forms("KEY", kValue, kPlaceholder),
                                   secrets::Placeholders("key"));
    BufferedBody source(std::move(packed));
    ScrubbedBody body(source, scanner, secrets::Filter::Tokens::replace,
                      [](const secrets::Find&) { return true; });
    const ScrubbedBody::Options options{GetParam(), takes_plain};
    co_await body.prepare(head_, options);
    for (std::string_view piece = "?"; !piece.empty(); passed_ += piece) piece = co_await body.read();
  }
};

TEST_P(Codings, EachPieceCanBeReadBeforeTheNextIsWritten) {
  const auto compressor = Compressor::make(GetParam());
  const auto decompressor = Decompressor::make(GetParam());
  for (const std::string& piece : {std::string("a"), std::string(300'000, 'b'), random_bytes(200'000)}) {
    EXPECT_TRUE(expand(*decompressor, compressor->compress(piece)) == piece);
    EXPECT_FALSE(decompressor->is_complete());
  }
  EXPECT_EQ(expand(*decompressor, compressor->compress({})), "");
  EXPECT_TRUE(decompressor->is_complete());
}

TEST_P(Codings, TheirMemoryCountsAgainstTheProxysBuffers) {
  const std::string plain = random_bytes(1 << 20);
  const std::string packed = pack(plain);
  {
    // zlib's window is small. The others have room for their output, and not for their windows.
    const bool is_zlib = GetParam() == Coding::gzip || GetParam() == Coding::deflate;
    const BufferShare others(BufferShare::kTotal - (is_zlib ? 1000 : 100'000));
    EXPECT_THROW(unpack(packed), Refusal);
    EXPECT_THROW(pack(plain), Refusal);
  }
  EXPECT_TRUE(unpack(packed) == plain);
  EXPECT_NO_THROW(BufferShare{BufferShare::kTotal}) << "all was given back";
}

TEST_P(Codings, ABodyThatIsCutShortOrRunsOnIsAnError) {
  const std::string packed = pack(std::string(1000, 'a'));
  EXPECT_THROW(scrub(packed.substr(0, packed.size() - 1), false), Error);
  EXPECT_THROW(scrub(packed + std::string(kValue), false), Error);
  EXPECT_EQ(passed_, "");
}

TEST_P(Codings, ACleanBodyKeepsItsBytes) {
  for (const size_t size : {1000, 5 << 20}) {
    const std::string packed = pack(random_bytes(size));
    scrub(packed, false);
    EXPECT_TRUE(std::exchange(passed_, {}) == packed);
    EXPECT_EQ(head_.length, packed.size());
  }
}

TEST_P(Codings, AShortBodyIsPackedAgainWithItsNewLength) {
  scrub(pack("a " + std::string(kValue)), false);
  EXPECT_EQ(unpack(passed_), "a " + std::string(kPlaceholder));
  EXPECT_EQ(head_.length, passed_.size());
}

TEST_P(Codings, ALongBodyWithAFindIsUnpackedOrBrokenOff) {
  const std::string noise = random_bytes(5 << 20);
  const std::string packed = pack(noise + std::string(kValue));
  EXPECT_THROW(scrub(packed, false), Refusal);
  EXPECT_TRUE(noise.starts_with(unpack(passed_)));
  EXPECT_LT(std::exchange(passed_, {}).size(), packed.size() - (128 << 10));
  scrub(packed, true);
  EXPECT_TRUE(passed_ == noise + std::string(kPlaceholder));
  EXPECT_EQ(head_.length, std::nullopt);
}

INSTANTIATE_TEST_SUITE_P(All, Codings,
                         testing::Values(Coding::gzip, Coding::deflate, Coding::brotli, Coding::zstd));

TEST(Coding, LayersOfCompressionCannotBeRead) {
  Fields fields;
  fields.add("Content-Encoding", "identity, GZIP");
  EXPECT_EQ(coding_of(fields), Coding::gzip);
  fields.add("Content-Encoding", "br");
  EXPECT_EQ(coding_of(fields), std::nullopt);
}

}  // namespace
}  // namespace escrow::netproxy
