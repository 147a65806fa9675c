#include "cache/root.hpp"

#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <cstring>

namespace jagreduce::detail::cache {
namespace {

namespace fs = std::filesystem;

struct User {
  User() {
    passwd* result = nullptr;
    exists =
        getpwuid_r(geteuid(), &entry, room.data(), room.size(), &result) == 0 && result != nullptr;
  }

  std::array<char, 4096> room{};
  passwd entry{};
  bool exists;
};

// Whether this is the user's private group, with no other members. Many systems give each user such
// a group, and let it write to their files.
bool is_own_group(gid_t number) {
  const User user;
  std::array<char, 4096> room{};
  group own{};
  group* found = nullptr;
  if (!user.exists || getgrgid_r(number, &own, room.data(), room.size(), &found) != 0 ||
      found == nullptr || user.entry.pw_gid != number)
    return false;
  bool is_alone = std::strcmp(own.gr_name, user.entry.pw_name) == 0;
  for (char** member = own.gr_mem; *member != nullptr; ++member)
    is_alone &= std::strcmp(*member, user.entry.pw_name) == 0;
  return is_alone;
}

std::string variable(const char* name, const std::string& fallback) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : fallback;
}

path chosen_root() {
  std::string chosen =
      variable("JAGREDUCE_CACHE_DIR", variable("XDG_CACHE_HOME", "~/.cache") + "/jagreduce");
  if (chosen == "~" || chosen.starts_with("~/")) {
    const User user;
    chosen.replace(0, 1, variable("HOME", user.exists ? user.entry.pw_dir : "/"));
  }
  const path root = fs::weakly_canonical(fs::absolute(chosen));
  return root.has_filename() ? root : root.parent_path();
}

// A temporary folder that is removed when the process that made it exits, but not when a forked
// child does.
struct TemporaryFolder {
  TemporaryFolder() {
    if (mkdtemp(name.data()) == nullptr) throw_errno("cannot make", name);
  }
  ~TemporaryFolder() {
    std::error_code ignored;
    if (getpid() == owner) fs::remove_all(name, ignored);
  }

  std::string name = fs::temp_directory_path() / "jagreduce-XXXXXX";
  pid_t owner = getpid();
};

}  // namespace

Entry root() {
  const path root = chosen_root();
  for (path folder; const path& part : root) {
    if (!fs::exists(folder /= part)) make_private_folder(folder);
    if (is_private(folder, folder != root)) continue;
    static const TemporaryFolder kTemporary;
    return {kTemporary.name, folder};
  }
  return {root, {}};
}

bool is_private(const path& file, bool may_be_sticky) {
  struct stat status {};
  if (lstat(file.c_str(), &status) != 0 || (status.st_uid != 0 && status.st_uid != geteuid()))
    return false;
  if (may_be_sticky && (status.st_mode & S_ISVTX) != 0) return true;
  return (status.st_mode & S_IWOTH) == 0 &&
         ((status.st_mode & S_IWGRP) == 0 || is_own_group(status.st_gid));
}

void make_private_folder(const path& folder) {
  if (mkdir(folder.c_str(), S_IRWXU) != 0 && errno != EEXIST) throw_errno("cannot make", folder);
}

void throw_errno(const char* what, const path& file) {
  throw fs::filesystem_error(what, file, {errno, std::generic_category()});
}

}  // namespace jagreduce::detail::cache
