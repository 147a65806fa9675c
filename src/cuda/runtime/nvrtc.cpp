#include "cuda/runtime/nvrtc.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "cache/cache.hpp"
#include "core/failure.hpp"
#include "cuda/runtime/headers.hpp"

namespace jagreduce::detail::cuda::runtime {
namespace {

using std::filesystem::path;

constexpr int kOldestCuda = 12;

// NVRTC's options. The first four fix the floating-point behaviour, and so the bits of the results.
constexpr const char* kOptions[] = {"--fmad=false",     "--ftz=false",       "--prec-div=true",
                                    "--prec-sqrt=true", "--std=c++20",       "--device-int128",
                                    "-default-device",  "--disable-warnings"};

std::mutex mutex;
std::vector<path> package_folders;

// Returns the folders that may hold NVRTC of one major release. The empty path makes dlopen try the
// libraries that are already loaded, and its default search path.
std::vector<path> folders_for(int major) {
  std::vector<path> folders{""};
  for (const path& packages : package_folders) {
    folders.insert(folders.end(), {packages / "nvidia" / ("cu" + std::to_string(major)) / "lib",
                                   packages / "nvidia/cuda_nvrtc/lib", packages / "torch/lib"});
  }
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"}) {
    if (const char* root = std::getenv(variable); root != nullptr && *root == '/')
      folders.insert(folders.end(), {path(root) / "lib64", path(root) / "lib"});
  }
  folders.emplace_back("/usr/local/cuda/lib64");
  return folders;
}

// An opened NVRTC library. Its functions are looked up by name and called without nvrtc.h, which
// may be absent when building with pip's or conda's nvcc.
class Nvrtc {
 public:
  explicit Nvrtc(void* handle) : handle_(handle) {
    Dl_info found{};
    dladdr(dlsym(handle, "nvrtcVersion"), &found);
    file = found.dli_fname;
    int major = 0;
    int minor = 0;
    call("nvrtcVersion", &major, &minor);
    release = std::to_string(major) + "." + std::to_string(minor);
    // Preload the builtins library. NVRTC opens it by file name alone, which fails if its folder is
    // not on the loader's search path.
    dlopen((file.parent_path() / ("libnvrtc-builtins.so." + release)).c_str(), RTLD_LAZY);
  }

  template <class... Arguments>
  int try_call(const char* name, Arguments... arguments) const {
    return reinterpret_cast<int (*)(Arguments...)>(dlsym(handle_, name))(arguments...);
  }
  template <class... Arguments>
  void call(const char* name, Arguments... arguments) const {
    if (const int code = try_call(name, arguments...))
      throw Failure(JAGREDUCE_CUDA_FAILED,
                    name + (" has failed with code " + std::to_string(code)));
  }

  // Returns the output of a pair of NVRTC functions, such as nvrtcGetPTXSize and nvrtcGetPTX.
  std::string text(const std::string& getter, void* program) const {
    size_t size = 0;
    call((getter + "Size").c_str(), program, &size);
    std::string found(size, '\0');
    call(getter.c_str(), program, found.data());
    return found;
  }

  path file;
  std::string release;

