#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "fs/overlay/records.h"

namespace escrow::fs {

// A commit puts a staged file on the host, where it has other times. While the mount lasts, the command goes
// on seeing those that it knew, until the real ones change. Not safe for several threads.
class KeptTimes {
 public:
  struct Times {
    explicit Times(const Stat& stat) : modified(stat.modified), changed(stat.changed) {}
    friend bool operator==(const Times&, const Times&) = default;

    Time modified;
    Time changed;
  };

  struct File {
    File(NodeId staged_node, const Stat& stat, Times to_show)
        : staged(staged_node), id(stat.id()), born(stat.born), real(stat), shown(to_show) {}

    NodeId staged;  // none for a file of the host's
    FileId id;
    Time born;
    Times real;
    Times shown;
  };

  // The attributes to show for a node that really has `stat`.
  Stat shown(NodeId node, Stat stat) const;

  // Takes the times of more files. Those of staged nodes replace all earlier ones of staged nodes.
  void update(const std::vector<File>& files);

 private:
  const File* find_host_file(FileId id, Time born) const;

  std::unordered_map<NodeId, File> of_staged_;
  std::map<FileId, File> of_host_;  // by the real inode, since the kernel may forget the node
};

}  // namespace escrow::fs
