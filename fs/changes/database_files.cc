#include "fs/changes/database_files.h"

#include <unistd.h>

#include <array>

#include "base/error.h"
#include "fs/overlay/host.h"

namespace escrow::fs {
namespace {

using namespace std::string_view_literals;

constexpr std::array kSidecarSuffixes = {"-wal"sv, "-journal"sv, "-shm"sv};
constexpr std::string_view kSqliteMagic = "SQLite format 3\0"sv;

bool host_has_database(const AbsolutePath& path) {
  const Fd file = open_host(path);
  std::array<char, kSqliteMagic.size()> start = {};
  return file && ::pread(file.get(), start.data(), start.size(), 0) > 0 &&
         std::string_view(start.data(), start.size()) == kSqliteMagic;
}

// The session's sidecar, where the person has written the database since the session made that file.
void check_staged_sidecar(const Differences& differences, const AbsolutePath& database, Difference& sidecar) {
  const std::optional<Stat> host = host::try_stat(database);
  const auto staged = differences.find(database);
  const bool is_newer = host && (host->changed > sidecar.after->stat.born ||
                                 (staged != differences.end() && staged->second.host_changed));
  if (is_newer && host_has_database(database))
    sidecar.contest(fmt::format("it belongs to {} as it was before you changed that", database.name()));
}

// The session's database, where the person's has a log that the session never took in.
void check_staged_database(const Differences& differences, const AbsolutePath& path, Difference& database) {
  constexpr uint64_t kSmallestPage = 512;
  if (!database.host || database.host->size == 0 || database.host->size % kSmallestPage != 0) return;
  for (const std::string_view suffix : {"-wal"sv, "-journal"sv}) {
    const AbsolutePath sidecar(path.str() + std::string(suffix));
    const auto staged = differences.find(sidecar);
    if (staged != differences.end() && !staged->second.host_changed) continue;
    if (host::try_stat(sidecar).value_or(Stat()).size > 0 && host_has_database(path))
      return database.contest(fmt::format("your {} holds changes to your version of it", sidecar.name()));
  }
}

}  // namespace

void contest_database_files(Differences& differences) {
  for (auto& [path, difference] : differences) {
    if (difference.verdict != Verdict::apply || !difference.after || !difference.after->stat.is_regular())
      continue;
    check_staged_database(differences, path, difference);
    for (const std::string_view suffix : kSidecarSuffixes) {
      if (difference.before || !path.name().ends_with(suffix) || path.name() == suffix) continue;
      const std::string_view name = path.name().substr(0, path.name().size() - suffix.size());
      if (name != "." && name != "..") check_staged_sidecar(differences, path.parent() / name, difference);
    }
  }
}

}  // namespace escrow::fs
