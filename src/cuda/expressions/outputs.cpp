// The jobs that write columns and fill histograms.
#include "common/scalar.hpp"
#include "cuda/expressions/body.hpp"
#include "cuda/expressions/tuning.hpp"

namespace jagreduce::detail::cuda::compiled {
namespace {

// Returns the conditions that each entry has to test, because the job's `size` function has not
// tested them for the whole list.
Terms open_conditions(const Output& output) {
  const Result& result = *output.sink.result;
  const bool is_of_list =
      output.product->operands.empty() || output.sink.kind == Sink::Kind::kLengths;
  Terms conditions = is_of_list ? result.listed : Terms();
  if (output.sink.kind != Sink::Kind::kLengths)
    conditions.insert(conditions.end(), result.present.begin(), result.present.end());
  return conditions;
}

}  // namespace

// A missing value is written as 0, so that the bits beneath a null are the same on every backend.
std::string Program::stored_value(const Output& output, Body& body) {
  const Sink& sink = output.sink;
  const bool is_length = sink.kind == Sink::Kind::kLengths;
  const std::string type =
      cpp_type(is_length ? JAGREDUCE_INT64 : sink.result->values[0]->type.dtype);
  if (is_length) {
    body.add(joined("const TupleCount all = ", body.ways(output.product), ";"));
    body.add("value = f.allows(all.rough) ? all.exact : 0;");
  } else {
    body.add(joined("value = ", body.value(sink.result->values[0]), ";"));
  }
  std::string stores = "    const int64_t place = ";
  stores += sink.offsets == nullptr ? "f.result_index();\n"
                                    : joined("f.load<int64_t>(", add_argument(sink.offsets),
                                             ", f.result_index()) + i;\n");
  stores +=
      joined("    f.argument<", type, "*>(", add_argument(sink.values), ")[place] = value;\n");
  if (sink.nulls != nullptr)
    stores +=
        joined("    f.argument<bool*>(", add_argument(sink.nulls), ")[place] = !is_present;\n");
  body.enclose(joined("    ", type, " value{};\n"), stores);
  return "f.call.is_first_round ? all.exact : 0";
}

// Returns C++ for an entry's flat bin number over all axes. The last axis varies fastest.
std::string Program::bin_of(const Output& output, Body& body) {
  const Result& result = *output.sink.result;
  std::string bin = "0";
  for (size_t k = 0; k < result.values.size(); ++k) {
    const expressions::Axis& axis = *result.node->operands[k]->axis;
    const int64_t includes_high = axis.includes_high ? 1 : 0;
    const std::string bins =
        axis.edges.empty()
            ? joined("EvenBins>(",
                     add_argument(EvenBins{axis.low, axis.high, 1.0 * axis.count,
                                           axis.count / (axis.high - axis.low), includes_high}))
            : joined("UnevenBins>(",
                     add_argument(UnevenBins{output.edges[k], axis.count, includes_high}));
    const int width = add_argument(axis.count + 2);
    const std::string value = body.value(result.values[k]);
    bin = joined("(", bin, ") * f.argument<int>(", width, ") + bin_of(", value, ", f.argument<",
                 bins, "))");
  }
  return bin;
}

std::string Program::counted_entry(const Output& output, Body& body) {
  const expressions::Histogram& histogram = output.sink.histogram;
  const bool fits = counters + histogram.bins <= tuning::kMostSharedCounters;
  histograms_.push_back(
      add_argument(Counts{histogram.values, histogram.bins, fits ? counters : -1}));
  counters += fits ? static_cast<int>(histogram.bins) : 0;
  body.add(joined("f.count(", histograms_.back(), ", ", bin_of(output, body), ");"));
  body.enclose("", "");
  return "f.call.is_first_round ? all.exact : 0";
}

// Generates the code that stores a weighted entry's bin and weights for sums.cu. An entry that
// fails a condition gets the bin number after the last, so that no sum includes it.
std::string Program::stored_entry(const Output& output, int window, Body& body) {
  const Result& result = *output.sink.result;
  const expressions::Histogram& histogram = output.sink.histogram;
  const Entries& entries = output.entries;
  std::string bin = bin_of(output, body);
  int64_t bins = histogram.bins;
  Terms weights = result.weights;
  if (output.row != nullptr) {
    weights = {output.factor != nullptr ? output.factor
                                        : terms_.integer(output.row->type.dtype, 1)};
    const int starts = add_argument(entries.row_starts);
    body.add(
        joined("f.argument<int64_t*>(", starts, ")[place] = ", start_of(output.row->index), ";"));
  } else if (histogram.has_rows) {
    bin = joined("(", bin, ") * f.argument<int>(", add_argument(histogram.width), ") + ",
                 body.position_of(result.row_variable));
    bins *= histogram.width;
  }
  const int stored = add_argument(entries.weights);
  for (size_t k = 0; k < weights.size(); ++k) {
    body.add(joined("f.argument<double*>(", stored, ")[place * ", weights.size(), " + ", k,
                    "] = ", body.value(weights[k]), ";"));
  }
  body.add(joined("bin = ", bin, ";"));
  const int first = add_argument(bins);
  add_argument(entries.bins);
  add_argument(entries.order);
  const std::string own = joined("f.argument<Window>(", window, ")");
  body.enclose(joined("    i += static_cast<Int>(", own, ".skipped_in(f.result_index()));\n",
                      "    const int64_t place = ", own, ".place_of(f.result_index()) + i;\n",
                      "    uint32_t bin = f.argument<uint32_t>(", first, ");\n"),
               joined("    f.argument<uint32_t*>(", first + 1, ")[place] = bin;\n",
                      "    f.argument<uint32_t*>(", first + 2,
                      ")[place] = static_cast<uint32_t>(place);\n"));
  return own + ".entries_in(f.result_index())";
}

void Program::add_output(const Output& output) {
  const Sink& sink = output.sink;
  const Term* product = sink.kind == Sink::Kind::kLengths ? terms_.product({}) : output.product;
  const bool is_once = product->operands.empty();
  Body body(*this, product, "i");
  body.require(open_conditions(output));
  std::string count;
  if (sink.kind != Sink::Kind::kHistogram) {
    count = stored_value(output, body);
  } else if (!sink.histogram.is_weighted) {
    count = counted_entry(output, body);
  } else {
    count = stored_entry(output, windows_.emplace_back(add_argument(output.entries.window)), body);
  }
  add_job({is_once ? JobKind::kOnce : JobKind::kEach}, product,
          is_once ? Terms() : sink.result->listed, body, "", count);
}

}  // namespace jagreduce::detail::cuda::compiled
