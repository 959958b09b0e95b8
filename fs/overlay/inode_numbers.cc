#include "fs/overlay/inode_numbers.h"

namespace escrow::fs {
namespace {

// Git compares the low 32 bits with those in its index, so they stay the host's.
constexpr uint64_t kNextNumber = uint64_t{1} << 32;
constexpr int kDeviceShift = 48;

bool is_other_file(const Node* holder, const Node& node) {
  if (holder == nullptr || (holder->removed() && holder->kernel.opens == 0)) return false;
  return holder->staged || node.staged || !holder->seen.same_file(node.seen);
}

}  // namespace

uint64_t InodeNumbers::preferred(const Stat& stat) {
  if (const auto kept = kept_.find(stat.id()); kept != kept_.end() && kept->second.born == stat.born)
    return kept->second.number;
  const uint64_t device = devices_.try_emplace(stat.device, devices_.size() + 1).first->second;
  uint64_t number = stat.inode ^ (device << kDeviceShift);
  while (keepers_.contains(number)) number += kNextNumber;
  return number;
}

uint64_t InodeNumbers::of(const Tree& tree, Node& node) {
  if (node.kernel.number != 0) return node.kernel.number;
  if (holders_.size() > 2 * tree.nodes().size())
    std::erase_if(holders_, [&](const auto& each) { return tree.find(each.second) == nullptr; });
  for (uint64_t number = preferred(node.stat());; number += kNextNumber) {
    const auto [holder, is_new] = holders_.try_emplace(number, node.id);
    if (!is_new && is_other_file(tree.find(holder->second), node)) continue;
    holder->second = node.id;
    return node.kernel.number = number;
  }
}

void InodeNumbers::keep(const Node& node) {
  const uint64_t number = node.kernel.number;
  const FileId file = node.seen.id();
  if (number == preferred(node.seen)) return;
  if (const auto earlier = kept_.find(file); earlier != kept_.end()) keepers_.erase(earlier->second.number);
  if (const auto earlier = keepers_.find(number); earlier != keepers_.end()) kept_.erase(earlier->second);
  kept_[file] = {node.seen.born, number};
  keepers_[number] = file;
}

}  // namespace escrow::fs
