#include "supervisor/turn_recorder.h"

#include <malloc.h>

#include "base/diagnostics.h"
#include "base/text.h"
#include "fs/overlay/steps.h"
#include "secrets/log_text.h"
#include "session/last_run.h"
#include "session/thinning.h"
#include "session/turn_history.h"

namespace escrow::supervisor {
namespace {

constexpr size_t kLongestPrompt = 16 << 10;

// More is searched than is kept, so that the cut leaves no part of a credential.
std::string prompt_to_keep(const secrets::Credentials& credentials, std::string_view prompt) {
  std::string text = secrets::fit_for_log(credentials, prompt.substr(0, 4 * kLongestPrompt));
  if (text.size() <= kLongestPrompt && prompt.size() <= 4 * kLongestPrompt) return text;
  size_t end = std::min(kLongestPrompt, text.size() / 2 + text.size() / 4);
  while (end > 0 && (static_cast<unsigned char>(text[end]) & 0xc0) == 0x80) --end;
  return fmt::format("{} [escrow: cut, of {}]", text.substr(0, end), byte_size(prompt.size()));
}

template <typename Action>
void try_to_record(Action action) {
  try {
    action();
  } catch (const Error& error) {
    diagnose("a turn is not fully recorded: {}", error.what());
  }
}

}  // namespace

TurnRecorder::~TurnRecorder() {
  if (thinner_.joinable()) thinner_.join();
}

uint32_t TurnRecorder::begin_run(fs::Overlay& overlay, bool has_command) {
  const MutexLock lock(mutex_);
  overlay_ = &overlay;
  const session::Prompts earlier = session::read_prompts(session_);
  if (!earlier.empty()) turn_ = earlier.rbegin()->first;
  if (!has_command) return 0;
  begin_turn(turn_ + 1, "");
  return turn_;
}

void TurnRecorder::on_request(const netproxy::Purpose& purpose,
                              const netproxy::ModelWatcher::Origin& origin) {
  using Kind = netproxy::Purpose::Kind;
  const MutexLock lock(mutex_);
  if (purpose.kind == Kind::continuation) is_interrupted_ = false;
  end_step();
  thin_in_background();
  if (purpose.kind == Kind::side || purpose.kind == Kind::continuation) return;

  const std::string prompt = prompt_to_keep(credentials_, purpose.prompt);
  if (!is_in_turn_ || (has_prompt_ && purpose.kind == Kind::prompt)) {
    begin_turn(turn_ + 1, prompt);
  } else if (is_interrupted_) {
    begin_turn(steps_ == 0 ? turn_ : turn_ + 1, prompt);
  } else {
    try_to_record([this, &prompt, turn = turn_] { session::store_prompt(session_, turn, prompt); });
  }
  has_prompt_ = true;
  // The session that the person talks to is the one that they mean, whatever has run since it began.
  try_to_record([this] { session::set_last_run(session_); });
  log_.record(audit::Turn{turn_, origin.request, origin.message, origin.caller});
}

void TurnRecorder::end_run() {
  const MutexLock lock(mutex_);
  if (thinner_.joinable()) thinner_.join();
  if (!has_prompt_) is_interrupted_ = false;  // nothing tells whether the command went on
  try_to_record([this] {
    mutex_.assert_held();
    end_step();
  });
}

void TurnRecorder::begin_turn(uint32_t turn, std::string_view prompt) {
  is_interrupted_ = false;
  is_in_turn_ = true;
  steps_ = 0;
  turn_ = turn;
  try_to_record([&] { session::store_prompt(session_, turn, prompt); });
  try_to_record([turn, overlay = overlay_] { fs::begin_turn(*overlay, turn); });
}

void TurnRecorder::end_step() {
  if (!is_in_turn_ || is_interrupted_) return;
  bool has_changed = false;
  try_to_record([&has_changed, overlay = overlay_, turn = turn_, step = steps_ + 1] {
    has_changed = fs::end_step(*overlay, turn, step);
  });
  if (has_changed) log_.record(audit::Step{turn_, ++steps_});
}

void TurnRecorder::thin_in_background() {
  if (!overlay_ || is_thinning_ || !fs::is_thinning_due(*overlay_)) return;
  if (thinner_.joinable()) thinner_.join();
  is_thinning_ = true;
  thinner_ = monitor_.start_thread("thinning", "Old steps could not be dropped", [this, overlay = overlay_] {
    session::thin_checkpoints(session_, *overlay);
    ::malloc_trim(0);
    is_thinning_ = false;
  });
}

}  // namespace escrow::supervisor
