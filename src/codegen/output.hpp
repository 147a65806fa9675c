// Puts generated files on disk without harming anything else there.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace jagreduce::codegen {

// The text of each file, by its path relative to the output folder.
using Files = std::map<std::string, std::string>;

// The writes and removals that bring a folder's generated files up to date.
class Update {
 public:
  // Gives each file its "generated" notice, and adds the manifest that lets a later update tell
  // its own files from others. Throws if a file in the way is not a generated one.
  Update(const std::filesystem::path& folder, const Files& files);

  // Adds one more file, which may be outside the folder and is not listed in the manifest.
  void add(const std::filesystem::path& path, const std::string& text);

  [[nodiscard]] std::vector<std::filesystem::path> stale() const;

  // Makes the changes. All files are first written under temporary names and then renamed, so that
  // a failed write changes nothing.
  void apply() const;

 private:
  std::map<std::filesystem::path, std::string> writes_;
  std::vector<std::filesystem::path> removals_;
};

}  // namespace jagreduce::codegen
