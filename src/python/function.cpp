// Binds the public functions as C++ callables, and `apply` and `apply_arrow`, which the Python
// adapters for other libraries call.
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "c_api/deferred.h"
#include "core/products.hpp"
#include "python/call.hpp"

namespace jagreduce::python {
namespace {

// The kind of value that a keyword takes: a number or string, an array, or an index array such as
// `offsets`. A keyword that only Python can interpret, such as `dtype`, has no role.
enum Role : int { kPlain, kArray, kIndex };

// The base of `Function` in _calls/function.py.
struct Function {
  std::string name;
  uintptr_t table;
  std::vector<std::string> inputs;  // the positional arguments
  nb::dict roles;
};

// Adds the array arguments to a call. They must all have the Python type of the first. Unless that
// is NumPy's, `lend` is the Python function that describes one as a Column.
struct Arrays {
  nb::handle type;
  nb::object lend{};
  std::vector<nb::object> lent{};

  bool add(Call& call, const char* name, nb::handle array) {
    if (!array.type().is(type)) return false;
    if (!lend.is_valid()) return call.add_plain(name, array);
    if (lent.emplace_back(lend(array)).is_none()) return false;
    call.add(name, lent.back());
    return true;
  }
};

bool has_index(const Function& function, PyObject* keywords) {
  PyObject* name = nullptr;
  PyObject* value = nullptr;
  for (Py_ssize_t place = 0;
       keywords != nullptr && PyDict_Next(keywords, &place, &name, &value) != 0;) {
    PyObject* role = PyDict_GetItem(function.roles.ptr(), name);
    if (role != nullptr && PyLong_AsLong(role) == kIndex && value != Py_None) return true;
  }
  return false;
}

// Adds all arguments to the call. Returns false unless each is an array that can be read in place,
// a plain number or a string.
bool add_arguments(const Function& function, PyObject* arguments, PyObject* keywords,
                   Arrays& arrays, Call& call) {
  for (Py_ssize_t k = 0; const std::string& name : function.inputs) {
    if (!arrays.add(call, name.c_str(), PyTuple_GetItem(arguments, k++))) return false;
  }
  PyObject* name = nullptr;
  PyObject* value = nullptr;
  for (Py_ssize_t place = 0; PyDict_Next(keywords, &place, &name, &value) != 0;) {
    PyObject* role = PyDict_GetItem(function.roles.ptr(), name);
    if (role == nullptr) return false;
    const char* text = nb::cast<const char*>(nb::handle(name));
    const bool is_added = PyLong_AsLong(role) == kPlain
                              ? !is_plain_numpy(value) && call.add_plain(text, value)
                              : value == Py_None || arrays.add(call, text, value);
    if (!is_added) return false;
  }
  return true;
}

// The fast path, for flat arrays of one library with an index. Returns the result, or a null object
// if the call needs one of the Python adapters.
nb::object call_on_arrays(nb::handle self, PyObject* arguments, PyObject* keywords) {
  const Function& function = *nb::inst_ptr<Function>(self);
  if (PyTuple_Size(arguments) != std::ssize(function.inputs) || !has_index(function, keywords))
    return {};
  const nb::handle first = PyTuple_GetItem(arguments, 0);
  Arrays arrays{first.type()};
  Call call(function.name.c_str(), function.table);
  const nb::object place = is_plain_numpy(first) ? nb::object() : self.attr("_place")(first);
  if (place.is_valid() && place.is_none()) return {};
  if (place.is_valid()) {
    arrays.lend = place[0];
    call.place(PyTuple_GetItem(place.ptr(), 1), PyTuple_GetItem(place.ptr(), 2));
  }
  if (!add_arguments(function, arguments, keywords, arrays, call)) return {};
  call.add_integer("_nulls", JAGREDUCE_IDENTITIES);
  const nb::list trees = call.apply();
  nb::object result = trees[0];
  return trees.size() == 1 && !nb::isinstance<nb::tuple>(result)
             ? result
             : self.attr("_assembled")(trees, first);
}

nb::object call_function(nb::handle self, PyObject* arguments, PyObject* keywords) {
  nb::object result = call_on_arrays(self, arguments, keywords);
  return result.is_valid()
             ? result
             : nb::steal(PyObject_Call(self.attr("_adapted").ptr(), arguments, keywords));
}

// The tp_call slot of Function. It bypasses nanobind's keyword dispatch, which would take as long
// as a small call itself.
PyObject* call_slot(PyObject* self, PyObject* arguments, PyObject* keywords) noexcept try {
  return call_function(self, arguments, keywords).release().ptr();
} catch (nb::python_error& error) {
  error.restore();
  return nullptr;
} catch (const std::bad_alloc&) {
  return PyErr_NoMemory();
} catch (const std::exception& error) {
  PyErr_SetString(PyExc_TypeError, error.what());
  return nullptr;
}

void add_all(Call& call, const nb::dict& keywords) {
  for (const auto [name, value] : keywords) call.add(nb::cast<const char*>(name), value);
}

nb::list apply(const char* function, uintptr_t table, const nb::dict& keywords, nb::handle allocate,
               nb::handle stream) {
  Call call(function, table);
  call.place(allocate, stream);
  add_all(call, keywords);
  return call.apply();
}

nb::list apply_arrow(const char* function, uintptr_t table, const nb::dict& keywords,
                     bool as_streams) {
  Call call(function, table);
  add_all(call, keywords);
  return call.apply_arrow(as_streams);
}

// Computes the dot products of core/products.hpp, with `groups` results for each entry of
// `parents`. The caller ensures that the arrays are flat and contiguous, and that their sizes
// agree.
void multiply(const Column& values, const Column& per_list, const Column& parents,
              const Column* gather, const Column* where, const Column& out,
              std::array<int64_t, 2> groups_and_span, int threads,
              std::optional<uintptr_t> stream) {
  const auto data = [](const Column* column) {
    return column != nullptr ? column->node.data : jagreduce_input{};
  };
  const auto [groups, span] = groups_and_span;
  const detail::Products products{
      .values = data(&values).data,
      .per_list = data(&per_list).data,
      .out = const_cast<void*>(data(&out).data),
      .dtype = data(&out).dtype,
      .rows = values.node.length / (groups * span),
      .lists = per_list.node.length / (groups * span),
      .count = parents.node.length,
      .groups = groups,
      .span = span,
      .parents = {data(&parents).data, data(&parents).dtype},
      .gather = {data(gather).data, data(gather).dtype},
      .where = {static_cast<const uint8_t*>(data(where).data), 0, false}};
  jagreduce_error error;
  int code = JAGREDUCE_OK;
  {
    const nb::gil_scoped_release released;
    auto* queue = reinterpret_cast<void*>(stream.value_or(0));  // NOLINT(performance-no-int-to-ptr)
    code = jagreduce_detail_multiply(&products, stream ? JAGREDUCE_CUDA : JAGREDUCE_CPU, threads,
                                     queue, &error);
  }
  check(code, error);
}

}  // namespace

void bind_calls(nb::module_& module) {
  using namespace nb::literals;
  static PyType_Slot slots[] = {{Py_tp_call, reinterpret_cast<void*>(call_slot)}, {0, nullptr}};
  nb::class_<Function>(module, "Function", nb::type_slots(slots))
      .def("__init__", [](Function* self, std::string name, uintptr_t table,
                          std::vector<std::string> inputs, nb::dict roles) {
        new (self) Function{std::move(name), table, std::move(inputs), std::move(roles)};
      });
  module.def("apply", apply, "function"_a, "table"_a, "keywords"_a, "allocate"_a = nb::none(),
             "stream"_a = nb::none());
  module.def("apply_arrow", apply_arrow);
  module.def("multiply", multiply, "values"_a, "per_list"_a, "parents"_a, "gather"_a.none(),
             "where"_a.none(), "out"_a, "groups_and_span"_a, "threads"_a, "stream"_a.none());
}

}  // namespace jagreduce::python
