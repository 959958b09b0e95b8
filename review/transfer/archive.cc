#include "review/transfer/archive.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include <algorithm>
#include <ctime>
#include <exception>
#include <utility>

#include "base/digest.h"
#include "base/error.h"
#include "base/file.h"
#include "base/handle.h"
#include "base/late_library.h"
#include "base/storage.h"
#include "base/text.h"

namespace escrow::review {
namespace {

constexpr size_t kArchiveBlock = 256 << 10;
constexpr int kLargestWindowLog = 27;

// libarchive brings libxml2 and ICU along. It does not do the compression, since its zstd has no checksum.
ESCROW_LATE(find_in<kLibarchive>, archive_entry_filetype);
ESCROW_LATE(find_in<kLibarchive>, archive_entry_free);
ESCROW_LATE(find_in<kLibarchive>, archive_entry_hardlink);
ESCROW_LATE(find_in<kLibarchive>, archive_entry_new);
ESCROW_LATE(find_in<kLibarchive>, archive_entry_pathname);
ESCROW_LATE(find_in<kLibarchive>, archive_entry_set_mode);
ESCROW_LATE(find_in<kLibarchive>, archive_entry_set_mtime);
ESCROW_LATE(find_in<kLibarchive>, archive_entry_set_pathname);
ESCROW_LATE(find_in<kLibarchive>, archive_entry_set_size);
ESCROW_LATE(find_in<kLibarchive>, archive_entry_size);
ESCROW_LATE(find_in<kLibarchive>, archive_error_string);
ESCROW_LATE(find_in<kLibarchive>, archive_free);
ESCROW_LATE(find_in<kLibarchive>, archive_read_data_block);
ESCROW_LATE(find_in<kLibarchive>, archive_read_new);
ESCROW_LATE(find_in<kLibarchive>, archive_read_next_header);
ESCROW_LATE(find_in<kLibarchive>, archive_read_open);
ESCROW_LATE(find_in<kLibarchive>, archive_read_support_format_tar);
ESCROW_LATE(find_in<kLibarchive>, archive_write_close);
ESCROW_LATE(find_in<kLibarchive>, archive_write_data);
ESCROW_LATE(find_in<kLibarchive>, archive_write_header);
ESCROW_LATE(find_in<kLibarchive>, archive_write_new);
ESCROW_LATE(find_in<kLibarchive>, archive_write_open);
ESCROW_LATE(find_in<kLibarchive>, archive_write_set_bytes_in_last_block);
ESCROW_LATE(find_in<kLibarchive>, archive_write_set_bytes_per_block);
ESCROW_LATE(find_in<kLibarchive>, archive_write_set_format_gnutar);

// libarchive, and the exception that one of its callbacks could not throw through it.
struct Tar {
  explicit Tar(archive* made) : handle(made) {
    if (made == nullptr) throw std::bad_alloc();
  }

  la_ssize_t guarded(const auto& callback) noexcept {
    try {
      return static_cast<la_ssize_t>(callback());
    } catch (...) {
      failure = std::current_exception();
      return ARCHIVE_FATAL;
    }
  }

  void require(la_ssize_t result, std::string_view complaint) const {
    if (failure) std::rethrow_exception(failure);
    if (result >= ARCHIVE_OK) return;
    const char* const reason = archive_error_string(handle.get());
    fail("{}: {}", complaint, reason != nullptr ? reason : "libarchive gives no reason");
  }

  std::exception_ptr failure;
  Handle<archive, archive_free> handle;
};

}  // namespace

bool starts_like_archive(std::string_view bytes) {
  return bytes.starts_with("\x28\xb5\x2f\xfd");
}

struct ArchiveWriter::State {
  void compress(std::string_view bytes, ZSTD_EndDirective directive) {
    ZSTD_inBuffer input = {bytes.data(), bytes.size(), 0};
    for (size_t left = 1; directive == ZSTD_e_end ? left > 0 : input.pos < input.size;) {
      ZSTD_outBuffer output = {packed.data(), packed.size(), 0};
      left = ZSTD_compressStream2(compressor.get(), &output, &input, directive);
      if (ZSTD_isError(left) != 0) fail("cannot compress {}: {}", name, ZSTD_getErrorName(left));
      write_all(file, std::string_view(packed).substr(0, output.pos), name);
      written += output.pos;
    }
  }

  void begin(const std::string& member, uint64_t size) {
    archive_entry_set_pathname(entry.get(), member.c_str());
    archive_entry_set_size(entry.get(), static_cast<la_int64_t>(size));
    tar.require(archive_write_header(tar.handle.get(), entry.get()), name);
  }

