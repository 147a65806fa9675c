// jagreduce._core: the C interface, for the Python package. _core.pyi has the signatures.
#include <nanobind/stl/complex.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <jagreduce/detail/dtype.hpp>

#include <algorithm>
#include <array>
#include <span>
#include <tuple>
#include <vector>

#include "c_api/deferred.h"
#include "python/bindings.hpp"

namespace jagreduce::python {
namespace {

void check(int code, const jagreduce_error& error) {
  if (code != JAGREDUCE_OK) raise(code, error.message, error.position, error.value);
}

// `table` is the address of a jagreduce_kernel_table, or 0 for the built-in kernels.
Kernel find_kernel(uintptr_t table, const char* reduction, int values, int result, int nan) {
  Kernel found{};
  jagreduce_error error;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const auto own = reinterpret_cast<jagreduce_kernel_table>(table);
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

// For each reduction of a user's table that has an extension, the name of that.
nb::dict extensions_in(uintptr_t table) {
  nb::dict extensions;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const auto kernel_at = reinterpret_cast<jagreduce_kernel_table>(table);
  for (int64_t k = 0; const jagreduce_kernel* kernel = kernel_at(k); ++k) {
    const jagreduce_kernel_info& info = *jagreduce_describe(kernel);
    if (info.extends != nullptr) extensions[info.extends] = info.reduction;
  }
  return extensions;
}

nb::list dtype_names() {
  nb::list names;
  for (int dtype = 1; const char* name = jagreduce_dtype_name(dtype); ++dtype) names.append(name);
  return names;
}

// A Python int within 64 bits, a float or a complex.
jagreduce_scalar scalar_of(nb::handle number) {
  if (nb::isinstance<nb::int_>(number)) {
    if (int64_t narrow = 0; nb::try_cast(number, narrow)) return {narrow, 0, 0, 0, JAGREDUCE_INT64};
    return {0, nb::cast<uint64_t>(number), 0, 0, JAGREDUCE_UINT64};
  }
  if (nb::isinstance<nb::float_>(number))
    return {0, 0, nb::cast<double>(number), 0, JAGREDUCE_FLOAT64};
  const auto complex = nb::cast<std::complex<double>>(number);
  return {0, 0, complex.real(), complex.imag(), JAGREDUCE_COMPLEX128};
}

// Takes a call's device memory from a Python function, which returns a View. The caller's arrays
// free themselves, so nothing is released.
struct Allocations {
  nb::handle allocate;
  std::optional<nb::python_error> failure{};

  static void* take(void* context, int64_t bytes, void* /*stream*/) {
    auto& self = *static_cast<Allocations*>(context);
    const nb::gil_scoped_acquire held;
    try {
      return nb::cast<const View&>(self.allocate(bytes)).data;
    } catch (nb::python_error& error) {
      self.failure.emplace(std::move(error));
      return nullptr;
    }
  }
};

// A jagreduce_call that is filled in piece by piece, and keeps its arrays alive.
class Call {
 public:
  Call(const Kernel& kernel, bool global_positions) : kernel_(kernel) {
    call_.struct_size = sizeof(call_);
    call_.positions = global_positions ? JAGREDUCE_GLOBAL : JAGREDUCE_LOCAL;
    owners_.reserve(8);
  }

  void set_index(int kind, const View& first, const View* stops, int64_t length) {
    call_.index_kind = kind;
    call_.index = input(first);
    if (stops != nullptr) call_.stops = input(*stops);
    call_.length = length;
  }

  void set_where(const View& where, std::optional<int64_t> bit_offset) {
    call_.where = input(where);
    call_.where_is_bitmap = bit_offset ? 1 : 0;
    call_.where_bit_offset = bit_offset.value_or(0);
  }

  // For a kernel that reads no values.
  void set_value_count(int64_t count) {
    call_.values = {nullptr, count, kernel_.info().values_dtype};
  }

  // `position` is that of a slot of the kernel.
  void set_array(int position, const View& view) {
    const jagreduce_slot* slots = kernel_.info().slots;
    if (position == 0) {
      call_.values = input(view);
      call_.rows = view.rows;
    } else if (slots[position].kind != JAGREDUCE_OUTPUT) {
      const bool is_input = slots[position].kind == JAGREDUCE_INPUT;
      argument_at(position) = {
          slots[position].name, input(view), {}, {}, is_input ? view.rows : jagreduce_rows{}};
    } else if (slots[position - 1].kind != JAGREDUCE_OUTPUT) {
      call_.out = output(view);
    } else {
      argument_at(position).output = output(view);
    }
  }

  void set_number(int position, nb::handle number) {
    argument_at(position).number = scalar_of(number);
  }

  // These stay in host memory on any device. A kernel has at most one such slot.
  void set_several(int position, std::vector<double> numbers) {
    several_ = std::move(numbers);
    argument_at(position).array = {several_.data(), std::ssize(several_), JAGREDUCE_FLOAT64};
  }

  void set_gather(const View& view) { call_.gather = input(view); }
  void allow_any_order() { call_.any_order = 1; }
  void clear_outside() { call_.clears_outside = 1; }

  void set_across(const View* groups, const View* offsets) {
    call_.across = &across_;
    if (groups != nullptr) across_.groups = input(*groups);
    if (offsets != nullptr) across_.offsets = output(*offsets);
  }
  [[nodiscard]] int64_t results_across() const { return across_.results; }

  void set_empty(const View& view) { call_.empty = output(view); }
  void set_null(const View& view) { call_.null = output(view); }

  // The values and offsets that have been set then only state the dtypes.
  void set_chunks(const Chunks& chunks) { chunks_ = &chunks; }

  void run_on_cpu(int threads) {
    call_.threads = threads;
    jagreduce_error error;
    check(run(error), error);
  }

  void run_on_gpu(uintptr_t stream, nb::handle allocate, int64_t when) {
    Allocations allocations{allocate};
    const jagreduce_allocator allocator{Allocations::take, nullptr, &allocations};
    call_.device = JAGREDUCE_CUDA;
    call_.stream = reinterpret_cast<void*>(stream);  // NOLINT(performance-no-int-to-ptr)
    check_ = static_cast<Check>(when);
    call_.allocator = &allocator;
    jagreduce_error error;
    const int code = run(error);
    call_.allocator = nullptr;
    if (!allocations.failure) return check(code, error);
    if (!allocations.failure->matches(PyExc_Exception)) throw std::move(*allocations.failure);
    nb::raise_from(*allocations.failure, PyExc_MemoryError, "%s", error.message);
  }

 private:
  // A slot that is set again keeps its argument.
  jagreduce_argument& argument_at(int position) {
    const char* name = kernel_.info().slots[position].name;
    const auto found = std::ranges::find(arguments_, name, &jagreduce_argument::name);
    return found != arguments_.end()
               ? *found
               : arguments_.emplace_back(jagreduce_argument{name, {}, {}, {}, {}});
  }

  jagreduce_input input(const View& view) {
    owners_.push_back(view.owner);
    return {view.data, view.elements(), view.dtype};
  }

  jagreduce_output output(const View& view) {
    if (!view.writable) throw nb::value_error("out is read-only");
    owners_.push_back(view.owner);
    return {view.data, view.elements(), view.dtype};
  }

  int run(jagreduce_error& error) {
    call_.arguments = arguments_.data();
    call_.argument_count = std::ssize(arguments_);
    const nb::gil_scoped_release released;
    return chunks_ != nullptr ? run_on_chunks(error)
                              : run_checked(kernel_.kernel, call_, check_, error);
  }

  // Each chunk's results follow those of the one before.
  int run_on_chunks(jagreduce_error& error) {
    std::vector<jagreduce_output*> outputs{&call_.out, &call_.empty, &call_.null};
    for (jagreduce_argument& argument : arguments_) outputs.push_back(&argument.output);
    std::erase_if(outputs, [](const jagreduce_output* output) { return output->data == nullptr; });
    const auto size_of = [](int dtype) { return int64_t{detail::facts(dtype).size}; };
    for (const Chunk& chunk : chunks_->each) {
      const auto& [lists, values] = std::tie(chunk.lists, chunk.values);
      call_.length = lists.length;
      call_.index.data = lists.data + lists.first * size_of(call_.index.dtype);
      call_.index.length = lists.length + 1;
      call_.values.data = values.data + values.first * size_of(call_.values.dtype);
      call_.values.length = values.length;
      const bool has_nulls = values.validity != nullptr;
      const jagreduce_input bitmap{values.validity, (values.first + values.length + 7) / 8,
                                   JAGREDUCE_UINT8};
      call_.where = has_nulls ? bitmap : jagreduce_input{};
      call_.where_is_bitmap = has_nulls ? 1 : 0;
      call_.where_bit_offset = has_nulls ? values.first : 0;
      for (jagreduce_output* output : outputs) output->length = lists.length;
      if (const int code = jagreduce_run(kernel_.kernel, &call_, &error); code != JAGREDUCE_OK)
        return code;
      for (jagreduce_output* output : outputs)
        output->data = static_cast<char*>(output->data) + lists.length * size_of(output->dtype);
    }
    return JAGREDUCE_OK;
  }

  Kernel kernel_;
  jagreduce_call call_{};
  Check check_ = Check::kOwnNow;
  jagreduce_across across_{};
  const Chunks* chunks_ = nullptr;
  std::vector<double> several_;
  std::vector<jagreduce_argument> arguments_;
  std::vector<std::shared_ptr<void>> owners_;
};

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
           [](Kernel* self, uintptr_t table, const char* reduction, int values, int result,
              bool propagate) {
             new (self) Kernel(find_kernel(table, reduction, values, result, propagate ? 1 : 0));
           })
      .def_prop_ro("name", [](const Kernel& kernel) { return kernel.info().name; })
      .def_prop_ro("slots", slots_of)
      .def_prop_ro("flags", [](const Kernel& kernel) { return kernel.info().flags; });
  nb::class_<Call>(module, "Call")
      .def(nb::init<const Kernel&, bool>())
      .def("set_index", &Call::set_index, "kind"_a, "first"_a, "stops"_a.none(), "length"_a)
      .def("set_where", &Call::set_where, "where"_a, "bit_offset"_a.none())
      .def("set_value_count", &Call::set_value_count)
      .def("set_array", &Call::set_array)
      .def("set_number", &Call::set_number)
      .def("set_several", &Call::set_several)
      .def("clear_outside", &Call::clear_outside)
      .def("set_gather", &Call::set_gather)
      .def("set_chunks", &Call::set_chunks, nb::keep_alive<1, 2>())
      .def("allow_any_order", &Call::allow_any_order)
      .def("set_across", &Call::set_across, "groups"_a.none(), "offsets"_a.none())
      .def_prop_ro("results_across", &Call::results_across)
      .def("set_empty", &Call::set_empty)
      .def("set_null", &Call::set_null)
      .def("run_on_cpu", &Call::run_on_cpu)
      .def("run_on_gpu", &Call::run_on_gpu);
  module.def("dtype_names", dtype_names);
  module.def("extensions", extensions_in);
  module.def("promote", jagreduce_promote);
  module.def("raise_deferred_error", [] {
    jagreduce_error error;
    check(jagreduce_detail_deferred_error(nullptr, &error), error);
  });
  module.def("doctor", doctor);
  module.def("version", jagreduce_version);
}

}  // namespace

