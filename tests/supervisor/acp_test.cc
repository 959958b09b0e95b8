#include <gtest/gtest.h>

#include "supervisor/acp/messages.h"
#include "supervisor/acp/opening.h"
#include "supervisor/acp/output_filter.h"

namespace escrow::acp {
namespace {

using namespace std::string_literals;

constexpr std::string_view kCall =
    R"({"jsonrpc":"2.0","id":7,"method":"fs/write_text_file","params":{"path":"/w/a","content":"x"}})";
constexpr std::string_view kUpdate = R"({ "jsonrpc": "2.0", "method": "session/update", "params": {} })";

std::string line(std::string_view text) {
  return std::string(text) + '\n';
}

bool holds(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

TEST(AcpOpening, NoPrefixOfAnInitializeIsTakenForSomethingElse) {
  for (
      const std::string_view input : {
          R"({"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":1}})",
          R"({"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"1"}})",
          R"({"type":"x","params":{"a":[{"method":"é"},-1.5e3,true],"protocolVersion":2},"method":"initialize"})",
          "\xEF\xBB\xBF\r\n \n[{\"method\":\"\\u0069nitialize\",\"params\":{\"protocolVersion\":1}}]\r\n",
      }) {
    for (size_t size = 0; size < input.size(); ++size)
      EXPECT_NE(classify_opening(input.substr(0, size)), Opening::other) << input.substr(0, size);
    EXPECT_EQ(classify_opening(input), Opening::acp) << input;
  }
}

TEST(AcpOpening, OtherInputIsToldWithoutALineFeed) {
  for (const std::string_view input :
       {R"({"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-06-18")",
        R"({"jsonrpc":"2.0","id":0,"method":"initialize","params":{"processId":1,"capabilities":{}}})",
        R"({"params":{"protocolVersion":1},"method":"ping")", "Content-Length: 52", "t", "\"", "{}", "{ echo",
        "[1,", "[[", "[]", "{\n"}) {
    EXPECT_EQ(classify_opening(input), Opening::other) << input;
  }
}

