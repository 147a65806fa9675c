// The parts of the extension module jagreduce._core.
#pragma once

#include <jagreduce/jagreduce.h>
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <memory>
#include <vector>

namespace jagreduce::python {

namespace nb = nanobind;

struct Kernel {
  const jagreduce_kernel* kernel;
  [[nodiscard]] const jagreduce_kernel_info& info() const { return *jagreduce_describe(kernel); }
};

// An aligned array, kept alive. It is contiguous, except that rows may have gaps between them.
struct View {
  void* data;
  int64_t length;  // of the first dimension
  int dtype;
  bool writable;
  std::shared_ptr<void> owner;
  jagreduce_rows rows{};  // zeros for one dimension

  [[nodiscard]] int64_t elements() const {
    return rows.columns == 0 || length == 0 ? length : (length - 1) * rows.stride + rows.columns;
  }
};

// One chunk of an Arrow column of lists of numbers. Each buffer has to be entered at its `first`.
struct Chunk {
  struct Level {
    const char* data;         // the offsets, or the values
    const uint8_t* validity;  // null if no entry is
    int64_t first;
    int64_t length;
  };
  Level lists;
  Level values;
  std::shared_ptr<void> owner;
};

struct Chunks {
  std::vector<Chunk> each;
  int64_t lists = 0;
};

// When a CUDA call reports a bad index. `Check` in _constants.py explains each.
enum class Check : int64_t { kNever, kRecord, kLater, kNow, kOwnNow };

// Runs a call, whose device and stream are set. It must not hold the GIL.
int run_checked(const jagreduce_kernel* kernel, jagreduce_call& call, Check check,
                jagreduce_error& error);

void bind_views(nb::module_& module);
void bind_arrow(nb::module_& module);
void bind_driver(nb::module_& module);
void bind_xla(nb::module_& module);

// Throws the Python exception for a code of the C interface.
[[noreturn]] void raise(int code, const char* message, int64_t position = -1, int64_t value = 0);

}  // namespace jagreduce::python
