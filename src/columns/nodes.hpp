// Helpers that build and inspect the nodes of a column, and the check of a caller's nodes.
#pragma once

#include "columns/space.hpp"

namespace jagreduce::detail::columns {

// The most nodes on the path from the top of a column to its values.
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

// Returns a node of `length` contiguous lists of `size` entries each.
inline Column regular_node(int64_t length, int64_t size) {
  Column node = node_of(JAGREDUCE_COLUMN_REGULAR, length);
  node.size = size;
  return node;
}

// Returns a node that applies `mask`. If the mask has no data, the node only marks the type as
// nullable.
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

// Whether the node is a mask, an index or runs, which select entries of their content and add no
// dimension.
inline bool selects(const Column& node) { return node.kind >= JAGREDUCE_COLUMN_MASKED; }

inline const Column& beneath_selections(const Column& node) {
  return selects(node) ? beneath_selections(*node.content) : node;
}

// Whether a node's entries can be null. kOnlyByType is for a mask without data: the type is
// nullable, but no entry is null.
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

// The data of a mask of zero entries. It is not null, so that an empty result has the same nodes as
// a longer one.
inline constexpr uint8_t kMaskOfNothing[1] = {};

inline Mask mask_of(const Column& node) {
  const bool is_bits = node.kind == JAGREDUCE_COLUMN_BITS;
  const bool is_empty = node.length == 0 && node.data.dtype != JAGREDUCE_NONE;
  return {is_empty ? kMaskOfNothing : static_cast<const uint8_t*>(node.data.data),
          is_empty ? 0 : node.first,
          node.flags | (is_bits ? uint32_t{JAGREDUCE_MASK_HAS_BITS} : 0)};
}

// Returns a copy of `node` with `content` as its content.
inline Column* over(Space& space, Column node, const Column* content) {
  node.content = content;
  node.next = nullptr;
  return space.keep(node);
}

// Returns a view of the `count` entries from `first` on, without copying any buffer.
Column* sliced(Space& space, const Column& node, int64_t first, int64_t count);

// The field of these records that has this name, or null.
const Column* field_named(const Column& records, std::string_view name);

// Returns the column with its outermost records replaced by one of their fields.
const Column* projected(Space& space, const Column& column, const Column& field);

// Returns the name of a node's type for error messages. The node must not be a mask, an index or
// runs.
std::string type_name(const Column& node);

// Throws unless each node of a column is well formed and its buffers are long enough. It does not
// read the buffers, so offsets and indexes are checked later.
void check_column(const Column* column, const char* name, Space& space);

// Checks the `struct_size` of one of the caller's structs. If the struct is larger than this
// library's, its extra bytes must be zero.
void check_struct_size(const void* given, size_t size, const char* type);

}  // namespace jagreduce::detail::columns
