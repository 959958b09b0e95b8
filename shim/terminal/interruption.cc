#include "shim/terminal/interruption.h"

#include <atomic>

#include "base/error.h"

namespace escrow::terminal {
namespace {

std::atomic<bool> interrupted = false;

}  // namespace

Interruption::Interruption() {
  interrupted = false;
  for (size_t i = 0; i < kSignals.size(); ++i) {
    earlier_[i] = std::signal(kSignals[i], [](int) { interrupted = true; });
    if (earlier_[i] == SIG_IGN) std::signal(kSignals[i], SIG_IGN);  // as under nohup
  }
}

Interruption::~Interruption() {
  for (size_t i = 0; i < kSignals.size(); ++i) std::signal(kSignals[i], earlier_[i]);
}

void Interruption::check() {
  if (interrupted) throw Error("interrupted", EINTR);
}

}  // namespace escrow::terminal
