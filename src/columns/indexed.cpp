// Carries out a request on flat values with an explicit index, such as offsets= or parents=.
#include <tuple>
#include <utility>

#include "columns/apply.hpp"
#include "columns/logical_types.hpp"

namespace jagreduce::detail::columns {
namespace {

bool by_parents(int kind) {
  return kind == JAGREDUCE_PARENTS || kind == JAGREDUCE_ASCENDING_PARENTS;
}

Numbers read_integers(Space& space, const Named& given) {
  const Column& node = beneath_selections(*given.column);
  if (has_lists(node))
    bad_argument(std::string(given.name) + " must have one dimension, not " +
                 std::to_string(depth_of(node)));
  if (given.column->length == 0) return {int64_buffer(nullptr, 0), {}};
  if (node.kind != JAGREDUCE_COLUMN_VALUES || has_logical_type(node) ||
      !is_integer(node.data.dtype)) {
    const bool is_mask = given.name == std::string_view("gather") && type_name(node) == "bool";
    wrong_type(std::string(given.name) + " must hold integers, not " + type_name(node) +
               (is_mask ? "; pass a mask as where=" : ""));
  }
  return read_numbers(space, resolve(space, whole(given.name, *given.column)));
}

Buffer read_entries(Space& space, const Named& given) {
  const auto [entries, present] = read_integers(space, given);
  refuse_missing(space, {present, {}, {}, {}}, entries.length, [&](int64_t i) {
    return std::string(given.name) + "[" + std::to_string(i) + "] is null; fill or drop the nulls";
  });
  return entries;
}

void read_index(Space& space, const Request& request, Operands& operands) {
  const int kind = operands.index_kind = request.index_kind;
  const Buffer entries = read_entries(space, request.index);
  if (kind == JAGREDUCE_STARTS_STOPS) {
    std::tie(operands.index, operands.stops) =
        starts_and_stops(space, entries, read_entries(space, {"stops", request.stops}));
  } else {
    operands.index =
        by_parents(kind) ? index_of(space, entries, {JAGREDUCE_INT32}) : index_of(space, entries);
  }
  if (request.order != nullptr) {
    operands.index_kind = JAGREDUCE_PREPARED;
    operands.stops =
        index_of(space, read_entries(space, {"order", request.order}), {JAGREDUCE_INT32});
  }
  operands.lists = request.length.value_or(
      greater<int64_t>(entries.length - (kind == JAGREDUCE_OFFSETS ? 1 : 0), 0));
  operands.is_across = request.axis == 0;
  if (request.groups != nullptr)
    operands.groups = index_of(space, read_entries(space, {"groups", request.groups}));
}

// Reads gather= into the operands. A value is missing if its gather entry is null, or refers to a
// null in the inputs.
void read_gather(Space& space, const Column& given, Operands& operands) {
  auto [entries, present] = read_integers(space, {"gather", &given});
  if (present.exists()) entries = index_with_nulls(space, entries, entries.length, present);
  operands.gather = index_of(space, entries);
  if (operands.where.exists())
    operands.where = joined(space, {}, {0, entries.length, operands.gather, operands.count, true},
                            operands.where);
  operands.count = entries.length;
  operands.nulls = Nulls::kStored;
}

Mask read_where(Space& space, const Request& request, int64_t count) {
  const Column& where = *request.where;
  const auto refuse = [&](int64_t needed, const char* reason) {
    bad_argument("where has length " + std::to_string(where.length) + ", but needs " +
                 std::to_string(needed) + ", " + reason);
  };
  if (!request.where_bit_offset) {
    const Mask is_true = read_condition(space, whole("where", where));
    if (where.length != count)
      refuse(count, request.gather != nullptr ? "one per entry of gather" : "one per value");
    return is_true;
  }
  const auto [bytes, present] = read_array(space, whole("where", where));
  if (count == 0) return {};
  if (facts(bytes.values.dtype).size != 1 || bytes.rows.columns != 0)
    wrong_type("where is a bitmap, so it must hold bytes, not " +
               type_name(beneath_selections(where)));
  refuse_missing(space, {present, {}, {}, {}}, where.length,
                 [](int64_t /*i*/) { return "where is a bitmap, so it cannot have nulls"; });
  if (const int64_t needed = ceil_div(*request.where_bit_offset + count, 8); where.length < needed)
    refuse(needed, "for one bit per value from its bit offset");
  return {static_cast<const uint8_t*>(bytes.values.data), *request.where_bit_offset,
          JAGREDUCE_MASK_HAS_BITS};
}

// Reads per_sample_weights= as the last input. A row of weights must match the leading dimensions
// of a row of values, and have size 1 in the others.
void read_per_sample(Space& space, const Column& given, Operands& operands) {
  const RowShape own = shape_of_rows(beneath_selections(given));
  int matching = own.size();
  while (matching > 0 && own[matching - 1] == 1) --matching;
  const RowShape& row = operands.row;
  if (matching > 0 &&
      (own.size() != row.size() || !std::equal(own.begin(), own.begin() + matching, row.begin()))) {
    bad_argument(std::string(kPerSample) + " has rows of shape " + shape_text(own) +
                 ", but needs one number per row, or the shape " + shape_text(row) +
                 " with any of its last sizes replaced by 1");
  }
  if (given.length != operands.count) {
    bad_argument(std::string(kPerSample) + " has length " + std::to_string(given.length) +
                 ", but needs " + std::to_string(operands.count) +
                 (operands.gather.dtype != JAGREDUCE_NONE ? ", one per entry of gather"
                                                          : ", one per value"));
  }
  const auto [weights, present] = read_array(space, whole(kPerSample, given));
  operands.inputs.push_back(weights);
  operands.last_is_per_sample = true;
  operands.where = both(space, operands.where, present, operands.count);
}

// Returns the position at which the last list ends. A negative length counts as 0 here, so that the
// kernel can report it with its position.
int64_t end_of_lists(Space& space, const Operands& operands) {
  const Buffer& index = operands.index;
  if (operands.index_kind == JAGREDUCE_PREPARED) return operands.stops.length;
  if (by_parents(operands.index_kind) || index.length == 0) return index.length;
  if (operands.index_kind != JAGREDUCE_LENGTHS)
    return greater<int64_t>(space.read(index, index.length - 1), 0);
  auto* sizes = space.take<int64_t>(index.length);
  space.each(index.length, Clip{index, sizes});
  return space.read(int64_buffer(space.add_up(sizes, index.length), index.length + 1),
                    index.length);
}

int64_t broadcast_size(Space& space, const Request& request, const Operands& operands) {
  if (request.output_size) return *request.output_size;
  if (!request.options.out.empty()) return request.options.out[0]->length;
  return request.where != nullptr && !request.where_bit_offset ? request.where->length
                                                               : end_of_lists(space, operands);
}

// Returns the mask of the values that belong to some list, for unordered parents or a prepared
// index.
Mask in_unordered_lists(Space& space, const Options& options, const Operands& operands) {
  const bool has_parents = operands.index_kind == JAGREDUCE_PARENTS;
  const int64_t count = has_parents ? operands.count : operands.lists;
  auto* marks = space.take<uint8_t>(count);
  space.each(count, MarkRange{0, operands.lists, marks, has_parents ? operands.index : Buffer{}});
  if (has_parents) return {marks};
  Operands of_lists = operands;
  of_lists.inputs[0].values = {marks, count, JAGREDUCE_BOOL};
  of_lists.gather = {};
  of_lists.where = {};
  const Reduced spread = call_kernel(space, options.of_helper("broadcast"), of_lists);
  return {static_cast<const uint8_t*>(spread.outputs[0].values.data)};
}

// For results per value, makes the result null for each value that belongs to no list.
void keep_those_in_lists(Space& space, const Options& options, const Operands& operands,
                         Reduced& reduced) {
  if (operands.index_kind == JAGREDUCE_PARENTS || operands.index_kind == JAGREDUCE_PREPARED) {
    // With these indexes, only a missing value can be outside every list. Its result is already
    // null, except in a sort.
    if (orders_lists(options.function.method()) && operands.where.exists() && operands.count > 0)
      keep_rows(space, in_unordered_lists(space, options, operands), reduced);
    return;
  }
  const int64_t first =
      operands.index_kind == JAGREDUCE_OFFSETS ? space.read(operands.index, 0) : 0;
  const int64_t last = end_of_lists(space, operands);
  if (first == 0 && last == reduced.count) return;
  auto* is_inside = space.take<uint8_t>(reduced.count);
  space.each(reduced.count, MarkRange{first, last, is_inside});
  keep_rows(space, {is_inside}, reduced);
}

// Rethrows an index error with the entry that the caller gave, if that was a uint64 too large for
// int64. The kernel has seen such an entry as INT64_MAX.
void restate_unsigned(Space& space, const Request& request, const Failure& failure) {
  if (failure.code != JAGREDUCE_INVALID_INDEX || failure.value != INT64_MAX) return;
  for (const Named& given : {request.index,
                             {"stops", request.stops},
                             {"gather", request.gather},
                             {"groups", request.groups}}) {
    if (given.column == nullptr ||
        !std::string_view(failure.what()).starts_with(std::string(given.name) + "["))
      continue;
    const Buffer entries = read_integers(space, given).values;
    if (entries.dtype != JAGREDUCE_UINT64) return;
    uint64_t entry = 0;
    space.copy(&entry, slice(entries, failure.position, 1).data, sizeof(entry));
    Failure restated(failure.code, std::string(given.name) + "[" +
                                       std::to_string(failure.position) + "] is " +
                                       std::to_string(entry) + ", which is past any array's end");
    restated.position = failure.position;
    restated.value = static_cast<int64_t>(entry);
    throw restated;
  }
}

Reduced reduce(Space& space, const Request& request) {
  const Options& options = request.options;
  const bool broadcasts = options.function.method() == Method::kBroadcast;
  Vector<Cursor> cursors(space.arena());
  cursors.reserve(request.inputs.size());
  for (const auto& [name, column] : request.inputs) {
    if (const int64_t needed = request.inputs[0].column->length; column->length != needed)
      bad_argument(std::string(name) + " has length " + std::to_string(column->length) +
                   ", but needs " + std::to_string(needed) + ", one per value");
    cursors.push_back(whole(name, *column));
  }
  Operands operands;
  const bool may_gather = request.gather == nullptr && request.per_sample == nullptr && !broadcasts;
  read_inputs(space, options, cursors, may_gather, operands);
  read_index(space, request, operands);
  if (request.gather != nullptr) read_gather(space, *request.gather, operands);
  if (request.per_sample != nullptr) read_per_sample(space, *request.per_sample, operands);
  const Mask of_lists = broadcasts ? std::exchange(operands.where, {}) : Mask{};
  if (broadcasts) operands.count = broadcast_size(space, request, operands);
  if (request.where != nullptr)
    operands.where =
        both(space, operands.where, read_where(space, request, operands.count), operands.count);
  Reduced reduced = broadcasts ? broadcast(space, options, operands, of_lists)
                               : compute(space, options, operands);
  if (options.nulls == JAGREDUCE_NULLS && gives_per_value(options.function.method()))
    keep_those_in_lists(space, options, operands, reduced);
  return reduced;
}

// Carries out a "prepare" request, whose two results are the offsets and the order.
Results prepare(Space& space, const Request& request) {
  Operands operands;
  read_index(space, request, operands);
  operands.count = operands.index.length;
  if (request.where != nullptr) operands.where = read_where(space, request, operands.count);
  const auto [offsets, order] =
      prepare_parents(space, request.options, operands, request.skips_strays);
  Results results;
  for (const auto& [name, entries] : {std::pair{"offsets", offsets}, {"order", order}}) {
    Column* node = space.keep(node_of(JAGREDUCE_COLUMN_VALUES, entries.length, entries));
    node->name = name;
    results.push_back(node);
  }
  return results;
}

}  // namespace

Results apply_with_index(Space& space, const Request& request) try {
  if (request.prepares) return prepare(space, request);
  Reduced reduced = reduce(space, request);
  const Levels none(space.arena());
  Results results = columns_of(space, none, reduced);
  if (reduced.is_empty.dtype != JAGREDUCE_NONE) {
    reduced.outputs.clear();
    reduced.outputs.push_back({"empty", reduced.is_empty, false, nullptr, 0});
    reduced.present = {};
    results.push_back(columns_of(space, none, reduced)[0]);
  }
  if (request.groups != nullptr) {
    Column* offsets =
        space.keep(node_of(JAGREDUCE_COLUMN_VALUES, reduced.offsets.length, reduced.offsets));
    offsets->name = "offsets";
    results.push_back(offsets);
  }
  return results;
} catch (const Failure& failure) {
  restate_unsigned(space, request, failure);
  throw;
}

}  // namespace jagreduce::detail::columns
