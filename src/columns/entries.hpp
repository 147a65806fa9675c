// Reads selected entries of a column through its masks, indexes and runs. The work is proportional
// to the number of those entries, and not to the size of the underlying buffers.
#pragma once

#include "columns/nodes.hpp"

namespace jagreduce::detail::columns {

// A selection of entries in one node of an input column. `name` is for error messages.
struct Cursor {
  const char* name;
  const Column* node;
  Part part;
};

inline Cursor whole(const char* name, const Column& column) {
  return {name, &column, {0, column.length}};
}

inline Part at_positions(const Buffer& positions, const Column& node, bool has_nulls) {
  return {0, positions.length, positions, node.length, has_nulls};
}

// A cursor's entries once its masks, indexes and runs have been followed down to lists, records or
// values.
struct Entries {
  const Column* node;
  Part part;
  Mask present;  // The validity mask. An entry is also null if `part` gives it a null position.
};

Entries resolve(Space& space, const Cursor& cursor);

// Combines masks. Entry i is present in the result if it is present in `own`, part.at(i) is not
// null, and part.at(i) is present in `at_places`.
Mask joined(Space& space, const Mask& own, const Part& part, const Mask& at_places);

// Returns the intersection of two masks of `count` entries.
Mask both(Space& space, const Mask& a, const Mask& b, int64_t count);

// Returns the mask of the entries that are not null, either by their mask or by their position.
Mask presence_of(Space& space, const Entries& entries);

// Copies a mask into a new bitmap that starts at bit 0, as Arrow needs.
const uint8_t* bitmap_of(Space& space, const Mask& mask, int64_t count);

// Copies a mask into one byte for each entry, which is 1 if the entry is present.
const uint8_t* bytes_of(Space& space, const Mask& mask, int64_t count);

// Whether a node holds contiguous, aligned values, which a kernel can read in place.
bool is_packed(const Column& values);

// Returns the values of the entries as a contiguous buffer, copying them only if necessary. Bits
// become one byte each. A wide decimal takes several elements of the buffer.
Buffer packed_values(Space& space, const Entries& entries);

// The result of packed_values, together with the validity mask of the entries.
struct Numbers {
  Buffer values;
  Mask present;
};
Numbers read_numbers(Space& space, const Entries& entries);

// Returns integers in a form that a kernel takes as its index. They are copied to int64, unless
// they are aligned and are int64 or of an `allowed` dtype.
Buffer index_of(Space& space, const Buffer& integers,
                std::initializer_list<int> allowed = {JAGREDUCE_INT32, JAGREDUCE_UINT32});

// Like index_of, for starts and stops, which must end up with the same dtype.
std::pair<Buffer, Buffer> starts_and_stops(Space& space, const Buffer& starts, const Buffer& stops);

// The first `count` integers of an index as int64, with a negative number wherever an entry is
// negative or is not `present`.
Buffer index_with_nulls(Space& space, const Buffer& index, int64_t count, const Mask& present);

// Whether b[i] == a[i] + added for every i.
bool are_equal(Space& space, const Buffer& a, const Buffer& b, int64_t added = 0);

// Throws the message complaint(i) for the first entry i that `search` finds missing, if any.
template <class Complaint>
void refuse_missing(Space& space, FindMissing search, int64_t count, Complaint complaint) {
  if (!search.needed.exists()) return;
  search.found = space.new_flag();
  space.each(count, search);
  if (const int64_t i = space.lowest(search.found); i >= 0) bad_argument(complaint(i));
}

ListReader list_reader(const Entries& lists, const Mask& present);

const int64_t* counted(Space& space, int64_t first, int64_t step, int64_t count);

// Returns numbers[list] + j * stride for entry j of every list. For example, offsets {0, 2, 3},
// numbers {10, 20} and stride 1 give {10, 11, 20}.
const int64_t* expanded(Space& space, const int64_t* offsets, int64_t lists, int64_t entries,
                        const int64_t* numbers, int64_t stride);

}  // namespace jagreduce::detail::columns
