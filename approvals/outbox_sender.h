#pragma once

#include <list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "approvals/outbox.h"
#include "audit/sink.h"
#include "netproxy/log/request_ids.h"
#include "rules/policy.h"
#include "secrets/credentials.h"

namespace escrow::approvals {

// Carries out the person's decisions on held requests, and logs them. The caller holds the session's lock.
class OutboxSender {
 public:
  // What a request is sent with.
  struct Means {
    const rules::NetPolicy& policy;
    const secrets::Credentials& credentials;
  };

  // Without the means of a run, each request's own are read from their sources. With them, calls about
  // different requests may overlap, once `request_ids` has been called.
  OutboxSender(const session::Session& session, audit::Sink& log, std::optional<Means> of_run = std::nullopt)
      : session_(session), outbox_(session), log_(log), of_run_(std::move(of_run)) {}

  // Outside a run, they go on from the last run's.
  netproxy::RequestIds& request_ids();

  // Reads the credentials that `send` will need, or throws.
  void prepare(std::string_view id);

  // Returns the server's answer as one line. Throws, saying what state the request is left in, unless the
  // server has accepted it. `run_ended` is as for `netproxy::deliver`.
  std::string send(std::string_view id, int run_ended = -1);

  void edit(std::string_view id, std::string_view body);
  void drop(std::string_view id);

 private:
  struct Stored {
    std::vector<rules::Setting> settings;
    rules::Policy policy;
    secrets::Credentials credentials;
  };

  Means means_for(const Entry& entry);

  const session::Session session_;
  const Outbox outbox_;
  audit::Sink& log_;
  const std::optional<Means> of_run_;
  std::list<Stored> stored_;
  std::optional<netproxy::RequestIds> request_ids_;
};

// Those of a run's settings that sending `request` will need. They hold no credential.
std::vector<rules::Setting> settings_to_send(const netproxy::BufferedRequest& request,
                                             const std::vector<rules::Setting>& layers,
                                             const secrets::Credentials& credentials);

// Gives a request a body that is not compressed.
void set_body(Pending& pending, std::string body);

}  // namespace escrow::approvals
