// Takes records apart, calls the function on each field, and makes records of the results.
#include "columns/apply.hpp"

#include <utility>

#include "common/suggest.hpp"

namespace jagreduce::detail::columns {
namespace {

bool goes_by_field(const Request& request) {
  return request.beside.column == nullptr &&
         leaf_of(*request.inputs[0].column).kind == JAGREDUCE_COLUMN_RECORDS;
}

// Calls visit(depth) for each column of numbers that a column's fields lead to.
template <class Visit>
void for_each_depth(const Column& column, int above, const Visit& visit) {
  const Column& leaf = leaf_of(column);
  const int depth = above + depth_of(column);
  if (leaf.kind != JAGREDUCE_COLUMN_RECORDS) return visit(depth);
  for (const Column* field = leaf.content; field != nullptr; field = field->next)
    for_each_depth(*field, depth - 1, visit);
}

// Throws if the function cannot be applied field by field: if the records have no fields, or if it
// reorders values, as a sort does, and so would mix the fields of different records.
void refuse_mixing(const Request& request) {
  const Options& options = request.options;
  const bool moves = options.function.method() == Method::kTopK
                         ? options.outputs != 0
                         : options.is("sort") || options.is("cummin") || options.is("cummax");
  int leaves = 0;
  for_each_depth(*request.inputs[0].column, 0, [&](int /*depth*/) { ++leaves; });
  if (leaves == 0)
    wrong_type(std::string(request.inputs[0].name) +
               " must be lists of numbers, not records without fields");
  if (moves && leaves > 1) {
    wrong_type(std::string(options.function.name()) +
               " would mix the fields of different records; apply it to one field, or order the "
               "records by the argsort of one");
  }
}

// Returns the field `name` of another input. An input without records is returned whole, and so is
// paired with every field of the first input.
const Column* field_of(Space& space, const Named& other, const char* name, int depth) {
  const Column& records = leaf_of(*other.column);
  if (records.kind != JAGREDUCE_COLUMN_RECORDS) return other.column;
  const Column* field = field_named(records, name);
  if (field == nullptr) wrong_type(std::string(other.name) + " has no field " + in_quotes(name));
  if (depth_of(*other.column) != depth)
    wrong_type(std::string(other.name) + " has its records at another depth than the first input");
  return projected(space, *other.column, *field);
}

// Where the records go among the dimensions of the results.
struct Placement {
  int depth;  // the number of dimensions above them
  // True if each record is the result of one list of records, and so is null where that list is.
  bool were_listed;
};

Placement placement_of(const Request& request) {
  const Column& first = *request.inputs[0].column;
  const int depth = depth_of(first);
  if (gives_per_value(request.options.function.method()) || request.keepdims) return {depth, false};
  Placement placement{depth, true};
  for_each_depth(first, 0, [&](int own) {
    const int axis = axis_number(request, own);
    placement.depth = lesser(placement.depth, axis < 0 ? 0 : depth - (axis < depth ? 1 : 0));
    placement.were_listed &= axis == depth - 1;
  });
  return placement;
}

// Joins the results of the fields into one column of records. They all have the same nodes above
// the records, so those are taken from the first field.
Column* zipped(Space& space, Vector<const Column*> fields, const Column& records,
               Placement placement) {
  const auto is_shared = [&](const Column& node) {
    return placement.depth > 0 || (placement.were_listed && node.kind == JAGREDUCE_COLUMN_MASKED &&
                                   (node.flags & kMasksValues) == 0);
  };
  Levels shared(space.arena());
  while (is_shared(*fields[0])) {
    placement.depth -= has_lists(shared.emplace_back(*fields[0])) ? 1 : 0;
    for (const Column*& field : fields) field = field->content;
  }
  Column* zip = space.keep(node_of(JAGREDUCE_COLUMN_RECORDS, fields[0]->length));
  zip->flags = records.flags & JAGREDUCE_UNNAMED_FIELDS;
  const Column** link = &zip->content;
  const Column* original = records.content;
  for (const Column* field : fields) {
    Column* own = over(space, *field, field->content);
    own->name = space.keep(std::string_view(std::exchange(original, original->next)->name));
    *std::exchange(link, &own->next) = own;
  }
  return under(space, shared, zip);
}

Results apply_by_field(Space& space, const Request& request) {
  if (!goes_by_field(request)) return apply_to_lists(space, request);
  refuse_mixing(request);
  const Column& first = *request.inputs[0].column;
  const Column& records = leaf_of(first);
  Vector<Results> of_fields(space.arena());
  for (const Column* field = records.content; field != nullptr; field = field->next) {
    try {
      Request own = request;
      own.inputs[0].column = projected(space, first, *field);
      for (int k = 1; k < own.inputs.size(); ++k)
        own.inputs[k].column = field_of(space, own.inputs[k], field->name, depth_of(first));
      if (own.where != nullptr)
        own.where = field_of(space, {"where", own.where}, field->name, depth_of(first));
      of_fields.push_back(apply_by_field(space, own));
    } catch (const Failure& failure) {
      if (failure.code != JAGREDUCE_WRONG_TYPE && failure.code != JAGREDUCE_NO_SUCH_KERNEL) throw;
      throw Failure(failure.code, "field " + in_quotes(field->name) + ": " + failure.what());
    }
  }
  Results results;
  for (int k = 0; k < of_fields[0].size(); ++k) {
    Vector<const Column*> fields(space.arena());
    for (const Results& own : of_fields) fields.push_back(own[k]);
    Column* result = zipped(space, std::move(fields), records, placement_of(request));
    result->name = of_fields[0][k]->name;
    results.push_back(result);
  }
  return results;
}

Results apply_without_index(Space& space, const Request& request) {
  Results results = apply_by_field(space, request);
  for (const Column*& result : results) {
    const bool is_scalar = !has_lists(*result);
    const Column& entries = is_scalar ? *result : *result->content;
    Column* top = over(space, entries, entries.content);
    top->flags |= is_scalar ? JAGREDUCE_SCALAR : 0;
    top->name = result->name;
    result = top;
  }
  return results;
}

}  // namespace

Results apply(Space& space, const Request& request) {
  const Results results = request.index.column != nullptr ? apply_with_index(space, request)
                                                          : apply_without_index(space, request);
  if (!space.is_gpu() || request.options.may_wait()) space.refuse_bad_entries();
  return results;
}

bool works_by_row(const Request& request) {
  if (request.index.column != nullptr) return false;
  bool is_inner = true;
  if (request.options.function.method() != Method::kBroadcast)
    for_each_depth(*request.inputs[0].column, 0, [&](int depth) {
      is_inner &= depth == 1 ? request.axis != JAGREDUCE_ALL_AXES : axis_number(request, depth) > 0;
    });
  return is_inner;
}

}  // namespace jagreduce::detail::columns