 private:
  void* handle_;
};

// Finds and opens NVRTC, trying major releases from `cuda_major` down. Newer releases are not
// tried, because the driver could not run their code.
const Nvrtc& nvrtc_for(int cuda_major) {
  static std::map<int, Nvrtc> opened;
  const std::scoped_lock lock(mutex);
  if (const auto known = opened.find(cuda_major); known != opened.end()) return known->second;
  const char* chosen = std::getenv("JAGREDUCE_NVRTC");
  std::vector<path> files;
  for (int major = cuda_major; chosen == nullptr && major >= kOldestCuda; --major) {
    for (const path& folder : folders_for(major))
      files.push_back(folder / ("libnvrtc.so." + std::to_string(major)));
  }
  if (chosen != nullptr) files.emplace_back(chosen);
  for (const path& file : files) {
    void* handle = dlopen(file.c_str(), RTLD_LAZY);
    if (handle != nullptr && dlsym(handle, "nvrtcVersion") != nullptr)
      return opened.try_emplace(cuda_major, handle).first->second;
  }
  const std::string package =
      cuda_major > kOldestCuda ? "nvidia-cuda-nvrtc" : "nvidia-cuda-nvrtc-cu12";
  throw Failure(JAGREDUCE_CUDA_UNAVAILABLE,
                "NVRTC was not found" +
                    (chosen != nullptr ? std::string(" at JAGREDUCE_NVRTC") : std::string()) +
                    ", and expressions and loaded specs need it on a GPU; run pip install " +
                    package + ", or set JAGREDUCE_NVRTC to the path of libnvrtc.so");
}

// The newest architecture that NVRTC knows and that is not newer than the card's.
int nearest_architecture(const Nvrtc& nvrtc, int wanted) {
  int count = 0;
  nvrtc.call("nvrtcGetNumSupportedArchs", &count);
  std::vector<int> known(count);
  nvrtc.call("nvrtcGetSupportedArchs", known.data());
  std::erase_if(known, [=](int own) { return own > wanted; });
  if (!known.empty()) return std::ranges::max(known);
  throw Failure(JAGREDUCE_CUDA_UNAVAILABLE,
                "NVRTC " + nvrtc.release + " cannot compile for architecture " +
                    std::to_string(wanted) +
                    "; install nvidia-cuda-nvrtc-cu12, and set JAGREDUCE_NVRTC to its library");
}

Compiled compile(const std::string& text, const std::string& kernel, const Target& target) {
  const Nvrtc& nvrtc = nvrtc_for(target.cuda_major);
  std::vector<const char*> names{"cmath", "cstdint", "cstring", "stdint.h", "type_traits"};
  std::vector<const char*> texts(names.size(), "#include \"cuda/runtime/standard.cuh\"\n");
  for (const Header& header : kHeaders) {
    names.push_back(header.name);
    texts.push_back(header.text);
  }
  void* program = nullptr;
  nvrtc.call("nvrtcCreateProgram", &program, text.c_str(), "jagreduce.cu",
             static_cast<int>(names.size()), texts.data(), names.data());
  const auto destroy = [&](void** own) { nvrtc.try_call("nvrtcDestroyProgram", own); };
  const std::unique_ptr<void*, decltype(destroy)> owner(&program, destroy);
  nvrtc.call("nvrtcAddNameExpression", program, kernel.c_str());

  const int nearest = nearest_architecture(nvrtc, target.architecture);
  const bool is_exact = nearest == target.architecture;
  const std::string architecture =
      (is_exact ? "-arch=sm_" : "-arch=compute_") + std::to_string(nearest);
  std::vector<const char*> options(std::begin(kOptions), std::end(kOptions));
  options.push_back(architecture.c_str());
  if (nvrtc.try_call("nvrtcCompileProgram", program, static_cast<int>(options.size()),
                     options.data()) != 0) {
    throw Failure(JAGREDUCE_CUDA_FAILED, "NVRTC " + nvrtc.release +
                                             " cannot compile a kernel; please report this: " +
                                             nvrtc.text("nvrtcGetProgramLog", program));
  }
  const char* symbol = nullptr;
  nvrtc.call("nvrtcGetLoweredName", program, kernel.c_str(), &symbol);
  return {symbol, nvrtc.text(is_exact ? "nvrtcGetCUBIN" : "nvrtcGetPTX", program)};
}

}  // namespace

Compiled compiled(const Source& source, const Target& target) {
  const std::string text = source.text + "\nusing namespace jagreduce::detail;\n";
  // The key omits NVRTC's version. Every release gives the same result bits, so a cached kernel can
  // be used without opening NVRTC at all.
  std::string key = std::to_string(target.architecture) + " " + std::to_string(target.cuda_major);
  for (const char* option : kOptions) key += option;
  key.append(kDigestOfHeaders).append(source.kernel).append(text);
  std::optional<Compiled> made;
  try {
    const cache::Entry entry = cache::entry(key, [&](const path& folder) {
      cache::write_file(folder / "source.cu", text);
      made = compile(text, source.kernel, target);
      cache::write_file(folder / "symbol", made->symbol);
      cache::write_file(folder / "image", made->image);
    });
    return {cache::contents_of(entry.folder / "symbol"),
            cache::contents_of(entry.folder / "image")};
  } catch (const std::filesystem::filesystem_error&) {
    // Do without the cache. A worker on a computing grid, for example, may have no writable folder.
    return made ? *made : compile(text, source.kernel, target);
  }
}

void look_among_packages(const std::string& folder) {
  const std::scoped_lock lock(mutex);
  package_folders.emplace_back(folder);
}

std::string describe_nvrtc(int cuda_major) {
  try {
    const Nvrtc& nvrtc = nvrtc_for(cuda_major);
    return "NVRTC: " + nvrtc.release + ", at " + nvrtc.file.string();
  } catch (const Failure& failure) {
    return failure.what();
  }
}

}  // namespace jagreduce::detail::cuda::runtime
