// The Arrow C data and stream interfaces, as trees of raw buffers. _arrow.py gives them meaning.
#include <arrow/c/abi.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "python/bindings.hpp"

namespace jagreduce::python {
namespace {

// A producer may wait, in any of its callbacks, for a thread of its own that runs Python code. So
// none of them is called with the GIL held.
template <class Struct>
std::shared_ptr<Struct> owned() {
  return {new Struct{}, [](Struct* held) {
            if (held->release != nullptr) {
              const nb::gil_scoped_release released;
              held->release(held);
            }
            delete held;
          }};
}

// Moves a struct out of its capsule, which then has nothing left to release.
template <class Struct>
std::shared_ptr<Struct> take(nb::handle capsule, const char* name) {
  auto* source = static_cast<Struct*>(PyCapsule_GetPointer(capsule.ptr(), name));
  if (source == nullptr) throw nb::python_error();
  if (source->release == nullptr) throw nb::value_error("the Arrow capsule was already consumed");
  auto held = owned<Struct>();
  *held = *source;
  source->release = nullptr;
  return held;
}

// A node of a schema or of an array, which shares the ownership of its root.
template <class Struct>
struct Node {
  std::shared_ptr<Struct> node;

  [[nodiscard]] std::vector<Node> children() const {
    std::vector<Node> found;
    found.reserve(node->n_children);
    for (int64_t k = 0; k < node->n_children; ++k) found.push_back({{node, node->children[k]}});
    return found;
  }

  [[nodiscard]] std::optional<Node> dictionary() const {
    if (node->dictionary == nullptr) return std::nullopt;
    return Node{{node, node->dictionary}};
  }
};
using Type = Node<ArrowSchema>;
using Array = Node<ArrowArray>;

// Metadata is a count of pairs, and then each key and value after its length.
std::string_view metadata(const Type& type, std::string_view wanted) {
  const char* at = type.node->metadata;
  const auto number = [&] {
    int32_t read = 0;
    std::memcpy(&read, std::exchange(at, at + sizeof(read)), sizeof(read));
    return read;
  };
  const auto text = [&] {
    const int32_t length = number();
    return std::string_view(std::exchange(at, at + length), length);
  };
  for (int32_t left = at != nullptr ? number() : 0; left > 0; --left) {
    const std::string_view key = text();
    if (const std::string_view value = text(); key == wanted) return value;
  }
  return "";
}

// The interface gives no sizes; they follow from the type, the offset and the length.
std::optional<nb::ndarray<nb::numpy, const uint8_t>> buffer(const Array& array, int64_t which,
                                                            size_t bytes) {
  if (which < 0 || which >= array.node->n_buffers) {
    throw nb::value_error("an Arrow buffer is missing");
  }
  const auto* data = static_cast<const uint8_t*>(array.node->buffers[which]);
  if (data == nullptr) return std::nullopt;
  const nb::capsule owner(new Array(array),
                          [](void* held) noexcept { delete static_cast<Array*>(held); });
  return nb::ndarray<nb::numpy, const uint8_t>(data, {bytes}, owner);
}

std::pair<Type, Array> import_array(nb::handle schema, nb::handle array) {
  return {{take<ArrowSchema>(schema, "arrow_schema")}, {take<ArrowArray>(array, "arrow_array")}};
}

class Stream {
 public:
  explicit Stream(nb::handle capsule)
      : stream_(take<ArrowArrayStream>(capsule, "arrow_array_stream")) {}

  Type type() { return {fetch(stream_->get_schema)}; }

  std::optional<Array> next() {
    auto chunk = fetch(stream_->get_next);
    if (chunk->release == nullptr) return std::nullopt;
    return Array{std::move(chunk)};
  }

 private:
  template <class Struct>
  std::shared_ptr<Struct> fetch(int (*callback)(ArrowArrayStream*, Struct*)) {
    auto fetched = owned<Struct>();
    const nb::gil_scoped_release released;
    if (callback(stream_.get(), fetched.get()) != 0) {
      const char* message = stream_->get_last_error(stream_.get());
      throw std::runtime_error(message != nullptr ? message : "the Arrow stream failed");
    }
    return fetched;
  }

