// Reduces columns of nested lists of numbers along any axis, with one kernel call for the values.
//
// The dimensions above the axis are copied to the result. Regular dimensions below the axis go to
// the kernel as the rows of a matrix. If one variable-length dimension is below the axis, the
// kernel combines its lists position by position ("across"). If there are more, each value gets the
// number of its result as its parent, and the kernel reduces by parents.
#include <optional>

#include "columns/apply.hpp"
#include "columns/logical_types.hpp"

namespace jagreduce::detail::columns {
namespace {

// Returns a cursor for each column of the request, in this order: `beside` if there is one, the
// inputs, and `where` if there is one.
Vector<Cursor> cursors_of(Space& space, const Request& request) {
  Vector<Cursor> cursors(space.arena());
  cursors.reserve(request.inputs.size() + 2);
  if (request.beside.column != nullptr)
    cursors.push_back(whole(request.beside.name, *request.beside.column));
  for (const auto& [name, column] : request.inputs) cursors.push_back(whole(name, *column));
  if (request.where != nullptr) cursors.push_back(whole("where", *request.where));
  return cursors;
}

// The node that a column's innermost lists hold, or the column itself if it has no lists.
const Column& entries_of(const Column& column) {
  const Column& node = beneath_selections(column);
  return has_lists(node) ? entries_of(*node.content) : column;
}

// Returns the shape of the innermost regular dimensions that a kernel can read as rows. It takes as
// many dimensions as it can, up to `most`.
RowShape rows_at_bottom(const Column& column, int most) {
  for (const Column* node = &column; node->kind > JAGREDUCE_COLUMN_RECORDS; node = node->content) {
    if (node->kind != JAGREDUCE_COLUMN_REGULAR) continue;
    if (const RowShape shape = shape_of_rows(*node); !shape.empty() && shape.size() <= most)
      return shape;
  }
  return {};
}

// Whether the weights have one number for each innermost list, and no nulls among those.
bool has_weights_of_lists(const Request& request) {
  const auto& [name, weights] = request.inputs[request.inputs.size() - 1];
  return request.allows_list_weights && name == std::string_view("weights") &&
         request.options.function.method() == Method::kReduce &&
         depth_of(*weights) + 1 == depth_of(*request.inputs[0].column) &&
         nulls_of(entries_of(*weights)) == Nulls::kNever && !has_logical_type(leaf_of(*weights));
}

class Walk {
 public:
  Walk(Space& space, const Request& request)
      : space_(space),
        request_(request),
        options_(request.options),
        descent_(space, cursors_of(space, request), request.first_list),
        depth_(depth_of(*request.inputs[0].column)),
        has_list_weights_(has_weights_of_lists(request)),
        // Null lists of times or decimals are emptied, so that their sums cannot cause an overflow
        // error.
        above_(has_logical_type(leaf_of(*request.inputs[0].column)) ? NullLists::kBecomeEmpty
                                                                    : NullLists::kMayKeepEntries) {
    levels_.reserve(4);
  }

  Results run() {
    const Method method = options_.function.method();
    if (method == Method::kBroadcast) return broadcast_to_lists();
    check_depths();
    const int axis = axis_number(request_, depth_);
    if (gives_per_value(method)) return for_each_value(axis);
    if (request_.chooses()) request_global_positions();
    if (axis < 0) {
      reduce_all();
    } else {
      reduce_along(axis);
    }
    return request_.chooses() ? chosen() : columns_of(space_, levels_, reduced_);
  }

 private:
  void check_depths() const {
    for (const Cursor& cursor : descent_.cursors) {
      const bool is_list_weights = has_list_weights_ && &cursor == &descent_.cursors[last_input()];
      const int own = depth_of(*cursor.node) + (is_list_weights ? 1 : 0);
      const bool is_walked = cursor.node == request_.beside.column;
      if (!is_walked && leaf_of(*cursor.node).kind == JAGREDUCE_COLUMN_RECORDS)
        wrong_type(std::string(cursor.name) +
                   (request_.chooses() ? " must hold numbers, not records"
                                       : " has records, so the first input needs the same fields"));
      if (own < depth_ || (own > depth_ && !is_walked))
        throw Failure(JAGREDUCE_UNEQUAL_LISTS, std::string(cursor.name) + " has " +
                                                   std::to_string(own) + " dimensions, but needs " +
                                                   std::to_string(depth_));
    }
  }

  // Returns the number of the weights' cursor. They are the last input, and a call that has weights
  // has no `beside` column before its inputs.
  [[nodiscard]] int last_input() const { return request_.inputs.size() - 1; }

