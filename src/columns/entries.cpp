#include "columns/entries.hpp"

#include <algorithm>

namespace jagreduce::detail::columns {
namespace {

bool is_aligned(const Buffer& buffer) {
  return reinterpret_cast<uintptr_t>(buffer.data) % facts(part_dtype(buffer.dtype)).size == 0;
}

}  // namespace

Mask joined(Space& space, const Mask& own, const Part& part, const Mask& at_places) {
  if (!at_places.exists() && !part.has_nulls) return own;
  if (part.count == 0) return {kMaskOfNothing};
  if (!own.exists() && part.is_range()) return at_places.from(part.first);
  auto* bits = space.take<uint8_t>(ceil_div(part.count, 8));
  space.each(ceil_div(part.count, 8), JoinMasks{own, part, at_places, bits});
  return {bits, 0, JAGREDUCE_MASK_HAS_BITS};
}

namespace {

// Moves the entries through a node's index or runs, to their positions in its content. The index
// may hold garbage at a masked entry, so such an entry gets a null position instead.
void follow_index(Space& space, Entries& entries) {
  const Column& node = *entries.node;
  const Part& part = entries.part;
  const bool has_runs = node.kind == JAGREDUCE_COLUMN_RUNS;
  const bool has_nulls = !has_runs && (node.flags & JAGREDUCE_NEGATIVE_IS_NULL) != 0;
  if (part.is_range() && !has_runs && !entries.present.exists()) {
    entries.part = at_positions(slice(node.data, part.first, part.count), *node.content, has_nulls);
    return;
  }
  auto* places = space.take<int64_t>(part.count);
  space.each(part.count, Locate{part, entries.present, node.data, has_runs, has_nulls, node.first,
                                space.bad_entries(), places});
  entries.part = at_positions(int64_buffer(places, part.count), *node.content,
                              has_nulls || part.has_nulls || entries.present.exists());
  entries.present = {};
}

}  // namespace

Entries resolve(Space& space, const Cursor& cursor) {
  Entries entries{cursor.node, cursor.part, {}};
  for (; selects(*entries.node); entries.node = entries.node->content) {
    if (entries.node->kind != JAGREDUCE_COLUMN_MASKED) {
      follow_index(space, entries);
      continue;
    }
    if (const Mask mask = mask_of(*entries.node); mask.exists())
      entries.present = joined(space, entries.present, entries.part, mask);
  }
  return entries;
}

Mask both(Space& space, const Mask& a, const Mask& b, int64_t count) {
  const bool are_same = a.data == b.data && a.first == b.first && a.flags == b.flags;
  return are_same || !b.exists() ? a : joined(space, a, {0, count}, b);
}

Mask presence_of(Space& space, const Entries& entries) {
  return joined(space, entries.present, entries.part, {});
}

const uint8_t* bitmap_of(Space& space, const Mask& mask, int64_t count) {
  auto* bits = space.take<uint8_t>(ceil_div(count, 8));
  space.each(ceil_div(count, 8), PackBits{mask, count, bits});
  return bits;
}

const uint8_t* bytes_of(Space& space, const Mask& mask, int64_t count) {
  auto* bytes = static_cast<uint8_t*>(space.take_result(JAGREDUCE_BOOL, count).data);
  space.each(ceil_div(count, 8), MaskToBytes{mask, count, bytes});
  return bytes;
}

bool is_packed(const Column& values) {
  return values.kind == JAGREDUCE_COLUMN_VALUES &&
         (values.step == 0 || values.step == bytes_per_value(values)) && is_aligned(values.data);
}

Buffer packed_values(Space& space, const Entries& entries) {
  const Column& node = *entries.node;
  const Part& part = entries.part;
  if (node.kind == JAGREDUCE_COLUMN_BITS) {
    if (!part.is_range())
      space.each(part.count,
                 Take{nullptr, 0, 0, part, space.bad_entries(), nullptr});  // checks them
    return {bytes_of(space, joined(space, {}, part, mask_of(node)), part.count), part.count,
            JAGREDUCE_BOOL};
  }
  const int64_t words = greater<int64_t>(node.size, 1);
  if (part.is_range() && is_packed(node))
    return slice(node.data, part.first * words, part.count * words);
  const int64_t size = bytes_per_value(node);
  char* copy = space.take<char>(part.count * size);
  space.each(part.count,
             Take{static_cast<const char*>(node.data.data), node.step != 0 ? node.step : size, size,
                  part, part.is_range() ? Flag{} : space.bad_entries(), copy});
  return {copy, part.count * words, node.data.dtype};
}

Numbers read_numbers(Space& space, const Entries& entries) {
  Numbers numbers{packed_values(space, entries), presence_of(space, entries)};
  if ((entries.node->flags & JAGREDUCE_LOWEST_IS_NULL) != 0) {
    auto* is_time = space.take<uint8_t>(entries.part.count);
    space.each(entries.part.count, MarkAboveLowest{numbers.values.data, is_time});
    numbers.present = both(space, numbers.present, {is_time}, entries.part.count);
  }
  return numbers;
}

Buffer index_of(Space& space, const Buffer& integers, std::initializer_list<int> allowed) {
  const bool is_allowed =
      integers.dtype == JAGREDUCE_INT64 || std::ranges::count(allowed, integers.dtype) > 0;
  if (is_allowed && is_aligned(integers)) return integers;
  if (integers.length == 0) return int64_buffer(nullptr, 0);
  auto* wide = space.take<int64_t>(integers.length);
  space.each(integers.length, Shift{integers, 0, wide});
  return int64_buffer(wide, integers.length);
}

Buffer index_with_nulls(Space& space, const Buffer& index, int64_t count, const Mask& present) {
  auto* places = space.take<int64_t>(count);
  space.each(count, Locate{{0, count}, present, index, false, true, 0, {}, places});
  return int64_buffer(places, count);
}

bool are_equal(Space& space, const Buffer& a, const Buffer& b, int64_t added) {
  if (a.length != b.length || (a.dtype == JAGREDUCE_NONE) != (b.dtype == JAGREDUCE_NONE))
    return false;
  if (a.length == 0 || (a.data == b.data && a.dtype == b.dtype)) return true;
  if (!space.is_gpu() && a.dtype == b.dtype && added == 0)
    return std::memcmp(a.data, b.data, a.length * facts(a.dtype).size) == 0;
  const Flag differs = space.new_flag();
  space.each(a.length, Compare{a, b, added, differs});
  return space.lowest(differs) < 0;
}

std::pair<Buffer, Buffer> starts_and_stops(Space& space, const Buffer& starts,
                                           const Buffer& stops) {
  if (starts.dtype == stops.dtype && is_aligned(starts) && is_aligned(stops))
    return {index_of(space, starts), index_of(space, stops)};
  return {index_of(space, starts, {}), index_of(space, stops, {})};
}

ListReader list_reader(const Entries& lists, const Mask& present) {
  const Column& node = *lists.node;
  return {node.kind,
          node.data,
          node.ends,
          node.first,
          node.size,
          node.step != 0 ? node.step : node.size,
          node.content->length,
          lists.part,
          present};
}

const int64_t* counted(Space& space, int64_t first, int64_t step, int64_t count) {
  auto* numbers = space.take<int64_t>(count);
  space.each(count, Count{first, step, numbers});
  return numbers;
}

const int64_t* expanded(Space& space, const int64_t* offsets, int64_t lists, int64_t entries,
                        const int64_t* numbers, int64_t stride) {
  auto* out = space.take<int64_t>(entries);
  space.each(entries, Expand{offsets, lists, numbers, stride, out});
  return out;
}

}  // namespace jagreduce::detail::columns
