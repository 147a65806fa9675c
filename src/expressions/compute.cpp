#include "expressions/compute.hpp"

#include "cpu/interpreter/planner.hpp"
#include "cpu/interpreter/run.hpp"

namespace jagreduce::detail::expressions {
namespace {

using cpu::interpreter::Histogram, cpu::interpreter::Planner, cpu::interpreter::Task;

// A result with lists needs their lengths before its memory can be allocated. So a first program
// finds those, and a second computes all values.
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
    Planner planner(terms_);
    Task task{inputs_, how_};
    for (size_t k = 0; k < results_.size(); ++k) {
      const Result& result = results_[k];
      if (result.is_histogram()) {
        planner.fill(result, static_cast<int>(task.histograms.size()));
        columns_[k] = add_histogram(result, task);
        continue;
      }
      const int first = static_cast<int>(task.columns.size());
      planner.store(result, first, first + 1);
      if (!result.has_lists()) {
        columns_[k] = add_column(result.node->dtype, !result.listed.empty(), nullptr, task);
        continue;
      }
      auto& lists = const_cast<Column&>(columns::beneath_selections(*columns_[k]));
      lists.content = add_column(result.node->dtype, !result.present.empty(),
                                 static_cast<const int64_t*>(lists.data.data), task);
    }
    cpu::interpreter::run(std::move(planner).finish(), task);
    return columns_;
  }

 private:
  Column* values(int dtype, int64_t count) {
    return space_.keep(columns::node_of(JAGREDUCE_COLUMN_VALUES, count,
                                        columns::as_input(space_.take_result(dtype, count))));
  }

  // Adds the mask of a column to the task, after the column itself.
  Column* with_nulls(Column* column, const int64_t* offsets, Task& task) {
    Column* mask = values(JAGREDUCE_BOOL, column->length);
    task.columns.push_back({const_cast<void*>(mask->data.data), offsets});
    mask->kind = JAGREDUCE_COLUMN_MASKED;
    mask->flags = JAGREDUCE_MASK_MARKS_NULLS;
    mask->content = column;
    return mask;
  }

  Column* add_column(int dtype, bool has_nulls, const int64_t* offsets, Task& task) {
    Column* column = values(dtype, offsets != nullptr ? offsets[inputs_.lists] : inputs_.lists);
    task.columns.push_back({const_cast<void*>(column->data.data), offsets});
    return has_nulls ? with_nulls(column, offsets, task) : column;
  }

  // Each list's length is written where its end belongs, and then they are added up.
  void find_lists() {
    Planner planner(terms_);
    Task task{inputs_, how_};
    std::vector<int64_t*> all_offsets;
    for (size_t k = 0; k < results_.size(); ++k) {
      if (!results_[k].has_lists()) continue;
      const int first = static_cast<int>(task.columns.size());
      planner.store_lengths(results_[k], first, first + 1);
      Column* lists = values(JAGREDUCE_INT64, inputs_.lists + 1);
      lists->kind = JAGREDUCE_COLUMN_OFFSETS;
      lists->length = inputs_.lists;
      task.columns.push_back(
          {all_offsets.emplace_back(static_cast<int64_t*>(const_cast<void*>(lists->data.data))) + 1,
           nullptr});
      columns_[k] = results_[k].listed.empty() ? lists : with_nulls(lists, nullptr, task);
    }
    cpu::interpreter::run(std::move(planner).finish(), task);
    for (int64_t* offsets : all_offsets) {
      offsets[0] = 0;
      for (int64_t list = 1; list <= inputs_.lists; ++list) {
        if (offsets[list] > kMostTuples - offsets[list - 1])
          bad_argument(
              "a result would have over 10^12 entries; cut the elements first, or reduce the "
              "tuples");
        offsets[list] += offsets[list - 1];
      }
    }
  }

  Column* add_histogram(const Result& result, Task& task) {
    Histogram histogram{.is_weighted = !result.weights.empty(),
                        .has_rows = result.row_variable != nullptr};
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
    task.histograms.push_back(histogram);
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
