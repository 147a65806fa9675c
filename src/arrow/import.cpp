#include "arrow/import.hpp"

#include <utility>

#include "arrow/formats.hpp"

namespace jagreduce::detail::arrow {
namespace {

void require_valid(bool holds, const char* complaint) {
  if (!holds) bad_argument(std::string("an Arrow array is not valid: ") + complaint);
}

// Whether an array can be read as its storage type. That holds if it has no extension type, or one
// that is known not to change the meaning of the storage.
bool is_readable_as_storage(const ArrowSchema& type, std::string_view extension) {
  if (extension != "arrow.fixed_shape_tensor") return extension.empty() || extension == "awkward";
  std::string_view shape = metadata_at(type, "ARROW:extension:metadata");
  shape.remove_prefix(lesser(shape.find("\"shape\""), shape.size()));
  return shape.find(']') < shape.find(',');  // the tensor has one dimension
}

}  // namespace

std::string_view ArrayView::format() const {
  require_valid(type != nullptr && type->format != nullptr, "a type has no format");
  return type->format;
}

ArrayView ArrayView::child(int64_t k) const {
  require_valid(k < type->n_children && (array == nullptr || k < array->n_children),
                "a child is missing");
  return {type->children[k], array != nullptr ? array->children[k] : nullptr};
}

ArrayView ArrayView::dictionary() const {
  require_valid(array == nullptr || array->dictionary != nullptr, "its dictionary is missing");
  return {type->dictionary, array != nullptr ? array->dictionary : nullptr};
}

// An array without entries may leave out all of its buffers.
const void* ArrayView::buffer(int64_t k) const {
  if (length() == 0) return nullptr;
  require_valid(k < array->n_buffers && array->buffers[k] != nullptr, "a buffer is missing");
  return array->buffers[k];
}

Buffer ArrayView::elements(int64_t k, int dtype, int64_t extra) const {
  return slice({buffer(k), 0, dtype}, offset(), length() + extra);
}

Mask ArrayView::bits(int64_t k) const {
  return {static_cast<const uint8_t*>(buffer(k)), offset(), JAGREDUCE_MASK_HAS_BITS};
}

Mask ArrayView::validity() const {
  const bool has_bitmap = length() > 0 && array->null_count != 0 && array->n_buffers > 0 &&
                          array->buffers[0] != nullptr;
  return has_bitmap && !format().starts_with("+u") ? bits(0) : Mask{};
}

Column* lists_of(Space& space, const ArrayView& typed) {
  const std::string_view format = typed.format();
  const int64_t length = typed.length();
  if (format.starts_with("+w:")) {
    Column node = regular_node(length, size_after_colon(format));
    node.first = times(typed.offset(), node.size);
    return space.keep(node);
  }
  const bool is_view = format == "+vl" || format == "+vL";
  if (!is_view && format != "+l" && format != "+L" && format != "+m" && !is_string(format))
    return nullptr;
  if (length == 0)
    return space.keep(
        node_of(JAGREDUCE_COLUMN_OFFSETS, 0, int64_buffer(counted(space, 0, 0, 1), 1)));
  const int dtype =
      format.back() < 'a' ? JAGREDUCE_INT64 : JAGREDUCE_INT32;  // a capital letter means 64 bits
  Column node = node_of(is_view ? JAGREDUCE_COLUMN_STARTS_SIZES : JAGREDUCE_COLUMN_OFFSETS, length,
                        typed.elements(1, dtype, is_view ? 0 : 1));
  if (is_view) node.ends = typed.elements(2, dtype);
  return space.keep(node);
}

const Column* Importer::import(const ArrayView& typed, int depth) {
  require_valid(depth < kMostNodesDeep, "its type is nested too deeply");
  require_valid(typed.length() >= 0 && typed.offset() >= 0 &&
                    typed.length() <= kLargestCount - typed.offset(),
                "its length or offset is impossible");
  const Column* node =
      typed.format() == "n" ? all_null(typed.length()) : without_nulls(typed, depth);
  if (const Mask mask = typed.validity(); mask.exists())
    node = over(space_, masked_node(typed.length(), mask), node);
  sources_.emplace_back(node, typed);
  return node;
}

const ArrayView* Importer::source_of(const Column* node) const {
  const auto found = std::ranges::find(sources_, node, &std::pair<const Column*, ArrayView>::first);
  return found != sources_.end() ? &found->second : nullptr;
}

const Column* Importer::without_nulls(const ArrayView& typed, int depth) {
  const std::string_view format = typed.format();
  const int64_t length = typed.length();
  const std::string_view extension = metadata_at(*typed.type, "ARROW:extension:name");
  if (extension == "arrow.bool8") {  // any byte but 0 is true
    const Mask bytes{static_cast<const uint8_t*>(typed.buffer(1)), typed.offset()};
    return space_.keep(node_of(JAGREDUCE_COLUMN_VALUES, length,
                               {bytes_of(space_, bytes, length), length, JAGREDUCE_BOOL}));
  }
  if (!is_readable_as_storage(*typed.type, extension)) return opaque(typed, extension);
  if (const int dtype = dtype_of_numbers(format); dtype != JAGREDUCE_NONE) {
    const Column* entries =
        typed.type->dictionary != nullptr ? import(typed.dictionary(), depth + 1) : nullptr;
    return space_.keep(
        node_of(entries != nullptr ? JAGREDUCE_COLUMN_INDEXED : JAGREDUCE_COLUMN_VALUES, length,
                typed.elements(1, dtype), entries));
  }
  if (is_time_or_decimal(format)) {
    const int64_t width = fixed_width(format);
    const int64_t words = greater<int64_t>(width / 8, 1);
    const Buffer all{typed.buffer(1), 0, width == 4 ? JAGREDUCE_INT32 : JAGREDUCE_INT64};
    Column node = node_of(JAGREDUCE_COLUMN_VALUES, length,
                          slice(all, typed.offset() * words, length * words));
    node.format = space_.keep(format);
    node.size = words > 1 ? words : 0;
    return space_.keep(node);
  }
  if (format == "b") {
    Column node = node_of(JAGREDUCE_COLUMN_BITS, length,
                          {typed.buffer(1), ceil_div(typed.offset() + length, 8), JAGREDUCE_UINT8});
    node.first = typed.offset();
    return space_.keep(node);
  }
  if (format == "+r") {
    const ArrayView ends = typed.child(0);
    Column node =
        node_of(JAGREDUCE_COLUMN_RUNS, length, ends.elements(1, dtype_of_numbers(ends.format())));
    node.first = typed.offset();
    return over(space_, node, import(typed.child(1), depth + 1));
  }
  if (format == "+s") return records(typed, depth);
  if (is_string(format) || format == "vu" || format == "vz") return opaque(typed, "strings");
  if (format == "+m" || format.starts_with("+u"))
    return opaque(typed, format == "+m" ? "maps" : "unions");
  Column* lists = lists_of(space_, typed);
  if (lists == nullptr) return opaque(typed, "Arrow's format " + std::string(format));
  lists->content = import(typed.child(0), depth + 1);
  return lists;
}

// A struct's own offset and length apply to its children too.
const Column* Importer::records(const ArrayView& typed, int depth) {
  Column* node = space_.keep(node_of(JAGREDUCE_COLUMN_RECORDS, typed.length()));
  const Column** link = &node->content;
  for (int64_t k = 0; k < typed.type->n_children; ++k) {
    const ArrayView child = typed.child(k);
    require_valid(child.length() >= typed.offset() + typed.length(),
                  "a field is shorter than its struct");
    Column* field = sliced(space_, *import(child, depth + 1), typed.offset(), typed.length());
    field->name = child.type->name != nullptr ? child.type->name : "";
    *std::exchange(link, &field->next) = field;
  }
  return node;
}

// Describes an array of Arrow's null type, as nullable float64 values with one run of nulls.
const Column* Importer::all_null(int64_t length) {
  const Column* nothing =
      space_.keep(node_of(JAGREDUCE_COLUMN_VALUES, 0, {nullptr, 0, JAGREDUCE_FLOAT64}));
  Column* null = space_.keep(
      node_of(JAGREDUCE_COLUMN_INDEXED, 1, int64_buffer(counted(space_, -1, 0, 1), 1), nothing));
  null->flags = JAGREDUCE_NEGATIVE_IS_NULL;
  return space_.keep(
      node_of(JAGREDUCE_COLUMN_RUNS, length, int64_buffer(counted(space_, length, 0, 1), 1), null));
}

const Column* Importer::opaque(const ArrayView& typed, std::string_view name) {
  Column node = node_of(JAGREDUCE_COLUMN_OPAQUE, typed.length());
  node.format = space_.keep(name);
  return space_.keep(node);
}

}  // namespace jagreduce::detail::arrow
