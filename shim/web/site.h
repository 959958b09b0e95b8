#pragma once

#include <memory>
#include <span>

#include "review/answers.h"
#include "review/history/activity.h"
#include "shim/web/server.h"

namespace escrow::web {

// What each address of the review page means. It holds the session's lock only while it changes something.
class Site {
 public:
  explicit Site(const session::Session& session);

  // A failure becomes a response with its message: 409 for a stale review.
  Response answer(const Request& request);

 private:
  using Path = std::span<const std::string_view>;

  Response get(Path path);
  Response post(Path path, std::string_view body);
  const review::Item& item(std::string_view id) const;

  const session::Session session_;
  std::unique_ptr<review::Snapshot> snapshot_;
  review::Activity activity_;
};

}  // namespace escrow::web
