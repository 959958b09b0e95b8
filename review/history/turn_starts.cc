#include "review/history/turn_starts.h"

#include <algorithm>

namespace escrow::review {
namespace {

// A prompt is logged once it has been read, and those of so many other requests may come first.
constexpr ptrdiff_t kMostOvertakingPrompts = 64;

}  // namespace

void TurnStarts::add(const audit::Record& record) {
  if (record.type() == audit::Type::run) {
    starts_.push_back({record.seq(), record.time(), record.as<audit::Run>().turn});
  } else if (record.type() == audit::Type::turn) {
    const auto event = record.as<audit::Turn>();
    starts_.push_back({record.seq(), record.time(), event.turn, event.id, event.message});
  } else if (record.type() == audit::Type::exit) {
    starts_.push_back({record.seq(), record.time()});
  }
}

uint32_t TurnStarts::turn_before(Starts::const_iterator later) const {
  return later == starts_.begin() ? 0 : std::prev(later)->turn;
}

TurnStarts::Starts::const_iterator TurnStarts::first_after(const Contact& contact) const {
  const uint64_t seq = contact.start_seq == 0 ? contact.seq : contact.start_seq;
  return std::ranges::upper_bound(starts_, seq, {}, &Start::seq);
}

// Each run numbers its requests anew, so the search ends with the run.
TurnStarts::Starts::const_iterator TurnStarts::prompt_in(const Contact& contact,
                                                         Starts::const_iterator from) const {
  const auto to = from + std::min(starts_.end() - from, kMostOvertakingPrompts);
  const auto found = std::find_if(from, to, [&](const Start& start) {
    return start.request == 0 || start.request == contact.request()->id;
  });
  return found == to || found->request == 0 ? starts_.end() : found;
}

uint32_t TurnStarts::turn_at(uint64_t seq) const {
  return turn_before(std::ranges::upper_bound(starts_, seq, {}, &Start::seq));
}

uint32_t TurnStarts::turn_of(const Contact& contact) const {
  const auto later = first_after(contact);
  const bool is_post = contact.request() && contact.request()->method == "POST";
  const auto prompt = is_post ? prompt_in(contact, later) : starts_.end();
  return prompt == starts_.end() ? turn_before(later) : prompt->turn;
}

// The socket's own prompts are placed by their numbers, since each is logged some time after it was sent.
// Only the clock tells where the prompts of other requests fall among its messages.
uint32_t TurnStarts::turn_of_message(const Contact& socket, uint64_t message,
                                     audit::Milliseconds sent) const {
  auto later = first_after(socket);
  for (auto start = later; start != starts_.end() && start->request != 0; ++start) {
    const bool is_own = start->request == socket.request()->id;
    if (is_own && start->message == message) return start->turn;
    if (is_own && start->message > message) break;
    if (is_own || start->time <= sent) later = std::next(start);
  }
  return turn_before(later);
}

}  // namespace escrow::review
