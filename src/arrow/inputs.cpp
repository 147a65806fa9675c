#include "arrow/inputs.hpp"

#include <utility>

namespace jagreduce::detail::arrow {
namespace {

template <class Stream, class Struct>
void ask(Stream& stream, int (*callback)(Stream*, Struct*), Struct* answer) {
  if (callback(&stream, answer) == 0) return;
  const char* message = stream.get_last_error(&stream);
  throw Failure(JAGREDUCE_STREAM_FAILED, message != nullptr ? message : "the Arrow stream failed");
}

void check_device_type(const Space& space, const char* name, int32_t type) {
  if (type == kCudaHost || type == kCudaManaged || type == (space.is_gpu() ? kCuda : kCpu)) return;
  bad_argument(std::string(name) + " is on Arrow's device type " + std::to_string(type) +
               ", but the call is on " + (space.is_gpu() ? "a CUDA device" : "the CPU"));
}

const ArrowArray* admitted(Space& space, const char* name, const ArrowDeviceArray& chunk,
                           const ArrowArray* array) {
  check_device_type(space, name, chunk.device_type);
  if (chunk.sync_event == nullptr || chunk.device_type == kCpu) return array;
  if (!space.is_gpu())
    bad_argument(std::string(name) + " has an event to wait for, which only a CUDA call can do");
  space.queue()->follow(chunk.sync_event);
  return array;
}

}  // namespace

Source::Source(const jagreduce_arrow& given, size_t place, const char* name)
    : keyword(place), given_(given), name_(name), type_(given.schema) {
  check_struct_size(&given, sizeof(given), "jagreduce_arrow");
  const auto is_live = [](const auto* own) { return own != nullptr && own->release != nullptr; };
  const bool has_array = is_live(given.array) ||
                         (given.device_array != nullptr && is_live(&given.device_array->array));
  if (is_live(given.stream)) {
    ask<ArrowArrayStream, ArrowSchema>(*given.stream, given.stream->get_schema, &streams_type_);
  } else if (is_live(given.device_stream)) {
    ask<ArrowDeviceArrayStream, ArrowSchema>(*given.device_stream, given.device_stream->get_schema,
                                             &streams_type_);
  } else if (!has_array || !is_live(given.schema)) {
    bad_argument(
        std::string(name) +
        " needs an Arrow schema and array, or a stream, that has not been released or consumed");
  }
  if (streams_type_.release != nullptr) type_ = &streams_type_;
}

const ArrowArray* Source::fetch(Space& space) {
  if (type_ != &streams_type_) {
    if (std::exchange(has_ended_, true)) return nullptr;
    return given_.array != nullptr
               ? given_.array
               : admitted(space, name_, *given_.device_array, &given_.device_array->array);
  }
  if (has_ended_) return nullptr;
  ArrowDeviceArray chunk{};
  if (given_.stream != nullptr) {
    ask(*given_.stream, given_.stream->get_next, &chunk.array);
  } else {
    ask(*given_.device_stream, given_.device_stream->get_next, &chunk);
  }
  has_ended_ = chunk.array.release == nullptr;
  if (has_ended_) return nullptr;
  ArrowArray& held = chunks_.emplace_back();
  held = chunk.array;
  return given_.stream != nullptr ? &held : admitted(space, name_, chunk, &held);
}

ArrayView Source::next(Space& space) {
  if (space.is_gpu() && given_.device_array == nullptr && given_.device_stream == nullptr)
    check_device_type(space, name_, kCpu);
  const ArrowArray* chunk = fetch(space);
  while (chunk != nullptr && chunk->length == 0) chunk = fetch(space);
  return {type_, chunk};
}

ArrayView Source::kept(Space& space, std::span<const Piece> pieces) {
  Importer checker(space);
  for (const Piece& piece : pieces) check_column(checker.import(piece.of), name_, space);
  const BuiltArray copy = take(space, pieces);
  fill_schema(copy, copies_types_.emplace_back());
  fill_array(copy, nullptr, chunks_.emplace_back());
  return {&copies_types_.back(), &chunks_.back()};
}

ArrayView Source::joined(Space& space) {
  std::vector<Piece> pieces;
  for (ArrayView chunk = next(space); chunk.array != nullptr; chunk = next(space))
    pieces.push_back({chunk, {0, chunk.length()}});
  if (pieces.size() > 1) return kept(space, pieces);
  return pieces.empty() ? ArrayView{type_, nullptr} : pieces[0].of;
}

ArrayView Source::repeated(Space& space, const ArrayView& one, int64_t count) {
  const Piece piece{one, {0, count, int64_buffer(counted(space, 0, 0, count), count), 1}};
  return kept(space, {&piece, 1});
}

void Source::release_all_but_last() {
  while (chunks_.size() > 1) chunks_.pop_front();
}

// The keyword "_repeats" asks to repeat each column of one row to the length of the others. It is
// for Polars, which passes a literal that way.
Inputs::Inputs(const jagreduce_request& request)
    : is_quantile_(request.table == nullptr && request.function == std::string_view("quantile")) {
  for (const jagreduce_keyword& keyword : std::span(request.keywords, request.keyword_count)) {
    require(keyword.name, "a keyword's name");
    if (keyword.name == std::string_view("_repeats")) {
      repeats_literals_ = true;
      continue;
    }
    if (keyword.arrow != nullptr) {
      sources_.emplace_back(*keyword.arrow, given_.size(), keyword.name);
      has_stream_ |= keyword.arrow->stream != nullptr || keyword.arrow->device_stream != nullptr;
    }
    given_.push_back(keyword);
  }
  keywords_ = given_;
}

std::span<const jagreduce_keyword> Inputs::whole(Space& space, Importer& importer) {
  keywords_ = given_;
  int64_t rows = 1;
  for (Source& source : sources_) {
    source.head = source.joined(space);
    if (source.head.length() != 1) rows = source.head.length();
  }
  for (Source& source : sources_) {
    if (repeats_literals_ && source.head.length() == 1)
      source.head = source.repeated(space, source.head, rows);
    keywords_[source.keyword].column = importer.import(source.head);
  }
  return keywords_;
}

// Slices the columns that are not in Arrow to the next `count` rows. Each has an entry for every
// row, except for `q` of quantile, which is left whole.
void Inputs::slice_plain_columns(Space& space, int64_t count) {
  for (size_t k = 0; k < given_.size(); ++k) {
    const auto& [name, column, arrow, text, number] = given_[k];
    if (column == nullptr || arrow != nullptr || (is_quantile_ && name == std::string_view("q")))
      continue;
    check_column(column, name, space);
    if (count == kAtEnd ? column->length != rows_before_ : column->length < rows_before_ + count)
      bad_argument(std::string(name) + " has length " + std::to_string(column->length) +
                   ", but needs one per list");
    if (count != kAtEnd) keywords_[k].column = sliced(space, *column, rows_before_, count);
  }
}

std::span<const jagreduce_keyword> Inputs::types_only(Space& space, Importer& importer) {
  slice_plain_columns(space, 0);
  for (const Source& source : sources_)
    keywords_[source.keyword].column = importer.import({&source.type(), nullptr});
  return keywords_;
}

std::span<const jagreduce_keyword> Inputs::next_rows(Space& space, Importer& importer) {
  rows_before_ += rows_;
  rows_ = INT64_MAX;
  for (Source& source : sources_) {
    if (source.used == source.head.length()) {
      source.head = source.next(space);
      source.used = 0;
      source.release_all_but_last();
    }
    rows_ = lesser(rows_, source.head.length() - source.used);
  }
  for (Source& source : sources_) {
    const Source& first = sources_.front();
    if ((source.head.array == nullptr) != (first.head.array == nullptr))
      throw Failure(JAGREDUCE_UNEQUAL_LISTS, std::string(given_[source.keyword].name) +
                                                 " must have as many lists as " +
                                                 given_[first.keyword].name);
    if (rows_ == 0) continue;
    keywords_[source.keyword].column =
        sliced(space, *importer.import(source.head), source.used, rows_);
    source.used += rows_;
  }
  slice_plain_columns(space, rows_ > 0 ? rows_ : kAtEnd);
  return rows_ > 0 ? keywords_ : std::span<const jagreduce_keyword>();
}

std::string Inputs::name() const {
  const char* name = nullptr;
  for (const Source& source : sources_) {
    if (source.keyword == 0 || given_[source.keyword].name == std::string_view("like"))
      name = source.type().name;
  }
  return name != nullptr ? name : "";
}

}  // namespace jagreduce::detail::arrow
