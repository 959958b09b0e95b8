#include "tests/support/faults.h"

#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstdio>

#include "base/at_exit.h"

namespace escrow::test {
namespace {

using Kind = Fault::Kind;
using Loss = VolatileDisk::Loss;

constexpr unsigned kDeadlineSeconds = 60;

Outcome fail_at(int step, bool onward, const Work& work) {
  Outcome outcome;
  const auto count = [&](const storage::Call&) {
    if (--step != 0 && !(onward && outcome.struck)) return;
    outcome.struck = true;
    throw system_failure(ENOSPC, "injected");
  };
  try {
    before_each_call(count, work);
  } catch (const Error& error) {
    if (!outcome.struck) throw;
    outcome.failure = error;
  }
  return outcome;
}

void die_at(const Fault& fault, int step, const Work& work) {
  std::optional<VolatileDisk> disk;
  if (fault.kind == Kind::power_cut) disk.emplace();
  const unsigned seed = fault.seed * 100'000 + step;
  // To die before a call that only reads is to die before the next one that writes.
  const auto count = [&](const storage::Call& call) {
    if (call.kind == storage::Call::Kind::read || --step != 0) return;
    if (disk) disk->cut_power(fault.loss, seed);
    ::raise(SIGKILL);
  };
  before_each_call(count, work);
  if (disk) disk->cut_power(fault.loss, seed);
}

}  // namespace

void before_each_call(const std::function<void(const storage::Call&)>& hook, const Work& work) {
  bool in_hook = false;
  const storage::Hook installed([&](const storage::Call& call, const storage::SystemCall& run) -> ssize_t {
    if (std::exchange(in_hook, true)) return run();
    try {
      const AtExit leave([&] { in_hook = false; });
      hook(call);
    } catch (const Error& error) {
      errno = error.code() != 0 ? error.code() : EIO;
      return -1;
    }
    return run();
  });
  work();
}

std::ostream& operator<<(std::ostream& out, const Fault& fault) {
  constexpr std::array kKinds = {"one failed call", "failing calls", "a kill", "a power cut that loses "};
  constexpr std::array kLosses = {"everything", "bytes", "names", "mixture "};
  out << kKinds.at(static_cast<size_t>(fault.kind));
  if (fault.kind == Kind::power_cut) out << kLosses.at(static_cast<size_t>(fault.loss));
  return fault.loss == Loss::mixture ? out << fault.seed : out;
}

std::vector<Fault> power_cuts(unsigned mixtures) {
  std::vector<Fault> faults;
  for (const Loss loss : {Loss::everything, Loss::bytes, Loss::names})
    faults.push_back({Kind::power_cut, loss});
  for (unsigned seed = 1; seed <= mixtures; ++seed) faults.push_back({Kind::power_cut, Loss::mixture, seed});
  return faults;
}

std::vector<Fault> all_faults() {
  std::vector<Fault> faults = power_cuts();
  faults.insert(faults.begin(), {{Kind::fail_once}, {Kind::fail_onward}, {Kind::kill}});
  return faults;
}

Outcome inject(const Fault& fault, int step, const Work& work) {
  if (!fault.ends_process()) return fail_at(step, fault.kind == Kind::fail_onward, work);
  const pid_t child = check(::fork(), "cannot fork");
  if (child == 0) {
    ::alarm(kDeadlineSeconds);
    try {
      die_at(fault, step, work);
    } catch (const std::exception& error) {
      std::fprintf(stderr, "%s\n", error.what());
      ::_exit(1);
    }
    ::_exit(0);
  }
  int status = 0;
  check(uninterrupted([&] { return ::waitpid(child, &status, 0); }), "cannot wait for the child");
  if (status != 0 && status != SIGKILL)
    throw std::logic_error(fmt::format("the child's status is {}", status));
  return {status == SIGKILL};
}

}  // namespace escrow::test
