// The C++20 interface to nested columns: jagreduce::apply("sum", column, {{"axis", 1}}).
// docs/nested.md is its manual.
#pragma once

#include <jagreduce/columns.h>

#include <jagreduce/types.hpp>

#if __cplusplus >= 202002L

#include <jagreduce/detail/printing.hpp>

#include <initializer_list>
#include <memory>
#include <string>
#include <utility>

namespace jagreduce {

/// A nested column. It is built from its values outwards, and it copies and owns none of the
/// buffers that it is given. A column that `apply` returns does own its buffers.
class Column {
 public:
  /// Numbers, or with `rows`, regular lists of them.
  Column(Input values) : Column(JAGREDUCE_COLUMN_VALUES, values.buffer.length, values) {
    const auto [columns, stride] = values.rows;
    if (columns <= 0) return;
    const int64_t step = stride != 0 ? stride : columns;
    *this = in_regular_lists(columns);
    own().step = step;
    own().length = values.buffer.length < columns ? 0 : (values.buffer.length - columns) / step + 1;
  }
  template <detail::Buffer Range>
  Column(const Range& values) : Column(Input(values)) {}

  /// Nodes that are built by hand, and that `owner` or the caller keeps alive.
  explicit Column(const jagreduce_column* node, const std::shared_ptr<const void>& owner = {})
      : node_(owner, node) {}

  /// Records of these fields, which have the same length.
  static Column records(std::initializer_list<std::pair<std::string, Column>> fields) {
    struct Fields {
      std::vector<std::pair<std::string, Column>> named;
      std::vector<jagreduce_column> nodes;
    };
    const auto held =
        std::make_shared<Fields>(Fields{fields, std::vector<jagreduce_column>(fields.size())});
    for (size_t k = 0; k < fields.size(); ++k) {
      held->nodes[k] = *held->named[k].second.node_;
      held->nodes[k].name = held->named[k].first.c_str();
      held->nodes[k].next = k + 1 < fields.size() ? &held->nodes[k + 1] : nullptr;
    }
    const Column first(fields.size() > 0 ? held->nodes.data() : nullptr, held);
    return {JAGREDUCE_COLUMN_RECORDS, fields.size() > 0 ? first.length() : 0, {}, &first};
  }

  /// Makes an entry null where its byte, or its bit of a `bitmap`, is 0.
  [[nodiscard]] Column with_nulls(const Where& present) const {
    Column masked(JAGREDUCE_COLUMN_MASKED, length(), present.bytes, this);
    masked.own().flags = present.is_bitmap ? JAGREDUCE_MASK_HAS_BITS : 0;
    masked.own().first = present.bit_offset;
    return masked;
  }

  [[nodiscard]] Column in_lists(Input offsets) const {
    return {JAGREDUCE_COLUMN_OFFSETS, offsets.buffer.length - 1, offsets, this};
  }

  [[nodiscard]] Column in_lists(Input starts, Input stops) const {
    Column lists(JAGREDUCE_COLUMN_STARTS_STOPS, starts.buffer.length, starts, this);
    lists.own().ends = stops.buffer;
    return lists;
  }

  [[nodiscard]] Column in_regular_lists(int64_t size) const {
    Column lists(JAGREDUCE_COLUMN_REGULAR, size > 0 ? length() / size : 0, {}, this);
    lists.own().size = size;
    return lists;
  }

  /// The entries at these positions, with a null for a negative one.
  [[nodiscard]] Column at_positions(Input positions) const {
    Column chosen(JAGREDUCE_COLUMN_INDEXED, positions.buffer.length, positions, this);
    chosen.own().flags = JAGREDUCE_NEGATIVE_IS_NULL;
    return chosen;
  }

  [[nodiscard]] const jagreduce_column& node() const { return *node_; }
  [[nodiscard]] int64_t length() const { return node_->length; }
  /// The column beneath this node, or the first field of records.
  [[nodiscard]] Column content() const { return Column(node_->content, node_); }
  /// The next field, or the next result of a call that has several. Check `node().next` first.
  [[nodiscard]] Column next() const { return Column(node_->next, node_); }

  /// This node's own buffer: its values, offsets, mask or index.
  template <class T>
  [[nodiscard]] std::span<const T> data() const {
    if (node_->data.dtype != detail::element_dtype<T>())
      throw std::invalid_argument("the column's buffer has another element type");
    return {static_cast<const T*>(node_->data.data), static_cast<size_t>(node_->data.length)};
  }

 private:
  struct Held {
    jagreduce_column node;
    std::shared_ptr<const jagreduce_column> content;
  };

  Column(int32_t kind, int64_t length, Input data, const Column* content = nullptr) {
    const auto held =
        std::make_shared<Held>(Held{{}, content != nullptr ? content->node_ : nullptr});
    held->node.struct_size = sizeof(jagreduce_column);
    held->node.kind = kind;
    held->node.length = length;
    held->node.data = data.buffer;
    held->node.content = held->content.get();
    node_ = {held, &held->node};
  }

