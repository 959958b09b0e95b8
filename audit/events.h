#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/token_counts.h"

// The events of the log, one struct for each kind. docs/log.md describes them, and encoding.cc has their
// keys. No value may hold a credential.
namespace escrow::audit {

// An event's `type`. The first six share `FileEvent`. The two predicates below rest on the order.
enum class Type {
  read,
  write,
  create,
  remove,
  rename,
  chmod,
  exec,
  dns,
  closed_port,
  connect,
  connect_start,
  request,
  request_start,
  scrub,
  usage,
  recording,
  ssh_agent,
  editor,
  login,
  approval,
  rule,
  limit,
  run,
  turn,
  step,
  exit,
  commit,
  discard,
  undo,
  checkpoint,
  rewind,
  fork,
  import,
  gap,
  unknown,  // written by a later release
};

constexpr bool is_file_event(Type type) {
  return type <= Type::chmod;
}

constexpr bool is_traffic(Type type) {
  return type >= Type::connect && type <= Type::request_start;
}

enum class Decision { allow, deny, hold };

// The process that acted.
struct Process {
  pid_t pid = 0;            // on the host; 0 if unknown
  std::string program;      // its executable's path inside the sandbox
  bool is_persons = false;  // started by `escrow exec`, and not by the agent

  // "git", for /usr/bin/git.
  std::string_view name() const { return std::string_view(program).substr(program.rfind('/') + 1); }
};

struct FileEvent {
  Type type = Type::read;
  Decision decision = Decision::allow;
  std::string path;
  std::string to;  // a rename's new path, or the file that a hard link names
  bool directory = false;
  std::optional<bool> exchange;  // of a rename; release 0.1 logged neither this nor `directory` for one
  Process process;
};

struct Exec {
  Decision decision = Decision::allow;
  std::vector<std::string> argv;
  std::string cwd;
  std::string rule;
  Process process;  // with the program that is started
  pid_t ppid = 0;
};

struct Dns {
  Decision decision = Decision::allow;
  std::string host;
  Process process;
};

// A connection to the sandbox's localhost was refused, while something listened on that port outside.
struct ClosedPort {
  std::string host = "localhost";
  uint16_t port = 0;
};

// Values of `rule` that name no rule of the policy.
inline constexpr std::string_view kUnlistedRule = "unlisted";
inline constexpr std::string_view kQuietRule = "quiet";    // telemetry that a profile denies
inline constexpr std::string_view kOutboxRule = "outbox";  // a held request that the person has released

// Why a request or a connection did not go through. docs/network.md explains each.
enum class Reason {
  none,
  address,
  budget,
  busy,
  cancelled,
  certificate,
  credential,
  declined,
  dns,
  exclusive,
  full,
  login,
  malformed,
  mismatch,
  protocol,
  proxy,
  rule,
  sensitive,
  size,
  timeout,
  tls,
  unanswered,
  unlisted,
  unreachable,
  unreadable,
  upstream,
};

// How a request or a connection ended.
struct Completion {
  uint64_t sent = 0;
  uint64_t received = 0;
  Reason reason = Reason::none;
  std::string error;
  std::string fix;  // the flag that would let it pass, with its value as a shell word

  // The value in `fix`, if its flag is `flag`.
  std::optional<std::string> fix_for(std::string_view flag) const;
};

// What requests and connections have in common. Without `completion` it is a `*_start` event, which is
// written before any byte leaves.
struct Traffic {
  Decision decision = Decision::allow;
  std::string host;
  uint16_t port = 0;
  std::string protocol;
  std::string rule;
  Process process;
  std::optional<Completion> completion;

  // "example.com", "example.com:8443" or "[2001:db8::1]:8443".
  std::string place() const;
};

struct Connection : Traffic {
  bool is_address = false;  // `host` is one, and is logged as `address`

  // The proxy parsed HTTP on it, so its requests are logged and it must not be counted again.
  bool carried_requests() const { return protocol == "https" || protocol == "http"; }
  // The client made a TLS handshake and sent no request.
  bool is_bare_tls() const { return protocol == "tls"; }
  bool is_raw_tcp() const { return protocol == "tcp"; }
  bool is_forwarded() const { return protocol == "forward"; }
};

struct Request : Traffic {
  uint64_t id = 0;
  std::string method;
  bool tls = true;
  std::string path;
  std::optional<std::string> query;
  std::vector<std::string> operations;  // such as "git:push#main"
  std::vector<std::string> secrets;     // names only
  uint64_t recording = 0;               // its number among the recordings; 0 if it has none
  uint64_t head_size = 0;               // in the start event
  int status = 0;                       // 0 if none was sent
  uint64_t input_tokens = 0;
  uint64_t output_tokens = 0;
  uint64_t replies = 0;  // how many `Usage` events give those tokens in detail
};

inline constexpr std::string_view kUnknownModel = "unknown";

// What one reply of a model says that it used.
struct Usage {
  uint64_t id = 0;  // the request's
  std::string host;
  uint16_t port = 0;
  std::string model;
  std::string tier;  // empty for the vendor's usual one
  TokenCounts tokens;
  bool is_estimate = false;  // the reply did not say
};

struct Scrub {
  enum class Direction { outbound, inbound };
  enum class Action { replace, refuse, log };

