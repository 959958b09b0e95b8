#include "fs/overlay/layers.h"

#include <algorithm>
#include <set>

#include "base/diagnostics.h"
#include "base/error.h"
#include "base/text.h"
#include "fs/overlay/frames.h"

namespace escrow::fs {

Layers::Layers(const AbsolutePath& place, Lower beneath, bool for_writing)
    : directory(place),
      writable(for_writing),
      lower(std::move(beneath)),
      store(place / "contents", for_writing),
      journal(place / "journal", for_writing) {
  // A journal is begun before the first content, perhaps by another process between the two looks.
  if (journal.is_blank() && store.holds_bytes() && journal.is_blank()) fail_lost(journal.path());
  load();
}

void Layers::load() {
  tree = Tree();
  std::set<NodeId> writing;
  journal.load([&](const Update& update) {
    tree.apply(update);
    tree.collect();
    for_each_content(update, [&](ContentId id) { store.reserve(id); });
    for (const Version& version : update.versions) {
      if (version.writing) {
        writing.insert(version.id);
      } else {
        writing.erase(version.id);
      }
    }
  });
  const ContentId frozen_below = journal.marks().empty() ? 1 : journal.marks().back().frozen_below;
  store.reserve(frozen_below - 1);
  store.freeze_below(frozen_below);

  // These were open when the journal ended, so the contents know better.
  for (const NodeId id : writing) {
    Node* node = tree.find(id);
    if (const auto bytes = node != nullptr ? store.stat(node->content()) : std::nullopt) {
      Stat& stat = node->staged->stat;
      stat.size = bytes->size;
      if (bytes->modified > stat.changed) stat.modified = stat.changed = bytes->modified;
      node->staged->writing = false;
    }
  }
}

void Layers::record(const Update& update) {
  journal.append(update);
  tree.apply(update);
  if (!journal.outgrew(tree.size())) return;
  try {
    journal.compact(tree.snapshot());
  } catch (const Error& error) {
    diagnose("the journal stays as long as it is: {}", error.what());
  }
}

void Layers::collect() {
  for (const ContentId id : tree.collect()) {
    sweeper.remove(id);
    if (!store.frozen(id)) quota.forget(id);
  }
}

const Journal::PlacedMark& Layers::mark(std::string_view name) const {
  std::vector<std::string> names;
  for (const Journal::PlacedMark& each : journal.marks()) {
    if (each.name == name) return each;
    names.push_back(each.name);
  }
  fail_usage(
      "there is no checkpoint named '{}'; {}", name,
      names.empty() ? "make one with: escrow checkpoint NAME" : "the session has: " + join(names, ", "));
}

void for_each_content(const Update& update, const std::function<void(ContentId)>& visit) {
  for (const Version& version : update.versions) {
    if (version.content != 0) visit(version.content);
  }
  for (const BaseRecord& record : update.bases) {
    if (record.base && record.base->content != 0) visit(record.base->content);
  }
}

}  // namespace escrow::fs