  void write(std::string_view bytes) const {
    tar.require(archive_write_data(tar.handle.get(), bytes.data(), bytes.size()), name);
  }

  int file = -1;
  std::string name;
  uint64_t written = 0;
  bool is_abandoned = false;
  std::string packed = std::string(kArchiveBlock, '\0');
  Handle<ZSTD_CCtx, ZSTD_freeCCtx> compressor{ZSTD_createCCtx()};
  Handle<archive_entry, archive_entry_free> entry{archive_entry_new()};
  Tar tar{archive_write_new()};  // last, since freeing it calls back
};

ArchiveWriter::ArchiveWriter(int file, std::string name) : state_(std::make_unique<State>()) {
  state_->file = file;
  state_->name = std::move(name);
  if (!state_->compressor || !state_->entry) throw std::bad_alloc();
  ZSTD_CCtx_setParameter(state_->compressor.get(), ZSTD_c_checksumFlag, 1);
  ZSTD_CCtx_setParameter(state_->compressor.get(), ZSTD_c_nbWorkers, 1);  // a library without threads refuses
  archive_entry_set_mode(state_->entry.get(), S_IFREG | 0644);
  archive_entry_set_mtime(state_->entry.get(), std::time(nullptr), 0);

  const auto take = [](archive*, void* data, const void* bytes, size_t size) {
    State& state = *static_cast<State*>(data);
    return state.tar.guarded([&] {
      if (!state.is_abandoned) state.compress({static_cast<const char*>(bytes), size}, ZSTD_e_continue);
      return size;
    });
  };
  archive* const tar = state_->tar.handle.get();
  state_->tar.require(archive_write_set_format_gnutar(tar), state_->name);
  archive_write_set_bytes_per_block(tar, kArchiveBlock);
  archive_write_set_bytes_in_last_block(tar, 1);
  state_->tar.require(archive_write_open(tar, state_.get(), nullptr, take, nullptr), state_->name);
}

ArchiveWriter::~ArchiveWriter() {
  state_->is_abandoned = true;
}

void ArchiveWriter::add(const std::string& name, std::string_view bytes) {
  state_->begin(name, bytes.size());
  for (size_t done = 0; done < bytes.size(); done += kArchiveBlock)
    state_->write(bytes.substr(done, kArchiveBlock));
}

void ArchiveWriter::add(const std::string& name, int file, uint64_t size) {
  state_->begin(name, size);
  for (uint64_t done = 0; done < size;) {
    const std::string piece =
        read_at(file, static_cast<off_t>(done), std::min<uint64_t>(kArchiveBlock, size - done), name);
    if (piece.empty()) fail("a file shrank while it was exported; try again");
    state_->write(piece);
    done += piece.size();
  }
}

uint64_t ArchiveWriter::finish() {
  state_->tar.require(archive_write_close(state_->tar.handle.get()), state_->name);
  state_->compress("", ZSTD_e_end);
  return state_->written;
}

struct ArchiveReader::State {
  // Fills `plain` with some more. Returns 0 at the end of the file.
  size_t decompress() {
    ZSTD_outBuffer output = {plain.data(), plain.size(), 0};
    while (output.pos == 0) {
      if (input.pos == input.size && !has_more && !refill()) return 0;
      const size_t left = ZSTD_decompressStream(decompressor.get(), &output, &input);
      if (ZSTD_isError(left) != 0 && unpacked == 0 && !starts_like_archive(packed))
        fail("it is not an export of escrow's");
      if (ZSTD_isError(left) != 0) fail("it is damaged: {}", ZSTD_getErrorName(left));
      is_between_frames = left == 0;
      has_more = output.pos == output.size && !is_between_frames;
    }
    unpacked += output.pos;
    require_room(unpacked);
    return output.pos;
  }

  size_t read_into(std::string& buffer) const {
    return check(uninterrupted([&] { return ::read(file, buffer.data(), buffer.size()); }),
                 "it cannot be read");
  }

  bool refill() {
    const size_t count = read_into(packed);
    if (count == 0 && !is_between_frames) fail("it is {}", position == 0 ? "empty" : "cut short");
    position += count;
    input = {packed.data(), count, 0};
    return count > 0;
  }

  void require_room(uint64_t size) const {
    if (size > max_size) throw Error(fmt::format("it unpacks to more than {}", byte_size(max_size)), EFBIG);
  }

