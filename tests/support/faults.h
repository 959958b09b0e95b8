#pragma once

#include <functional>
#include <optional>
#include <ostream>
#include <vector>

#include "base/error.h"
#include "base/storage.h"
#include "tests/support/volatile_disk.h"

// Breaks the calls of base/storage.h. A test tries each fault at each step, on a new scene each time:
//
//   for (const Fault& fault : all_faults()) {
//     for (int step = 1; !HasFailure(); ++step) {
//       Scene scene;
//       const Outcome outcome = inject(fault, step, [&] { scene.act(); });
//       ...  // read the scene from the disk again, and check it
//       if (!outcome.struck) break;
//     }
//   }
namespace escrow::test {

using Work = std::function<void()>;

// Runs `work`, with `hook` before each of its calls. If `hook` throws an `Error`, the call fails with that
// code; any other exception passes through `work`. The hook's own calls do not come back to it.
void before_each_call(const std::function<void(const storage::Call&)>& hook, const Work& work);

struct Fault {
  enum class Kind {
    fail_once,    // the call at the step fails with ENOSPC
    fail_onward,  // and so does each later one
    kill,         // the process dies before the change at the step
    power_cut,    // and the disk forgets what `loss` says
  };

  Kind kind = Kind::fail_once;
  VolatileDisk::Loss loss = VolatileDisk::Loss::everything;
  unsigned seed = 0;  // with the step, of a mixture

  bool ends_process() const { return kind == Kind::kill || kind == Kind::power_cut; }
};

std::ostream& operator<<(std::ostream& out, const Fault& fault);

// One of each kind of loss, and that many mixtures.
std::vector<Fault> power_cuts(unsigned mixtures = 2);

// Both failures, the kill and `power_cuts`.
std::vector<Fault> all_faults();

struct Outcome {
  bool struck = false;           // false if `work` has fewer steps, and so ran to its end
  std::optional<Error> failure;  // what `work` threw for a failed call
};

// Runs `work` with `fault` at its `step`th call, counted from 1.
//
// For a kill or a power cut, `work` runs in a forked child: its changes to memory and its assertions are
// lost, and if it throws or hangs, this throws `std::logic_error`. A power cut that has not struck comes
// after `work` returns, which shows whether its result is durable.
Outcome inject(const Fault& fault, int step, const Work& work);

}  // namespace escrow::test
