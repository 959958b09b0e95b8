#pragma once

#include <memory>
#include <span>

#include "review/history/activity.h"
#include "review/review.h"
#include "shim/web/server.h"

namespace escrow::web {

// The routes of the review page. It holds the session's lock only while it changes something.
class Site {
 public:
  Site(const session::Session& session, session::Observer& observer);

  // A failure becomes a response with its message: 409 for a stale review.
  Response answer(const Request& request);

 private:
  using Path = std::span<const std::string_view>;

  Response get(Path path);
  Response post(Path path, std::string_view body);
  const review::Item& item(std::string_view id) const;

  const session::Session session_;
  session::Observer& observer_;
  std::unique_ptr<review::ReadOnlyReview> current_;  // what the page last fetched
  review::Activity activity_;
};

}  // namespace escrow::web
