#include "arrow/built.hpp"

#include <bit>

#include "arrow/formats.hpp"

namespace jagreduce::detail::arrow {
namespace {

int64_t count_bits(const uint8_t* bits, int64_t count) {
  int64_t set = 0;
  for (int64_t word = 0; word < count / 64; ++word)
    set += std::popcount(load<uint64_t>(bits, word));
  for (int64_t i = count / 64 * 64; i < count; ++i) set += bits[i / 8] >> (i % 8) & 1;
  return set;
}

BuiltArray chosen(Space& space, const Importer& importer, const Column& index,
                  const Mask& present) {
  const ArrayView* elements = importer.source_of(index.content);
  if (elements == nullptr)
    wrong_type("for an Arrow result, the values of min_by and max_by must be an Arrow column");
  const Buffer places = index_with_nulls(space, index.data, index.length, present);
  const Piece piece{*elements, at_positions(places, *index.content, true)};
  return take(space, {&piece, 1});
}

}  // namespace

// On a GPU the nulls are left uncounted, as Arrow allows.
void BuiltArray::add_validity(Space& space, const Mask& present) {
  const uint8_t* bits =
      present.exists() && length > 0 ? bitmap_of(space, present, length) : nullptr;
  if (bits != nullptr) null_count = space.is_gpu() ? -1 : length - count_bits(bits, length);
  buffers.push_back(null_count != 0 ? bits : nullptr);
}

void BuiltArray::list_buffers(Vector<const void*>& all) const {
  all.insert(all.end(), buffers.begin(), buffers.end());
  for (const auto* inner : {&children, &dictionary}) {
    for (const BuiltArray& own : *inner) own.list_buffers(all);
  }
}

BuiltArray built_of(Space& space, const Importer& importer, const Column& result,
                    std::string name) {
  const int64_t length = result.length;
  Mask present;
  const Column* node = &result;
  for (; node->kind == JAGREDUCE_COLUMN_MASKED; node = node->content)
    present = both(space, present, mask_of(*node), length);
  if (node->kind == JAGREDUCE_COLUMN_INDEXED) {
    BuiltArray elements = chosen(space, importer, *node, present);
    elements.name = std::move(name);
    elements.flags |= kNullable;
    return elements;
  }
  BuiltArray built{.format = "+s", .name = std::move(name), .length = length};
  built.buffers.reserve(2);
  built.add_validity(space, present);
  if (node->kind == JAGREDUCE_COLUMN_VALUES) {
    const char* format = node->format != nullptr ? node->format : format_of(node->data.dtype);
    if (format == nullptr) wrong_type("Arrow has no type for a result of " + type_name(*node));
    built.format = format;
    const bool has_bits = node->data.dtype == JAGREDUCE_BOOL;
    built.buffers.push_back(
        has_bits ? bitmap_of(space, {static_cast<const uint8_t*>(node->data.data)}, length)
                 : node->data.data);
  } else if (node->kind == JAGREDUCE_COLUMN_OFFSETS) {
    auto* offsets = space.take<int64_t>(length + 1);
    space.each(length + 1, Shift{node->data, 0, offsets});
    built.format = "+L";
    built.buffers.push_back(offsets);
  } else if (node->kind == JAGREDUCE_COLUMN_REGULAR) {
    built.format = "+w:" + std::to_string(node->size);
  }
  for (const Column* child = node->content; child != nullptr; child = child->next)
    built.children.push_back(
        built_of(space, importer, *child, has_lists(*node) ? "item" : child->name));
  return built;
}

}  // namespace jagreduce::detail::arrow