  // Only for a node that has just been made here.
  jagreduce_column& own() { return const_cast<jagreduce_column&>(*node_); }

  std::shared_ptr<const jagreduce_column> node_;
};

/// Prints a valid column in host memory, as in [[1, null], []].
inline std::ostream& operator<<(std::ostream& out, const Column& column) {
  if ((column.node().flags & JAGREDUCE_SCALAR) != 0) {
    detail::printing::print_entry(out, column.node(), 0);
  } else {
    detail::printing::print_list(out, column.node(), 0, column.length());
  }
  return out;
}

/// Points at the structs of one Arrow column, as an input or as room for a result.
struct Arrow : jagreduce_arrow {
  Arrow(ArrowSchema* type, ArrowArray* chunk)
      : jagreduce_arrow{sizeof(Arrow), type, chunk, nullptr, nullptr, nullptr} {}
  Arrow(ArrowSchema* type, ArrowDeviceArray* chunk)
      : jagreduce_arrow{sizeof(Arrow), type, nullptr, chunk, nullptr, nullptr} {}
  Arrow(ArrowArrayStream* chunks)
      : jagreduce_arrow{sizeof(Arrow), nullptr, nullptr, nullptr, chunks, nullptr} {}
  Arrow(ArrowDeviceArrayStream* chunks)
      : jagreduce_arrow{sizeof(Arrow), nullptr, nullptr, nullptr, nullptr, chunks} {}
};

/// An argument by its name: `{"axis", 0}`, `{"nan", "propagate"}` or `{"weights", column}`.
class Keyword {
 public:
  Keyword(const char* name, Scalar number)
      : value_{name, nullptr, nullptr, nullptr, number.value} {}
  // As a template, this is not taken for a literal 0.
  template <std::same_as<char> Character>
  Keyword(const char* name, const Character* text) : value_{name, nullptr, nullptr, text, {}} {}
  Keyword(const char* name, const Column& column)
      : value_{name, &column.node(), nullptr, nullptr, {}},
        owner_(std::make_shared<Column>(column)) {}
  template <std::same_as<Arrow> Exported>
  Keyword(const char* name, const Exported& arrow)
      : value_{name, nullptr, nullptr, nullptr, {}}, owner_(std::make_shared<Arrow>(arrow)) {
    value_.arrow = static_cast<const Arrow*>(owner_.get());
  }

  [[nodiscard]] const jagreduce_keyword& value() const { return value_; }

 private:
  jagreduce_keyword value_;
  std::shared_ptr<const void> owner_;
};

/// The value of the keyword "axis" that reduces all values to one.
inline constexpr int64_t all_axes = JAGREDUCE_ALL_AXES;  // NOLINT(readability-identifier-naming)

/// Where a call runs, for designated initializers in this order.
struct Execution {
  int threads = 0;
  Device device = Device::cpu;
  void* stream = nullptr;
  const jagreduce_memory* memory = nullptr;  ///< null: the results own their buffers
  jagreduce_kernel_table table = nullptr;    ///< the functions of your own spec
};

namespace detail {

template <class Call>
void with_request(const char* function, const Keyword& input, const std::vector<Keyword>& others,
                  const Execution& on, Call call) {
  std::vector<jagreduce_keyword> keywords{input.value()};
  for (const Keyword& other : others) keywords.push_back(other.value());
  const jagreduce_request request{sizeof(request),
                                  function,
                                  keywords.data(),
                                  std::ssize(keywords),
                                  static_cast<int32_t>(on.device),
                                  on.threads,
                                  on.stream,
                                  on.memory,
                                  on.table};
  jagreduce_error error;
  if (const int32_t code = call(&request, &error)) throw Error(code, error);
}

}  // namespace detail

/// Calls a function by its name, and returns its first result.
inline Column apply(const char* function, const Column& values,
                    const std::vector<Keyword>& keywords = {}, const Execution& on = {}) {
  const jagreduce_column* first = nullptr;
  detail::with_request(function, {"values", values}, keywords, on,
                       [&](const jagreduce_request* request, jagreduce_error* error) {
                         return jagreduce_apply(request, &first, error);
                       });
  // The result of max_by points at the nodes of the values, so it keeps those too.
  return Column(first, std::shared_ptr<const void>(first, [first, values](const void* /*same*/) {
                  jagreduce_free_results(first);
                }));
}

/// The same for an Arrow column. It fills `results`, which the caller then releases.
inline void apply_arrow(const char* function, const Arrow& values,
                        std::initializer_list<Arrow> results,
                        const std::vector<Keyword>& keywords = {}, const Execution& on = {}) {
  detail::with_request(function, {"values", values}, keywords, on,
                       [&](const jagreduce_request* request, jagreduce_error* error) {
                         return jagreduce_apply_arrow(request, results.begin(), std::ssize(results),
                                                      error);
                       });
}

}  // namespace jagreduce

#endif
