#include "columns/descent.hpp"

#include <algorithm>
#include <tuple>

namespace jagreduce::detail::columns {
namespace {

// A slice shares its content with the column that it was cut from, so most of the content may be
// unused. Above this many content values per list, it pays to trim the content to the range that
// the lists use. One limit applies before the values are copied, and the other before a GPU call,
// whose work grows with the number of values that it is given.
constexpr int64_t kValuesWorthTrimmingForCopy = 16;
constexpr int64_t kValuesWorthTrimmingForGpu = 64;

bool is_contiguous(const Entries& lists) {
  const Column& node = *lists.node;
  const bool is_dense =
      node.kind == JAGREDUCE_COLUMN_REGULAR && (node.step == 0 || node.step == node.size);
  return lists.part.is_range() && (is_dense || node.kind == JAGREDUCE_COLUMN_OFFSETS);
}

// Whether a kernel can read the entries of this node without a copy. A mask or an index qualifies
// only if the column is the call's only one.
bool is_read_in_place(const Column& node, bool is_alone) {
  if (node.kind == JAGREDUCE_COLUMN_MASKED && is_alone &&
      (node.flags & ~JAGREDUCE_MASK_HAS_BITS) == 0)
    return is_read_in_place(*node.content, false);
  if (node.kind == JAGREDUCE_COLUMN_INDEXED && is_alone)
    return is_read_in_place(*node.content, false);
  if (node.kind == JAGREDUCE_COLUMN_REGULAR) return is_read_in_place(*node.content, false);
  return node.kind == JAGREDUCE_COLUMN_OPAQUE || is_packed(node);
}

}  // namespace

Descent::Descent(Space& space, Vector<Cursor> given, int64_t first_list)
    : cursors(std::move(given)), space_(space), first_list_(first_list) {}

bool Descent::next_may_be_missing() const {
  return std::ranges::any_of(cursors, [](const Cursor& cursor) {
    return nulls_of(*cursor.node) == Nulls::kStored || cursor.part.has_nulls;
  });
}

int64_t Descent::next_size() const {
  const int64_t size = beneath_selections(*cursors[0].node).size;
  // A cursor without lists is at the weights of the other cursors' lists.
  const bool are_regular = std::ranges::all_of(cursors, [&](const Cursor& cursor) {
    const Column& node = beneath_selections(*cursor.node);
    return !has_lists(node) || (node.kind == JAGREDUCE_COLUMN_REGULAR && node.size == size);
  });
  return are_regular ? size : -1;
}

Descent::Lists Descent::resolve_all() {
  Lists lists{Vector<Entries>(space_.arena()),
              {.length = cursors[0].part.count, .size = next_size()}};
  lists.each.reserve(cursors.size());
  for (const Cursor& cursor : cursors) {
    lists.shared.nulls = greater(lists.shared.nulls, nulls_of(*cursor.node));
    const Entries& own = lists.each.emplace_back(resolve(space_, cursor));
    lists.shared.present =
        both(space_, lists.shared.present, presence_of(space_, own), own.part.count);
  }
  return lists;
}

Dimension Descent::enter(NullLists nulls) {
  if (depth_ > 0) {
    Lists lists = resolve_all();
    return enter(lists, nulls);
  }
  const int64_t length = cursors[0].part.count;
  for (size_t k = 1; k < cursors.size(); ++k) {
    if (cursors[k].part.count != length) refuse_unequal(k, 0, 0, 0);
  }
  ++depth_;
  return {.length = 1, .size = length, .entries = length};
}

Dimension Descent::enter(Lists& lists, NullLists nulls) {
  const bool must_empty = nulls != NullLists::kMayKeepEntries && lists.shared.present.exists();
  if (must_empty && nulls == NullLists::kAlwaysEmpty) lists.shared.size = -1;
  if (must_empty || !std::ranges::all_of(lists.each, is_contiguous) || !enter_in_place(lists))
    enter_by_positions(lists);
  for (size_t k = 0; k < cursors.size(); ++k) cursors[k].node = lists.each[k].node->content;
  ++depth_;
  return lists.shared;
}

// Enters contiguous lists without computing the position of each entry. Returns false if the
// columns' lists differ in length, which is allowed for null lists.
bool Descent::enter_in_place(Lists& lists) {
  Dimension& shared = lists.shared;
  int64_t origin = 0;
  for (size_t k = 0; k < cursors.size(); ++k) {
    const Column& node = *lists.each[k].node;
    const int64_t list = lists.each[k].part.first;
    int64_t first = node.first + list * node.size;
    int64_t last = first + shared.length * node.size;
    if (shared.size < 0) {
      const bool is_regular = node.kind == JAGREDUCE_COLUMN_REGULAR;
      const Buffer offsets =
          is_regular ? int64_buffer(counted(space_, first, node.size, shared.length + 1),
                                    shared.length + 1)
                     : slice(node.data, list, shared.length + 1);
      const bool is_shared =
          k > 0 && offsets.data == shared.offsets.data && offsets.dtype == shared.offsets.dtype;
      if (!is_regular) {
        first = is_shared ? origin : space_.read(offsets, 0);
        last = is_shared ? origin + shared.entries : space_.read(offsets, shared.length);
      }
      if (k == 0) {
        shared.offsets = offsets;
        origin = first;
      } else if (!are_equal(space_, shared.offsets, offsets, wrapping_sub(first, origin))) {
        return false;
      }
    }
    if (first != last && (first < 0 || last < first || last > node.content->length))
      throw Failure(JAGREDUCE_INVALID_INDEX,
                    std::string("the offsets of ") + cursors[k].name + " are not valid");
    shared.entries = last - first;
    cursors[k].part = {first != last ? first : 0, shared.entries};
  }
  if (origin != 0) {
    auto* offsets = space_.take<int64_t>(shared.length + 1);
    space_.each(shared.length + 1, Shift{shared.offsets, wrapping_sub(0, origin), offsets});
    shared.offsets = int64_buffer(offsets, shared.length + 1);
  }
  return true;
}

// Enters lists of any layout, by computing the position of each of their entries. A null list of a
// regular dimension keeps its size, and its entries become null.
void Descent::enter_by_positions(Lists& lists) {
  Dimension& shared = lists.shared;
  const int64_t count = shared.length;
  const int64_t* offsets = nullptr;
  const int64_t* first_sizes = nullptr;
  if (shared.size >= 0) {
    shared.entries = times(count, shared.size);
    offsets = counted(space_, 0, shared.size, count + 1);
  }
  for (size_t k = 0; k < cursors.size(); ++k) {
    auto* starts = space_.take<int64_t>(count);
    auto* sizes = shared.size < 0 ? space_.take<int64_t>(count) : nullptr;
    space_.each(count, MeasureLists{list_reader(lists.each[k], shared.present),
                                    space_.bad_entries(), starts, nullptr, sizes});
    if (sizes != nullptr && k == 0) {
      offsets = space_.add_up(first_sizes = sizes, count);
      shared.offsets = int64_buffer(offsets, count + 1);
      shared.entries = space_.read(shared.offsets, count);
    } else if (sizes != nullptr) {
      const Buffer ours = int64_buffer(first_sizes, count);
      const Buffer theirs = int64_buffer(sizes, count);
      const Flag differs = space_.new_flag();
      space_.each(count, Compare{ours, theirs, 0, differs});
      if (const int64_t list = space_.lowest(differs); list >= 0)
        refuse_unequal(k, list, space_.read(ours, list), space_.read(theirs, list));
    }
    const int64_t* positions = expanded(space_, offsets, count, shared.entries, starts, 1);
    cursors[k].part =
        at_positions(int64_buffer(positions, shared.entries), *lists.each[k].node->content,
                     shared.size >= 0 && shared.present.exists());
  }
}

Bounds Descent::enter_last(NullLists nulls, bool may_wait) {
  const auto of_entered = [&](const Dimension& d) {
    return Bounds{d.length, d.present, d.nulls, offsets_of(space_, d)};
  };
  if (depth_ == 0) return of_entered(enter(nulls));
  Lists lists = resolve_all();
  int64_t available = INT64_MAX;
  for (const Entries& own : lists.each) available = lesser(available, own.node->content->length);
  if (is_worth_trimming(lists, available, may_wait)) return of_entered(enter(lists, nulls));
  const Bounds bounds = bounds_of(lists.each[0], lists.shared, nulls);
  for (size_t k = 1; k < cursors.size(); ++k) {
    const Bounds other = bounds_of(lists.each[k], lists.shared, nulls);
    if (!are_equal(space_, bounds.index, other.index) ||
        !are_equal(space_, bounds.stops, other.stops))
      return of_entered(enter(lists, nulls));
  }
  for (size_t k = 0; k < cursors.size(); ++k)
    cursors[k] = {cursors[k].name, lists.each[k].node->content, {0, available}};
  ++depth_;
  return bounds;
}

Bounds Descent::bounds_of(const Entries& lists, const Dimension& shared, NullLists nulls) {
  const Column& node = *lists.node;
  const int64_t first = lists.part.first;
  const int64_t count = shared.length;
  Bounds bounds{count, shared.present, shared.nulls};
  const bool stay =
      lists.part.is_range() && (nulls == NullLists::kMayKeepEntries || !shared.present.exists());
  if (stay && node.kind == JAGREDUCE_COLUMN_OFFSETS) {
    bounds.index = index_of(space_, slice(node.data, first, count + 1));
  } else if (stay && is_contiguous(lists)) {
    bounds.index = int64_buffer(
        counted(space_, node.first + first * node.size, node.size, count + 1), count + 1);
  } else if (stay && node.kind == JAGREDUCE_COLUMN_STARTS_STOPS) {
    std::tie(bounds.index, bounds.stops) =
        starts_and_stops(space_, slice(node.data, first, count), slice(node.ends, first, count));
  } else {
    auto* starts = space_.take<int64_t>(count);
    auto* stops = space_.take<int64_t>(count);
    space_.each(count, MeasureLists{list_reader(lists, shared.present), space_.bad_entries(),
                                    starts, stops, nullptr});
    bounds.index = int64_buffer(starts, count);
    bounds.stops = int64_buffer(stops, count);
  }
  return bounds;
}

bool Descent::is_worth_trimming(const Lists& lists, int64_t available, bool may_wait) const {
  const int64_t count = lists.shared.length;
  bool copies = false;
  for (const Entries& own : lists.each) {
    // Times and decimals are always trimmed, so that a value outside every list cannot cause an
    // overflow error.
    if (has_logical_type(leaf_of(*own.node))) return true;
    copies |= !is_read_in_place(*own.node->content, lists.each.size() == 1);
  }
  if (copies) return available / kValuesWorthTrimmingForCopy > count;
  return space_.is_gpu() && may_wait && is_contiguous(lists.each[0]) &&
         available / kValuesWorthTrimmingForGpu > count;
}

void Descent::refuse_unequal(size_t k, int64_t list, int64_t ours, int64_t theirs) {
  space_.refuse_bad_entries();
  const std::string first = cursors[0].name;
  const std::string other = cursors[k].name;
  const std::string which =
      depth_ == 1 ? "list " + std::to_string(first_list_ + list) : "an inner list";
  throw Failure(JAGREDUCE_UNEQUAL_LISTS,
                depth_ == 0 ? other + " must have as many lists as " + first
                            : which + " has " + std::to_string(ours) + " values in " + first +
                                  ", but " + std::to_string(theirs) + " in " + other);
}

Buffer offsets_of(Space& space, const Dimension& dimension) {
  if (dimension.size < 0) return index_of(space, dimension.offsets);
  return int64_buffer(counted(space, 0, dimension.size, dimension.length + 1),
                      dimension.length + 1);
}

const int64_t* checked_offsets_of(Space& space, const Dimension& dimension) {
  const auto* offsets =
      static_cast<const int64_t*>(index_of(space, offsets_of(space, dimension), {}).data);
  if (dimension.size >= 0) return offsets;
  const Column content = node_of(JAGREDUCE_COLUMN_OPAQUE, dimension.entries);
  const Column lists = node_of(JAGREDUCE_COLUMN_OFFSETS, dimension.length,
                               int64_buffer(offsets, dimension.length + 1), &content);
  space.each(dimension.length, MeasureLists{list_reader({&lists, {0, dimension.length}, {}}, {}),
                                            space.bad_entries(), nullptr, nullptr, nullptr});
  space.refuse_bad_entries();
  return offsets;
}

}  // namespace jagreduce::detail::columns
