#include "supervisor/acp/opening.h"

#include <algorithm>
#include <string>
#include <vector>

#include "base/text.h"
#include "supervisor/acp/sax_reader.h"

namespace escrow::acp {
namespace {

// Reads a message, or the first of a batch, and stops as soon as it knows.
class InitializeReader : public SaxReader {
 public:
  bool has_method = false;
  bool has_version = false;

  bool key(string_t& name) override {
    path_.back() = name;
    return true;
  }

 private:
  bool is_at_method() const { return path_.size() == 1 && path_[0] == "method"; }
  bool is_at_version() const {
    return path_.size() == 2 && path_[0] == "params" && path_[1] == "protocolVersion";
  }

  bool scalar(Scalar kind, std::string_view text) override {
    if (is_at_method()) return (has_method = text == "initialize") && !has_version;
    if (is_at_version()) return (has_version = kind == Scalar::number || parse_number(text)) && !has_method;
    return !path_.empty();
  }

  bool open(bool is_object) override {
    if (path_.empty() && !is_object) return !std::exchange(is_batch_, true);
    path_.emplace_back();
    return true;
  }

  bool close() override {
    if (!path_.empty()) path_.pop_back();
    return !path_.empty();
  }

  std::vector<std::string> path_;  // the current key of each open object; empty for an array
  bool is_batch_ = false;
};

}  // namespace

Opening classify_opening(std::string_view input) {
  const bool is_long = input.size() >= kLongestOpening;
  input.remove_prefix(std::min(input.find_first_not_of(kBlank), input.size()));
  if (!input.empty() && input[0] != '{' && input[0] != '[') return Opening::other;
  const std::string_view line = input.substr(0, input.find('\n'));

  InitializeReader reader;
  nlohmann::json::sax_parse(line, &reader);
  if (reader.has_method && reader.has_version) return Opening::acp;
  const bool may_go_on = line.size() == input.size() && reader.error_position() > line.size();
  return may_go_on && (!is_long || reader.has_method || reader.has_version) ? Opening::undecided
                                                                            : Opening::other;
}

}  // namespace escrow::acp
