// Turns the Arrow keywords of a request into columns: all at once, or one chunk at a time.
#pragma once

#include <deque>

#include "arrow/built.hpp"

namespace jagreduce::detail::arrow {

// Reads the chunks of one Arrow keyword. It owns and releases the chunks that come from a stream.
class Source {
 public:
  Source(const jagreduce_arrow& given, size_t keyword, const char* name);

  // Returns the next chunk that has entries. At the end, the result's `array` is null.
  ArrayView next(Space& space);
  // Returns all remaining chunks as one array.
  ArrayView joined(Space& space);
  // Returns an array that repeats the single entry of `one`, `count` times.
  ArrayView repeated(Space& space, const ArrayView& one, int64_t count);
  void release_all_but_last();

  [[nodiscard]] const ArrowSchema& type() const { return *type_; }

  const size_t keyword;  // its position among the request's keywords
  // `head` and `used` belong to Inputs: the current chunk, and how many of its entries have been
  // read.
  ArrayView head{};
  int64_t used = 0;

 private:
  const ArrowArray* fetch(Space& space);
  ArrayView kept(Space& space, std::span<const Piece> pieces);

  const jagreduce_arrow& given_;
  const char* name_;
  Owned<ArrowSchema> streams_type_;
  const ArrowSchema* type_;
  std::deque<Owned<ArrowArray>> chunks_;
  std::deque<Owned<ArrowSchema>> copies_types_;
  bool has_ended_ = false;
};

class Inputs {
 public:
  explicit Inputs(const jagreduce_request& request);

  // These three return the request's keywords, with columns in place of the Arrow ones. `whole`
  // reads all chunks of each.
  std::span<const jagreduce_keyword> whole(Space& space, Importer& importer);
  // Gives columns with the right types but no entries, and takes no chunk from a stream.
  std::span<const jagreduce_keyword> types_only(Space& space, Importer& importer);
  // Gives the next rows, up to the nearest end of a chunk in any column. At the end, the span is
  // empty.
  std::span<const jagreduce_keyword> next_rows(Space& space, Importer& importer);

  [[nodiscard]] int64_t rows_before() const { return rows_before_; }
  [[nodiscard]] bool has_stream() const { return has_stream_; }
  [[nodiscard]] bool repeats_literals() const { return repeats_literals_; }
  // Returns the name for the results: that of the `like` column if it is in Arrow, or else that of
  // the first input.
  [[nodiscard]] std::string name() const;

 private:
  // As the `count` of slice_plain_columns, this checks that all rows have been used.
  static constexpr int64_t kAtEnd = -1;
  void slice_plain_columns(Space& space, int64_t count);

  std::vector<jagreduce_keyword> given_;
  std::vector<jagreduce_keyword> keywords_;
  std::deque<Source> sources_;
  bool is_quantile_;
  int64_t rows_before_ = 0;
  int64_t rows_ = 0;
  bool has_stream_ = false;
  bool repeats_literals_ = false;
};

}  // namespace jagreduce::detail::arrow