  // Reads the weights of the lists at the cursors, and removes their cursor, because they have no
  // lists to enter. A weight can be missing only where its list is, so no mask is returned.
  Operand take_weights_of_lists() {
    const auto cursor = descent_.cursors.begin() + last_input();
    const auto [weights, present] = read_array(space_, *cursor);
    descent_.cursors.erase(cursor);
    return weights;
  }

  // As Descent::enter. At the innermost lists, it repeats a list's weight for each of its values.
  Dimension enter(NullLists nulls) {
    if (!has_list_weights_ || descent_.depth() + 1 < depth_) return descent_.enter(nulls);
    Operands operands;
    operands.inputs.push_back(take_weights_of_lists());
    const Dimension lists = descent_.enter(nulls);
    operands.index = offsets_of(space_, lists);
    operands.lists = lists.length;
    operands.count = lists.entries;
    const Buffer weights =
        call_kernel(space_, options_.of_helper("broadcast"), operands).outputs[0].values;
    descent_.cursors.insert(
        descent_.cursors.begin() + last_input(),
        whole("weights", *space_.keep(node_of(JAGREDUCE_COLUMN_VALUES, lists.entries, weights))));
    return lists;
  }

  Bounds enter_last() {
    if (!has_list_weights_) return descent_.enter_last(above_, options_.may_wait());
    const Dimension lists = enter(above_);
    return {lists.length, lists.present, lists.nulls, offsets_of(space_, lists)};
  }

  void enter_above(int dimensions) {
    for (int k = 0; k < dimensions; ++k) add_dimension(levels_, last_ = descent_.enter(above_));
  }

  void by_offsets(const Dimension& lists) {
    operands_.index = offsets_of(space_, lists);
    operands_.lists = lists.length;
    operands_.listed = lists.present;
  }

  void by_bounds(const Bounds& bounds) {
    operands_.index_kind =
        bounds.stops.dtype != JAGREDUCE_NONE ? JAGREDUCE_STARTS_STOPS : JAGREDUCE_OFFSETS;
    operands_.index = bounds.index;
    operands_.stops = bounds.stops;
    operands_.lists = bounds.length;
    operands_.listed = bounds.present;
  }

  // Reads the inputs and runs the kernel. The cursors must have reached the values or their rows.
  // Across lists, the kernel reads the weights of the lists itself, so those have no cursor.
  void run_kernel(const std::optional<Operand>& weights_of_lists = {}) {
    const std::span<const Cursor> cursors = descent_.cursors;
    const int inputs = request_.inputs.size() - (weights_of_lists ? 1 : 0);
    read_inputs(space_, options_, cursors.subspan(request_.chooses() ? 1 : 0, inputs), true,
                operands_);
    if (weights_of_lists) operands_.inputs.push_back(*weights_of_lists);
    operands_.last_is_per_sample = weights_of_lists.has_value();
    // If the inputs store no nulls, their mask marks only the entries of null lists, and is not
    // needed.
    if (operands_.nulls != Nulls::kStored) operands_.where = {};
    if (request_.where != nullptr)
      operands_.where =
          both(space_, operands_.where, read_condition(space_, cursors.back()), operands_.count);
    reduced_ = compute(space_, options_, operands_);
  }

  void check_per_list(bool has_one_list_for_each) const {
    for (const auto& [name, column] : options_.per_list) {
      if (!has_one_list_for_each)
        wrong_type(std::string(name) + "= needs one level of lists, and axis=-1");
      if (column->length != request_.inputs[0].column->length)
        bad_argument(std::string(name) + " has length " + std::to_string(column->length) +
                     ", but needs one per list");
    }
  }

  Results for_each_value(int axis) {
    if (depth_ > 1 && axis != depth_ - 1) {
      bad_argument("axis is " + (axis < 0 ? "None" : std::to_string(request_.axis)) + ", but " +
                   std::string(options_.function.name()) + " takes only the last one");
    }
    check_per_list(depth_ == 2);
    enter_above(depth_);
    by_offsets(last_);
    run_kernel();
    return columns_of(
        space_, levels_, reduced_,
        operands_.nulls != Nulls::kNever && options_.function.method() != Method::kArgsort);
  }

  Results broadcast_to_lists() {
    if (const int needed = depth_of(*request_.beside.column); needed <= depth_)
      bad_argument("values has " + std::to_string(depth_) +
                   " dimensions, so like needs more, not " + std::to_string(needed));
    enter_above(depth_);
    const auto [values, present] = read_array(space_, descent_.cursors.back());
    const bool may_be_null = nulls_of(*descent_.cursors.back().node) == Nulls::kStored;
    descent_.cursors.pop_back();
    enter_above(1);
    by_offsets(last_);
    operands_.inputs.push_back(values);
    operands_.count = last_.entries;
    return columns_of(space_, levels_,
                      broadcast(space_, options_, operands_, may_be_null ? present : Mask{}));
  }