int run_checked(const jagreduce_kernel* kernel, jagreduce_call& call, Check check,
                jagreduce_error& error) {
  if (call.device == JAGREDUCE_CUDA && (check == Check::kLater || check == Check::kNow)) {
    if (const int code = jagreduce_detail_deferred_error(call.stream, &error)) return code;
  }
  call.discard_status = check == Check::kNever ? 1 : 0;
  const bool defers = check == Check::kRecord || check == Check::kLater;
  return (defers ? jagreduce_detail_run_deferred : jagreduce_run)(kernel, &call, &error);
}

void raise(int code, const char* message, int64_t position, int64_t value) {
  const nb::object exception = nb::module_::import_("jagreduce._errors")
                                   .attr("exception_for")(code, message, position, value);
  PyErr_SetObject(exception.type().ptr(), exception.ptr());
  throw nb::python_error();
}

}  // namespace jagreduce::python

NB_MODULE(_core, module) {             // NOLINT(performance-unnecessary-value-param)
  nanobind::set_leak_warnings(false);  // the library never prints
  jagreduce::python::bind_views(module);
  jagreduce::python::bind_arrow(module);
  jagreduce::python::bind_driver(module);
  jagreduce::python::bind_calls(module);
  jagreduce::python::bind_xla(module);
}
