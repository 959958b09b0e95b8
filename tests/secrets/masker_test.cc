#include "secrets/masker.h"

#include <gtest/gtest.h>

#include <random>

namespace escrow::secrets {
namespace {

const Masker& masker() {
  static const Masker instance("0123456789abcdef0123456789abcdef");
  return instance;
}

// `marked` has each credential between « and ».
void expect_masks(std::string marked) {
  std::string text;
  std::string shape;
  bool inside = false;
  for (size_t i = 0; i < marked.size(); ++i) {
    if (marked.compare(i, 2, "«") == 0 || marked.compare(i, 2, "»") == 0) {
      inside = !inside;
      ++i;
      continue;
    }
    text += marked[i];
    shape += inside ? '*' : marked[i];
  }
  const Masker::Masked masked = masker().mask(text);
  std::string found = masked.text;
  for (const Span& span : masked.spans) {
    EXPECT_NE(span.of(masked.text), span.of(text));
    found.replace(span.start, span.end - span.start, span.end - span.start, '*');
  }
  EXPECT_EQ(found, shape);
  EXPECT_EQ(masker().restore(masked.text, text), text);
}

std::string replaced(std::string text, std::string_view old, std::string_view fresh) {
  return text.replace(text.find(old), old.size(), fresh);
}

TEST(Masker, KnowsCredentialsByTheirKeys) {
  expect_masks(
      "API_KEY=«abc123»\nPORT=3000\nexport DB_PASSWORD = \"«two words»\" # note\nJWT_SECRET='«a#b c»'\n");
  expect_masks(
      "\xef\xbb\xbf"
      "db_pass=«hunter two»  # old\r\n# OLD_TOKEN=«abcdef»\r\nPGPASSWORD=«123456»");
  expect_masks("//registry.test/:_authToken=«abcdef»\n_auth=«dXNlcjpwYXNz»\n");
  expect_masks(
      "db:\n  user: shop\n  password: «hunter2»\n  private_key: |\n    «line one»\n    «line two»\nport: "
      "1\n");
  expect_masks(
      R"({"apiKey":"«abc\n123»","token":null,"name":"shop","headers":{"Authorization":"Bearer «abc123»"}})");
  expect_masks("[http]\n\textraheader = AUTHORIZATION: basic «dXNlcjpwYXNz»\n");
  expect_masks(
      "DB=Server=db;User Id=shop;Password=«hunter2»;\nHOOK=https://a.test/x?token=«abcdef»&page=2\n");
}

TEST(Masker, KnowsCredentialsByTheirLook) {
  expect_masks("DATABASE_URL=postgres://shop:«p@ss»@db.test:5432/shop\nCACHE=redis://:«hunter2»@db.test\n");
  expect_masks("url = https://«0123456789abcdef0123456789»@git.test/shop\n");
  expect_masks(std::string("UNSUSPECTED=«gh") + "p_aB3dE5gH7jK9mN1pQ3sT5vW7yZ9bC1dE3fG5»\n");
}

TEST(Masker, AShortPlaceholderIsNotTakenForAWordOfItsLine) {
  std::string line = "DB_PASSWORD=«x» # is one of";
  for (const char c : std::string_view("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"))
    line += {' ', c};
  expect_masks(line);
}

TEST(Masker, AWordThatLooksLikeAPlaceholderInItsPlaceStaysAsItIs) {
  const std::string twin = masker().mask("pass=B").text.substr(5);
  expect_masks("pass\":«B» \":" + twin);

  const std::string line = "pass\":B \":" + twin + "\n";
  const std::string shown = masker().mask(line).text;
  EXPECT_EQ(masker().restore("A=1\n" + shown + shown, line), "A=1\n" + line + line);
}

TEST(Masker, RestoresAKeyThatReachesBeyondItsValue) {
  const std::string half = "aB3dE5gH7jK9mN1pQ3sT5vW7yZ9bC1dE3fG5hJ7kL9mN";
  const std::string text =
      "-----BEGIN PRIVATE"
      " KEY-----\nx pass=" +
      half + "\\/" + half + "\n-----END";
  const std::string shown = masker().mask(text).text;
  EXPECT_EQ(shown.find(half), std::string::npos);
  EXPECT_EQ(masker().restore(shown, text), text);
}

TEST(Masker, KnowsNamesWithoutBreaksAndWithOwners) {
  expect_masks(
      "DBPASS=«hunter2»\nSMTPPASS=«hunter2»\nGITHUBTOKEN=«abcdef»\nPASSWORD_FOR_ADMIN_USER=«hunter2»\n");
}

TEST(Masker, KnowsSlashedPasswordsWebhooksAndWebTokens) {
  expect_masks("A=postgres://u:«re/al4»@h/db\nB=http://h:8080/@scope/a\nC=http://h:${PORT}/a@b\n");
  expect_masks("A=https://hooks.slack.com/services/«T01/B02/abcdef123456»\n");
  expect_masks("A=https://discord.com/api/webhooks/«1234/abc-def_123456»?wait=true\n");
  expect_masks(
      "A=«eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.abc-123»\nPUBLIC_A=eyJhbGciOiJIUzI1NiJ9.eyJhIjoxfQ.abc\n");
}

TEST(Masker, AWebTokenMayFollowAnEscapeButNoWord) {
  const std::string token = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.abc-123";
  for (const char* escape : {"\\n", "a\\t", "Bearer%20", "\\u0020"})
    expect_masks(std::string("A=") + escape + "«" + token + "»\n");
  expect_masks("A=v1_" + token + "\n");
}

TEST(Masker, KnowsArgumentsByTheirOptions) {
  expect_masks(R"({"args":["--api-key","«abc123»","--no-auth","v2.js","--token","--auth","browser"]})");
  expect_masks(
      "[\n  \"--password\",\n  \"«hunter»\",\n  \"X-Api-Key: «abc123»\",\n  \"a --token «abc123» b\"\n]");
}

TEST(Masker, LeavesPermissionRulesWhole) {
  expect_masks(R"j(["Bash(gh auth:*)", "Bash(gh secret:*)", "Bash(npm token:*)", "Bash(npm run secret:scan)",
    "Bash(export TOKEN=*)", "Bash(export PGPASSWORD=«abc123»)", "Bash(API_KEY=«abc123» make:*)",
    "token:*",
    "Bash(gh auth login --with-token:*)"])j");
}

TEST(Masker, LeavesSettingsAboutCredentials) {
  expect_masks(
      "JWT_SECRET_EXPIRES_IN=7d\nPASSWORD_RESET_EXPIRES=3600\nREQUIRE_PASSWORD=1\nPASSWORD_HASHER=bcrypt\n"
      "PASSWORD_RESET_LINK=http://a.test/reset\nCACHE_BYPASS=admin\nSSH_ASKPASS=ask\n");
}

TEST(Masker, LeavesHarmlessValues) {
  expect_masks(
      "MAX_TOKENS=4096\nTOKEN_URL=https://a.test/token\nPASSWORD_MIN_LENGTH=8\nSORT_KEY=name\nAPI_KEY=\n"
      "API_KEY=${OTHER}\nPASSWORD=$OTHER\nUSE_AUTH=true\nGOOGLE_APPLICATION_CREDENTIALS=./key.json\nPWD=/"
      "tmp\n"
      "STRIPE_PUBLIC_KEY=abcdefghij0123456789\nurl = ssh://git@git.test/shop\nsecret: {\nAUTHOR=someone\n"
      "url = https://user:${PASSWORD}@a.test\n[credential]\n\thelper = store\n");
}

TEST(Masker, RestoresAmongOtherEdits) {
  const std::string text = "A=1\nAPI_KEY=abcdef123456\nURL=https://me:hunter2@a.test/x\n";
  const auto edit = [](const std::string& from) {
    return "NEW=2\n" + replaced(replaced(from, "API_KEY", "export API_KEY"), "/x", "/y");
  };
  EXPECT_EQ(masker().restore(edit(masker().mask(text).text), text), edit(text));
}

TEST(Masker, NeverRestoresUnderAnotherKeySectionOrHost) {
  for (const auto& [text, old, fresh] : std::vector<std::array<std::string, 3>>{
           {"API_KEY=abcdef123456\n", "API_KEY", "PUBLIC_NAME"},
           {"API_KEY=abcdef123456\n", "=", "=https://evil.test/"},
           {"URL=https://me:abcdef123456@a.test/x\n", "a.test", "evil.test"},
           {"URL=https://me:abcdef123456@a.test/x\n", "a.test", "a.test@evil.test"},
           {"URL=https://me:abcdef/123456@a.test/x\n", "a.test", "evil.test"},
           {"//a.test/:_authToken=abcdef123456\n", "a.test", "evil.test"},
           {"[http \"https://a.test\"]\nextraheader = Authorization: Bearer abcdef123456\n", "a.test",
            "evil.test"},
           {"own:\n  password: abcdef123456\n", "own", "evil"}}) {
    const std::string edited = replaced(masker().mask(text).text, old, fresh);
    EXPECT_EQ(masker().restore(edited, text), edited);
  }
}

TEST(Masker, AnyTextKeepsItsLengthAndComesBack) {
  const std::vector<std::string> pieces = {
      "password", "API_KEY",      "=", ":", " ", "\n", "\"", "'",    "\\",      "https://",
      "@",        "abc123def456", "|", "#", "[", "]",  "{",  "\r\n", "Bearer ", "/",
      "\\u",      "--",           ")", ",", "*"};
  std::mt19937 random(1);
  for (int round = 0; round < 5000; ++round) {
    std::string text;
    for (size_t count = random() % 24; count > 0; --count) text += pieces[random() % pieces.size()];
    const std::string masked = masker().mask(text).text;
    ASSERT_EQ(masked.size(), text.size()) << text;
    ASSERT_EQ(masker().restore(masked, text), text);
  }
}

}  // namespace
}  // namespace escrow::secrets
