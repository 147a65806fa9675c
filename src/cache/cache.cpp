#include "cache/cache.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <vector>

#include "cache/root.hpp"

namespace jagreduce::detail::cache {
namespace {

namespace fs = std::filesystem;

constexpr const char* kSeal = "seal";
constexpr size_t kNameLength = 32;
// An entry that was looked up within this time may be about to be opened, so it is not evicted.
constexpr std::chrono::seconds kInUse{60};

// Returns a hash that tells keys apart and detects damaged files. It is not cryptographic: file
// permissions are what keep other users out.
std::string checksum(std::string text) {
  const size_t first = std::hash<std::string>()(text);
  const size_t second = std::hash<std::string>()(text += '+');
  std::string digits(kNameLength, '0');
  static_cast<void>(std::snprintf(digits.data(), kNameLength + 1, "%016zx%016zx", first, second));
  return digits;
}

// Returns the sorted paths of a folder and of everything in it.
std::vector<path> paths_in(const path& folder) {
  std::vector<path> paths(fs::recursive_directory_iterator(folder), {});
  paths.push_back(folder);
  std::ranges::sort(paths);
  return paths;
}

std::string seal_of(const path& folder) {
  std::string parts;
  for (const path& own : paths_in(folder)) {
    if (fs::is_regular_file(own) && own != folder / kSeal)
      parts += own.lexically_relative(folder).string() + checksum(contents_of(own));
  }
  return checksum(parts);
}

bool is_sound(const path& folder) {
  try {
    return fs::is_directory(folder) &&
           std::ranges::all_of(paths_in(folder), [](const path& own) { return is_private(own); }) &&
           contents_of(folder / kSeal) == seal_of(folder);
  } catch (const fs::filesystem_error&) {
    return false;
  }
}

// An exclusive lock on an entry, between processes. The first two hex digits of the entry's name
// choose one of 256 lock files, which are never removed.
class Lock {
 public:
  Lock(const path& folder, bool waits) {
    const path file = folder.parent_path() / (folder.filename().string().substr(0, 2) + ".lock");
    file_ = open(file.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (file_ < 0) throw_errno("cannot open", file);
    while (!(is_held = flock(file_, LOCK_EX | (waits ? 0 : LOCK_NB)) == 0) && errno == EINTR) {
    }
    if (is_held || !waits) return;
    close(file_);
    throw_errno("cannot lock", file);
  }
  // Unlock explicitly: if another thread has forked meanwhile, the child shares the descriptor, and
  // closing it would not release the lock.
  ~Lock() {
    flock(file_, LOCK_UN);
    close(file_);
  }
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;

  bool is_held = false;

 private:
  int file_;
};

// Builds an entry under a temporary name and then renames it, so that no reader sees half of one.
void build_entry(const path& folder, const std::function<void(const path&)>& build) {
  const path partial = folder.string() + ".partial";
  fs::remove_all(folder);
  fs::remove_all(partial);  // A process that was killed may have left it.
  make_private_folder(partial);
  try {
    build(partial);
    write_file(partial / kSeal, seal_of(partial));
    for (const path& own : paths_in(partial)) fs::permissions(own, fs::perms::owner_all);
    fs::rename(partial, folder);
  } catch (...) {
    std::error_code ignored;
    fs::remove_all(partial, ignored);
    throw;
  }
}

uintmax_t most_bytes() {
  const char* given = std::getenv("JAGREDUCE_CACHE_BYTES");
  return given != nullptr ? std::strtoull(given, nullptr, 10) : uintmax_t{1} << 30;
}

// Evicts the least recently used entries until the cache fits its size limit. Files that are not
// named like entries are left alone.
void trim(const path& root) {
  std::vector<std::tuple<fs::file_time_type, uintmax_t, path>> found;
  uintmax_t total = 0;
  for (const path& folder : fs::directory_iterator(root)) {
    const std::string name = (folder.extension() == ".partial" ? folder.stem() : folder.filename());
    if (name.size() != kNameLength || name.find_first_not_of("0123456789abcdef") != name.npos)
      continue;
    try {
      uintmax_t bytes = 0;
      for (const path& own : paths_in(folder))
        bytes += fs::is_regular_file(own) ? fs::file_size(own) : 0;
      found.emplace_back(fs::last_write_time(folder), bytes, folder);
      total += bytes;
    } catch (const fs::filesystem_error&) {
      continue;  // Another process is removing it.
    }
  }
  std::ranges::sort(found);
  for (const auto& [used, bytes, folder] : found) {
    if (total <= most_bytes() || used > fs::file_time_type::clock::now() - kInUse) return;
    if (const Lock lock(folder, false); lock.is_held) {
      fs::remove_all(folder);
      total -= bytes;
    }
  }
}

}  // namespace

Entry entry(std::string_view key, const std::function<void(const path&)>& build) {
  Entry found = root();
  found.folder /= checksum(std::string(key));
  if (!is_sound(found.folder)) {
    if (const Lock lock(found.folder, true); !is_sound(found.folder))
      build_entry(found.folder, build);
    trim(found.folder.parent_path());
  }
  std::error_code ignored;  // The cache may be read-only.
  fs::last_write_time(found.folder, fs::file_time_type::clock::now(), ignored);
  return found;
}

std::string contents_of(const path& file) {
  const std::ifstream in(file, std::ios::binary);
  if (!in) throw_errno("cannot read", file);
  std::ostringstream contents;
  contents << in.rdbuf();
  return contents.str();
}

void write_file(const path& file, std::string_view contents) {
  if (!(std::ofstream(file, std::ios::binary) << contents << std::flush))
    throw_errno("cannot write", file);
}

}  // namespace jagreduce::detail::cache
