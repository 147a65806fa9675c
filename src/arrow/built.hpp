// New Arrow arrays, and how they are handed to a consumer.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "arrow/import.hpp"

namespace jagreduce::detail::arrow {

// An array and its type. The buffers belong to the Space that it was built in.
struct Built {
  std::string format;
  std::string name;
  std::string metadata{};
  int64_t flags = kNullable;
  int64_t length = 0;
  int64_t null_count = 0;
  std::vector<const void*> buffers{};
  std::vector<Built> children{};
  std::vector<Built> dictionary{};  // none or one

  // Adds the first buffer.
  void add_validity(Space& space, const Mask& present);
  void list_buffers(Vector<const void*>& all) const;
};

// One of the results of `apply`. That of max_by is taken from the array that `importer` has read.
Built built_of(Space& space, const Importer& importer, const Column& result, std::string name);

// Some entries of an array. A negative position gives a null.
struct Piece {
  Typed of;
  Part part;
};

// A copy of the pieces, one after the other. They are of one type, which may be any.
Built take(Space& space, std::span<const Piece> pieces);

void fill_schema(const Built& built, ArrowSchema& schema);
// `owner` is kept until the array and all its children have been released.
void fill_array(const Built& built, const std::shared_ptr<void>& owner, ArrowArray& array);

struct Chunk {
  Built built;
  std::shared_ptr<void> owner;
  int64_t gpu;  // its number, or -1
};

// Fills whichever structs `result` points at. There is at least one chunk, and for an array no
// more.
void hand_over(std::vector<Chunk> chunks, const jagreduce_arrow& result);

}  // namespace jagreduce::detail::arrow
