#pragma once

#include <algorithm>
#include <optional>
#include <string>

#include "netproxy/http/http1_parser.h"
#include "tests/fuzz/expect.h"

namespace escrow::fuzz {

inline std::string fields_as_text(const netproxy::Fields& fields) {
  std::string text;
  for (const auto& [name, value, never_indexed] : fields) {
    expect(!name.empty() && name.find_first_of(std::string_view(" \t\r\n:\0", 6)) == std::string::npos,
           "a name cannot end its line or its field");
    expect(value.find_first_of(std::string_view("\r\n\0", 3)) == std::string::npos,
           "a value cannot end its line");
    text.append(name).append(": ").append(value).append("\r\n");
  }
  expect(fields.count("content-length") + fields.count("transfer-encoding") + fields.count("host") == 0,
         "the sender's framing is never passed on");
  return text;
}

// All that is read from one message which arrives `step` bytes at a time. Nothing if it is refused.
template <typename Parse>
std::optional<std::string> read_message(std::string_view input, size_t step, Parse parse) {
  try {
    size_t arrived = 0;
    std::optional<size_t> used;
    while (!used && arrived < input.size()) {
      const size_t searched = std::exchange(arrived, std::min(arrived + step, input.size()));
      used = netproxy::head_size(input.substr(0, arrived), searched);
    }
    if (!used) return "";
    auto message = parse(input.substr(0, *used));
    expect(message.head.has_body == !message.body.done(), "a body is read if one is announced");
    std::string text = fields_as_text(message.head.fields);
    uint64_t size = 0;
    while (!message.body.done()) {
      std::string_view rest = input.substr(*used, arrived - *used);
      const std::string_view piece = message.body.decode(rest);
      text += piece;
      size += piece.size();
      used = arrived - rest.size();
      if (!piece.empty() || message.body.done()) continue;
      if (arrived == input.size()) return text;
      arrived = std::min(arrived + step, input.size());
    }
    expect(!message.head.has_body || size == message.head.length.value_or(size),
           "a body has its declared length");
    return text + fields_as_text(message.body.trailers()) + std::to_string(*used);
  } catch (const netproxy::Refusal&) {
    return std::nullopt;
  }
}

// The input is read as a request and as a response.
inline void http1(std::string_view input) {
  const auto however_cut = [&](auto parse) {
    expect(read_message(input, input.size(), parse) == read_message(input, 1 + input.size() % 7, parse),
           "a message reads the same however it is cut");
  };
  however_cut([](std::string_view head) {
    auto message = netproxy::parse_request(head);
    const std::string line = message.head.method + message.head.target;
    expect(std::ranges::none_of(line, [](unsigned char c) { return c <= ' '; }),
           "a request line has three parts");
    return message;
  });
  however_cut([&](std::string_view head) {
    auto message = netproxy::parse_response(head, input.ends_with("HEAD") ? "HEAD" : "GET");
    expect(message.head.status >= 100 && message.head.status < 1000, "a status has three digits");
    expect(message.head.reason.find_first_of("\r\n") == std::string::npos, "a reason cannot end its line");
    return message;
  });
}

}  // namespace escrow::fuzz
