// Puts generated files on disk without harming anything else there.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace jagreduce::codegen {

// Text by path, which is relative to the output folder.
using Files = std::map<std::string, std::string>;

// What must change for a folder to hold exactly some generated files.
class Update {
 public:
  // Gives each file its "generated" notice, and adds the manifest that lets a later update tell
  // its own files from others. Throws if a file in the way is not a generated one.
  Update(const std::filesystem::path& folder, const Files& files);

  // One more file, outside the folder and its manifest.
  void add(const std::filesystem::path& path, const std::string& text);

  [[nodiscard]] std::vector<std::filesystem::path> stale() const;

  // Writes every new text beside its place first, so that a failure changes nothing.
  void apply() const;

 private:
  std::map<std::filesystem::path, std::string> writes_;
  std::vector<std::filesystem::path> removals_;
};

}  // namespace jagreduce::codegen
