#include "secrets/log_text.h"

#include <gtest/gtest.h>

#include "secrets/credentials.h"

namespace escrow::secrets {
namespace {

using Words = std::vector<std::string>;

// In `pattern`, each ~ is a credential.
std::string with(std::string_view pattern, std::string_view value) {
  std::string text;
  for (const char c : pattern) c == '~' ? text += value : text += c;
  return text;
}

TEST(LogText, ACredentialIsToldByItsPlace) {
  for (const char* pattern : {"https://h/?page=2&token=~&x=1",
                              "/a?X-Amz-Signature=~",
                              "/a;jsessionid=~",
                              "/a?user[password]=~",
                              "https://h/#access_token=~",
                              "/go?to=https%3A%2F%2Fh%3Ftoken%3D~",
                              "postgres://me:~@db/shop",
                              "curl 'https://h/?apikey=~' -o out",
                              "DB_PASSWORD=~ ./run",
                              "export API_KEY='~'; ls",
                              "tool --password ~ --verbose",
                              "tool --api-key=~ file",
                              "tool --token \"~\" file",
                              "curl -H 'Authorization: ~' h",
                              "curl -H \"X-Api-Key: ~\" h",
                              "curl -H 'Cookie: ~' h",
                              "curl -u me:~ h",
                              "curl -sSu me:~ h",
                              "curl h/login -ume:~",
                              "curl 'h/?a=1&b=2' -su me:~",
                              "curl -sb ~ h",
                              "curl -HAuthorization:~",
                              "curl -sdpassword=~ h",
                              "curl --oauth2-bearer ~ h",
                              "unzip -P ~ a.zip",
                              "curl --user 'me:~' h",
                              "curl -d password=~&x=1",
                              R"({"user":"me","secret": "~"})",
                              R"(curl -d "{\"password\":\"~\"}" h)",
                              "mysql -u me -p~ shop; mkdir -p a",
                              "sshpass -p ~ ssh h",
                              "docker login -p ~ h",
                              "npm set //h/:_authToken=~"}) {
    EXPECT_EQ(without_placed_credentials(with(pattern, "hunter2")), with(pattern, "..."));
  }
  for (const char* pattern : {"https://~@h/repo.git", "curl -u ~ h", "npm config set _authToken ~",
                              "Bearer ~", "https://h/?KEY=~", "SORT_KEY=~"}) {
    const char* const token =
        std::string_view(pattern).starts_with("curl") ? "a1b2c3d4e5f6a7b8c9:" : "a1b2c3d4e5f6a7b8c9";
    EXPECT_EQ(without_placed_credentials(with(pattern, token)), with(pattern, "..."));
  }
}

TEST(LogText, OrdinaryCommandsStayReadable) {
  for (const char* text :
       {"git commit -m 'auth: fix the token parser' --author=me", "mkdir -p a/b; sort -u file --key=2",
        "ssh://git@host/repo.git", "TOKEN=$GITHUB_TOKEN make",
        "tool --token-file ./token --password-stdin -v",
        "cannot resolve auth.example.com: Domain name not found", "https://h:8443/a?page=2&q=x",
        "std::secret::x", "curl -fsSLo out -XPUT -u me https://h/"}) {
    EXPECT_EQ(without_placed_credentials(text), text);
  }
}

TEST(LogText, AnArgumentIsAWholeValueUnlessItIsAScript) {
  const Credentials none({}, std::string(16, 'k'));
  EXPECT_EQ(fit_for_log(none, Words{"env", "PASSWORD=a b;c", "tool", "--secret", "a b", "", "--token"}),
            (Words{"env", "PASSWORD=...", "tool", "--secret", "...", "", "--token"}));
  EXPECT_EQ(fit_for_log(none, Words{"sh", "-ec", "PASSWORD=a make deploy", "TOKEN='open", "next"}),
            (Words{"sh", "-ec", "PASSWORD=... make deploy", "TOKEN='...", "next"}));
}

}  // namespace
}  // namespace escrow::secrets
