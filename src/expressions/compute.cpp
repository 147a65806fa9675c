#include "expressions/compute.hpp"

#include <utility>

#include "cpu/interpreter/planner.hpp"
#include "cpu/interpreter/run.hpp"
#include "cuda/expressions/compute.hpp"

namespace jagreduce::detail::expressions {
namespace {

using cpu::interpreter::Planner;

// A variant name with this prefix, followed by a GPU architecture's number, makes a CPU call also
// compile the kernels for that GPU. Tests use it on machines without a GPU.
constexpr std::string_view kAlsoCompile = "also-compile-for-";

// Allocates the result columns, and has a backend fill them. A result with lists cannot be
// allocated until their lengths are known, so a first program finds the lengths, and a second
// computes all values.
class Computation {
 public:
  Computation(Space& space, std::span<const Node* const> nodes, const jagreduce_computation& how)
      : space_(space),
        inputs_(space, {how.bindings, static_cast<size_t>(how.binding_count)}),
        how_(how),
        results_(lower(nodes, terms_, [&](const Node& input) { return inputs_.open(input); })),
        columns_(nodes.size()) {
    inputs_.prepare();
  }

  std::vector<Column*> run() {
    if (std::ranges::any_of(results_, &Result::has_lists)) find_lists();
    std::vector<Sink> sinks;
    for (size_t k = 0; k < results_.size(); ++k) {
      const Result& result = results_[k];
      Sink& sink = sinks.emplace_back(Sink{Sink::Kind::kValues, &result});
      if (result.is_histogram()) {
        columns_[k] = histogram_for(sink);
      } else if (!result.has_lists()) {
        columns_[k] = column_for(sink, inputs_.lists, !result.listed.empty());
      } else {
        auto& lists = const_cast<Column&>(columns::beneath_selections(*columns_[k]));
        sink.offsets = static_cast<const int64_t*>(lists.data.data);
        lists.content = column_for(sink, total_of(lists), !result.present.empty());
      }
    }
    fill(std::move(sinks));
    return columns_;
  }

 private:
  void fill(std::vector<Sink> sinks) {
    jagreduce_computation how = how_;
    const Work work{space_, terms_, inputs_, how, std::move(sinks)};
    if (space_.is_gpu()) return cuda::compiled::compute(work);
    if (how.variant != nullptr && std::string_view(how.variant).starts_with(kAlsoCompile))
      cuda::compiled::compile(work,
                              std::stoi(std::exchange(how.variant, nullptr) + kAlsoCompile.size()));
    cpu::interpreter::compute(work);
  }

  Column* values(int dtype, int64_t count) {
    return space_.keep(columns::node_of(JAGREDUCE_COLUMN_VALUES, count,
                                        columns::as_input(space_.take_result(dtype, count))));
  }

  Column* with_nulls(Column* column, Sink& sink) {
    Column* mask = values(JAGREDUCE_BOOL, column->length);
    sink.nulls = const_cast<void*>(mask->data.data);
    mask->kind = JAGREDUCE_COLUMN_MASKED;
    mask->flags = JAGREDUCE_MASK_MARKS_NULLS;
    mask->content = column;
    return mask;
  }

  Column* column_for(Sink& sink, int64_t length, bool has_nulls) {
    Column* column = values(sink.result->node->dtype, length);
    sink.values = const_cast<void*>(column->data.data);
    return has_nulls ? with_nulls(column, sink) : column;
  }

  void find_lists() {
    const int64_t count = inputs_.lists;
    std::vector<Sink> sinks;
    std::vector<int64_t*> all_offsets;
    for (size_t k = 0; k < results_.size(); ++k) {
      if (!results_[k].has_lists()) continue;
      Column* lists = values(JAGREDUCE_INT64, count + 1);
      lists->kind = JAGREDUCE_COLUMN_OFFSETS;
      lists->length = count;
      auto* offsets =
          all_offsets.emplace_back(static_cast<int64_t*>(const_cast<void*>(lists->data.data)));
      // The CPU writes the length of list i to offsets[i + 1], and the prefix sum then runs in
      // place.
      Sink& sink =
          sinks.emplace_back(Sink{Sink::Kind::kLengths, &results_[k],
                                  space_.is_gpu() ? space_.take<int64_t>(count) : offsets + 1});
      columns_[k] = results_[k].listed.empty() ? lists : with_nulls(lists, sink);
    }
    fill(sinks);
    for (size_t k = 0; k < sinks.size(); ++k)
      space_.add_up(static_cast<const int64_t*>(sinks[k].values), count, all_offsets[k]);
  }

  int64_t total_of(const Column& lists) {
    const int64_t total = space_.read(lists.data, lists.length);
    if (total < 0 || total > kMostTuples)
      bad_argument(
          "a result would have over 10^12 entries; cut the elements first, or reduce the tuples");
    return total;
  }

  Column* histogram_for(Sink& sink) {
    const Result& result = *sink.result;
    sink.kind = Sink::Kind::kHistogram;
    Histogram& histogram =
        sink.histogram = {!result.weights.empty(), result.row_variable != nullptr};
    for (const NodePointer& bins : result.node->operands) histogram.bins *= bins->axis->count + 2;
    histogram.width = histogram.has_rows ? inputs_.all[result.row_variable->index].row_width
                                         : greater<int64_t>(std::ssize(result.weights), 1);
    if (histogram.width > kMostBins / histogram.bins)
      bad_argument("the histogram has over " + std::to_string(kMostBins) +
                   " bins, with its flow bins and weights");
    const int64_t length = histogram.bins * histogram.width;
    Column* sums = values(JAGREDUCE_FLOAT64, length);
    Column* squares = values(JAGREDUCE_FLOAT64, length);
    sums->name = "values";
    sums->next = squares;
    squares->name = "variances";
    histogram.values = static_cast<double*>(const_cast<void*>(sums->data.data));
    histogram.variances = static_cast<double*>(const_cast<void*>(squares->data.data));
    return space_.keep(columns::node_of(JAGREDUCE_COLUMN_RECORDS, length, {}, sums));
  }

  Space& space_;
  Inputs inputs_;
  const jagreduce_computation& how_;
  TermBuilder terms_;
  std::vector<Result> results_;
  std::vector<Column*> columns_;
};

}  // namespace

std::vector<Column*> compute(Space& space, std::span<const Node* const> nodes,
                             const jagreduce_computation& how) {
  return Computation(space, nodes, how).run();
}

std::string explain(std::span<const Node* const> nodes) {
  TermBuilder terms;
  std::vector<std::string> names;
  const auto open = [&](const Node& input) {
    names.push_back(name_of_input(input));
    return InputFacts{static_cast<int>(names.size()) - 1};
  };
  const std::vector<Result> results = lower(nodes, terms, open);
  Planner planner(terms);
  for (int k = 0; const Result& result : results) {
    result.is_histogram() ? planner.fill(result, k) : planner.store(result, 2 * k, 2 * k + 1);
    ++k;
  }
  return text_of(std::move(planner).finish(), names);
}

}  // namespace jagreduce::detail::expressions
