// New Arrow arrays, and how they are handed to a consumer.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "arrow/import.hpp"

namespace jagreduce::detail::arrow {

// An array and its type. The buffers belong to the Space that it was built in.
struct BuiltArray {
  std::string format;
  std::string name;
  std::string metadata{};
  int64_t flags = kNullable;
  int64_t length = 0;
  int64_t null_count = 0;
  std::vector<const void*> buffers{};
  std::vector<BuiltArray> children{};
  std::vector<BuiltArray> dictionary{};  // none or one

  // Adds the validity bitmap, which must be the first buffer, and sets `null_count`.
  void add_validity(Space& space, const Mask& present);
  void list_buffers(Vector<const void*>& all) const;
};

// Builds an Arrow array from one result of `apply`. For min_by and max_by, the chosen elements are
// copied from the array that `importer` has read.
BuiltArray built_of(Space& space, const Importer& importer, const Column& result, std::string name);

// A selection of entries of an Arrow array. A negative position gives a null.
struct Piece {
  ArrayView of;
  Part part;
};

// Concatenates the pieces into a new array. They must all have the same type, which may be any.
BuiltArray take(Space& space, std::span<const Piece> pieces);

void fill_schema(const BuiltArray& built, ArrowSchema& schema);
// `owner` is kept until the array and all its children have been released.
void fill_array(const BuiltArray& built, const std::shared_ptr<void>& owner, ArrowArray& array);

struct Chunk {
  BuiltArray built;
  std::shared_ptr<void> owner;
  int64_t gpu;  // the CUDA device number, or -1 on the CPU
};

// Exports the chunks into whichever structs `result` points at. There must be at least one chunk,
// and exactly one if the result is an array.
void hand_over(std::vector<Chunk> chunks, const jagreduce_arrow& result);

}  // namespace jagreduce::detail::arrow
