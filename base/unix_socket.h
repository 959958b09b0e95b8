#pragma once

#include <sys/types.h>

#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "base/fd.h"
#include "base/path.h"

// Unix stream sockets. Their paths may have any length.
namespace escrow {

// Replaces whatever is at `path`.
Fd listen_at(const AbsolutePath& path);

// `flags` may be SOCK_NONBLOCK.
Fd connect_to(const AbsolutePath& path, int flags = 0);

std::pair<Fd, Fd> make_socket_pair();

// Sends all of `bytes`, with up to 32 descriptors attached to the first. Returns false and sets errno if it
// fails. Raises no SIGPIPE.
bool send_with_fds(int socket, std::string_view bytes, std::span<const Fd> fds);

// Fills `buffer` as recv(2) with MSG_WAITALL does, and appends the descriptors that came with the bytes.
// Fails with EMFILE if there was no room for them.
ssize_t receive_with_fds(int socket, std::span<char> buffer, std::vector<Fd>& fds);

}  // namespace escrow
