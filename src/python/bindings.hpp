// The parts of the extension module jagreduce._core. _core.pyi has the signatures.
#pragma once

#include <jagreduce/columns.h>
#include <nanobind/nanobind.h>

#include <optional>
#include <vector>

namespace jagreduce::python {

namespace nb = nanobind;

struct Kernel {
  const jagreduce_kernel* kernel;
  [[nodiscard]] const jagreduce_kernel_info& info() const { return *jagreduce_describe(kernel); }
};

// A node of a column, and the objects that keep its buffers and its content alive.
struct Column {
  jagreduce_column node{};
  // The nodes for an array's dimensions after the first, or for the fields of records.
  std::vector<jagreduce_column> inner{};
  // If the column describes one array, this keeps that array alive.
  nb::object array{};
  // The Columns and Python strings that `node` points into.
  std::vector<nb::object> parts{};
  bool is_writable = false;
};

// Describes a NumPy array as a Column, without copying it. Returns nullopt if the array cannot be
// read in place, or if its dtype is unsupported or user-defined (as bfloat16 is).
std::optional<Column> from_numpy(nb::handle array);
// Returns whether the object is a numpy.ndarray, and not a subclass of it.
bool is_plain_numpy(nb::handle object);
// Allocates a flat NumPy array, and returns it with its address. JAGREDUCE_NONE gives raw bytes.
std::pair<nb::object, void*> new_numpy(int dtype, int64_t count);

// Copies GPU memory to the host on `stream`, and waits until the stream has finished.
void copy_from_gpu(void* to, const void* from, int64_t bytes, void* stream);

void bind_columns(nb::module_& module);
void bind_calls(nb::module_& module);
void bind_expressions(nb::module_& module);
void bind_compiling(nb::module_& module);
void bind_driver(nb::module_& module);
void bind_xla(nb::module_& module);

// Throws the Python exception for a code of the C interface.
[[noreturn]] void raise(int code, const char* message, int64_t position = -1, int64_t value = 0);

inline void check(int code, const jagreduce_error& error) {
  if (code != JAGREDUCE_OK) raise(code, error.message, error.position, error.value);
}

// Python holds a jagreduce_kernel_table as its address, with 0 for the built-in kernels.
inline jagreduce_kernel_table table_at(uintptr_t address) {
  return reinterpret_cast<jagreduce_kernel_table>(address);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace jagreduce::python
