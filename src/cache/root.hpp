// Where the cache is, and who can write to it.
#pragma once

#include "cache/cache.hpp"

namespace jagreduce::detail::cache {

// Returns the top folder of the cache, and creates it if it does not exist.
Entry root();

// Whether only this user and root can change a file. In a sticky folder, such as /tmp, others can
// add files but cannot replace ours.
bool is_private(const path& file, bool may_be_sticky = false);

void make_private_folder(const path& folder);

// Throws a filesystem_error for the system call that has just failed.
[[noreturn]] void throw_errno(const char* what, const path& file);

}  // namespace jagreduce::detail::cache