  void reduce_all() {
    check_per_list(false);
    for (int k = 0; k < depth_; ++k) enter(NullLists::kAlwaysEmpty);
    by_offsets({.length = 1, .size = descent_.cursors[0].part.count});
    run_kernel();
    if (request_.keepdims) levels_.assign(depth_, regular_node(1, 1));
  }

  void reduce_along(int axis) {
    check_per_list(depth_ == 2 && axis == 1);
    const bool takes_columns = options_.function.method() == Method::kReduce;
    if (takes_columns) depth_ -= dimensions_of_rows(depth_ - axis - 1);
    enter_above(axis);
    const auto add_axis = [&](const auto& lists) {
      add_nulls(levels_, lists.length, lists.present, lists.nulls);
      if (request_.keepdims) levels_.push_back(regular_node(lists.length, 1));
    };
    if (depth_ == axis + 1) {
      const Bounds bounds = enter_last();
      add_axis(bounds);
      by_bounds(bounds);
      return run_kernel();
    }
    const Dimension groups = descent_.enter(above_);
    add_axis(groups);
    if (takes_columns && can_go_across(groups)) return reduce_across(groups);
    reduce_by_parents(groups);
  }

  [[nodiscard]] int dimensions_of_rows(int most) const {
    if (most == 0 || request_.where != nullptr || request_.chooses() || has_list_weights_) return 0;
    const RowShape shape = rows_at_bottom(*request_.inputs[0].column, most);
    const auto has_it = [&](const Named& input) {
      return std::ranges::equal(rows_at_bottom(*input.column, shape.size()), shape);
    };
    return std::ranges::all_of(request_.inputs, has_it) ? shape.size() : 0;
  }

  // Whether the kernel across lists can do this reduction. It cannot if the inner lists are regular
  // and a group may be empty: such a group still needs one result for each position of those lists.
  bool can_go_across(const Dimension& groups) {
    if (descent_.depth() + 1 != depth_) return false;
    if (descent_.next_size() < 0) return true;
    if (descent_.next_may_be_missing() ||
        (groups.present.exists() && above_ != NullLists::kMayKeepEntries))
      return false;
    if (groups.size >= 0) return groups.size > 0;
    const Flag empty = space_.new_flag();
    space_.each(groups.length, FindEmpty{groups.offsets, empty});
    return space_.lowest(empty) < 0;
  }

  void reduce_across(const Dimension& groups) {
    std::optional<Operand> weights;
    if (has_list_weights_) weights = take_weights_of_lists();
    const int64_t size = descent_.next_size();
    by_bounds(descent_.enter_last(NullLists::kAlwaysEmpty, true));
    operands_.is_across = true;
    if (groups.length != 1) operands_.groups = offsets_of(space_, groups);
    run_kernel(weights);
    const Buffer offsets = groups.length != 1
                               ? reduced_.offsets
                               : int64_buffer(counted(space_, 0, reduced_.count, 2), 2);
    add_dimension(levels_, {.length = groups.length, .size = size, .offsets = offsets});
  }

  // Reduces along an outer axis. For each value, it computes the result that the value goes to (its
  // parent) and, if the function returns positions, its position along the axis.
  void reduce_by_parents(const Dimension& groups) {
    int64_t results = groups.length;
    int64_t entries = groups.entries;
    const int64_t* offsets = checked_offsets_of(space_, groups);
    const int64_t* parents =
        expanded(space_, offsets, results, entries, counted(space_, 0, 1, results), 0);
    const bool needs_positions =
        (options_.function.example().info.flags & JAGREDUCE_GIVES_POSITIONS) != 0 &&
        !request_.chooses();
    const int64_t* positions = needs_positions ? expanded(space_, offsets, results, entries,
                                                          counted(space_, 0, 0, results), 1)
                                               : nullptr;
    while (descent_.depth() < depth_) {
      const int64_t size = descent_.next_size();
      const Dimension lists = enter(NullLists::kAlwaysEmpty);
      offsets = checked_offsets_of(space_, lists);
      const int64_t* places =
          size >= 0 ? counted(space_, 0, size, results + 1)
                    : offsets_of_longest(offsets, int64_buffer(parents, entries), results);
      add_dimension(
          levels_, {.length = results, .size = size, .offsets = int64_buffer(places, results + 1)});
      auto* firsts = space_.take<int64_t>(entries);
      space_.each(entries, Take{reinterpret_cast<const char*>(places),
                                8,
                                8,
                                {0, entries, int64_buffer(parents, entries), results},
                                space_.bad_entries(),
                                reinterpret_cast<char*>(firsts)});
      results = size >= 0 ? times(results, size)
                          : space_.read(int64_buffer(places, results + 1), results);
      parents = expanded(space_, offsets, entries, lists.entries, firsts, 1);
      if (needs_positions)
        positions = expanded(space_, offsets, entries, lists.entries, positions, 0);
      entries = lists.entries;
    }
    operands_.index_kind = JAGREDUCE_PARENTS;
    operands_.index = int64_buffer(parents, entries);
    operands_.lists = results;
    options_.has_global_positions = true;
    run_kernel();
    for (const Output& output : reduced_.outputs) {
      if (output.has_positions && needs_positions)
        look_up(output.values, {}, {0, entries, int64_buffer(positions, entries), INT64_MAX});
    }
  }

