#include "columns/nodes.hpp"

#include <algorithm>
#include <utility>

namespace jagreduce::detail::columns {
namespace {

class NodeChecker {
 public:
  NodeChecker(const char* name, bool is_gpu) : name_(name), is_gpu_(is_gpu) {}

  void check(const Column* given, int depth) {
    require(given != nullptr, "lacks its content");
    require(depth < kMostNodesDeep && ++nodes_ < kMostNodes,
            "has too many nodes, or a cycle of them");
    check_struct_size(given, sizeof(Column), "jagreduce_column");
    const Column& node = *given;
    require(node.kind >= 0 && node.kind <= JAGREDUCE_COLUMN_RUNS, "has a node of an unknown kind");
    require(is_count(node.length) && is_count(node.first) && is_count(node.size),
            "has a negative or impossible length, first or size");
    if (node.kind == JAGREDUCE_COLUMN_RECORDS) {
      for (const Column* field = node.content; field != nullptr; field = field->next) {
        check(field, depth + 1);
        require(field->name != nullptr && field->length >= node.length,
                "has a field without a name, or one that is too short");
      }
    } else if (node.kind > JAGREDUCE_COLUMN_RECORDS) {
      check(node.content, depth + 1);
    }
    check_buffers(node);
  }

 private:
  static constexpr int kMostNodes = 1 << 20;

  static bool is_count(int64_t number) { return number >= 0 && number <= kLargestCount; }

  void require(bool holds, const char* complaint) const {
    if (!holds) [[unlikely]]
      bad_argument(std::string(name_) + " " + complaint);
  }

  void check_buffer(const Buffer& buffer, int64_t needed) const {
    require(is_dtype(buffer.dtype), "has a buffer of an unknown dtype");
    require(buffer.length >= needed && (needed == 0 || buffer.data != nullptr),
            "has a buffer that is too short for its length, or null");
    require(
        !is_gpu_ ||
            reinterpret_cast<uintptr_t>(buffer.data) % facts(part_dtype(buffer.dtype)).size == 0,
        "is not aligned for its element type");
  }

  void check_integers(const Buffer& buffer, int64_t needed) const {
    check_buffer(buffer, needed);
    require(is_integer(buffer.dtype), "has offsets or an index that are not integers");
  }

  void check_mask(const Column& node) const {
    const int64_t end = node.length == 0 ? 0 : node.first + node.length;
    check_buffer(node.data, mask_of(node).has(JAGREDUCE_MASK_HAS_BITS) ? ceil_div(end, 8) : end);
    require(facts(node.data.dtype).size == 1, "has a mask or bits that are not bytes");
  }

  void check_values(const Column& node) const {
    const bool is_wide = node.size > 1;
    require(!is_wide || ((node.size == 2 || node.size == 4) && node.format != nullptr &&
                         node.data.dtype == JAGREDUCE_INT64),
            "has values with a size, which only decimals of 2 or 4 int64 words have");
    require(node.format == nullptr || node.data.dtype == JAGREDUCE_INT32 ||
                node.data.dtype == JAGREDUCE_INT64,
            "has times or decimals that are not int32 or int64");
    require((node.flags & JAGREDUCE_LOWEST_IS_NULL) == 0 ||
                (node.data.dtype == JAGREDUCE_INT64 && !is_wide),
            "marks nulls by the lowest int64, but has other values");
    check_buffer(node.data, node.length * greater<int64_t>(node.size, 1));
    require(!is_gpu_ || node.step % facts(part_dtype(node.data.dtype)).size == 0,
            "is not aligned for its element type");
  }

