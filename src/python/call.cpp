#include "python/call.hpp"

#include <jagreduce/detail/dtype.hpp>

#include <algorithm>
#include <array>
#include <memory>

#include "arrow/abi.hpp"

namespace jagreduce::python {
namespace {

using detail::facts, detail::arrow::Owned;

// A call on fewer entries than this does not release the GIL, because it would finish before
// another thread could acquire it.
constexpr int64_t kWorthReleasingGil = 1024;
// A call returns at most four outputs, the mask of empty lists, and the offsets of groups.
constexpr int kMostResults = 6;

bool is_small(const jagreduce_column* node) {
  return node == nullptr ||
         (node->length < kWorthReleasingGil && is_small(node->content) && is_small(node->next));
}

int64_t bytes_of(int dtype, int64_t count) { return count * std::max(facts(dtype).size, 1); }

template <class Struct>
Struct* struct_in(nb::handle capsule, const char* name) {
  void* held = PyCapsule_GetPointer(capsule.ptr(), name);
  if (held == nullptr) throw nb::python_error();
  return static_cast<Struct*>(held);
}

template <class Struct>
nb::capsule capsule_of(Struct& filled, const char* name) {
  auto moved = std::make_unique<Owned<Struct>>();
  static_cast<Struct&>(*moved) = std::exchange(filled, {});
  return {static_cast<Struct*>(moved.release()), name, [](void* held) noexcept {
            delete static_cast<Owned<Struct>*>(static_cast<Struct*>(held));
          }};
}

// Searches a column and its parts for the int64 array that contains `address`. Returns null if
// there is none.
const Column* holder_of(const Column& column, const void* address) {
  const jagreduce_input& data = column.node.data;
  const auto distance =
      reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(data.data);
  if (column.array.is_valid())
    return data.dtype == JAGREDUCE_INT64 && distance < static_cast<uintptr_t>(8 * data.length)
               ? &column
               : nullptr;
  for (const nb::object& part : column.parts) {
    if (const Column* found = nb::isinstance<Column>(part)
                                  ? holder_of(nb::cast<const Column&>(part), address)
                                  : nullptr)
      return found;
  }
  return nullptr;
}

struct Results {
  Results() = default;
  Results(const Results&) = delete;
  Results& operator=(const Results&) = delete;
  ~Results() { jagreduce_free_results(first); }

