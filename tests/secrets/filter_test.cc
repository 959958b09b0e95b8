#include "secrets/filter.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <set>

#include "base/base64.h"

namespace escrow::secrets {
namespace {

constexpr std::string_view kKey = "a key of sixteen bytes or more";

// Fixed seeds, so that a failure repeats.
class Dice {
 public:
  explicit Dice(unsigned seed) : engine_(seed) {}

  size_t below(size_t bound) { return engine_() % bound; }

  std::string run(size_t size, std::string_view characters = kBase64Digits) {
    std::string text;
    while (text.size() < size) text += characters[below(characters.size())];
    return text;
  }

  std::string token(const TokenFormat& format) {
    std::string characters;
    for (const char c : kBase64Digits.substr(0, 62)) {
      if (is_in(format.alphabet, c)) characters += c;
    }
    return std::string(format.prefix) + run(format.shortest, characters);
  }

 private:
  std::mt19937 engine_;
};

// A filter for one bound value.
struct Bound {
  explicit Bound(std::string_view real)
      : value(real),
        placeholder(Placeholders(kKey).of(real)),
        scanner(Needle::forms("KEY", value, placeholder), Placeholders(kKey)) {}

  Filter filter(Filter::Tokens tokens = Filter::Tokens::replace) {
    return {scanner, tokens, [this](const Find& find) {
              finds.emplace_back(find.name);
              return true;
            }};
  }

  std::string scrub(std::string text) {
    filter().apply(text);
    return text;
  }

  std::string value;
  std::string placeholder;
  Scanner scanner;
  std::vector<std::string> finds;
};

std::string wrapped(std::string_view text, size_t width, std::string_view line_end) {
  std::string lines;
  for (size_t at = 0; at < text.size(); at += width) lines.append(text.substr(at, width)).append(line_end);
  return lines;
}

std::string private_key(Dice& dice, std::string_view line_end) {
  return wrapped("-----BEGIN RSA PRIVATE KEY-----", 64, line_end) + wrapped(dice.run(280), 64, line_end) +
         "-----END RSA PRIVATE KEY-----";
}

TEST(Placeholder, KeepsLengthAndPublicPrefixAndDependsOnTheKey) {
  const std::string value = "sk-ant-api03-" + std::string(40, 'q');
  const std::string placeholder = Placeholders(kKey).of(value);
  EXPECT_EQ(placeholder.size(), value.size());
  EXPECT_TRUE(placeholder.starts_with("sk-ant-api03-"));
  EXPECT_EQ(placeholder.find("qqq"), std::string::npos);
  EXPECT_EQ(placeholder, Placeholders(kKey).of(value));
  EXPECT_NE(placeholder, Placeholders("the key of another user").of(value));
}

TEST(Filter, ReplacesAValueAtEveryPlaceInWrappedBase64) {
  Bound bound("real/Key+0123456789=abcdef");
  for (const std::string_view line_end : {"\n", "\r\n", "\\n"}) {
    for (size_t before = 0; before < 60; ++before) {
      const auto encoded = [&](const std::string& secret) {
        return wrapped(base64_encode(std::string(before, 'x') + secret + "tail"), 64, line_end);
      };
      EXPECT_EQ(bound.scrub(encoded(bound.value)), encoded(bound.placeholder)) << before;
    }
  }
}

TEST(Filter, ReplacesEscapedValuesAtTheSameLength) {
  Bound bound("p@ss \"word\"/100%\\é-0123");
  for (const std::string text : {"p%40ss+%22word%22%2f100%25%5C%C3%A9-0123", R"(p@ss \"word\"\/100%\\é-0123)",
                                 R"(p\u0040ss \"word\"/100%\\\u00e9-0123)"}) {
    const std::string scrubbed = bound.scrub(text);
    EXPECT_EQ(scrubbed.size(), text.size());
    EXPECT_EQ(scrubbed.find("word"), std::string::npos) << scrubbed;
  }
}

TEST(Filter, ReplacesEveryFormatOnceAndThenLeavesItAlone) {
  Dice dice(1);
  std::set<std::string_view> names;
  Bound bound("an unrelated value");
  for (const TokenFormat& format : token_formats()) {
    const std::string text = "key=\"" + dice.token(format) + "\"";
    bound.finds.clear();
    const std::string scrubbed = bound.scrub(text);
    EXPECT_NE(scrubbed, text);
    EXPECT_EQ(scrubbed.size(), text.size());
    EXPECT_EQ(bound.scrub(scrubbed), scrubbed);
    EXPECT_EQ(bound.finds, std::vector{std::string(format.name)}) << text;
    names.insert(format.name);
  }
  EXPECT_GE(names.size(), 30U);
}

TEST(Filter, ReplacesAPrivateKeyHoweverItsLinesAreDressed) {
  for (const std::string_view line_end : {"\n", "\r\n", "\\n", "\\n    12\\t", "\n+", "\" +\n  \""}) {
    Dice dice(2);
    Bound bound("an unrelated value");
    const std::string scrubbed = bound.scrub(private_key(dice, line_end));
    const std::string digits = Dice(2).run(280);
    for (size_t at = 0; at < digits.size(); at += 64) {
      EXPECT_EQ(scrubbed.find(digits.substr(at, 12)), std::string::npos) << scrubbed;
    }
    EXPECT_EQ(bound.scrub(scrubbed), scrubbed);
    EXPECT_EQ(bound.finds, std::vector<std::string>{"private-key"});
  }
}

TEST(Filter, LeavesAloneWhatOnlyResemblesACredential) {
  const std::string token = "ghp_" + Dice(3).run(36, "abcXYZ789");
  Bound bound("sk-ant-api03-0123456789abcdefghijklmnopqrstuvwxyz");
  for (const std::string& text : std::vector<std::string>{
           bound.placeholder, base64_encode(bound.placeholder), "ghp_" + std::string(36, 'x'), "ghp_short",
           "sha512-AbC" + token, "task-" + std::string(48, 'a'), "X-Amz-Credential=AKIAQ7Q7Q7Q7Q7Q7Q7Q7%2F",
           R"({"signature": "a/)" + token + R"(/b"})", R"({"encrypted_content":"\" )" + token + R"("})",
           "if (line == \"-----BEGIN PRIVATE KEY-----\") return;"}) {
    EXPECT_EQ(bound.scrub(text), text);
  }
  EXPECT_TRUE(bound.finds.empty());
  EXPECT_EQ(bound.scrub(R"({"signature": "a", "text": ")" + token + "\"}").find(token), std::string::npos);
}

