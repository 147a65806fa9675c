// Facts about the nodes of a column, and the check that a caller's nodes make sense.
#pragma once

#include "columns/space.hpp"

namespace jagreduce::detail::columns {

// A column may have so many nodes from its top to its values.
inline constexpr int kMostNodesDeep = 128;

inline Column node_of(int kind, int64_t length, Buffer data = {}, const Column* content = nullptr) {
  Column node{};
  node.struct_size = sizeof(node);
  node.kind = kind;
  node.length = length;
  node.data = data;
  node.content = content;
  return node;
}

// Lists of one size that lie end to end.
inline Column regular_node(int64_t length, int64_t size) {
  Column node = node_of(JAGREDUCE_COLUMN_REGULAR, length);
  node.size = size;
  return node;
}

// Without a mask, the node only says that its type allows nulls.
inline Column masked_node(int64_t length, const Mask& mask) {
  const int64_t end = mask.first + length;
  Column node = node_of(JAGREDUCE_COLUMN_MASKED, length);
  if (!mask.exists()) return node;
  node.data = {mask.data, mask.has(JAGREDUCE_MASK_HAS_BITS) ? ceil_div(end, 8) : end,
               JAGREDUCE_UINT8};
  node.first = mask.first;
  node.flags = mask.flags;
  return node;
}

inline bool has_lists(const Column& node) {
  return node.kind >= JAGREDUCE_COLUMN_OFFSETS && node.kind <= JAGREDUCE_COLUMN_REGULAR;
}

// Whether the node only chooses among the entries of its content, or hides some.
inline bool selects(const Column& node) { return node.kind >= JAGREDUCE_COLUMN_MASKED; }

inline const Column& beneath_selections(const Column& node) {
  return selects(node) ? beneath_selections(*node.content) : node;
}

// Whether a node's entries can be null. A mask without data says that they could be, but none is.
enum class Nulls { kNever, kOnlyByType, kStored };

inline Nulls nulls_of(const Column& node) {
  const bool is_masked = node.kind == JAGREDUCE_COLUMN_MASKED;
  if (is_masked ? node.data.dtype != JAGREDUCE_NONE
                : (node.flags & (JAGREDUCE_NEGATIVE_IS_NULL | JAGREDUCE_LOWEST_IS_NULL)) != 0)
    return Nulls::kStored;
  return greater(is_masked ? Nulls::kOnlyByType : Nulls::kNever,
                 selects(node) ? nulls_of(*node.content) : Nulls::kNever);
}

// The first node on the way down that is values, bits, opaque or records.
inline const Column& leaf_of(const Column& node) {
  return node.kind > JAGREDUCE_COLUMN_RECORDS ? leaf_of(*node.content) : node;
}

// The number of dimensions down to the leaf: 1 for a flat column, and 2 for lists.
inline int depth_of(const Column& node) {
  return node.kind > JAGREDUCE_COLUMN_RECORDS ? depth_of(*node.content) + (has_lists(node) ? 1 : 0)
                                              : 1;
}

// Whether the values are integers that stand for times or decimals.
inline bool has_logical_type(const Column& leaf) {
  return leaf.kind == JAGREDUCE_COLUMN_VALUES && leaf.format != nullptr;
}

inline int64_t bytes_per_value(const Column& values) {
  return facts(values.data.dtype).size * greater<int64_t>(values.size, 1);
}

// Stands for a mask of no entries, so that the form of a result does not depend on its length.
inline constexpr uint8_t kMaskOfNothing[1] = {};

inline Mask mask_of(const Column& node) {
  const bool is_bits = node.kind == JAGREDUCE_COLUMN_BITS;
  const bool is_empty = node.length == 0 && node.data.dtype != JAGREDUCE_NONE;
  return {is_empty ? kMaskOfNothing : static_cast<const uint8_t*>(node.data.data),
          is_empty ? 0 : node.first,
          node.flags | (is_bits ? uint32_t{JAGREDUCE_MASK_HAS_BITS} : 0)};
}

// A copy of a node, over another content.
inline Column* over(Space& space, Column node, const Column* content) {
  node.content = content;
  node.next = nullptr;
  return space.keep(node);
}

// The `count` entries from `first` on. It copies no buffer.
Column* sliced(Space& space, const Column& node, int64_t first, int64_t count);

// The field of these records that has this name, or null.
const Column* field_named(const Column& records, std::string_view name);

// The column with one field in place of its outermost records.
const Column* projected(Space& space, const Column& column, const Column& field);

// What a message calls the entries of a node that does not select.
std::string type_name(const Column& node);

// Throws unless each node of a column is well formed and its buffers are long enough. It does not
// read the buffers, so offsets and indexes are checked later.
void check_column(const Column* column, const char* name, Space& space);

// Checks the `struct_size` of one of the caller's structs. A larger one must not use its later
// fields.
void check_struct_size(const void* given, size_t size, const char* type);

}  // namespace jagreduce::detail::columns
