#include "rules/settings_file.h"

#include <gtest/gtest.h>

#include <map>

#include "base/error.h"
#include "base/file.h"
#include "tests/support/temporary_directory.h"

namespace escrow::rules {
namespace {

using ValuesByPointer = std::map<std::string, std::string>;

ValuesByPointer values_of_file(std::string_view name, std::string_view text) {
  const test::TemporaryDirectory directory;
  publish_file(directory / name, text);
  ValuesByPointer values;
  for (const SettingsValue& value : read_settings_file(directory / name))
    values[pointer_to(value.path)] = value.text;
  return values;
}

TEST(SettingsFile, JsonMayHaveCommentsAndTrailingCommas) {
  EXPECT_EQ(
      values_of_file("a.jsonc", "\xef\xbb\xbf{\"a/b\": [\"http://x,]\\\"\", true, /* , */ ], // ,\r\n}"),
      (ValuesByPointer{{"/a~1b/0", "http://x,]\""}, {"/a~1b/1", "true"}}));
}

TEST(SettingsFile, LinesAreDotenvOrFlatYaml) {
  EXPECT_EQ(values_of_file(".env", "# A=0\r\nA=1\r\nexport A = 'x #y' # z\r\nB=http://b:1 # c\r\nC=\r\n"),
            (ValuesByPointer{{"/A", "x #y"}, {"/B", "http://b:1"}, {"/C", ""}}));
  EXPECT_EQ(values_of_file("a.yml", "keys:\n  - a=1\n  - \"b\"\nread: [x, y]\n"),
            (ValuesByPointer{{"/keys/a", "1"}, {"/keys/1", "b"}, {"/read/0", "x"}, {"/read/1", "y"}}));
}

TEST(SettingsFile, DeepNestingIsLeftOut) {
  const std::string deep = std::string(100'000, '[') + '1' + std::string(100'000, ']');
  EXPECT_EQ(values_of_file("a.json", "{\"a\": 1, \"b\": " + deep + "}"), (ValuesByPointer{{"/a", "1"}}));
}

TEST(SettingsFile, AnErrorQuotesNothing) {
  for (const char* name : {"a.json", "a.toml"}) {
    try {
      values_of_file(name, "{made-up-key");
      ADD_FAILURE() << name;
    } catch (const Error& error) {
      EXPECT_EQ(std::string_view(error.what()).find("made-up"), std::string_view::npos);
    }
  }
}

}  // namespace
}  // namespace escrow::rules