  uint64_t id = 0;  // the request's
  std::string host;
  Direction direction = Direction::outbound;
  std::string where;  // "url", "header", "body" or "message"
  std::string name;   // of the bound secret, or else of the credential's format
  bool is_bound = false;
  Action action = Action::replace;
};

// Vouches for a stretch of a file of recordings.
struct Recorded {
  uint64_t file = 0;
  uint64_t offset = 0;
  uint64_t size = 0;
  std::string hash;      // in hex
  bool is_full = false;  // the recordings have reached their cap, and this run keeps no more
};

struct SshAgent {
  enum class Operation { list, sign, change };

  Decision decision = Decision::allow;
  Operation operation = Operation::list;
  std::string key;
};

// Something of the agent's that was kept from an editor.
struct Editor {
  enum class Reason { call, login, malformed, ambiguous, size };

  Reason reason = Reason::call;
  std::string method;
  std::string path;
  std::vector<std::string> argv;
};

struct Login {
  enum class Action { refresh, saved, failed, reused };

  std::string name;
  Action action = Action::refresh;
  std::string path;
  std::string host;
  std::string error;
};

struct Approval {
  enum class Kind { ask, hold };
  enum class Action { ask, hold, edit, approve, always, deny, timeout, withdraw };

  Decision decision = Decision::hold;
  std::string id;
  Kind kind = Kind::ask;
  Action action = Action::ask;
  std::vector<std::string> argv;  // of a command; the next four are of a request or connection
  std::string host;
  uint16_t port = 0;
  std::string method;
  std::string path;
  std::vector<std::string> operations;
  std::string why;
  Process process;
};

// What `escrow allow` granted or took back. One of the four texts is set.
struct RuleAdded {
  std::string allow;
  std::string publish;
  std::string forward;
  std::string read;
  std::string hide;
  std::string scratch;
  bool revoked = false;
};

struct Limit {
  enum class Resource { time, memory, processes, disk, files, requests, upload, download, tokens, cost };

  Resource resource = Resource::time;
  uint64_t value = 0;  // milliseconds, bytes, millionths of a dollar or a count
  std::string killed;
  std::string model;  // it has no price, so the limit on cost cannot be kept
};

struct Run {
  std::vector<std::string> argv;
  std::string cwd;
  std::vector<std::string> flags;
  std::vector<std::string> dropped;  // the names of the variables that were not passed in
  uint32_t turn = 0;                 // the one that it begins; 0 without a command
  std::vector<std::string> direct;   // the folders in which reads are not logged
};

// A prompt went to a model. A run's first takes the turn that the run began.
struct Turn {
  uint32_t turn = 0;
  uint64_t id = 0;       // the request's
  uint64_t message = 0;  // on a WebSocket, which of the messages sent, from 1
  Process process;
};

struct Step {
  uint32_t turn = 0;
  uint32_t step = 0;
};

struct Exit {
  int code = 0;
  int signal = 0;
};

struct Commit {
  uint64_t changes = 0;
  std::vector<std::string> paths;  // those that the person named
  uint64_t remaining = 0;
};

struct Discard {
  uint64_t changes = 0;
  std::vector<std::string> paths;
  uint64_t remaining = 0;
  uint64_t requests = 0;
};

struct Undo {
  uint64_t changes = 0;
};

struct Checkpoint {
  std::string name;
};

struct Rewind {
  std::string name;
  std::vector<std::string> paths;  // those that the person named
};

// In the log of the session that was forked.
struct Fork {
  std::vector<std::string> sessions;
  std::string from;  // a checkpoint
};

// All earlier events came in an export, and say only what its maker wrote.
struct Import {
  std::string session;    // its name there
  std::string workspace;  // its path there
  bool has_recordings = false;
};

// The log was not whole when it was continued.
struct Gap {
  std::string error;
};

struct Unknown {};

using Event = std::variant<FileEvent, Exec, Dns, ClosedPort, Connection, Request, Usage, Scrub, Recorded,
                           SshAgent, Editor, Login, Approval, RuleAdded, Limit, Run, Turn, Step, Exit, Commit,
                           Discard, Undo, Checkpoint, Rewind, Fork, Import, Gap, Unknown>;

}  // namespace escrow::audit
