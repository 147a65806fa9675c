#include "expressions/inputs.hpp"

#include <set>

#include "common/suggest.hpp"
#include "cpu/loops/memory.hpp"
#include "engine/inputs.hpp"

namespace jagreduce::detail::expressions {
namespace {

using namespace columns;  // NOLINT(google-build-using-namespace)

// Returns the column that holds the input's values: the content of its lists, or the column itself
// for a per_list input.
const Column& entries_of(const Input& input, const Column& column) {
  if (input.node->kind == Node::Kind::kPerList) return column;
  const Column& lists = beneath_selections(column);
  if (!has_lists(lists))
    wrong_type(in_quotes(input.name) + " must be lists, not " + type_name(lists));
  return *lists.content;
}

void check_numbers(const Input& input, const Column& leaf) {
  const int dtype = dtype_of_numbers(leaf);
  if (dtype == input.node->dtype || (dtype != JAGREDUCE_NONE && leaf.length == 0)) return;
  wrong_type(in_quotes(input.name) + " was declared as " + facts(input.node->dtype).name +
             ", but its column holds " + type_name(leaf));
}

const Column* field_of(Space& space, const Input& variable, const Column& column,
                       const Node& field) {
  if (field.index == 0) return &column;
  return projected(
      space, column,
      field_in(beneath_selections(entries_of(variable, column)), variable.name, field.name));
}

bool are_same(Space& space, const ListReader& a, const ListReader& b) {
  const auto facts_of = [](const ListReader& r) {
    return std::tuple(r.kind, r.first, r.size, r.step, r.part.first, r.present.data,
                      r.present.first, r.present.flags);
  };
  // If a field's content is too short for the lists, the readers count as different. The field's
  // own lists are then checked, which reports the error.
  return facts_of(a) == facts_of(b) && a.available >= b.available &&
         are_equal(space, a.part.positions, b.part.positions) &&
         are_equal(space, a.starts, b.starts) && are_equal(space, a.ends, b.ends);
}

// Returns whether the node's values and nulls can be read without a copy.
bool lies_in_place(const Column& node) {
  const bool only_selects = node.kind == JAGREDUCE_COLUMN_INDEXED &&
                            node.data.dtype == JAGREDUCE_INT64 && nulls_of(node) == Nulls::kNever;
  const Column& values =
      only_selects || node.kind == JAGREDUCE_COLUMN_MASKED ? *node.content : node;
  return values.kind == JAGREDUCE_COLUMN_OPAQUE || values.kind == JAGREDUCE_COLUMN_RECORDS ||
         (is_packed(values) && !is_half(values.data.dtype));
}

// Returns the smallest range of the content that holds all lists. Bad lists are skipped here, and
// reported when they are read.
Part covered_by(const ListReader& lists) {
  int64_t ignored = Flag::kUnset;
  int64_t first = lists.available;
  int64_t last = 0;
  const auto add = [&](int64_t i) {
    const Span span = lists.at(i, {&ignored});
    if (span.start < 0) return;
    first = lesser(first, span.start);
    last = greater(last, span.stop);
  };
  for (int64_t i = 0; i < lists.part.count; ++i) add(i);
  return {lesser(first, last), last - lesser(first, last)};
}

std::string fault_of(const ListFacts& list, const ListReader& reader) {
  if (list.place < 0)
    return "is chosen by the index entry " + std::to_string(list.entry) + ", which is out of range";
  return "has the start " + std::to_string(list.entry) + " and the " +
         (reader.kind == JAGREDUCE_COLUMN_STARTS_SIZES ? "size " : "stop ") +
         std::to_string(list.end) + ", which do not bound a range of its " +
         std::to_string(reader.available) + " values";
}

[[noreturn]] void throw_bad_index(const std::string& message, int64_t position, int64_t entry) {
  Failure failure(JAGREDUCE_INVALID_INDEX, message);
  failure.position = position;
  failure.value = entry;
  throw Failure(failure);
}

}  // namespace

int dtype_of_numbers(const Column& leaf) {
  if (leaf.kind == JAGREDUCE_COLUMN_BITS) return JAGREDUCE_BOOL;
  const bool is_real = leaf.kind == JAGREDUCE_COLUMN_VALUES && !has_logical_type(leaf) &&
                       !is_complex(leaf.data.dtype);
  return is_real ? computed_as(leaf.data.dtype) : JAGREDUCE_NONE;
}

const Column& field_in(const Column& records, const std::string& owner, const std::string& name) {
  if (records.kind != JAGREDUCE_COLUMN_RECORDS)
    wrong_type(in_quotes(owner) + " holds " + type_name(records) + ", and so has no field " +
               in_quotes(name));
  if (const Column* found = field_named(records, name)) return *found;
  std::vector<std::string> known;
  for (const Column* own = records.content; own != nullptr; own = own->next)
    known.emplace_back(own->name);
  bad_argument(in_quotes(owner) + " has no field " + in_quotes(name) + suggestion(name, known));
}

std::string name_of_input(const Node& node) {
  if (node.kind != Node::Kind::kField) return node.name;
  return node.operands[0]->name + (node.index != 0 ? "." + node.name : "");
}

Inputs::Inputs(Space& space, std::span<const jagreduce_binding> bindings)
    : space_(space), importer_(space) {
  for (const jagreduce_binding& binding : bindings) {
    require(binding.input, "a binding's input");
    bindings_[binding.input->node.get()] = &binding;
  }
}

std::vector<const Column*> Inputs::chunks_of(const jagreduce_binding& binding,
                                             const std::string& name) {
  const char* lasting_name = space_.keep(name);
  std::vector<const Column*> chunks;
  if (binding.arrow == nullptr) {
    require(binding.column, "a binding's column");
    chunks = {binding.column};
  } else {
    arrow::Source& source = sources_.emplace_back(*binding.arrow, 0, lasting_name);
    for (arrow::ArrayView chunk = source.next(space_); chunk.array != nullptr || chunks.empty();
         chunk = source.next(space_))
      chunks.push_back(importer_.import(chunk));
  }
  for (const Column* chunk : chunks) check_column(chunk, lasting_name, space_);
  return chunks;
}

InputFacts Inputs::open(const Node& node) {
  if (all.size() == kMostColumns)
    bad_argument("the expressions read over " + std::to_string(kMostColumns) + " columns");
  Input input{&node, name_of_input(node), -1, {}};
  if (node.kind == Node::Kind::kField)
    input.variable = static_cast<int>(std::ranges::find(all, node.operands[0].get(), &Input::node) -
                                      all.begin());
  if (const auto bound = bindings_.find(&node); bound != bindings_.end()) {
    input.chunks = chunks_of(*bound->second, input.name);
  } else if (input.variable >= 0) {
    for (const Column* chunk : all[input.variable].chunks)
      input.chunks.push_back(field_of(space_, all[input.variable], *chunk, node));
  } else {
    bad_argument("no column is bound to " + in_quotes(input.name));
  }
  InputFacts found{static_cast<int>(all.size())};
  int64_t length = 0;
  for (const Column* chunk : input.chunks) {
    const Column& entries = entries_of(input, *chunk);
    const Column& leaf = beneath_selections(entries);
    if (!input.is_variable()) check_numbers(input, leaf);
    // A null record makes the variable's element missing. A null number makes only the field that
    // reads it missing.
    const bool owns_nulls = !input.is_variable() || leaf.kind == JAGREDUCE_COLUMN_RECORDS ||
                            leaf.kind == JAGREDUCE_COLUMN_OPAQUE;
    found.has_null_values |= owns_nulls && nulls_of(entries) == Nulls::kStored;
    found.has_null_lists |= nulls_of(*chunk) == Nulls::kStored;
    length += chunk->length;
  }
  if (!all.empty() && length != lists) {
    throw Failure(JAGREDUCE_UNEQUAL_LISTS,
                  "the columns must have equally many lists, but " + in_quotes(all[0].name) +
                      " has " + std::to_string(lists) + " and " + in_quotes(input.name) + " has " +
                      std::to_string(length));
  }
  lists = length;
  all.push_back(std::move(input));
  return found;
}

void Inputs::read_values(const Input& input, const Cursor& cursor, Reading& reading) {
  const Entries entries = resolve(space_, cursor);
  const int64_t first = cursor.part.first;
  const int64_t count = cursor.part.count;
  if (input.is_variable()) {
    reading.present = presence_of(space_, entries).from(-first);
    return;
  }
  const Column& leaf = *entries.node;
  if (!entries.part.is_range() && is_packed(leaf) && !is_half(leaf.data.dtype) && leaf.length > 0) {
    reading.values = leaf.data.data;
    reading.values_end = leaf.length;
    reading.places = cpu::origin_of(
        static_cast<const int64_t*>(index_of(space_, entries.part.positions, {}).data), first * 8);
    reading.has_null_places = entries.part.has_nulls;
    reading.present = presence_of(space_, entries).from(-first);
    return;
  }
  Numbers numbers = read_numbers(space_, entries);
  if (is_half(numbers.values.dtype)) {
    auto* widened = space_.take<float>(count);
    space_.each(count, WidenHalves{static_cast<const uint16_t*>(numbers.values.data),
                                   numbers.values.dtype, widened});
    numbers.values.data = widened;
  }
  reading.values = cpu::origin_of(numbers.values.data, first * facts(input.node->dtype).size);
  reading.values_end = first + count;
  reading.present = numbers.present.from(-first);
}

Reading Inputs::read(const Input& input, const Column& column, const Stretch& stretch) {
  Reading reading;
  Cursor cursor = whole(input.name.c_str(), column);
  if (input.node->kind != Node::Kind::kPerList) {
    const Entries own = resolve(space_, cursor);
    reading.lists = list_reader(own, own.present);
    reading.shares_lists = input.is_variable() ||
                           are_same(space_, reading.lists, stretch.inputs[input.variable].lists);
    cursor = whole(cursor.name, *own.node->content);
    if (input.is_variable()) values += lesser(cursor.part.count, stretch.count * kChunk);
    if (input.is_variable() && nulls_of(*cursor.node) != Nulls::kStored) return reading;
    // If the values have to be copied, copy only the range that the lists cover. On a GPU, finding
    // that range would take longer than copying everything.
    if (!lies_in_place(*cursor.node) && !space_.is_gpu()) cursor.part = covered_by(reading.lists);
  }
  read_values(input, cursor, reading);
  return reading;
}

void Inputs::measure_rows(size_t input) {
  Input& rows = all[input];
  const Column& first = beneath_selections(*rows.chunks[0]);
  rows.row_width = first.kind == JAGREDUCE_COLUMN_REGULAR ? first.size : -1;
  for (const Stretch& stretch : stretches) {
    const ListReader& reader = stretch.inputs[input].lists;
    // The width starts at -1, so the first search finds a list that sets it. If a later search
    // finds a list of another length, that is an error.
    while (reader.kind != JAGREDUCE_COLUMN_REGULAR) {
      const Flag differs = space_.new_flag();
      space_.each(stretch.count, FindOtherLength{reader, rows.row_width, differs});
      const int64_t list = space_.lowest(differs);
      if (list < 0) break;
      const int64_t length = described(reader, list).length;
      if (rows.row_width >= 0) {
        throw Failure(JAGREDUCE_UNEQUAL_LISTS,
                      "per_list takes one number or one row for each list, but the rows of " +
                          in_quotes(rows.name) + " have " + std::to_string(rows.row_width) +
                          " and " + std::to_string(length) + " numbers; use each for lists");
      }
      rows.row_width = length;
    }
  }
  rows.row_width = greater<int64_t>(rows.row_width, 0);
}

void Inputs::prepare() {
  if (all.empty()) bad_argument("the expressions read no column, so they have no lists");
  std::set<int64_t> ends;
  for (const Input& input : all) {
    for (int64_t end = 0; const Column* chunk : input.chunks) ends.insert(end += chunk->length);
  }
  ends.erase(0);
  // For each input: the index of its current chunk, and the number of lists before that chunk.
  std::vector<std::pair<size_t, int64_t>> places(all.size());
  for (int64_t first = 0; const int64_t end : ends) {
    Stretch& stretch = stretches.emplace_back(Stretch{first, end - first, {}});
    for (size_t k = 0; k < all.size(); ++k) {
      auto& [chunk, before] = places[k];
      if (before + all[k].chunks[chunk]->length == first) before += all[k].chunks[chunk++]->length;
      const Column& own = *all[k].chunks[chunk];
      stretch.inputs.push_back(read(
          all[k],
          own.length == stretch.count ? own : *sliced(space_, own, first - before, stretch.count),
          stretch));
    }
    first = end;
  }
  space_.refuse_bad_entries();
  for (size_t k = 0; k < all.size(); ++k) {
    if (all[k].node->is_row) measure_rows(k);
  }
}

ListFacts Inputs::described(const ListReader& reader, int64_t i) const {
  // The CPU's worker threads call this function too, so the CPU path must not modify the Space.
  if (!space_.is_gpu()) return facts_of_list(reader, i);
  ListFacts found{};
  auto* on_device = space_.take<ListFacts>(1);
  space_.each(1, DescribeList{reader, i, on_device});
  space_.copy(&found, on_device, sizeof(found));
  return found;
}

void Inputs::report_list(const Stretch& stretch, int64_t i) const {
  const std::string list = "list " + std::to_string(stretch.first + i);
  for (size_t k = 0; k < all.size(); ++k) {
    const Input& input = all[k];
    if (!input.is_variable() && input.variable < 0) continue;
    const ListReader& reader = stretch.inputs[k].lists;
    const ListFacts own = described(reader, i);
    if (own.length < 0)
      throw_bad_index(list + " of " + in_quotes(input.name) + " " + fault_of(own, reader),
                      stretch.first + i, own.entry);
    if (own.length > kLongestList)
      bad_argument("a list of " + in_quotes(input.name) + " has over 10^9 elements");
    if (input.is_variable()) continue;
    const ListFacts first = described(stretch.inputs[input.variable].lists, i);
    if (first.place == Part::kNull || first.length == own.length) continue;
    throw Failure(JAGREDUCE_UNEQUAL_LISTS, "the fields of " + in_quotes(all[input.variable].name) +
                                               " must have lists of the same lengths, but " + list +
                                               " has " + std::to_string(first.length) +
                                               " elements, and " + std::to_string(own.length) +
                                               " in " + in_quotes(input.name));
  }
  bad_argument(list + " of a concatenation has over 2^31 elements");
}

void report_bad_place(const Input& input, int64_t position, int64_t entry, int64_t values) {
  throw_bad_index("entry " + std::to_string(position) + " of the index of " +
                      in_quotes(input.name) + " is " + std::to_string(entry) + ", but there are " +
                      std::to_string(values) + " values",
                  position, entry);
}

}  // namespace jagreduce::detail::expressions
