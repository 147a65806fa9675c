#include "columns/operands.hpp"

namespace jagreduce::detail::columns {
namespace {

// The entries of a node, seen as the rows of a matrix. `first` and `stride` count elements of
// `values`.
struct Matrix {
  const Column* values;
  int64_t first = 0;
  int64_t columns = 1;
  int64_t stride = 1;
};

Matrix matrix_of(const Column& node) {
  if (node.kind != JAGREDUCE_COLUMN_REGULAR) return {&node};
  const Matrix inner = matrix_of(*node.content);
  return {inner.values, inner.first + node.first * inner.columns, node.size * inner.columns,
          (node.step != 0 ? node.step : node.size) * inner.columns};
}

Operand read_rows(Space& space, const char* name, const Entries& entries) {
  const auto [values, first, columns, stride] = matrix_of(*entries.node);
  const Part& part = entries.part;
  if (part.is_range()) {
    const int64_t length = part.count == 0 ? 0 : (part.count - 1) * stride + columns;
    return {name,
            slice(values->data, length == 0 ? 0 : first + part.first * stride, length),
            {columns, stride},
            values};
  }
  const int64_t size = bytes_per_value(*values);
  char* copy = space.take<char>(times(part.count, columns * size));
  space.each(part.count, Take{static_cast<const char*>(slice(values->data, first, 0).data),
                              stride * size, columns * size, part, space.bad_entries(), copy});
  return {name, {copy, part.count * columns, values->data.dtype}, {columns, columns}, values};
}

// Throws unless the node holds numbers or rows of numbers. A call that only counts also takes
// opaque entries, except for unions.
void check_type(const Cursor& cursor, const Column& node, bool only_counts) {
  const bool is_counted = only_counts && node.kind == JAGREDUCE_COLUMN_OPAQUE &&
                          (node.format == nullptr || node.format != std::string_view("unions"));
  if (node.kind <= JAGREDUCE_COLUMN_BITS || is_counted || !shape_of_rows(node).empty()) return;
  if (node.kind == JAGREDUCE_COLUMN_REGULAR && matrix_of(node).columns == 0)
    bad_argument(std::string("the rows of ") + cursor.name + " have no columns");
  wrong_type(std::string(cursor.name) +
             " must be lists of numbers, or with an index a flat column of numbers, not " +
             type_name(node));
}

std::pair<Operand, Mask> read_entries(Space& space, const char* name, const Entries& entries) {
  if (entries.node->kind == JAGREDUCE_COLUMN_REGULAR)
    return {read_rows(space, name, entries), presence_of(space, entries)};
  const Numbers numbers = read_numbers(space, entries);
  return {{name, numbers.values, {}, entries.node}, numbers.present};
}

bool share_their_index(Space& space, std::span<const Entries> all) {
  return std::ranges::all_of(all, [&](const Entries& own) {
    const Column& values = *matrix_of(*own.node).values;
    return !own.part.is_range() && is_packed(values) && !has_logical_type(values) &&
           own.node->length == all[0].node->length &&
           are_equal(space, own.part.positions, all[0].part.positions);
  });
}

// Checks that a later input has either the row shape of the first input or one number per row. Rows
// of a single number become a flat column.
void fit_to_row(Space& space, const RowShape& own, const RowShape& row, Operand& input) {
  if (own.empty() || std::ranges::equal(own, row)) return;
  if (row.empty())
    bad_argument(std::string(input.name) + " must have one dimension, not " +
                 std::to_string(own.size() + 1));
  if (input.rows.columns != 1)
    bad_argument(std::string(input.name) + " has rows of shape " + shape_text(own) +
                 ", but needs " + shape_text(row) + ", or one number per row");
  Column column = node_of(JAGREDUCE_COLUMN_VALUES, ceil_div(input.values.length, input.rows.stride),
                          input.values);
  column.step = input.rows.stride * bytes_per_value(column);
  input.values = packed_values(space, {&column, {0, column.length}, {}});
  input.rows = {};
}

}  // namespace

std::string shape_text(const RowShape& shape) {
  std::string text;
  for (const int64_t size : shape) text += (text.empty() ? "" : ", ") + std::to_string(size);
  return "(" + text + (shape.size() == 1 ? ",)" : ")");
}

RowShape shape_of_rows(const Column& node) {
  RowShape shape;
  const Column* inner = &node;
  for (; inner->kind == JAGREDUCE_COLUMN_REGULAR; inner = inner->content) {
    const bool has_gaps = inner->step != 0 && inner->step != inner->size;
    if (inner->size == 0 || (has_gaps && inner != &node)) return {};
    shape.push_back(inner->size);
  }
  if (!is_packed(*inner) || has_logical_type(*inner)) shape.clear();
  return shape;
}

void read_inputs(Space& space, const Options& options, std::span<const Cursor> cursors,
                 bool may_gather, Operands& operands) {
  const bool only_counts = options.is("count");
  Vector<Entries> all(space.arena());
  all.reserve(cursors.size());
  for (const Cursor& cursor : cursors) {
    check_type(cursor, beneath_selections(*cursor.node), only_counts);
    all.push_back(resolve(space, cursor));
    operands.nulls = greater(operands.nulls, nulls_of(*cursor.node));
  }
  operands.count = cursors[0].part.count;
  if (all[0].node->kind == JAGREDUCE_COLUMN_REGULAR) operands.row = shape_of_rows(*all[0].node);
  if (only_counts && operands.row.empty() && (all[0].node->flags & JAGREDUCE_LOWEST_IS_NULL) == 0) {
    static const Column kNothing = node_of(JAGREDUCE_COLUMN_OPAQUE, 0);
    operands.inputs.push_back(
        {cursors[0].name, {nullptr, operands.count, JAGREDUCE_BOOL}, {}, &kNothing});
    operands.where = presence_of(space, all[0]);
    return;
  }
  const bool gathers = may_gather && share_their_index(space, all);
  if (gathers) operands.gather = index_of(space, all[0].part.positions);
  for (size_t k = 0; k < all.size(); ++k) {
    const Column& node = *all[k].node;
    auto [input, present] = read_entries(space, cursors[k].name,
                                         gathers ? Entries{&node, {0, node.length}, {}} : all[k]);
    if (k > 0) fit_to_row(space, shape_of_rows(node), operands.row, input);
    operands.inputs.push_back(input);
    operands.where =
        both(space, operands.where, gathers ? all[k].present : present, operands.count);
  }
}

std::pair<Operand, Mask> read_array(Space& space, const Cursor& cursor) {
  check_type(cursor, beneath_selections(*cursor.node), false);
  return read_entries(space, cursor.name, resolve(space, cursor));
}

Mask read_condition(Space& space, const Cursor& cursor) {
  const Entries entries = resolve(space, cursor);
  const Column& node = *entries.node;
  const int64_t count = entries.part.count;
  if (node.kind == JAGREDUCE_COLUMN_BITS)
    return joined(space, entries.present, entries.part, mask_of(node));
  if (has_lists(node))
    bad_argument("where must have one dimension, not " + std::to_string(depth_of(node)));
  if (node.kind != JAGREDUCE_COLUMN_VALUES || (facts(node.data.dtype).size != 1 && node.length > 0))
    wrong_type("where must hold bools, not " + type_name(node));
  if (count == 0) return {kMaskOfNothing};
  // If the node has no values, every entry is null, and the validity mask alone gives the result.
  const Mask is_true{
      node.length > 0 ? static_cast<const uint8_t*>(packed_values(space, entries).data) : nullptr};
  return both(space, is_true, presence_of(space, entries), count);
}

Mask taking_part(Space& space, const Operands& operands) {
  if (operands.gather.dtype == JAGREDUCE_NONE || operands.nulls != Nulls::kStored)
    return operands.where;
  return joined(space, operands.where, {0, operands.count, operands.gather, INT64_MAX, true}, {});
}

}  // namespace jagreduce::detail::columns
