#include "fs/overlay/writer.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/diagnostics.h"
#include "base/error.h"
#include "base/storage.h"
#include "fs/overlay/kept.h"
#include "fs/overlay/state.h"

namespace escrow::fs {
namespace {

using Discarded = OverlayWriter::Discarded;
using Others = OverlayWriter::Others;

std::string discarded_frame(const OverlayState& state, Discarded discarded) {
  if (discarded != Discarded::renew) return "";
  return checkpoint_frame(
      {std::string(kDiscarded), Time::now(), state.store.next(), state.lender.has_value()});
}

// The frames of a journal with the state `next`, and with the checkpoints that stay.
std::string frames_with(const OverlayState& state, const Update& next, Discarded discarded, Others others,
                        const CommitRecord* commit = nullptr) {
  std::string_view last_rewind;
  for (const CheckpointRecord& checkpoint : state.journal.checkpoints()) {
    if (commit != nullptr && checkpoint.undoes_rewind) last_rewind = checkpoint.name;
  }
  const auto stays = [&](const CheckpointRecord& checkpoint) {
    if (checkpoint.name == kDiscarded) return discarded != Discarded::forget;
    if (others == Others::forget_automatic) return !checkpoint.automatic;
    return others == Others::keep || checkpoint.name == last_rewind;
  };
  std::string frames;
  if (discarded == Discarded::renew || std::ranges::any_of(state.journal.checkpoints(), stays)) {
    const History history(state.journal.prefix().bytes() + discarded_frame(state, discarded),
                          state.journal.path());
    // A running command waits meanwhile, so it is left to a later compaction unless a checkpoint goes.
    const bool all_stay = state.lender && std::ranges::all_of(history.summary().checkpoints, stays);
    frames = all_stay ? history.without_present() : history.compacted(stays, false);
    if (commit != nullptr && (commit->is_undo || !commit->paths.empty())) frames += commit_frame(*commit);
  }
  if (state.store.frozen_below() != kNoContent) frames += freeze_frame(state.store.frozen_below());
  return frames + (next.empty() ? restart_frame(0) : state_frame(next));
}

}  // namespace

OverlayWriter::OverlayWriter(Overlay& overlay, Rewrite rewrite)
    : overlay_(overlay),
      rewrite_(rewrite),
      directory_(LockedState(overlay)->directory),
      store_(LockedState(overlay)->store) {}

OverlayWriter::~OverlayWriter() {
  resume();
}

void OverlayWriter::resume() {
  if (paused_ != nullptr) std::exchange(paused_, nullptr)->resume(rewrite_);
}

void OverlayWriter::confirm_journal() {
  const LockedState state(overlay_);
  if (!state->lender || paused_ != nullptr) return;
  state->lender->pause(false);
  state->lender->resume(rewrite_);
}

void OverlayWriter::pause() {
  const LockedState state(overlay_);
  if (!state->lender || paused_ != nullptr) return;
  state->store.reserve_below(state->lender->pause(false));
  paused_ = &*state->lender;
  if (state->journal.is_outdated()) state->tree = state->read_journal();
}

void OverlayWriter::sync_directory() const {
  LockedState(overlay_)->sync_place();
}

std::string OverlayWriter::next_journal(const Update& next, Others others) {
  pause();
  const LockedState state(overlay_);
  // What an undo stages again may be shared with a fork, even if a purge has since forgotten that.
  if (commit_.is_undo) for_each_content(next, [&](ContentId id) { state->store.freeze_below(id + 1); });
  return sealed_file(frames_with(*state, next, Discarded::keep, others, &commit_));
}

void OverlayWriter::reload() {
  pause();
  const LockedState state(overlay_);
  state->tree = state->read_journal();
}

void OverlayWriter::amend(const Update& update) {
  pause();
  const LockedState state(overlay_);
  if (!update.empty()) state->record(update);
  check(storage::sync_data(state->journal.file()), "cannot sync {}", state->journal.path().str());
}

void OverlayWriter::replace(const Update& next, Discarded discarded, Others others) {
  pause();
  const LockedState state(overlay_);
  state->journal.replace_with(frames_with(*state, next, discarded, others));
  state->tree = state->read_journal();
}

void OverlayWriter::clear(Discarded discarded) {
  pause();
  const LockedState state(overlay_);
  if (discarded == Discarded::forget) {
    state->journal.clear();
  } else {
    std::string frames = discarded_frame(*state, discarded) + restart_frame(0);
    for (const CheckpointRecord& other : state->journal.checkpoints()) {
      if (other.name != kDiscarded) frames += forget_frame(other.name);
    }
    state->journal.append(frames);
    state->sync();
    try {
      state->journal.replace_with(frames_with(*state, {}, Discarded::keep, Others::forget));
    } catch (const Error& error) {
      diagnose("the journal stays as long as it is: {}", error.what());
    }
  }
  state->tree = state->read_journal();
}

OverlayWriter::Saved OverlayWriter::save_before_rewind(bool stage_only) {
  pause();
  const LockedState state(overlay_);
  const HistorySummary& summary = state->journal.summary();
  for (const PlacedCheckpoint& each : summary.checkpoints) {
    if (each.position != summary.restored || each.automatic || each.name == kDiscarded ||
        (each.stage_only && !stage_only)) {
      continue;
    }
    CheckpointRecord again = each;
    again.undoes_rewind = true;
    state->journal.append(checkpoint_frame(again));
    return {again.name, false};
  }
  return {state->add_checkpoint({.stage_only = stage_only, .undoes_rewind = true}), true};
}

CheckpointRecord OverlayWriter::checkpoint(std::string_view name) const {
  return LockedState(overlay_)->checkpoint(name);
}

std::vector<CommitRecord> OverlayWriter::commits_since(std::string_view checkpoint) const {
  const LockedState state(overlay_);
  const uint64_t position = state->checkpoint(checkpoint).position;
  return History(state->journal.prefix().bytes(), journal_path()).commits_after(position);
}

std::set<AbsolutePath> OverlayWriter::origins_of_renames(Others others) const {
  const LockedState state(overlay_);
  const auto may_stay = [&](const CheckpointRecord& each) {
    return others != Others::forget || each.name == kDiscarded || each.undoes_rewind;
  };
  if (std::ranges::none_of(state->journal.checkpoints(), may_stay)) return {};
  return History(state->journal.prefix().bytes(), journal_path()).origins_of_renames();
}

bool OverlayWriter::has_checkpoint_since(Time time) const {
  const LockedState state(overlay_);
  return std::ranges::any_of(state->journal.checkpoints(),
                             [&](const auto& each) { return each.time > time; });
}

void OverlayWriter::share_contents() {
  const LockedState state(overlay_);
  if (!state->lender) {
    state->store.freeze_below(state->store.next());
    state->journal.append(freeze_frame(state->store.frozen_below()));
  }
  // A server writes that record when it lends the overlay, unless its disk is full.
  if (state->journal.summary().frozen_below < state->store.frozen_below())
    throw system_failure(ENOSPC, "cannot write " + journal_path().str());
  check(storage::sync_data(state->journal.file()), "cannot sync {}", journal_path().str());
}

void OverlayWriter::return_to(std::string_view checkpoint) {
  pause();
  const LockedState state(overlay_);
  const PlacedCheckpoint target = state->checkpoint(checkpoint);
  state->journal.append(restart_frame(target.position));
  state->tree = state->read_journal();
  // A discard after a run saves the kept files just before, so those that it dropped are saved nowhere.
  if (target.name != kDiscarded || target.has_unsaved_kept) forget_kept(*state);
  state->sync();
}

void OverlayWriter::remove_unused_contents(std::unordered_set<ContentId> spared) {
  const auto spare = [&](const Update& update) {
    for_each_content(update, [&](ContentId id) { spared.insert(id); });
  };
  std::optional<Journal::Prefix> journal;
  std::vector<std::shared_ptr<const Tree>> snapshots;
  bool has_too_many = false;
  ContentId first_later = kNoContent;
  {
    const LockedState state(overlay_);
    if (state->lender) return;
    for (const auto& [id, node] : state->tree.nodes()) spared.insert(node->content());
    for (const auto& [path, base] : state->tree.bases()) spared.insert(base.content);
    spared.insert(state->unfinished_copies.begin(), state->unfinished_copies.end());
    for (const auto& snapshot : state->snapshots) snapshots.push_back(snapshot.lock());
    if (!state->journal.checkpoints().empty()) journal = state->journal.prefix();
    has_too_many = has_too_many_checkpoints(state->journal.checkpoints());
    state->superseded = 0;
    first_later = state->mount ? state->store.next() : ContentId{UINT64_MAX};
  }
  for (const std::shared_ptr<const Tree>& snapshot : snapshots) {
    if (snapshot) spare(snapshot->as_update());
  }

  std::vector<ContentId> unused = store_.list();
  std::erase_if(unused, [&](ContentId id) { return id >= first_later || spared.contains(id); });
  if (journal && (has_too_many || !unused.empty() || journal->extent.end > kHistoryBounds.journal_bytes)) {
    const Thinning thinning = plan_thinning(History(journal->bytes(), journal_path()), store_, unused);
    std::erase_if(unused, [&](ContentId id) { return thinning.needed.contains(id); });
    if (!thinning.dropped.empty()) {
      {
        const LockedState state(overlay_);
        forget_checkpoints(*state, thinning.dropped);
        journal = state->journal.prefix();
      }
      // Or a power cut could bring the checkpoints back, without their contents.
      check(storage::sync_data(journal->file.get()), "cannot sync {}", journal_path().str());
    }
  }
  for (const ContentId id : unused) store_.remove_unused(id);
  const LockedState state(overlay_);
  for (const ContentId id : unused) state->quota.forget(id);
}

}  // namespace escrow::fs
