#include "columns/space.hpp"

#include <algorithm>

#include "cpu/host_memory.hpp"
#include "cpu/loops/memory.hpp"

namespace jagreduce::detail::columns {
namespace {

void add_regions(const Column& column, Vector<Region>& regions) {
  for (const Buffer& buffer : {column.data, column.ends}) {
    if (buffer.data != nullptr && buffer.length > 0 && column.length > 0)
      regions.push_back({"a column", buffer.data, 1});
  }
  for (const Column* child = column.content; child != nullptr;
       child = column.kind == JAGREDUCE_COLUMN_RECORDS ? child->next : nullptr) {
    add_regions(*child, regions);
  }
}

void* allocate_scratch(void* context, int64_t bytes, void* /*stream*/) {
  const auto& memory = *static_cast<const jagreduce_memory*>(context);
  return memory.allocate(memory.context, JAGREDUCE_NONE, bytes);
}

void release_scratch(void* context, void* block, int64_t /*bytes*/, void* /*stream*/) {
  const auto& memory = *static_cast<const jagreduce_memory*>(context);
  if (memory.release != nullptr) memory.release(memory.context, block);
}

}  // namespace

Space::Space(const jagreduce_request& request)
    : device_(request.device),
      stream_(request.stream),
      memory_(request.memory),
      scratch_{allocate_scratch, release_scratch, const_cast<jagreduce_memory*>(memory_)} {
  inputs_.reserve(4);
  blocks_.reserve(4);
}

Space::~Space() {
  for (const Block& block : blocks_) release(block.data);
}

Column* Space::keep(const Column& node) {
  return new (arena_.allocate(sizeof(Column), alignof(Column))) Column(node);
}

const char* Space::keep(std::string_view text) {
  auto* copy = static_cast<char*>(arena_.allocate(text.size() + 1, 1));
  *std::ranges::copy(text, copy).out = '\0';
  return copy;
}

cuda::Queue* Space::open() {
  Vector<Region> regions(&arena_);
  for (const Column* column : inputs_) add_regions(*column, regions);
  if (is_gpu()) {
    queue_.reset();
    queue_ = cuda::Queue::open(stream_, regions);
  } else {
    cpu::check_host_memory(regions);
  }
  is_checked_ = true;
  return queue_.get();
}

void* Space::allocate(int dtype, int64_t count) {
  const int64_t bytes = times(count, greater(facts(dtype).size, 1));
  Block& block = blocks_.emplace_back(Block{nullptr, 0});
  if (memory_ != nullptr) {
    block.data = static_cast<char*>(memory_->allocate(memory_->context, dtype, count));
    if (block.data == nullptr && bytes > 0) {
      throw Failure(JAGREDUCE_OUT_OF_MEMORY, std::string(is_gpu() ? "the GPU" : "the host") +
                                                 " is out of memory: the allocator has no " +
                                                 std::to_string(bytes) + " bytes");
    }
  } else {
    const int64_t some = greater<int64_t>(bytes, 1);
    block.data =
        static_cast<char*>(is_gpu() ? queue()->allocate(some) : cpu::allocate_temporary(some));
  }
  block.bytes = bytes;
  return block.data;
}

void Space::release(void* block) const {
  if (block == nullptr) return;
  if (memory_ != nullptr) return release_scratch(scratch_.context, block, 0, nullptr);
  if (is_gpu()) return cuda::free_block(block, stream_);
  ::operator delete(block);
}

const int64_t* Space::add_up(const int64_t* sizes, int64_t count, int64_t* offsets) {
  if (offsets == nullptr) offsets = take<int64_t>(count + 1);
  if (cuda::Queue* gpu = queue()) {
    gpu->start_adding_up(sizes, count, offsets, scratch());
    return offsets;
  }
  int64_t total = offsets[0] = 0;
  // Lists may overlap, so the sum could overflow. It saturates just above kLargestCount, which no
  // memory could hold.
  for (int64_t i = 0; i < count; ++i)
    offsets[i + 1] = total = lesser(total + lesser(sizes[i], kLargestCount + 1), kLargestCount + 1);
  return offsets;
}

void Space::copy(void* to, const void* from, int64_t bytes) {
  if (bytes == 0) return;
  if (cuda::Queue* gpu = queue()) return gpu->copy(to, from, bytes);
  std::memcpy(to, from, bytes);
}

int64_t Space::read(const Buffer& integers, int64_t i) {
  int64_t bytes = 0;
  copy(&bytes, slice(integers, i, 1).data, facts(integers.dtype).size);
  return integer_at({&bytes, 1, integers.dtype}, 0);
}

Flag Space::new_flag() {
  auto* lowest = is_gpu() ? take<int64_t>(1) : static_cast<int64_t*>(arena_.allocate(8, 8));
  each(1, Count{Flag::kUnset, 0, lowest});
  return {lowest};
}

int64_t Space::lowest(Flag flag) {
  const int64_t position = read(int64_buffer(flag.lowest, 1), 0);
  return position == Flag::kUnset ? -1 : position;
}

void Space::refuse_bad_entries() {
  if (bad_.lowest == nullptr || lowest(bad_) < 0) return;
  throw Failure(
      JAGREDUCE_INVALID_INDEX,
      "the offsets or the index of a column are not valid: they reach outside its content");
}

void Space::finish(std::span<const void* const> kept) {
  std::erase_if(blocks_, [&](const Block& block) {
    if (std::ranges::any_of(kept, [&](const void* data) { return block.holds(data); }))
      return memory_ != nullptr;
    release(block.data);
    return true;
  });
  queue_.reset();
  inputs_.clear();
  is_checked_ = false;
}

bool Space::owns(const void* data) const {
  return std::ranges::any_of(blocks_, [&](const Block& block) { return block.holds(data); });
}

}  // namespace jagreduce::detail::columns