  const jagreduce_column* first = nullptr;
};

nb::object part_of(nb::handle array, int64_t first, int64_t count) {
  return array[nb::slice(first, first + count)];
}

}  // namespace

Call::Call(const char* function, uintptr_t table)
    : is_min_or_max_by_(table == 0 && std::string_view(function).ends_with("_by")) {
  request_.struct_size = sizeof(request_);
  request_.function = function;
  request_.table = table_at(table);
  keywords_.reserve(6);
  blocks_.reserve(4);
}

void Call::add_integer(const char* name, int64_t integer) {
  keywords_.push_back({name, nullptr, nullptr, nullptr, {integer, 0, 0, 0, JAGREDUCE_INT64}});
}

bool Call::add_plain(const char* name, nb::handle value) {
  PyObject* object = value.ptr();
  const bool is_threads = name == std::string_view("threads");
  if (is_threads && !PyLong_CheckExact(object)) return false;
  jagreduce_keyword keyword{name, nullptr, nullptr, nullptr, {}};
  if (is_plain_numpy(value)) {
    std::optional<Column> column = from_numpy(value);
    if (!column) return false;
    keyword.column = &arrays_.emplace_front(std::move(*column)).node;
    is_small_ = is_small_ && is_small(keyword.column);
  } else if (PyLong_CheckExact(object) || PyBool_Check(object)) {
    int overflow = 0;
    keyword.number = {PyLong_AsLongLongAndOverflow(object, &overflow), 0, 0, 0, JAGREDUCE_INT64};
    if (overflow != 0) keyword.number = {0, 0, 0, 0, JAGREDUCE_UINT64};
    if (overflow != 0 && !nb::try_cast(value, keyword.number.uint64)) return false;
    if (is_threads) {
      // Clamp the count, because the library takes an int32. It never starts this many threads.
      request_.threads = static_cast<int32_t>(
          std::clamp<int64_t>(overflow != 0 ? INT64_MAX : keyword.number.int64, 0, 1 << 16));
      return request_.threads > 0;
    }
    // A large integer may be a `length` or a `k`, which makes the call long even on few values.
    is_small_ = is_small_ && keyword.number.int64 < kWorthReleasingGil;
  } else if (PyFloat_CheckExact(object)) {
    keyword.number = {0, 0, PyFloat_AsDouble(object), 0, JAGREDUCE_FLOAT64};
  } else if (PyComplex_CheckExact(object)) {
    keyword.number = {0, 0, PyComplex_RealAsDouble(object), PyComplex_ImagAsDouble(object),
                      JAGREDUCE_COMPLEX128};
  } else if (PyUnicode_Check(object)) {
    keyword.text = nb::cast<const char*>(value);
  } else {
    return false;
  }
  keywords_.push_back(keyword);
  return true;
}

void Call::add(const char* name, nb::handle value) {
  if (nb::isinstance<Column>(value)) {
    const Column* column = columns_.emplace_back(nb::inst_ptr<Column>(value));
    keywords_.push_back({name, &column->node, nullptr, nullptr, {}});
    is_small_ = is_small_ && is_small(&column->node);
  } else if (nb::isinstance<nb::tuple>(value) && name == std::string_view("out")) {
    for (const nb::handle column : value) add(name, column);
    given_outputs_ = static_cast<int>(nb::len(value));
  } else if (nb::isinstance<nb::tuple>(value)) {
    add(name, value[0]);
    keywords_.back().text = nb::cast<const char*>(value[1]);
  } else if (!add_plain(name, value)) {
    add_arrow(keywords_.emplace_back(jagreduce_keyword{name, nullptr, nullptr, nullptr, {}}),
              value);
  }
}

void Call::add_arrow(jagreduce_keyword& keyword, nb::handle exporter) {
  jagreduce_arrow& arrow = exported_.emplace_front(
      jagreduce_arrow{sizeof(jagreduce_arrow), nullptr, nullptr, nullptr, nullptr, nullptr});
  keyword.arrow = &arrow;
  is_small_ = false;
  if (nb::hasattr(exporter.type(), "__arrow_c_array__")) {
    const nb::object& both = capsules_.emplace_back(exporter.attr("__arrow_c_array__")());
    arrow.schema = struct_in<ArrowSchema>(both[0], "arrow_schema");
    arrow.array = struct_in<ArrowArray>(both[1], "arrow_array");
  } else {
    arrow.stream = struct_in<ArrowArrayStream>(
        capsules_.emplace_back(exporter.attr("__arrow_c_stream__")()), "arrow_array_stream");
  }
}

void Call::place(nb::handle allocate, nb::handle stream) {
  if (!allocate.is_none()) allocate_ = allocate;
  if (stream.is_none()) return;
  request_.device = JAGREDUCE_CUDA;
  request_.stream =
      reinterpret_cast<void*>(nb::cast<uintptr_t>(stream));  // NOLINT(performance-no-int-to-ptr)
  is_small_ = false;
}

// The library's allocation callback. Each block is a Python array, which reference counting frees,
// so there is no release callback. JAGREDUCE_NONE asks for scratch memory.
void* Call::allocate(void* context, int32_t dtype, int64_t count) {
  auto& self = *static_cast<Call*>(context);
  std::optional<nb::gil_scoped_acquire> held;
  if (!self.is_small_) held.emplace();
  try {
    std::pair<nb::object, void*> made;
    if (self.allocate_.is_valid() &&
        (dtype != JAGREDUCE_NONE || self.request_.device == JAGREDUCE_CUDA)) {
      const nb::object both = self.allocate_(dtype, count);
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      made = {both[0], reinterpret_cast<void*>(nb::cast<uintptr_t>(both[1]))};
    } else {
      made = new_numpy(dtype, count);
    }
    self.blocks_.push_back(
        {std::move(made.first), static_cast<const char*>(made.second), count, dtype});
    return made.second;
  } catch (nb::python_error& error) {
    self.failure_.emplace(std::move(error));
    self.scratch_has_failed_ = dtype == JAGREDUCE_NONE;
    return nullptr;
  }
}

// Calls into the library, releases the Arrow inputs, and raises any error as a Python exception.
// Arrow's callbacks are never called with the GIL held, because a producer may wait in any of them
// for another thread that runs Python code.
template <class Run>
void Call::run(Run run) {
  request_.keywords = keywords_.data();
  request_.keyword_count = std::ssize(keywords_);
  jagreduce_error error;
  std::optional<nb::gil_scoped_release> released;
  if (!is_small_) released.emplace();
  const int code = run(error);
  for (const jagreduce_arrow& arrow : exported_) {
    if (arrow.stream != nullptr && arrow.stream->release != nullptr)
      arrow.stream->release(arrow.stream);
    if (arrow.array != nullptr && arrow.array->release != nullptr)
      arrow.array->release(arrow.array);
  }
  released.reset();
  if (!failure_) return check(code, error);
  if (!scratch_has_failed_ || code == JAGREDUCE_OK || !failure_->matches(PyExc_Exception))
    throw std::move(*failure_);
  nb::raise_from(*failure_, PyExc_MemoryError, "%s", error.message);
}

// Returns the Python array, or the slice of one, that holds a buffer of a result.
nb::object Call::array_of(const jagreduce_input& buffer) {
  const auto* data = static_cast<const char*>(buffer.data);
  for (const Block& block : blocks_) {
    if (block.dtype == buffer.dtype && block.count == buffer.length &&
        (block.data == data || block.count == 0))
      return block.array;
  }
  if (buffer.length == 0) {
    is_small_ = true;  // the GIL is held
    allocate(this, buffer.dtype, 0);
    if (failure_) throw std::move(*failure_);
    return blocks_.back().array;
  }
  for (const auto& [array, first, count, dtype] : blocks_) {
    if (data < first || data >= first + bytes_of(dtype, count)) continue;
    if (dtype == buffer.dtype)
      return part_of(array, (data - first) / facts(dtype).size, buffer.length);
    return part_of(array, data - first, bytes_of(buffer.dtype, buffer.length))
        .attr("view")(facts(buffer.dtype).name);
  }
  // Otherwise the result must be reusing the offsets of an input.
  for (const Column* column : columns_) {
    if (const Column* holder = holder_of(*column, data))
      return part_of(holder->array, (data - static_cast<const char*>(holder->node.data.data)) / 8,
                     buffer.length);
  }
  throw nb::type_error("the result would share the offsets of a column of another library");
}

nb::object Call::tree_of(const jagreduce_column& node) {
  const auto tree = [&](const auto& own, const nb::object& content) -> nb::object {
    return nb::make_tuple(node.kind, node.length, own, content);
  };
  if (node.kind == JAGREDUCE_COLUMN_VALUES) {
    // For datetimes and timedeltas, the format is two letters of Arrow's format followed by NumPy's
    // dtype, such as "ts<M8[ns]".
    return node.format != nullptr ? array_of(node.data).attr("view")(node.format + 2)
                                  : array_of(node.data);
  }
  if (node.kind == JAGREDUCE_COLUMN_REGULAR) return tree(node.size, tree_of(*node.content));
  if (node.kind == JAGREDUCE_COLUMN_RECORDS) {
    const nb::dict fields;
    for (const jagreduce_column* field = node.content; field != nullptr; field = field->next)
      fields[field->name] = tree_of(*field);
    return tree((node.flags & JAGREDUCE_UNNAMED_FIELDS) != 0, fields);
  }
  const bool is_choice = is_min_or_max_by_ && node.kind == JAGREDUCE_COLUMN_INDEXED;
  return tree(node.data.dtype != JAGREDUCE_NONE ? array_of(node.data) : nb::none(),
              is_choice ? nb::none() : tree_of(*node.content));
}

nb::list Call::apply() {
  const jagreduce_memory memory{allocate, nullptr, this};
  request_.memory = &memory;
  Results results;
  run([&](jagreduce_error& error) { return jagreduce_apply(&request_, &results.first, &error); });
  nb::list trees;
  int k = 0;
  for (const jagreduce_column* result = results.first; result != nullptr; result = result->next)
    trees.append(k++ < given_outputs_ ? nb::none() : tree_of(*result));
  return trees;
}

nb::list Call::apply_arrow(bool as_streams) {
  std::array<Owned<ArrowSchema>, kMostResults> schemas;
  std::array<Owned<ArrowArray>, kMostResults> arrays;
  std::array<Owned<ArrowArrayStream>, kMostResults> streams;
  std::array<jagreduce_arrow, kMostResults> results{};
  for (int k = 0; k < kMostResults; ++k)
    results[k] = {sizeof(jagreduce_arrow),
                  as_streams ? nullptr : &schemas[k],
                  as_streams ? nullptr : &arrays[k],
                  nullptr,
                  as_streams ? &streams[k] : nullptr,
                  nullptr};
  is_small_ = false;
  run([&](jagreduce_error& error) {
    return jagreduce_apply_arrow(&request_, results.data(), kMostResults, &error);
  });
  nb::list capsules;
  for (int k = 0; k < kMostResults; ++k) {
    if (streams[k].release != nullptr)
      capsules.append(capsule_of<ArrowArrayStream>(streams[k], "arrow_array_stream"));
    if (arrays[k].release != nullptr)
      capsules.append(nb::make_tuple(capsule_of<ArrowSchema>(schemas[k], "arrow_schema"),
                                     capsule_of<ArrowArray>(arrays[k], "arrow_array")));
  }
  return capsules;
}

// Runs Python's signal handlers, which is how Ctrl-C raises KeyboardInterrupt.
int32_t Call::has_been_interrupted(void* context) {
  const nb::gil_scoped_acquire held;
  if (PyErr_CheckSignals() == 0) return 0;
  static_cast<Call*>(context)->failure_.emplace();
  return 1;
}

nb::list Call::compute(jagreduce_computation computation,
                       const std::vector<const jagreduce_expression*>& inputs,
                       const std::vector<bool>& as_arrow) {
  std::vector<jagreduce_binding> bindings(inputs.size());
  for (size_t k = 0; k < inputs.size(); ++k)
    bindings[k] = {inputs[k], keywords_[k].column, keywords_[k].arrow};
  std::vector<Owned<ArrowSchema>> schemas(as_arrow.size());
  std::vector<Owned<ArrowArray>> arrays(as_arrow.size());
  std::vector<jagreduce_arrow> exported(as_arrow.size());
  for (size_t k = 0; k < as_arrow.size(); ++k)
    exported[k] = {sizeof(jagreduce_arrow),
                   as_arrow[k] ? &schemas[k] : nullptr,
                   &arrays[k],
                   nullptr,
                   nullptr,
                   nullptr};
  const jagreduce_memory memory{allocate, nullptr, this};
  const bool has_arrow = std::ranges::count(as_arrow, true) > 0;
  const bool on_gpu = request_.device == JAGREDUCE_CUDA;
  computation.device = request_.device;
  computation.stream = request_.stream;
  computation.bindings = bindings.data();
  computation.binding_count = std::ssize(bindings);
  computation.memory = has_arrow ? nullptr : &memory;
  computation.exported = has_arrow ? exported.data() : nullptr;
  computation.should_stop = has_been_interrupted;
  computation.stop_context = this;
  is_small_ = false;  // Even a few lists can have many tuples.
  Results results;
  run([&](jagreduce_error& error) {
    return jagreduce_compute(&computation, &results.first, &error);
  });
  nb::list trees;
  size_t k = 0;
  for (const jagreduce_column* result = results.first; result != nullptr;
       result = result->next, ++k) {
    if (as_arrow[k]) {
      trees.append(nb::make_tuple(capsule_of<ArrowSchema>(schemas[k], "arrow_schema"),
                                  capsule_of<ArrowArray>(arrays[k], "arrow_array")));
      continue;
    }
    // A histogram's fields become NumPy arrays. They are copied if they are on a GPU, and also
    // beside Arrow results, because the library then owns their memory.
    const bool is_copied = result->kind == JAGREDUCE_COLUMN_RECORDS && (has_arrow || on_gpu);
    for (auto* field = const_cast<jagreduce_column*>(result->content);
         is_copied && field != nullptr; field = const_cast<jagreduce_column*>(field->next)) {
      const auto [array, data] = new_numpy(field->data.dtype, field->length);
      const int64_t bytes = bytes_of(field->data.dtype, field->length);
      if (on_gpu) copy_from_gpu(data, field->data.data, bytes, request_.stream);
      field->data.data = on_gpu ? data : std::memcpy(data, field->data.data, bytes);
      blocks_.insert(blocks_.begin(),
                     {array, static_cast<const char*>(data), field->length, field->data.dtype});
    }
    trees.append(tree_of(*result));
  }
  return trees;
}

}  // namespace jagreduce::python
