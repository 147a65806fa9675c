// jagreduce._core: the C interface, for the Python package. _core.pyi has the signatures.
#include <nanobind/stl/complex.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>

#include <array>

#include "python/bindings.hpp"

namespace jagreduce::python {
namespace {

struct Kernel {
  const jagreduce_kernel* kernel;
  [[nodiscard]] const jagreduce_kernel_info& info() const { return *jagreduce_describe(kernel); }
};

void check(int code, const jagreduce_error& error) {
  if (code == JAGREDUCE_OK) return;
  const nb::object exception =
      nb::module_::import_("jagreduce._errors")
          .attr("exception_for")(code, error.message, error.position, error.value);
  PyErr_SetObject(exception.type().ptr(), exception.ptr());
  throw nb::python_error();
}

Kernel find_kernel(const char* reduction, int values_dtype, int result_dtype, int nan) {
  Kernel found{};
  jagreduce_error error;
  check(jagreduce_find_kernel(reduction, values_dtype, result_dtype, nan, &found.kernel, &error),
        error);
  return found;
}

int64_t scratch_bytes(const Kernel& kernel, int64_t values, int64_t lists) {
  int64_t bytes = 0;
  jagreduce_error error;
  check(jagreduce_scratch_bytes(kernel.kernel, values, lists, &bytes, &error), error);
  return bytes;
}

// A Python int within 64 bits, a float or a complex.
jagreduce_scalar scalar_of(nb::handle number) {
  if (number.is_none()) return {};
  if (nb::isinstance<nb::int_>(number)) {
    if (int64_t narrow = 0; nb::try_cast(number, narrow)) return {narrow, 0, 0, 0, JAGREDUCE_INT64};
    return {0, nb::cast<uint64_t>(number), 0, 0, JAGREDUCE_UINT64};
  }
  if (nb::isinstance<nb::float_>(number))
    return {0, 0, nb::cast<double>(number), 0, JAGREDUCE_FLOAT64};
  const auto complex = nb::cast<std::complex<double>>(number);
  return {0, 0, complex.real(), complex.imag(), JAGREDUCE_COMPLEX128};
}

// `out` decides the device. Without values, `value_count` says how many there are.
void run(const Kernel& kernel, const View* values, int64_t value_count, int index_kind,
         const View& index, const View* stops, int64_t length, const View& out, const View* second,
         const View* empty, const View* where, std::optional<int64_t> bit_offset,
         const View* centres, nb::handle initial, int64_t power, double ddof, bool global_positions,
         int threads, uintptr_t stream, const View* scratch, bool wait) {
  const auto input = [&](const View* view, const char* name) -> jagreduce_input {
    if (view == nullptr) return {};
    if (view->on_gpu != out.on_gpu) {
      const std::string sides = view->on_gpu ? " is on the GPU, but the call is on the CPU"
                                             : " is host memory, but the call is on the GPU";
      throw nb::value_error((name + sides + "; put all arrays on one device").c_str());
    }
    return {view->data, view->length, view->dtype};
  };
  const auto output = [&](const View* view) -> jagreduce_output {
    if (view == nullptr) return {};
    if (!view->writable) throw nb::value_error("out is read-only");
    return {view->data, view->length, view->dtype};
  };
  constexpr std::array kIndexNames{"offsets", "parents", "parents", "starts"};
  jagreduce_call call{};
  call.struct_size = sizeof(call);
  call.device = out.on_gpu ? JAGREDUCE_CUDA : JAGREDUCE_CPU;
  call.values = values != nullptr
                    ? input(values, "values")
                    : jagreduce_input{nullptr, value_count, kernel.info().values_dtype};
  call.index_kind = index_kind;
  call.index = input(&index, kIndexNames.at(index_kind));
  call.stops = input(stops, "stops");
  call.length = length;
  call.out = output(&out);
  call.second = output(second);
  call.empty = output(empty);
  call.where = input(where, "where");
  call.where_is_bitmap = bit_offset ? 1 : 0;
  call.where_bit_offset = bit_offset.value_or(0);
  call.centres = input(centres, "centres");
  call.initial = scalar_of(initial);
  call.power = power;
  call.ddof = ddof;
  call.positions = global_positions ? JAGREDUCE_GLOBAL : JAGREDUCE_LOCAL;
  call.threads = threads;
  call.stream = reinterpret_cast<void*>(stream);  // NOLINT(performance-no-int-to-ptr)
  call.scratch = output(scratch).data;
  call.scratch_bytes = output(scratch).length;
  call.discard_status = wait ? 0 : 1;

  jagreduce_error error;
  int code = JAGREDUCE_OK;
  {
    const nb::gil_scoped_release released;
    code = jagreduce_run(kernel.kernel, &call, &error);
  }
  check(code, error);
}

std::pair<bool, std::string> doctor(bool needs_gpu) {
  std::array<char, 8192> report{};
  const int code = jagreduce_doctor(needs_gpu ? JAGREDUCE_CUDA : JAGREDUCE_CPU, report.data(),
                                    report.size(), nullptr);
  return {code == JAGREDUCE_OK, report.data()};
}

void bind_calls(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<Kernel>(module, "Kernel")
      .def("__init__",
           [](Kernel* self, const char* reduction, int values, int result, int nan) {
             new (self) Kernel(find_kernel(reduction, values, result, nan));
           })
      .def_prop_ro("result_dtype", [](const Kernel& kernel) { return kernel.info().result_dtype; })
      .def_prop_ro("second_dtype", [](const Kernel& kernel) { return kernel.info().second_dtype; })
      .def_prop_ro("flags", [](const Kernel& kernel) { return kernel.info().flags; })
      .def("scratch_bytes", scratch_bytes);
  module.def("run", run, "kernel"_a, "values"_a.none(), "value_count"_a, "index_kind"_a, "index"_a,
             "stops"_a.none(), "length"_a, "out"_a, "second"_a.none(), "empty"_a.none(),
             "where"_a.none(), "bit_offset"_a.none(), "centres"_a.none(), "initial"_a.none(),
             "power"_a, "ddof"_a, "global_positions"_a, "threads"_a, "stream"_a, "scratch"_a.none(),
             "wait"_a);
  module.def("doctor", doctor);
  module.def("version", jagreduce_version);
}

}  // namespace
}  // namespace jagreduce::python

NB_MODULE(_core, module) {             // NOLINT(performance-unnecessary-value-param)
  nanobind::set_leak_warnings(false);  // the library never prints
  jagreduce::python::bind_views(module);
  jagreduce::python::bind_arrow(module);
  jagreduce::python::bind_calls(module);
}