  void check_buffers(const Column& node) const {
    switch (node.kind) {
      case JAGREDUCE_COLUMN_VALUES:
        return check_values(node);
      case JAGREDUCE_COLUMN_BITS:
        return check_mask(node);
      case JAGREDUCE_COLUMN_OFFSETS:
        return check_integers(node.data, node.length + 1);
      case JAGREDUCE_COLUMN_STARTS_STOPS:
      case JAGREDUCE_COLUMN_STARTS_SIZES:
        check_integers(node.ends, node.length);
        [[fallthrough]];
      case JAGREDUCE_COLUMN_INDEXED:
        return check_integers(node.data, node.length);
      case JAGREDUCE_COLUMN_RUNS:
        return check_integers(node.data, node.data.length);
      case JAGREDUCE_COLUMN_MASKED:
        require(node.content->length >= node.length, "has a mask that is longer than its content");
        return node.data.data != nullptr ? check_mask(node) : void();
      case JAGREDUCE_COLUMN_REGULAR: {
        const Int128 last =
            node.first + Int128{node.length - 1} * (node.step != 0 ? node.step : node.size);
        return require(
            is_count(node.step) && (node.length == 0 || last + node.size <= node.content->length),
            "has regular lists that reach past their content");
      }
      default:
        return;
    }
  }

  const char* name_;
  bool is_gpu_;
  int nodes_ = 0;
};

}  // namespace

void check_struct_size(const void* given, size_t size, const char* type) {
  constexpr uint64_t kLargestPlausible = 4096;
  const auto stated = load<uint64_t>(given, 0);
  if (stated == size) [[likely]]
    return;
  if (stated < size || stated > kLargestPlausible)
    bad_argument("struct_size is " + std::to_string(stated) + "; set it to sizeof(" + type + ")");
  const auto* bytes = static_cast<const char*>(given);
  if (std::any_of(bytes + size, bytes + stated, [](char c) { return c != 0; }))
    bad_argument(std::string("a ") + type +
                 " uses a field that is newer than this jagreduce; upgrade the library");
}

Column* sliced(Space& space, const Column& node, int64_t first, int64_t count) {
  Column* part = over(space, node, node.content);
  part->length = count;
  switch (node.kind) {
    case JAGREDUCE_COLUMN_VALUES:
      part->data.data = static_cast<const char*>(node.data.data) +
                        first * (node.step != 0 ? node.step : bytes_per_value(node));
      part->data.length = count * greater<int64_t>(node.size, 1);
      break;
    case JAGREDUCE_COLUMN_RECORDS:
      for (const Column** link = &part->content; const Column* field = *link;) {
        Column* own = sliced(space, *field, first, count);
        own->next = field->next;
        *std::exchange(link, &own->next) = own;
      }
      break;
    case JAGREDUCE_COLUMN_STARTS_STOPS:
    case JAGREDUCE_COLUMN_STARTS_SIZES:
      part->ends = slice(node.ends, first, count);
      [[fallthrough]];
    case JAGREDUCE_COLUMN_OFFSETS:
    case JAGREDUCE_COLUMN_INDEXED:
      part->data = slice(node.data, first, node.data.length - first);
      break;
    case JAGREDUCE_COLUMN_REGULAR:
      part->first += first * (node.step != 0 ? node.step : node.size);
      break;
    case JAGREDUCE_COLUMN_MASKED:
      part->content = sliced(space, *node.content, first, count);
      [[fallthrough]];
    default:
      part->first += first;
  }
  return part;
}

const Column* field_named(const Column& records, std::string_view name) {
  const Column* field = records.content;
  while (field != nullptr && field->name != name) field = field->next;
  return field;
}

const Column* projected(Space& space, const Column& column, const Column& field) {
  if (column.kind == JAGREDUCE_COLUMN_RECORDS) return sliced(space, field, 0, column.length);
  return over(space, column, projected(space, *column.content, field));
}

std::string type_name(const Column& node) {
  if (node.kind == JAGREDUCE_COLUMN_RECORDS) return "records";
  if (has_lists(node)) return "lists";
  if (node.format != nullptr) return node.format;
  if (node.kind == JAGREDUCE_COLUMN_OPAQUE) return "opaque entries";
  return node.kind == JAGREDUCE_COLUMN_BITS ? "bool" : facts(node.data.dtype).name;
}

void check_column(const Column* column, const char* name, Space& space) {
  NodeChecker(name, space.is_gpu()).check(column, 0);
  space.will_read(*column);
}

}  // namespace jagreduce::detail::columns
