// The Arrow C data and stream interfaces, as a tree of raw buffers. _arrow.py gives them meaning.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <utility>

#include "python/bindings.hpp"

namespace jagreduce::python {
namespace {

// These layouts are Arrow's stable ABI.
struct Schema {
  const char* format;
  const char* name;
  const char* metadata;
  int64_t flags;
  int64_t child_count;
  Schema** children;
  Schema* dictionary;
  void (*release)(Schema*);
  void* private_data;
};

struct Array {
  int64_t length;
  int64_t null_count;
  int64_t offset;
  int64_t buffer_count;
  int64_t child_count;
  const void** buffers;
  Array** children;
  Array* dictionary;
  void (*release)(Array*);
  void* private_data;
};

struct Stream {
  int (*get_schema)(Stream*, Schema*);
  int (*get_next)(Stream*, Array*);
  const char* (*get_last_error)(Stream*);
  void (*release)(Stream*);
  void* private_data;
};

template <class Struct>
std::shared_ptr<Struct> owned() {
  return {new Struct{}, [](Struct* held) {
            if (held->release != nullptr) held->release(held);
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

using Node = std::shared_ptr<Array>;

struct Column {
  Node node;  // shares ownership of its root

  [[nodiscard]] Column child() const {
    if (node->child_count != 1) throw nb::value_error("an Arrow list must have one child");
    return {Node(node, node->children[0])};
  }

  // The interface gives no sizes; they follow from the type, the offset and the length.
  [[nodiscard]] std::optional<nb::ndarray<nb::numpy, const uint8_t>> buffer(int64_t which,
                                                                            size_t bytes) const {
    if (which < 0 || which >= node->buffer_count)
      throw nb::value_error("an Arrow buffer is missing");
    if (node->buffers[which] == nullptr) return std::nullopt;
    const nb::capsule owner(new Node(node),
                            [](void* held) noexcept { delete static_cast<Node*>(held); });
    return nb::ndarray<nb::numpy, const uint8_t>(static_cast<const uint8_t*>(node->buffers[which]),
                                                 {bytes}, owner);
  }
};

// The format at each level, from the outside in, and the chunks.
using Imported = std::pair<std::vector<std::string>, std::vector<Column>>;

std::vector<std::string> formats_of(const Schema* schema) {
  std::vector<std::string> formats;
  for (; schema != nullptr; schema = schema->child_count == 1 ? schema->children[0] : nullptr) {
    formats.emplace_back(schema->dictionary != nullptr ? "dictionary" : schema->format);
  }
  return formats;
}

Imported import_array(nb::handle schema, nb::handle array) {
  return {formats_of(take<Schema>(schema, "arrow_schema").get()),
          {{take<Array>(array, "arrow_array")}}};
}

Imported import_stream(nb::handle capsule) {
  const auto stream = take<Stream>(capsule, "arrow_array_stream");
  const auto check = [&](int code) {
    if (code == 0) return;
    const char* message = stream->get_last_error(stream.get());
    throw std::runtime_error(message != nullptr ? message : "the Arrow stream failed");
  };
  const auto schema = owned<Schema>();
  check(stream->get_schema(stream.get(), schema.get()));
  Imported imported{formats_of(schema.get()), {}};
  for (;;) {
    const Node chunk = owned<Array>();
    check(stream->get_next(stream.get(), chunk.get()));
    if (chunk->release == nullptr) return imported;
    imported.second.push_back({chunk});
  }
}

}  // namespace

void bind_arrow(nb::module_& module) {
  nb::class_<Column>(module, "ArrowColumn")
      .def_prop_ro("length", [](const Column& column) { return column.node->length; })
      .def_prop_ro("offset", [](const Column& column) { return column.node->offset; })
      .def_prop_ro("null_count", [](const Column& column) { return column.node->null_count; })
      .def("child", &Column::child)
      .def("buffer", &Column::buffer);
  module.def("import_arrow_array", import_array);
  module.def("import_arrow_stream", import_stream);
}

}  // namespace jagreduce::python
