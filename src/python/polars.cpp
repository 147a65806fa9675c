// The extension module is also a plugin of Polars, so that a query calls the library without
// Python. _calls/expressions.py writes the description of the call that is read here.
#include <dlfcn.h>
#include <jagreduce/columns.h>

#include <algorithm>
#include <charconv>
#include <deque>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "arrow/abi.hpp"

namespace jagreduce::python {
namespace {

using detail::arrow::Owned;

// A Series as Polars' plugin interface passes it. The receiver takes ownership of each array, and
// then calls `release` for the rest.
struct Series {
  ArrowSchema* field;
  ArrowArray** arrays;
  size_t count;
  void (*release)(Series*);
  void* private_data;
};

thread_local std::string last_error;

// Presents the chunks of a Series to the library: as one Arrow array if there is one chunk, and
// otherwise as a stream. The schema is only borrowed, and Polars releases it.
struct Chunks : ArrowArrayStream {
  Chunks(const ArrowSchema& own_field, std::span<ArrowArray*> own_arrays)
      : ArrowArrayStream{}, field(own_field), arrays(own_arrays) {
    get_schema = [](ArrowArrayStream* self, ArrowSchema* schema) {
      *schema = static_cast<Chunks*>(self)->field;
      schema->release = [](ArrowSchema* lent) { lent->release = nullptr; };
      return 0;
    };
    get_next = [](ArrowArrayStream* self, ArrowArray* array) {
      std::span<ArrowArray*>& left = static_cast<Chunks*>(self)->arrays;
      *array = left.empty() ? ArrowArray{} : std::exchange(*left.front(), {});
      left = left.subspan(left.empty() ? 0 : 1);
      return 0;
    };
    release = [](ArrowArrayStream* self) { self->release = nullptr; };
    for (const ArrowArray* array : arrays) length += array->length;
    if (arrays.size() == 1)
      arrow = {sizeof(arrow), const_cast<ArrowSchema*>(&field), arrays[0], nullptr, nullptr,
               nullptr};
  }

  const ArrowSchema& field;
  std::span<ArrowArray*> arrays;
  int64_t length = 0;
  jagreduce_arrow arrow{sizeof(jagreduce_arrow), nullptr, nullptr, nullptr, this, nullptr};
};

// Reads the description of a call from the pickled keywords that Polars passes. The description is
// a sequence of NUL-terminated strings, which begins at the marker "jagreduce 1".
class Description {
 public:
  explicit Description(std::string_view pickle) : left_(pickle) {
    left_.remove_prefix(std::min(left_.find("jagreduce 1"), left_.size()));
    text();
  }

  const char* text() {
    const size_t end = left_.find('\0');
    if (end == std::string_view::npos)
      throw std::runtime_error("the expression is from another release of jagreduce");
    return std::exchange(left_, left_.substr(end + 1)).data();
  }

  template <class Number>
  Number number() {
    const std::string_view digits = text();
    Number read{};
    std::from_chars(digits.begin(), digits.end(), read);
    return read;
  }

