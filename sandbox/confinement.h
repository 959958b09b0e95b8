#pragma once

// These act on the calling process and all that it starts, and cannot be undone.
namespace escrow::sandbox {

// Sets no_new_privs, and refuses the system calls that reach past the namespaces or that development
// never needs. Mounts and nested user namespaces stay possible: agents sandbox their own commands.
void filter_system_calls();

// Drops every capability over the sandbox itself, such as those to mount or to change the network.
// Root keeps the ones that make it root over its own files and processes.
void drop_capabilities();

// Makes fork and clone fail once the sandbox has `most` tasks besides escrow's own. The kernel counts by user
// namespace, nested ones included. A lower limit that is in force stays.
void limit_processes(unsigned most);

}  // namespace escrow::sandbox
