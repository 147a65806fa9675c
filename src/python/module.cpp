// Defines the module jagreduce._core, with its queries about kernels and the build, and turns error
// codes into Python exceptions.
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>

#include <array>
#include <span>

#include "c_api/deferred.h"
#include "python/bindings.hpp"

namespace jagreduce::python {
namespace {

Kernel find_kernel(uintptr_t table, const char* reduction, int values, int result, int nan) {
  Kernel found{};
  jagreduce_error error;
  const jagreduce_kernel_table own = table_at(table);
  check(own != nullptr
            ? jagreduce_find_kernel_in(own, reduction, values, result, nan, &found.kernel, &error)
            : jagreduce_find_kernel(reduction, values, result, nan, &found.kernel, &error),
        error);
  return found;
}

nb::list slots_of(const Kernel& kernel) {
  nb::list slots;
  for (const jagreduce_slot& slot : std::span(kernel.info().slots, kernel.info().slot_count)) {
    slots.append(nb::make_tuple(slot.name, slot.kind, slot.dtype, slot.flags));
  }
  return slots;
}

// Returns one kernel of each listed reduction, by name. Any one will do as an example, because all
// kernels of a reduction have slots of the same names and kinds.
nb::dict examples_in(uintptr_t table) {
  nb::dict examples;
  const jagreduce_kernel_table kernel_at = table != 0 ? table_at(table) : jagreduce_kernel_at;
  std::string_view last;
  for (int64_t k = 0; const jagreduce_kernel* kernel = kernel_at(k); ++k) {
    const char* name = jagreduce_describe(kernel)->reduction;
    if (std::exchange(last, name) != name) examples[name] = Kernel{kernel};
  }
  return examples;
}

nb::list dtype_names() {
  nb::list names;
  for (int dtype = 1; const char* name = jagreduce_dtype_name(dtype); ++dtype) names.append(name);
  return names;
}

std::pair<bool, std::string> doctor(bool needs_gpu) {
  std::array<char, 8192> report{};
  const int code = jagreduce_doctor(needs_gpu ? JAGREDUCE_CUDA : JAGREDUCE_CPU, report.data(),
                                    report.size(), nullptr);
  return {code == JAGREDUCE_OK, report.data()};
}

void bind_kernels(nb::module_& module) {
  nb::class_<Kernel>(module, "Kernel")
      .def("__init__",
           [](Kernel* self, uintptr_t table, const char* reduction, int values, int result,
              bool propagate) {
             new (self) Kernel(find_kernel(table, reduction, values, result, propagate ? 1 : 0));
           })
      .def_prop_ro("name", [](const Kernel& kernel) { return kernel.info().name; })
      .def_prop_ro("slots", slots_of)
      .def_prop_ro("extends", [](const Kernel& kernel) { return kernel.info().extends; })
      .def_prop_ro("flags", [](const Kernel& kernel) { return kernel.info().flags; });
  module.def("dtype_names", dtype_names);
  module.def("examples", examples_in);
  module.def("promote", jagreduce_promote);
  module.def("raise_deferred_error", [] {
    jagreduce_error error;
    check(jagreduce_detail_deferred_error(nullptr, &error), error);
  });
  module.def("doctor", doctor);
  module.def("version", jagreduce_version);
}

}  // namespace

void raise(int code, const char* message, int64_t position, int64_t value) {
  const nb::object exception = nb::module_::import_("jagreduce._errors")
                                   .attr("exception_for")(code, message, position, value);
  PyErr_SetObject(exception.type().ptr(), exception.ptr());
  throw nb::python_error();
}

}  // namespace jagreduce::python

NB_MODULE(_core, module) {             // NOLINT(performance-unnecessary-value-param)
  nanobind::set_leak_warnings(false);  // the library never prints
  jagreduce::python::bind_kernels(module);
  jagreduce::python::bind_columns(module);
  jagreduce::python::bind_compiling(module);
  jagreduce::python::bind_driver(module);
  jagreduce::python::bind_calls(module);
  jagreduce::python::bind_expressions(module);
  jagreduce::python::bind_xla(module);
}
