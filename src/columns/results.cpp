#include "columns/results.hpp"

#include <utility>

namespace jagreduce::detail::columns {
namespace {

class Finisher {
 public:
  Finisher(Space& space, const Request& request)
      : kept(space.arena()), space_(space), request_(request) {}

  // Brings a result into the form that jagreduce_apply promises. The call owns the nodes, so they
  // are changed in place.
  Column* finish(const Column& given) {
    auto* node = const_cast<Column*>(&given);
    if (node->kind == JAGREDUCE_COLUMN_MASKED) return with_one_mask(given);
    if (node->kind == JAGREDUCE_COLUMN_OFFSETS) node->data = index_of(space_, node->data, {});
    if (node->data.data != nullptr) kept.push_back(node->data.data);
    if (node->kind == JAGREDUCE_COLUMN_INDEXED) return node;  // its content is the caller's
    for (const Column** link = &node->content; const Column* child = *link;) {
      const Column* next = child->next;
      Column* own = finish(*child);
      own->name = child->name;
      own->next = next;
      *std::exchange(link, &own->next) = own;
    }
    return node;
  }

  Vector<const void*> kept;  // the buffers of the results

 private:
  Column* with_one_mask(const Column& top) {
    const int64_t count = top.length;
    Mask present;
    bool has_null_lists = false;
    bool is_option = false;
    const Column* node = &top;
    for (; node->kind == JAGREDUCE_COLUMN_MASKED; node = node->content) {
      const bool is_of_lists = (node->flags & kMasksValues) == 0;
      has_null_lists |= is_of_lists && mask_of(*node).exists();
      is_option |= !is_of_lists || !request_.indexes_nulls;
      present = both(space_, present, mask_of(*node), count);
    }
    if (node->kind == JAGREDUCE_COLUMN_INDEXED) {
      auto* places = static_cast<int64_t*>(const_cast<void*>(node->data.data));
      if (present.exists())
        space_.each(count, Locate{{0, count}, present, node->data, false, true, 0, {}, places});
      return finish(*node);
    }
    Column* content = finish(*node);
    if (!present.exists())
      return is_option ? over(space_, masked_node(count, {}), content) : content;
    Column mask = node_of(JAGREDUCE_COLUMN_MASKED, count, {present.data, count, JAGREDUCE_BOOL});
    mask.flags = JAGREDUCE_MASK_MARKS_NULLS;
    if (request_.indexes_nulls && has_null_lists) {
      const jagreduce_output index = space_.take_result(JAGREDUCE_INT64, count);
      space_.each(ceil_div(count, 8),
                  IndexPresent{present, count, static_cast<int64_t*>(index.data)});
      mask = node_of(JAGREDUCE_COLUMN_INDEXED, count, as_input(index));
      mask.flags = JAGREDUCE_NEGATIVE_IS_NULL;
    } else if ((present.flags & ~kMasksValues) != JAGREDUCE_MASK_MARKS_NULLS ||
               present.first != 0 || !space_.owns(present.data)) {
      mask.data.data = bytes_of(space_, present.inverted(), count);
    }
    kept.push_back(mask.data.data);
    return over(space_, mask, content);
  }

  Space& space_;
  const Request& request_;
};

}  // namespace

void add_nulls(Levels& levels, int64_t length, const Mask& present, Nulls nulls) {
  if (nulls != Nulls::kNever)
    levels.push_back(masked_node(length, nulls == Nulls::kStored ? present : Mask{}));
}

void add_dimension(Levels& levels, const Dimension& dimension) {
  add_nulls(levels, dimension.length, dimension.present, dimension.nulls);
  levels.push_back(dimension.size >= 0
                       ? regular_node(dimension.length, dimension.size)
                       : node_of(JAGREDUCE_COLUMN_OFFSETS, dimension.length, dimension.offsets));
}

Column* under(Space& space, const Levels& levels, Column* content) {
  for (auto level = levels.rbegin(); level != levels.rend(); ++level)
    content = over(space, *level, content);
  return content;
}

Results columns_of(Space& space, const Levels& levels, const Reduced& reduced, bool is_option) {
  Results results;
  for (const Output& output : reduced.outputs) {
    int64_t length = reduced.elements;
    Column* column = space.keep(node_of(JAGREDUCE_COLUMN_VALUES, length, output.values));
    column->format = output.format;
    column->size = output.size;
    if (is_option || reduced.present.exists()) {
      column = over(space, masked_node(length, reduced.present), column);
      column->flags |= kMasksValues;
    }
    for (int k = reduced.row.size() - 1; k >= 0; --k)
      column = over(space, regular_node(length /= reduced.row[k], reduced.row[k]), column);
    column = under(space, levels, column);
    column->name = output.name;
    results.push_back(column);
  }
  return results;
}

const Column* finished(Space& space, const Request& request, const Results& results) {
  Finisher finisher(space, request);
  finisher.kept.reserve(4);
  const Column* next = nullptr;
  for (int k = results.size() - 1; k >= 0; --k) {
    const uint32_t scalar = results[k]->flags & JAGREDUCE_SCALAR;
    Column* result = finisher.finish(*results[k]);
    result->flags |= scalar;
    result->name = results[k]->name;
    result->next = std::exchange(next, result);
  }
  space.finish(finisher.kept);
  return next;
}

}  // namespace jagreduce::detail::columns
