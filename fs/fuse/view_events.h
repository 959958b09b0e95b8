#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "fs/fuse/event_raiser.h"
#include "fs/overlay/tree.h"

namespace escrow::fs {

struct Mount;

// Tells the programs that watch files inside the sandbox of the person's edits, discards and rewinds. The
// toucher is the sandbox's init.
class ViewEvents : private EventRaiser::Source {
 public:
  using Toucher = std::function<int(const Touch&)>;

  ViewEvents(Mount& mount, FailureMonitor& monitor) : mount_(mount), raiser_(*this, monitor) {}
  ~ViewEvents() override { raiser_.stop(); }

  EventRaiser& raiser() { return raiser_; }

  // The rest needs the overlay's mutex. No event is raised before `start`.
  void start(Toucher toucher) { toucher_ = std::move(toucher); }

  // Call these while the directory's entry is still the old one. `mask` is inotify's.
  void host_changed(const Node& directory, const std::string& name, uint32_t mask);
  void staged_changed(const Node& directory, const std::string& name);

  // For a directory whose changes on the host are not known one by one.
  void lost_events(const Node& directory);

 private:
  bool is_reported(const std::optional<AbsolutePath>& directory, const std::string& name,
                   bool is_directory) const;

  pid_t start_toucher() override;
  std::optional<Present> prepare(const FileEvent& event) override;
  int touch(const Touch& touch) override { return toucher_(touch); }
  void answer_present(fuse_req_t raw, fuse_ino_t directory, const std::string& name) override;
  void answer_removed(fuse_req_t raw, fuse_ino_t id, mode_t type) override;

  Mount& mount_;
  Toucher toucher_;
  EventRaiser raiser_;
};

}  // namespace escrow::fs
