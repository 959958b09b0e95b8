#pragma once

#include <chrono>
#include <functional>
#include <optional>

#include "sandbox/job.h"
#include "supervisor/job_protocol.h"

namespace escrow::supervisor {

// The supervisor's side of job_protocol.h, from `open` until the command has ended. Returns nothing if the
// sandbox ended first. `on_start` is called once the command has started, with `Job::Started`'s namespace.
std::optional<JobEnd> serve_job(sandbox::Job job, const sandbox::Command& command,
                                std::optional<std::chrono::milliseconds> timeout,
                                session::ControlConnection& client, const std::function<void(Fd)>& on_start);

}  // namespace escrow::supervisor
