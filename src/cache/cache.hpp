// The on-disk cache that keeps compiled specs and GPU kernels between runs. Its contents are run as
// code, so they are checked before use.
//
// An entry is a folder with a seal, which is a checksum of its files. It is used only if it matches
// its seal, and if no other user could have written it. Otherwise it is built again.
#pragma once

#include <filesystem>
#include <functional>
#include <string>

namespace jagreduce::detail::cache {

using std::filesystem::path;

struct Entry {
  path folder;
  // Usually empty. If other users can write to a folder on the cache's path, this is that folder,
  // and `folder` is in a temporary directory instead.
  path shared;
};

// Returns the entry for a key, which must include everything that the entry's contents depend on.
// If there is none, `build` fills an empty folder while other processes wait. This throws a
// filesystem_error if the cache cannot be written.
Entry entry(std::string_view key, const std::function<void(const path&)>& build);

std::string contents_of(const path& file);
void write_file(const path& file, std::string_view contents);

}  // namespace jagreduce::detail::cache