  std::shared_ptr<ArrowArrayStream> stream_;
};

Chunk::Level level_of(const ArrowArray& array) {
  if (array.length == 0) return {};  // then a producer need not give any buffer
  if (array.n_buffers != 2 || array.buffers[1] == nullptr)
    throw nb::value_error("an Arrow buffer is missing");
  return {static_cast<const char*>(array.buffers[1]),
          array.null_count != 0 ? static_cast<const uint8_t*>(array.buffers[0]) : nullptr,
          array.offset, array.length};
}

Chunks chunks_of(const std::vector<Array>& arrays) {
  Chunks chunks;
  for (const auto& [array] : arrays) {
    if (array->length == 0) continue;
    chunks.each.push_back({level_of(*array), level_of(*array->children[0]), array});
    chunks.lists += array->length;
  }
  return chunks;
}

bool has_null_lists(const Chunks& chunks) {
  return std::ranges::any_of(chunks.each,
                             [](const Chunk& chunk) { return chunk.lists.validity != nullptr; });
}

// Arrow recommends alignment, but a stream that is read from a socket or a file need not have it.
bool is_aligned(const Chunks& chunks) {
  return std::ranges::all_of(chunks.each, [](const Chunk& chunk) {
    return (reinterpret_cast<uintptr_t>(chunk.lists.data) |
            reinterpret_cast<uintptr_t>(chunk.values.data)) %
               8 ==
           0;
  });
}

// Writes 1 for each list, and 0 for a null.
void mark_lists(const Chunks& chunks, const nb::ndarray<uint8_t, nb::c_contig>& marks) {
  if (std::cmp_not_equal(marks.size(), chunks.lists)) throw nb::value_error("one mark per list");
  uint8_t* mark = marks.data();
  for (const Chunk& chunk : chunks.each) {
    const auto [data, bits, first, length] = chunk.lists;
    for (int64_t k = first; k < first + length; ++k)
      *mark++ = bits == nullptr ? 1 : bits[k >> 3] >> (k & 7) & 1;
  }
}

}  // namespace

void bind_arrow(nb::module_& module) {
  nb::class_<Type>(module, "ArrowType")
      .def_prop_ro("format", [](const Type& type) { return type.node->format; })
      .def_prop_ro(
          "name",
          [](const Type& type) { return type.node->name != nullptr ? type.node->name : ""; })
      .def_prop_ro("extension",
                   [](const Type& type) { return metadata(type, "ARROW:extension:name"); })
      .def_prop_ro("extension_metadata",
                   [](const Type& type) { return metadata(type, "ARROW:extension:metadata"); })
      .def_prop_ro("children", &Type::children)
      .def_prop_ro("dictionary", &Type::dictionary);
  nb::class_<Array>(module, "ArrowArray")
      .def_prop_ro("length", [](const Array& array) { return array.node->length; })
      .def_prop_ro("offset", [](const Array& array) { return array.node->offset; })
      .def_prop_ro("null_count", [](const Array& array) { return array.node->null_count; })
      .def_prop_ro("children", &Array::children)
      .def_prop_ro("dictionary", &Array::dictionary)
      .def("buffer", buffer);
  nb::class_<Stream>(module, "ArrowStream")
      .def(nb::init<nb::handle>())
      .def("type", &Stream::type)
      .def("next", &Stream::next);
  nb::class_<Chunks>(module, "ArrowChunks")
      .def("__init__",
           [](Chunks* self, const std::vector<Array>& arrays) {
             new (self) Chunks(chunks_of(arrays));
           })
      .def_ro("lists", &Chunks::lists)
      .def_prop_ro("has_null_lists", has_null_lists)
      .def_prop_ro("is_aligned", is_aligned)
      .def("mark_lists", mark_lists);
  module.def("import_arrow_array", import_array);
}

}  // namespace jagreduce::python
