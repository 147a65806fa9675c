// The C functions of columns.h.
#include "columns/apply.hpp"

#include <utility>

#include "arrow/inputs.hpp"
#include "c_api/boundary.hpp"
#include "c_api/results.hpp"
#include "cpu/threads.hpp"

namespace jagreduce::detail::columns {
namespace {

std::span<const jagreduce_keyword> checked_keywords(const jagreduce_request* request) {
  require(request, "request");
  check_struct_size(request, sizeof(*request), "jagreduce_request");
  check_device(request->device);
  require(request->function, "function");
  if (request->keyword_count < 1 || request->keywords == nullptr)
    bad_argument("a request needs keywords, of which the first is its input");
  if (request->memory != nullptr && request->memory->allocate == nullptr)
    bad_argument("memory.allocate is a null pointer");
  return {request->keywords, static_cast<size_t>(request->keyword_count)};
}

struct ApplyResults : FirstResult {
  explicit ApplyResults(const jagreduce_request& request) : space(request) {}

  Space space;
  std::unique_ptr<arrow::Inputs> inputs;
};

const Column* apply_to_columns(const jagreduce_request* given) {
  std::span<const jagreduce_keyword> keywords = checked_keywords(given);
  auto held = std::make_unique<ApplyResults>(*given);
  Space& space = held->space;
  if (std::ranges::any_of(keywords, &jagreduce_keyword::arrow)) {
    arrow::Importer importer(space);
    held->inputs = std::make_unique<arrow::Inputs>(*given);
    keywords = held->inputs->whole(space, importer);
  }
  const Request request = read_request(space, *given, keywords);
  static_cast<Column&>(*held) = *finished(space, request, apply(space, request));
  return held.release();
}

class ArrowCall {
 public:
  explicit ArrowCall(const jagreduce_request& given) : given_(given), inputs_(given) {}

  // Runs the call, and returns the chunks of each result.
  std::vector<std::vector<arrow::Chunk>> run(bool keeps_chunks) {
    if (!inputs_.has_stream() || has_index()) {
      add_chunk(&arrow::Inputs::whole);
      return std::move(chunks_);
    }
    // A stream can be read only once. So first run the call on zero rows, which finds any type
    // error before the stream is consumed.
    add_chunk(&arrow::Inputs::types_only);
    auto of_no_rows = std::exchange(chunks_, {});
    if (keeps_chunks && works_by_row_ && !inputs_.repeats_literals()) {
      while (add_chunk(&arrow::Inputs::next_rows)) {
      }
    } else {
      add_chunk(&arrow::Inputs::whole);
    }
    if (chunks_.empty()) return of_no_rows;
    return std::move(chunks_);
  }

 private:
  [[nodiscard]] bool has_index() const {
    return std::ranges::any_of(
        std::span(given_.keywords, given_.keyword_count),
        [](const jagreduce_keyword& keyword) { return index_kind_of(keyword.name) >= 0; });
  }

  // Runs the call on the rows that `read` gives, and adds a chunk to each result. Returns false if
  // there are no more rows.
  bool add_chunk(std::span<const jagreduce_keyword> (arrow::Inputs::*read)(Space&,
                                                                           arrow::Importer&)) {
    const auto space = std::make_shared<Space>(given_);
    arrow::Importer importer(*space);
    const std::span<const jagreduce_keyword> keywords = (inputs_.*read)(*space, importer);
    if (keywords.empty()) return false;
    Request request = read_request(*space, given_, keywords);
    if (!request.options.out.empty()) wrong_type("out= does not apply to an Arrow result");
    works_by_row_ = works_by_row(request);
    request.first_list = inputs_.rows_before();
    const Results results = apply(*space, request);
    chunks_.resize(results.size());
    Vector<const void*> buffers(space->arena());
    const int64_t gpu = space->is_gpu() ? space->queue()->device() : -1;
    for (int k = 0; k < results.size(); ++k)
      chunks_[k]
          .emplace_back(arrow::Chunk{arrow::built_of(*space, importer, *results[k], inputs_.name()),
                                     space, gpu})
          .built.list_buffers(buffers);
    space->refuse_bad_entries();
    if (space->is_gpu()) space->queue()->wait();
    space->finish(buffers);
    space->leave_stream();
    return true;
  }

  const jagreduce_request& given_;
  arrow::Inputs inputs_;
  bool works_by_row_ = false;
  std::vector<std::vector<arrow::Chunk>> chunks_;
};

void apply_to_arrow(const jagreduce_request* given, const jagreduce_arrow* results, int64_t count) {
  checked_keywords(given);
  if (results == nullptr || count < 1)
    bad_argument("results is a null pointer, or count is less than 1");
  if (given->memory != nullptr)
    bad_argument("an Arrow result owns its memory, so the request's memory must be null");
  bool keeps_chunks = true;
  for (int64_t k = 0; k < count; ++k)
    keeps_chunks &= mark_released(nth_of(results, k), given->device);
  auto chunks = ArrowCall(*given).run(keeps_chunks);
  for (int64_t k = 0; k < lesser<int64_t>(count, std::ssize(chunks)); ++k)
    arrow::hand_over(std::move(chunks[k]), nth_of(results, k));
}

}  // namespace

bool mark_released(const jagreduce_arrow& result, int device) {
  check_struct_size(&result, sizeof(result), "jagreduce_arrow");
  const auto mark = [](auto* own) { return own != nullptr ? (*own = {}, 1) : 0; };
  const int arrays = mark(result.array) + mark(result.device_array);
  const int streams = mark(result.stream) + mark(result.device_stream);
  if (mark(result.schema) < arrays || arrays + streams != 1)
    bad_argument("a result needs a schema and one array, or one stream");
  if (device == JAGREDUCE_CUDA && (result.array != nullptr || result.stream != nullptr))
    bad_argument("the result of a CUDA call needs a device array or a device stream");
  return streams > 0;
}

}  // namespace jagreduce::detail::columns

namespace detail = jagreduce::detail;

int32_t jagreduce_apply(const jagreduce_request* request, const jagreduce_column** results,
                        jagreduce_error* error) {
  return detail::guarded(error, [&] {
    detail::require(results, "results");
    *results = nullptr;
    [[maybe_unused]] const detail::cpu::StandardFloats floats;
    *results = detail::columns::apply_to_columns(request);
  });
}

void jagreduce_free_results(const jagreduce_column* results) {
  delete static_cast<const detail::columns::FirstResult*>(results);
}

int32_t jagreduce_apply_arrow(const jagreduce_request* request, const jagreduce_arrow* results,
                              int64_t count, jagreduce_error* error) {
  return detail::guarded(error, [&] {
    [[maybe_unused]] const detail::cpu::StandardFloats floats;
    detail::columns::apply_to_arrow(request, results, count);
  });
}
