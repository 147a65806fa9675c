// Binds the cache of compiled code, and the functions that locate and run NVRTC.
#include "c_api/compiling.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/pair.h>

#include "python/bindings.hpp"

namespace jagreduce::python {
namespace {

using std::filesystem::path;

// The GIL is released, because the call may wait for another thread that is building the entry.
std::pair<path, path> cache_entry(const char* key, nb::handle build) {
  struct Context {
    nb::handle build;
    std::optional<nb::python_error> failure{};
    std::pair<path, path> found{};
  } context{build};
  const auto fill = [](void* given, const char* folder) {
    auto& own = *static_cast<Context*>(given);
    const nb::gil_scoped_acquire held;
    try {
      own.build(path(folder));
    } catch (nb::python_error& error) {
      own.failure.emplace(std::move(error));
    }
    return !own.failure;
  };
  const auto receive = [](void* given, const char* folder, const char* shared) {
    static_cast<Context*>(given)->found = {folder, shared};
  };
  jagreduce_error error;
  std::optional<nb::gil_scoped_release> released(std::in_place);
  const int code = jagreduce_detail_cache_entry(key, fill, receive, &context, &error);
  released.reset();
  if (context.failure) throw std::move(*context.failure);
  if (code == JAGREDUCE_OK) return context.found;
  PyErr_SetString(PyExc_OSError, error.message);
  throw nb::python_error();
}

}  // namespace

void bind_compiling(nb::module_& module) {
  module.def("cache_entry", cache_entry);
  module.def("look_among_packages",
             [](const path& folder) { jagreduce_detail_look_among_packages(folder.c_str()); });
  module.def("compile_for_gpu", [](const Kernel& kernel, int architecture) {
    jagreduce_error error;
    check(jagreduce_detail_compile_for_gpu(kernel.kernel, architecture, &error), error);
  });
}

}  // namespace jagreduce::python