TEST(Filter, HoldsNothingOfAnEventOrALineThatIsComplete) {
  Bound bound("real-key-0123456789");
  Filter filter = bound.filter(Filter::Tokens::report);
  for (const char c : kBase64Digits) {
    const std::string event = std::string("data: ") + c + "\n\n";
    EXPECT_EQ(filter.push(event), event);
  }
  EXPECT_EQ(filter.push("a real-key-01"), "a ");
  EXPECT_EQ(filter.push("?"), "real-key-01?");
}

std::string mixture(Dice& dice, const std::string& value) {
  std::string text;
  for (int part = 0; part < 12; ++part) {
    const std::string encoded = base64_encode(dice.run(dice.below(60)) + value + dice.run(dice.below(3)));
    const std::string token = dice.token(token_formats()[dice.below(token_formats().size())]);
    const std::vector<std::string> choices = {value,
                                              value.substr(0, dice.below(value.size())),
                                              encoded,
                                              wrapped(encoded, 64, dice.below(2) ? "\r\n" : "\\n"),
                                              token,
                                              R"("signature": ")" + token + '"',
                                              private_key(dice, "\\n"),
                                              dice.run(dice.below(1500), "abc \n")};
    text += choices[dice.below(choices.size())] + dice.run(1, " \n\"=");
  }
  return text;
}

TEST(Filter, GivesTheSameResultHoweverAStreamIsCut) {
  for (const std::string value :
       {"real/Key+0123456789=abcdef", "sk-ant-api03-0123456789abcdefghijklmnopqrstuvwxyz"}) {
    Bound bound(value);
    for (unsigned seed = 0; seed < 300; ++seed) {
      Dice dice(seed);
      const std::string text = mixture(dice, value);
      const auto tokens = static_cast<Filter::Tokens>(seed % 3);
      const std::string whole(bound.filter(tokens).push(text, true));
      const std::vector<std::string> finds = std::exchange(bound.finds, {});
      ASSERT_EQ(whole.find(value), std::string::npos);

      Filter filter = bound.filter(tokens);
      std::string pieced;
      const size_t longest = 1 + dice.below(seed % 2 ? 4 : 200);
      for (size_t at = 0, size = 0; at < text.size(); at += size) {
        size = 1 + dice.below(longest);
        pieced += filter.push(std::string_view(text).substr(at, size));
      }
      pieced += filter.push({}, true);
      const size_t same = std::ranges::mismatch(whole, pieced).in1 - whole.begin();
      ASSERT_EQ(same, text.size()) << "seed " << seed << ": "
                                   << text.substr(same - std::min<size_t>(same, 60), 120);
      ASSERT_EQ(std::exchange(bound.finds, {}), finds) << "seed " << seed;
    }
  }
}

}  // namespace
}  // namespace escrow::secrets
