// Turns the Arrow keywords of a request into columns: all at once, or one chunk at a time.
#pragma once

#include <deque>

#include "arrow/built.hpp"

namespace jagreduce::detail::arrow {

// The chunks of one Arrow keyword. It releases those that it has got from a stream.
class Source {
 public:
  Source(const jagreduce_arrow& given, size_t keyword, const char* name);

  // The next chunk that has entries, or one without an array at the end.
  Typed next(Space& space);
  // All the chunks as one array.
  Typed joined(Space& space);
  // An array of one entry, so many times over.
  Typed repeated(Space& space, const Typed& one, int64_t count);
  void release_all_but_last();

  [[nodiscard]] const ArrowSchema& type() const { return *type_; }

  const size_t keyword;  // its place among the request's
  Typed head{};          // these two are for the caller's use
  int64_t used = 0;

 private:
  const ArrowArray* fetch(Space& space);
  Typed kept(Space& space, std::span<const Piece> pieces);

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

  // Each of these gives the request's keywords, with columns in place of the Arrow ones.
  std::span<const jagreduce_keyword> whole(Space& space, Importer& importer);
  // The columns have no entries, and nothing has been read from a stream.
  std::span<const jagreduce_keyword> types_only(Space& space, Importer& importer);
  // The next entries up to where any column's chunk ends, or nothing at the end.
  std::span<const jagreduce_keyword> next_rows(Space& space, Importer& importer);

  [[nodiscard]] int64_t rows_before() const { return rows_before_; }
  [[nodiscard]] bool has_stream() const { return has_stream_; }
  [[nodiscard]] bool repeats_literals() const { return repeats_literals_; }
  // That of the column whose lists the results have.
  [[nodiscard]] std::string name() const;

 private:
  static constexpr int64_t kAtEnd = -1;  // as a count: all rows must have been used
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