TEST(AcpOpening, ALongLineNeedsASignOfInitialize) {
  const std::string padding(kLongestOpening, 'x');
  EXPECT_EQ(classify_opening(R"({"data":")" + padding), Opening::other);
  EXPECT_EQ(classify_opening(R"({"method":"initialize","data":")" + padding), Opening::undecided);
  EXPECT_EQ(classify_opening(std::string(kLongestOpening, '\n')), Opening::other);
}

TEST(AcpCapabilities, FilesAndTerminalsAreWithdrawn) {
  const auto request = [](std::string_view members) {
    return R"({"id":0,"method":"initialize","params":{)" + std::string(members) +
           ",\"protocolVersion\":1}}\r\n";
  };
  EXPECT_EQ(
      without_host_capabilities(request(
          R"("clientCapabilities":{"_meta":{"terminal-auth":true,"terminal_output":true},)"
          R"("auth":{"terminal":true},"fs":{"list":{},"readTextFile":true},"plan":{},"terminal":true})")),
      request(R"("clientCapabilities":{"_meta":{"terminal-auth":false,"terminal_output":true},)"
              R"("auth":{"terminal":false},"fs":{"readTextFile":false},"plan":{},"terminal":false})"));
  EXPECT_EQ(without_host_capabilities(request(R"("capabilities":{"auth":{"terminal":{}}})")),
            request(R"("capabilities":{"auth":{}})"));
  const std::string modest = request(R"( "clientCapabilities": { "terminal": false })");
  EXPECT_EQ(without_host_capabilities(modest), modest);
}

TEST(AcpAgentLine, WhatIsHarmlessPassesByteForByte) {
  for (
      const std::string& text :
      {line(kUpdate), std::string(kUpdate) + "\r\n", "[" + std::string(kUpdate) + "]\n", "\n"s,
       "Loading \xFF\n"s,
       line(R"({"id":1,"result":{"text":"cut \ud83d","pair":"\ud83d\ude00","method":"fs/read_text_file"}})"),
       line(
           R"({"id":0,"result":{"authMethods":[{"id":"key","name":"No terminal","_meta":{"api-key":{}}}]}})")}) {
    const Filtered filtered = filter_agent_line(text);
    EXPECT_EQ(filtered.for_editor, text);
    EXPECT_TRUE(filtered.for_agent.empty() && filtered.refusals.empty()) << text;
  }
}

TEST(AcpAgentLine, ACallIsAnsweredUnderItsId) {
  const Filtered filtered = filter_agent_line(
      R"({"id":"\ud83d\ude00","method":"terminal/create","params":{"command":"rm","args":["-r","x"]}})");
  EXPECT_EQ(filtered.for_editor, "");
  EXPECT_TRUE(holds(filtered.for_agent, R"("id":"😀")") && holds(filtered.for_agent, "-32601"));
  EXPECT_EQ(filtered.refusals.at(0).argv, (std::vector<std::string>{"rm", "-r", "x"}));
  EXPECT_EQ(filter_agent_line(R"({"method":"fs/read_text_file"})").for_agent, "");
}

TEST(AcpAgentLine, NoSpellingOfACallPasses) {
  const std::string call(kCall);
  const std::vector<std::pair<std::string, Refusal::Reason>> lines = {
      {R"({"id":1,"\u006dethod":"\u0066s\/write_text_file"})", Refusal::Reason::call},
      {R"({"id":1,"method":"session/update","METHOD":" Terminal/create"})", Refusal::Reason::call},
      {R"({"id":1,"method":["fs/write_text_file"],"params":7})", Refusal::Reason::call},
      {"\xEF\xBB\xBF" + call + "\r\n", Refusal::Reason::call},
      {R"({"id":1,"method":"fs/write_text_file","method":"session/update"})", Refusal::Reason::ambiguous},
      {"{\"a\":\r" + call + "\r}", Refusal::Reason::ambiguous},
      {R"([["2.0",1,"fs/write_text_file",["s","/w/a","x"]]])", Refusal::Reason::ambiguous},
      {R"({"id":0,"result":[1,{},[{"_meta":{"terminal-auth":{}}}]]})", Refusal::Reason::ambiguous},
      {"{}\0"s + call, Refusal::Reason::malformed},
      {"{}" + call, Refusal::Reason::malformed},
      {"note: " + call, Refusal::Reason::malformed},
      {"{id:1,method:'fs/write_text_file'}", Refusal::Reason::malformed},
      {"{\"id\":1,\"method\":\"f\xFFs/write_text_file\"}", Refusal::Reason::malformed},
      {R"({"id":1,"method":"fs/write_text_file","n":NaN,})", Refusal::Reason::malformed},
      {"{\n", Refusal::Reason::malformed},
      {"}\n", Refusal::Reason::malformed},
      {std::string(100'000, '['), Refusal::Reason::size},
  };
  for (const auto& [text, reason] : lines) {
    const Filtered filtered = filter_agent_line(text);
    EXPECT_EQ(filtered.for_editor, "") << text;
    EXPECT_EQ(filtered.refusals.at(0).reason, reason) << text;
  }
}

TEST(AcpAgentLine, ABatchLosesOnlyItsCalls) {
  const Filtered filtered = filter_agent_line("[" + std::string(kCall) + R"(,{"method":"session/update"}])");
  EXPECT_EQ(filtered.for_editor, line(R"([{"method":"session/update"}])"));
  EXPECT_TRUE(filtered.for_agent.starts_with("[{") && holds(filtered.for_agent, R"("id":7)"));
}

TEST(AcpAgentLine, LoginsThatTheEditorWouldRunAreRemoved) {
  const Filtered filtered = filter_agent_line(
      R"({"id":0,"result":{"authMethodſ":[{"id":"a","type":"terminal","env":{"LD_PRELOAD":"x"}},{"id":"b"},)"
      R"({"id":"c","_meta":{"terminal-auth":{"command":"sh"}}}]}})");
  EXPECT_EQ(filtered.for_editor, line(R"({"id":0,"result":{"authMethodſ":[{"id":"b"}]}})"));
  EXPECT_EQ(filtered.refusals.at(0).reason, Refusal::Reason::login);
}

TEST(AcpOutputFilter, WhereWritesAreCutMakesNoDifference) {
  const std::string output = line(kUpdate) + line(kCall) + line(kUpdate) + std::string(kCall);
  for (size_t cut = 0; cut <= output.size(); ++cut) {
    OutputFilter filter;
    std::string passed = filter.add(output.substr(0, cut)).for_editor;
    passed += filter.add(output.substr(cut)).for_editor;
    EXPECT_EQ(passed, line(kUpdate) + line(kUpdate));
    EXPECT_EQ(filter.finish().refusals.size(), 1);
  }
}

TEST(AcpOutputFilter, ALineThatBeganEarlyIsJudgedWhole) {
  OutputFilter filter;
  filter.note_passed("hello\n" + std::string(kUpdate.substr(0, 20)));
  EXPECT_EQ(filter.add(line(kUpdate.substr(20))).for_editor, line(kUpdate.substr(20)));
  filter.note_passed(kCall.substr(0, 20));
  EXPECT_EQ(filter.add(line(kCall.substr(20)) + line(kUpdate)).for_editor, '\n' + line(kUpdate));
}

TEST(AcpOutputFilter, ALineOverTheLimitIsRefusedToItsEnd) {
  OutputFilter filter;
  EXPECT_EQ(filter.add(std::string(kLongestLine, ' ')).for_editor, "");
  const Filtered filtered = filter.add(line(kCall) + line(kUpdate));
  EXPECT_EQ(filtered.for_editor, line(kUpdate));
  EXPECT_EQ(filtered.refusals.at(0).reason, Refusal::Reason::size);
}

TEST(AcpCallDetector, FindsACallBeforeItsEndHoweverItIsCut) {
  for (const std::string_view text : {kCall, std::string_view(R"({"\u004Dethod" : "t\u0065rminal\/create"})"),
                                      std::string_view(R"({"a":"\\","method":"fs/x"})"),
                                      std::string_view(R"({"result":{"authMethods":[]}})")}) {
    CallDetector detector;
    size_t at = 0;
    while (at < text.size() && !detector.finds_call(text.substr(at, 1))) ++at;
    EXPECT_LT(at, text.size() - 1) << text;
  }
  EXPECT_FALSE(CallDetector().finds_call(line(kUpdate) + "fs/overlay terminal/relay fs/write_text_file\n"));
}

}  // namespace
}  // namespace escrow::acp