  int file = -1;
  Fd spooled;
  uint64_t max_size = 0;
  uint64_t position = 0;
  uint64_t unpacked = 0;
  uint64_t declared = 0;  // the sum of the members' sizes
  bool is_between_frames = false;
  bool has_more = false;  // the decompressor may hold output back
  Member member;
  std::string packed = std::string(kArchiveBlock, '\0');
  std::string plain = std::string(kArchiveBlock, '\0');
  ZSTD_inBuffer input = {};
  Handle<ZSTD_DCtx, ZSTD_freeDCtx> decompressor{ZSTD_createDCtx()};
  Tar tar{archive_read_new()};
};

ArchiveReader::ArchiveReader(int file, uint64_t max_size) : state_(std::make_unique<State>()) {
  state_->file = file;
  state_->max_size = std::min<uint64_t>(max_size, INT64_MAX);
  if (!state_->decompressor) throw std::bad_alloc();
  ZSTD_DCtx_setParameter(state_->decompressor.get(), ZSTD_d_windowLogMax, kLargestWindowLog);
  const auto give = [](archive*, void* data, const void** bytes) {
    State& state = *static_cast<State*>(data);
    *bytes = state.plain.data();
    return state.tar.guarded([&] { return state.decompress(); });
  };
  // None of libarchive's other formats and filters is switched on.
  archive* const tar = state_->tar.handle.get();
  state_->tar.require(archive_read_support_format_tar(tar), "it cannot be read");
  state_->tar.require(archive_read_open(tar, state_.get(), nullptr, give, nullptr),
                      "it is not an export of escrow's");
}

ArchiveReader::~ArchiveReader() = default;

void ArchiveReader::spool(const AbsolutePath& directory) {
  if (struct stat status = {}; ::fstat(state_->file, &status) == 0 && S_ISREG(status.st_mode)) return;
  const AbsolutePath path = directory / fmt::format(".import-{}", hex(random_bytes(4)));
  Fd copy = open_file(path, O_RDWR | O_CREAT | O_EXCL);
  check(storage::remove(path), "cannot remove {}", path.str());
  std::string buffer(kArchiveBlock, '\0');
  for (uint64_t size = 0;;) {
    const size_t count = state_->read_into(buffer);
    if (count == 0) break;
    size += count;
    state_->require_room(size);
    write_all(copy.get(), std::string_view(buffer).substr(0, count), path.str());
  }
  check(::lseek(copy.get(), 0, SEEK_SET), "cannot read {}", path.str());
  state_->file = copy.get();
  state_->spooled = std::move(copy);
}

std::optional<ArchiveReader::Member> ArchiveReader::next() {
  archive_entry* entry = nullptr;
  const int result = archive_read_next_header(state_->tar.handle.get(), &entry);
  state_->tar.require(result, "it is damaged");
  if (result == ARCHIVE_EOF) {
    while (state_->decompress() > 0) {  // up to the checksum
    }
    return std::nullopt;
  }
  constexpr size_t kLongestName = 200;
  const char* const name = archive_entry_pathname(entry);
  const la_int64_t size = archive_entry_size(entry);
  state_->member = {std::string(std::string_view(name != nullptr ? name : "").substr(0, kLongestName)),
                    static_cast<uint64_t>(size)};
  if (archive_entry_filetype(entry) != S_IFREG || archive_entry_hardlink(entry) != nullptr || size < 0)
    fail("its member '{}' is not a plain file", state_->member.name);
  state_->declared += state_->member.size;
  state_->require_room(state_->declared);
  return state_->member;
}

void ArchiveReader::read(const std::function<void(std::string_view)>& take) {
  for (uint64_t done = 0; done < state_->member.size;) {
    const void* bytes = nullptr;
    size_t size = 0;
    la_int64_t offset = 0;
    const int result = archive_read_data_block(state_->tar.handle.get(), &bytes, &size, &offset);
    state_->tar.require(result, "it is damaged");
    if (result == ARCHIVE_EOF || std::cmp_not_equal(offset, done) || size > state_->member.size - done)
      fail("its member '{}' is not a plain file", state_->member.name);
    take({static_cast<const char*>(bytes), size});
    done += size;
  }
}

std::string ArchiveReader::read(uint64_t limit) {
  if (state_->member.size > limit)
    fail("its member '{}' is larger than {}", state_->member.name, byte_size(limit));
  std::string bytes;
  read([&](std::string_view piece) { bytes += piece; });
  return bytes;
}

uint64_t ArchiveReader::position() const {
  return state_->position;
}

}  // namespace escrow::review
