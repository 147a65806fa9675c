// The nodes of expressions, and the call that computes them.
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <memory>

#include "python/call.hpp"

namespace jagreduce::python {
namespace {

struct Node {
  std::shared_ptr<const jagreduce_expression> expression;
};

// Converts a Python number to a scalar. An integer that needs over 64 bits becomes a float.
jagreduce_scalar number_of(nb::handle value) {
  jagreduce_scalar number{};
  const bool is_integer = PyLong_Check(value.ptr());
  if (is_integer && nb::try_cast(value, number.int64)) {
    number.dtype = JAGREDUCE_INT64;
  } else if (is_integer && nb::try_cast(value, number.uint64)) {
    number.dtype = JAGREDUCE_UINT64;
  } else {
    number = {0, 0, PyFloat_AsDouble(value.ptr()), 0, JAGREDUCE_FLOAT64};
    if (PyErr_Occurred() != nullptr) throw nb::python_error();
  }
  return number;
}

// `operands` are pairs of a name or None, and a str, a number, a NumPy array, or an object whose
// attribute `_node` is a Node.
void construct(Node* self, const char* function, const nb::list& operands) {
  static const nb::handle kNodeAttribute = PyUnicode_InternFromString("_node");
  std::vector<jagreduce_operand> given;
  given.reserve(operands.size());
  for (const nb::handle pair : operands) {
    const nb::handle name = PyTuple_GetItem(pair.ptr(), 0);
    const nb::handle value = PyTuple_GetItem(pair.ptr(), 1);
    jagreduce_operand& operand = given.emplace_back();
    if (!name.is_none()) operand.name = nb::cast<const char*>(name);
    if (nb::isinstance<nb::str>(value)) {
      operand.text = nb::cast<const char*>(value);
    } else if (PyLong_Check(value.ptr()) || PyFloat_Check(value.ptr())) {
      operand.number = number_of(value);
    } else if (const std::optional<Column> array = from_numpy(value)) {
      if (array->node.step != 0) throw nb::value_error("the array is not contiguous");
      operand.array = array->node.data;
    } else if (const nb::object node = nb::getattr(value, kNodeAttribute, nb::none());
               !node.is_none()) {
      operand.expression = nb::cast<const Node&>(node).expression.get();
    } else {
      operand.number = number_of(value);
    }
  }
  const jagreduce_expression* made = nullptr;
  jagreduce_error error;
  check(jagreduce_express(function, given.data(), std::ssize(given), &made, &error), error);
  new (self) Node{{made, jagreduce_free_expression}};
}

std::vector<const jagreduce_expression*> expressions_of(const nb::list& nodes) {
  std::vector<const jagreduce_expression*> expressions;
  for (const nb::handle node : nodes)
    expressions.push_back(nb::cast<const Node&>(node).expression.get());
  return expressions;
}

void receive(void* text, const char* given) { *static_cast<std::string*>(text) = given; }

std::string show(const Node& node) {
  std::string text;
  jagreduce_error error;
  check(jagreduce_show(node.expression.get(), receive, &text, &error), error);
  return text;
}

std::string explain(const nb::list& nodes) {
  const auto expressions = expressions_of(nodes);
  std::string text;
  jagreduce_error error;
  check(jagreduce_explain(expressions.data(), std::ssize(expressions), receive, &text, &error),
        error);
  return text;
}

nb::list compute(const nb::list& nodes, const nb::list& inputs, const nb::list& columns,
                 const std::vector<bool>& as_arrow, int threads, const char* variant,
                 nb::handle allocate, nb::handle stream) {
  if (inputs.size() != columns.size() || nodes.size() != as_arrow.size())
    throw nb::value_error("the lists differ in length");
  Call call("compute", 0);
  call.place(allocate, stream);
  for (const nb::handle column : columns) call.add("column", column);
  const auto expressions = expressions_of(nodes);
  jagreduce_computation computation{};
  computation.struct_size = sizeof(computation);
  computation.expressions = expressions.data();
  computation.expression_count = std::ssize(expressions);
  computation.threads = threads;
  computation.variant = *variant != '\0' ? variant : nullptr;
  return call.compute(computation, expressions_of(inputs), as_arrow);
}

}  // namespace

void bind_expressions(nb::module_& module) {
  nb::class_<Node>(module, "Node")
      .def("__init__", construct)
      .def("__str__", show)
      .def("depends_on",
           [](const Node& node, const Node& variable) {
             return jagreduce_depends_on(node.expression.get(), variable.expression.get());
           })
      .def_prop_ro("dtype", [](const Node& node) {
        return jagreduce_expression_dtype(node.expression.get());
      });
  module.def("explain", explain);
  using namespace nb::literals;
  module.def("compute", compute, "nodes"_a, "inputs"_a, "columns"_a, "as_arrow"_a, "threads"_a,
             "variant"_a, "allocate"_a.none(), "stream"_a.none());
}

}  // namespace jagreduce::python
