// Exports built arrays through Arrow's C structs, with the callbacks that release them.
#include <cerrno>

#include "arrow/built.hpp"

namespace jagreduce::detail::arrow {
namespace {

// The private data of one exported schema or array. Each child has its own, because a consumer may
// move a child out and release it later than its parent.
template <class Struct>
struct Node {
  explicit Node(const BuiltArray& built) : inner(built.children.size() + built.dictionary.size()) {}

  template <class Fill>
  void fill_inner(const BuiltArray& built, Struct& filled, Fill fill) {
    for (const BuiltArray& child : built.children)
      fill(child, *children.emplace_back(&inner[children.size()]));
    filled.n_children = std::ssize(children);
    filled.children = children.data();
    if (!built.dictionary.empty()) fill(built.dictionary[0], *(filled.dictionary = &inner.back()));
  }

  std::vector<Owned<Struct>> inner;
  std::vector<Struct*> children;
  std::string texts[3];
  std::vector<const void*> buffers;
  std::shared_ptr<void> owner;
};

template <class Held, class Struct>
void give(std::unique_ptr<Held> held, Struct& filled) {
  filled.private_data = held.release();
  filled.release = [](Struct* released) {
    delete static_cast<Held*>(released->private_data);
    released->release = nullptr;
  };
}

void fill_chunk(const Chunk& chunk, ArrowArray& array) {
  fill_array(chunk.built, chunk.owner, array);
}

// The call has already waited for its CUDA stream, so the consumer needs no sync_event.
void fill_chunk(const Chunk& chunk, ArrowDeviceArray& array) {
  array = {{}, chunk.gpu, chunk.gpu < 0 ? kCpu : kCuda, nullptr, {}};
  fill_chunk(chunk, array.array);
}

struct Queued {
  std::vector<Chunk> chunks;
  size_t next = 0;
};

template <class Body>
int error_number_of(Body body) noexcept {
  try {
    body();
    return 0;
  } catch (const std::exception&) {
    return ENOMEM;
  }
}

template <class Array, class Stream>
void fill_stream(std::vector<Chunk> chunks, Stream& stream) {
  stream.get_schema = [](Stream* self, ArrowSchema* schema) {
    return error_number_of(
        [&] { fill_schema(static_cast<Queued*>(self->private_data)->chunks[0].built, *schema); });
  };
  stream.get_next = [](Stream* self, Array* array) {
    Queued& queued = *static_cast<Queued*>(self->private_data);
    *array = {};
    if (queued.next == queued.chunks.size()) return 0;
    return error_number_of([&] {
      fill_chunk(queued.chunks[queued.next], *array);
      queued.chunks[queued.next++].owner.reset();
    });
  };
  stream.get_last_error = [](Stream* /*self*/) { return "the host is out of memory"; };
  give(std::make_unique<Queued>(Queued{std::move(chunks)}), stream);
}

}  // namespace

void fill_schema(const BuiltArray& built, ArrowSchema& schema) {
  auto node = std::make_unique<Node<ArrowSchema>>(built);
  schema = {};
  schema.format = (node->texts[0] = built.format).c_str();
  schema.name = (node->texts[1] = built.name).c_str();
  schema.metadata = built.metadata.empty() ? nullptr : (node->texts[2] = built.metadata).c_str();
  schema.flags = built.flags;
  node->fill_inner(built, schema, fill_schema);
  give(std::move(node), schema);
}

void fill_array(const BuiltArray& built, const std::shared_ptr<void>& owner, ArrowArray& array) {
  auto node = std::make_unique<Node<ArrowArray>>(built);
  node->owner = owner;
  node->buffers = built.buffers;
  array = {};
  array.length = built.length;
  array.null_count = built.null_count;
  array.n_buffers = std::ssize(node->buffers);
  array.buffers = node->buffers.data();
  node->fill_inner(built, array, [&](const BuiltArray& inner, ArrowArray& own) {
    fill_array(inner, owner, own);
  });
  give(std::move(node), array);
}

void hand_over(std::vector<Chunk> chunks, const jagreduce_arrow& result) {
  if (result.schema != nullptr) fill_schema(chunks[0].built, *result.schema);
  if (result.array != nullptr) return fill_chunk(chunks[0], *result.array);
  if (result.device_array != nullptr) return fill_chunk(chunks[0], *result.device_array);
  if (result.stream != nullptr) return fill_stream<ArrowArray>(std::move(chunks), *result.stream);
  result.device_stream->device_type = chunks[0].gpu < 0 ? kCpu : kCuda;
  fill_stream<ArrowDeviceArray>(std::move(chunks), *result.device_stream);
}

}  // namespace jagreduce::detail::arrow
