#include "fs/overlay/writer.h"

#include <algorithm>

#include "base/diagnostics.h"
#include "base/error.h"
#include "base/storage.h"
#include "fs/overlay/state.h"

namespace escrow::fs {
namespace {

CheckpointRecord discarded_now(const OverlayState& state) {
  return {std::string(kDiscarded), Time::now().seconds, state.store.next()};
}

}  // namespace

OverlayWriter::OverlayWriter(Overlay& overlay)
    : overlay_(overlay), directory_(LockedState(overlay)->directory), store_(LockedState(overlay)->store) {}

void OverlayWriter::sync_directory() const {
  LockedState(overlay_)->sync_place();
}

std::string OverlayWriter::next_journal(const Update& state) const {
  return Journal::holding(state, LockedState(overlay_)->saved_state(kDiscarded));
}

void OverlayWriter::reload() {
  LockedState(overlay_)->load();
}

void OverlayWriter::amend(const Update& update) {
  const LockedState state(overlay_);
  if (!update.empty()) state->record(update);
  check(storage::sync_data(state->journal.file()), "cannot sync {}", state->journal.path().str());
}

void OverlayWriter::replace(const Update& next, Discarded discarded) {
  const LockedState state(overlay_);
  std::optional<Journal::SavedState> before;
  if (discarded == Discarded::renew) before = {discarded_now(*state), state->tree.as_update()};
  if (discarded == Discarded::forget) state->journal.forget_checkpoint(kDiscarded);
  state->journal.compact(next, before);
  state->load();
}

void OverlayWriter::clear(Discarded discarded) {
  const LockedState state(overlay_);
  if (discarded == Discarded::forget) {
    state->journal.clear();
    return state->load();
  }
  state->journal.start_over(
      discarded == Discarded::renew ? std::optional(discarded_now(*state)) : std::nullopt, kDiscarded);
  state->sync();
  state->load();
  try {
    state->journal.replace_with(Journal::holding({}, state->saved_state(kDiscarded)));
  } catch (const Error& error) {
    diagnose("the journal stays as long as it is: {}", error.what());
  }
  state->load();
}

void OverlayWriter::remove_unused_contents(std::unordered_set<ContentId> spared) {
  const LockedState state(overlay_);
  const auto spare = [&](ContentId id) { spared.insert(id); };
  for_each_content(state->tree.as_update(), spare);
  ContentId kept_below{1};
  for (const Journal::PlacedCheckpoint& checkpoint : state->journal.checkpoints()) {
    // One replay for each checkpoint would take long, but this one must not keep all that came before it.
    if (checkpoint.name == kDiscarded) {
      for_each_content(state->tree_at(checkpoint).as_update(), spare);
    } else {
      kept_below = std::max(kept_below, checkpoint.frozen_below);
    }
  }
  state->store.remove_all_but(spared, kept_below);
}

}  // namespace escrow::fs