 private:
  std::string_view left_;
};

// Returns the kernel table in the shared library of a user's spec, or null for the built-in
// kernels. The path comes from the query, so this never opens it: jagreduce.load must have done so.
jagreduce_kernel_table table_in(const char* library) {
  if (*library == '\0') return nullptr;
  void* loaded = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
  void* table = loaded != nullptr ? dlsym(loaded, "loaded_kernel_at") : nullptr;
  if (table == nullptr)
    throw std::runtime_error("call jagreduce.load for the expression's spec in this process first");
  return reinterpret_cast<jagreduce_kernel_table>(table);
}

// Makes the call, and moves the stream of the result that is asked for into `result`.
void apply(Description description, std::deque<Chunks>& inputs, ArrowArrayStream& result) {
  jagreduce_request request{};
  request.struct_size = sizeof(request);
  request.function = description.text();
  request.table = table_in(description.text());
  request.threads = description.number<int32_t>();
  std::vector<Owned<ArrowArrayStream>> streams(description.number<uint8_t>() + 1);
  std::vector<jagreduce_keyword> keywords(description.number<uint8_t>());
  std::vector<double> several;
  jagreduce_column fractions{};
  size_t next_input = 0;
  for (jagreduce_keyword& keyword : keywords) {
    keyword.name = description.text();
    const char kind = *description.text();
    if (kind == 'c') keyword.arrow = &inputs.at(next_input++).arrow;
    if (kind == 'i') keyword.number = {description.number<int64_t>(), 0, 0, 0, JAGREDUCE_INT64};
    if (kind == 'u') keyword.number = {0, description.number<uint64_t>(), 0, 0, JAGREDUCE_UINT64};
    if (kind == 'f' || kind == 'r')
      keyword.number = {0, 0, description.number<double>(), 0, JAGREDUCE_FLOAT64};
    if (kind == 't' || kind == 'r') keyword.text = description.text();
    if (kind != 's') continue;
    for (auto left = description.number<int64_t>(); left > 0; --left)
      several.push_back(description.number<double>());
    fractions.struct_size = sizeof(fractions);
    fractions.data = {several.data(), fractions.length = std::ssize(several), JAGREDUCE_FLOAT64};
    keyword.column = &fractions;
  }
  // Polars passes a literal as a column of one row, which has to be repeated for every row.
  if (std::ranges::any_of(inputs,
                          [&](const Chunks& own) { return own.length != inputs[0].length; }))
    keywords.push_back({"_repeats", nullptr, nullptr, nullptr, {}});
  request.keywords = keywords.data();
  request.keyword_count = std::ssize(keywords);
  std::vector<jagreduce_arrow> results;
  results.reserve(streams.size());
  for (ArrowArrayStream& stream : streams)
    results.push_back({sizeof(jagreduce_arrow), nullptr, nullptr, nullptr, &stream, nullptr});
  jagreduce_error error;
  if (jagreduce_apply_arrow(&request, results.data(), std::ssize(results), &error) != JAGREDUCE_OK)
    throw std::runtime_error(error.message);
  if (streams.back().release == nullptr) throw std::runtime_error("the call has no such result");
  result = std::exchange<ArrowArrayStream>(streams.back(), {});
}

struct Exported {
  Owned<ArrowSchema> field;
  std::deque<ArrowArray> arrays;
  std::vector<ArrowArray*> pointers;
};

Series series_of(ArrowArrayStream& stream) {
  auto exported = std::make_unique<Exported>();
  if (stream.get_schema(&stream, &exported->field) != 0) throw std::bad_alloc();
  for (ArrowArray chunk{};; exported->pointers.push_back(&exported->arrays.emplace_back(chunk))) {
    if (stream.get_next(&stream, &chunk) != 0) throw std::bad_alloc();
    if (chunk.release == nullptr) break;
  }
  const auto release = [](Series* series) {
    delete static_cast<Exported*>(series->private_data);
    series->release = nullptr;
  };
  return {&exported->field, exported->pointers.data(), exported->pointers.size(), release,
          exported.release()};
}

// Runs `body`, and saves the message of any exception. Polars treats a result that was left empty
// as a failure, and then asks for that message.
template <class Body>
void keeping_error(Body body) noexcept {
  try {
    body();
  } catch (const std::exception& error) {
    last_error = error.what();
  }
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming):
// Polars fixes the names
extern "C" {

// Version 0.1 of the interface, which also passes the keywords to the function that gives the
// result's type.
JAGREDUCE_API uint32_t _polars_plugin_get_version() { return 1; }

JAGREDUCE_API const char* _polars_plugin_get_last_error_message() { return last_error.c_str(); }

// Reports the type of the result, which it finds by making the call on zero rows.
JAGREDUCE_API void _polars_plugin_field_apply(const ArrowSchema* fields, size_t count,
                                              ArrowSchema* type, const char* pickle, size_t size) {
  keeping_error([&] {
    std::deque<Chunks> inputs;
    for (const ArrowSchema& field : std::span(fields, count))
      inputs.emplace_back(field, std::span<ArrowArray*>());
    Owned<ArrowArrayStream> result;
    apply(Description({pickle, size}), inputs, result);
    if (result.get_schema(&result, type) != 0) throw std::bad_alloc();
  });
}

JAGREDUCE_API void _polars_plugin_apply(Series* given, size_t count, const char* pickle,
                                        size_t size, Series* returned, const void* /*context*/) {
  keeping_error([&] {
    std::deque<Chunks> inputs;
    for (const Series& series : std::span(given, count))
      inputs.emplace_back(*series.field, std::span(series.arrays, series.count));
    Owned<ArrowArrayStream> result;
    apply(Description({pickle, size}), inputs, result);
    *returned = series_of(result);
  });
  for (Series& series : std::span(given, count)) {
    for (ArrowArray* array : std::span(series.arrays, series.count)) {
      if (array->release != nullptr) array->release(array);
    }
    series.release(&series);
  }
}
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)

}  // namespace jagreduce::python
