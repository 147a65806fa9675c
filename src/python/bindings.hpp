// The parts of the extension module jagreduce._core.
#pragma once

#include <jagreduce/jagreduce.h>
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <memory>

namespace jagreduce::python {

namespace nb = nanobind;

// A contiguous, aligned array of one dimension, kept alive.
struct View {
  void* data;
  int64_t length;
  int dtype;
  bool writable;
  std::shared_ptr<void> owner;
};

void bind_views(nb::module_& module);
void bind_arrow(nb::module_& module);
void bind_driver(nb::module_& module);

// Throws the Python exception for a code of the C interface.
[[noreturn]] void raise(int code, const char* message, int64_t position = -1, int64_t value = 0);

}  // namespace jagreduce::python
