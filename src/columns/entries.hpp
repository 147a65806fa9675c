// Reads some entries of a column through its masks, indexes and runs. The work is in proportion to
// those entries, and not to the buffers that they were cut from.
#pragma once

#include "columns/nodes.hpp"

namespace jagreduce::detail::columns {

// Some entries of one of a call's columns.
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
  Mask present;  // beside these, an entry is null if its position says so
};

Entries resolve(Space& space, const Cursor& cursor);

// Entry i is present if it is in `own`, part.at(i) is not null, and part.at(i) is present in
// `at_places`.
Mask joined(Space& space, const Mask& own, const Part& part, const Mask& at_places);

// The entries that are present in both masks, of `count`.
Mask both(Space& space, const Mask& a, const Mask& b, int64_t count);

// Which of the entries are not null, for any reason.
Mask presence_of(Space& space, const Entries& entries);

// A bitmap from bit 0 of a new buffer, as Arrow wants it.
const uint8_t* bitmap_of(Space& space, const Mask& mask, int64_t count);

// One byte for each entry, which is 1 if it is present.
const uint8_t* bytes_of(Space& space, const Mask& mask, int64_t count);

// Whether a kernel can read the values of a node where they lie.
bool is_packed(const Column& values);

// The values or bits of some entries, end to end. They are copied only if they do not lie so. A
// decimal is several elements of the buffer.
Buffer packed_values(Space& space, const Entries& entries);

// The same, and which of them are present.
struct Numbers {
  Buffer values;
  Mask present;
};
Numbers read_numbers(Space& space, const Entries& entries);

// Integers as a kernel's index takes them: as int64, unless they are aligned and of an `allowed`
// dtype.
Buffer index_of(Space& space, const Buffer& integers,
                std::initializer_list<int> allowed = {JAGREDUCE_INT32, JAGREDUCE_UINT32});

// The same for two that need one dtype.
std::pair<Buffer, Buffer> starts_and_stops(Space& space, const Buffer& starts, const Buffer& stops);

// The first `count` integers of an index as int64, with a negative number wherever an entry is
// negative or is not `present`.
Buffer index_with_nulls(Space& space, const Buffer& index, int64_t count, const Mask& present);

// Whether each integer of b is that of a, plus a number.
bool are_equal(Space& space, const Buffer& a, const Buffer& b, int64_t added = 0);

// Throws the message that `complaint` makes of the first entry that is not present, if there is
// one.
template <class Complaint>
void refuse_missing(Space& space, FindMissing search, int64_t count, Complaint complaint) {
  if (!search.needed.exists()) return;
  search.found = space.new_flag();
  space.each(count, search);
  if (const int64_t i = space.lowest(search.found); i >= 0) bad_argument(complaint(i));
}

ListReader list_reader(const Entries& lists, const Mask& present);

const int64_t* counted(Space& space, int64_t first, int64_t step, int64_t count);

// For each entry of some lists, a number of its list, plus its place in the list times `stride`.
const int64_t* expanded(Space& space, const int64_t* offsets, int64_t lists, int64_t entries,
                        const int64_t* numbers, int64_t stride);

}  // namespace jagreduce::detail::columns
