// The folder that keeps compiled specs and GPU kernels between runs. What it holds is run as code,
// so it is checked.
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
  // This is usually empty. Otherwise it is a folder on the cache's path that other users can write
  // to, and `folder` is then a temporary one.
  path shared;
};

// The entry for a key, which must state all that its contents depend on. If there is none, `build`
// fills an empty folder while other processes wait. This throws a filesystem_error if the cache
// cannot be written.
Entry entry(std::string_view key, const std::function<void(const path&)>& build);

std::string contents_of(const path& file);
void write_file(const path& file, std::string_view contents);

}  // namespace jagreduce::detail::cache