  // Returns the offsets of `results` new lists. New list r is as long as the longest of the given
  // lists whose parent is r.
  const int64_t* offsets_of_longest(const int64_t* offsets, const Buffer& parents,
                                    int64_t results) {
    auto* sizes = space_.take<int64_t>(parents.length);
    space_.each(parents.length, SubtractOffsets{offsets, INT64_MAX, space_.bad_entries(), sizes});
    const Column leaf = node_of(JAGREDUCE_COLUMN_VALUES, parents.length);
    Operands operands;
    operands.inputs.push_back({"sizes", int64_buffer(sizes, parents.length), {}, &leaf});
    operands.count = parents.length;
    operands.index_kind = JAGREDUCE_PARENTS;
    operands.index = parents;
    operands.lists = results;
    const jagreduce_keyword zero{
        "initial", nullptr, nullptr, nullptr, {0, 0, 0, 0, JAGREDUCE_INT64}};
    Options longest = options_.of_helper("max");
    longest.numbers.push_back(&zero);
    return space_.add_up(
        static_cast<const int64_t*>(call_kernel(space_, longest, operands).outputs[0].values.data),
        results);
  }

  // Replaces each position p in `found` by part.at(p), or by -1 if p is negative or its key is NaN.
  void look_up(const Buffer& found, const Buffer& keys, const Part& part) {
    auto* positions = static_cast<int64_t*>(const_cast<void*>(found.data));
    space_.each(found.length, Choose{positions, keys, part,
                                     part.is_range() ? Flag{} : space_.bad_entries(), positions});
  }

  // Sets the options so that min_by and max_by get the global position of each best key. If NaN is
  // skipped, they need the best key too, because a list of only NaNs chooses no element.
  void request_global_positions() {
    const Column& keys = leaf_of(*request_.inputs[0].column);
    const bool may_skip_nan = keys.kind == JAGREDUCE_COLUMN_VALUES &&
                              is_inexact(computed_as(keys.data.dtype)) &&
                              options_.nan == JAGREDUCE_NAN_SKIP;
    options_.has_global_positions = true;
    options_.nulls = may_skip_nan ? JAGREDUCE_NULLS : JAGREDUCE_IDENTITIES;
    options_.outputs = may_skip_nan ? 2 : 0;
  }

  Results chosen() {
    const Cursor& elements = descent_.cursors[0];
    const Buffer& places = reduced_.outputs[0].values;
    look_up(places, reduced_.outputs.size() > 1 ? reduced_.outputs[1].values : Buffer{},
            elements.part);
    Column* index =
        space_.keep(node_of(JAGREDUCE_COLUMN_INDEXED, places.length, places, elements.node));
    index->flags = JAGREDUCE_NEGATIVE_IS_NULL;
    Results results;
    results.push_back(under(space_, levels_, index));
    return results;
  }

  Space& space_;
  const Request& request_;
  Options options_;
  Descent descent_;
  int depth_;  // the number of dimensions to enter, without those that are read as rows
  bool has_list_weights_;
  NullLists above_;  // how to treat null lists at and above the axis
  Levels levels_{space_.arena()};
  Dimension last_;
  Operands operands_;
  Reduced reduced_;
};

}  // namespace

int axis_number(const Request& request, int depth) {
  if (request.axis == JAGREDUCE_ALL_AXES) return -1;
  if (depth == 1) {
    wrong_type(std::string(request.inputs[0].name) +
               " must be lists of numbers, not a flat column of " +
               type_name(leaf_of(*request.inputs[0].column)) +
               "; give an index, or axis=None to reduce all of it");
  }
  if (request.axis < -depth || request.axis >= depth)
    bad_argument("axis is " + std::to_string(request.axis) + ", but the array has " +
                 std::to_string(depth) + " dimensions");
  return static_cast<int>((request.axis + depth) % depth);
}

Results apply_to_lists(Space& space, const Request& request) { return Walk(space, request).run(); }

}  // namespace jagreduce::detail::columns
