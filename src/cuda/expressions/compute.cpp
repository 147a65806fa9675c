// Runs a computation on the GPU. Unweighted histograms are counted with atomics. Weights have to be
// added in a fixed order, so the kernels write each entry's bin and weight, and sums.cu sorts the
// entries by bin and adds them up. If the entries would take too much memory, this is done in
// several *rounds*, each on one window of the entries.
#include "cuda/expressions/compute.hpp"

#include <optional>
#include <utility>

#include "cuda/expressions/runner.hpp"
#include "cuda/expressions/tuning.hpp"

namespace jagreduce::detail::cuda::compiled {
namespace {

using columns::Count, columns::Space, expressions::Histogram, expressions::Work;

bool is_weighted(const Output& output) { return output.sink.histogram.is_weighted; }

Output output_for(const Sink& sink, const Work& work) {
  const Result& result = *sink.result;
  Output output{sink, result.product};
  if (sink.kind != Sink::Kind::kHistogram) return output;
  output.edges.resize(result.values.size());
  output.entries.stored_weights = static_cast<int>(result.weights.size());
  const auto [row, factor] = expressions::row_and_factor(result, work.terms);
  const auto& stretches = work.inputs.stretches;
  if (row != nullptr && row->kind == Term::Kind::kColumn && stretches.size() == 1 &&
      stretches[0].inputs[row->index].places == nullptr) {
    output.row = row;
    output.factor = factor;
    output.entries.rows = stretches[0].inputs[row->index].values;
    output.entries.rows_dtype = row->type.dtype;
  } else if (result.row_variable != nullptr) {
    Terms variables = result.product->operands;
    variables.push_back(result.row_variable);
    output.product = work.terms.product(variables);
  }
  return output;
}

// Returns an output that counts the entries of a weighted histogram in each list.
Output lengths_for(const Output& histogram, void* lengths) {
  return {{Sink::Kind::kLengths, histogram.sink.result, lengths}, histogram.product};
}

class Computation {
 public:
  explicit Computation(const Work& work) : work_(work), space_(work.space), runner_(work) {
    for (const Sink& sink : work.sinks) outputs_.push_back(output_for(sink, work));
  }

  void run() {
    space_.queue()->is_idle();  // Throws before any work if the stream is being captured.
    for (Output& output : outputs_) {
      if (output.sink.kind == Sink::Kind::kHistogram) prepare_bins(output);
    }
    count_entries();
    const int64_t rounds = allocate_windows();
    for (int64_t round = 0; round < rounds; ++round) {
      for (const Weighted& own : weighted_) {
        Window& window = own.output->entries.window;
        window.first = lesser(round * own.window, own.entries);
        window.count = lesser(own.window, own.entries - window.first);
      }
      runner_.run(outputs_, round == 0);
      for (const Weighted& own : weighted_) adder_->add_window(own.output->entries, own.sections);
    }
    for (const Weighted& own : weighted_) {
      const Histogram& histogram = own.output->sink.histogram;
      adder_->add_sections(own.sections, histogram.values, histogram.variances);
    }
    for (const Output& output : outputs_) {
      const Histogram& counts = output.sink.histogram;
      if (output.sink.kind != Sink::Kind::kHistogram || counts.is_weighted) continue;
      space_.each(counts.bins, columns::Shift{{counts.values, counts.bins, JAGREDUCE_INT64},
                                              0,
                                              reinterpret_cast<int64_t*>(counts.variances)});
    }
    space_.queue()->wait();
  }

 private:
  struct Weighted {
    Output* output;
    Sections sections;
    int64_t entries;
    int64_t window = 0;  // The most entries in one round.
  };

  void clear(void* words, int64_t count) {
    space_.each(count, Count{0, 0, static_cast<int64_t*>(words)});
  }

  void prepare_bins(Output& output) {
    const Histogram& histogram = output.sink.histogram;
    for (size_t k = 0; k < output.edges.size(); ++k) {
      const std::vector<double>& edges = output.sink.result->node->operands[k]->axis->edges;
      if (edges.empty()) continue;
      auto* copy = space_.take<double>(std::ssize(edges));
      space_.copy(copy, edges.data(), 8 * std::ssize(edges));
      output.edges[k] = copy;
    }
    if (!histogram.is_weighted) return clear(histogram.values, histogram.bins);
    const int64_t lists = work_.inputs.lists;
    const int64_t count = ceil_div(lists, histogram.section_lists());
    const int64_t size = columns::times(count, histogram.bins * histogram.width);
    Sections sections{space_.take<WeightSums>(size), count,          lists,
                      histogram.section_lists(),     histogram.bins, histogram.width};
    // If each weight of a row is a separate entry, its column becomes part of its bin number.
    if (histogram.has_rows && output.row == nullptr)
      sections.bins *= std::exchange(sections.width, 1);
    clear(sections.sums, 2 * size);
    weighted_.push_back({&output, sections, lists});
  }

  // Counts each list's entries in the weighted histograms, and turns the counts into offsets.
  // Histograms with the same entries share their offsets.
  void count_entries() {
    const int64_t lists = work_.inputs.lists;
    std::vector<Output> counts;
    std::map<std::pair<const Term*, Terms>, std::vector<Weighted*>> alike;
    std::vector<const std::vector<Weighted*>*> users;
    for (Weighted& own : weighted_) {
      if (own.output->product->operands.empty()) continue;
      auto& same = alike[{own.output->product, own.output->sink.result->listed}];
      same.push_back(&own);
      if (same.size() > 1) continue;
      counts.push_back(lengths_for(*own.output, space_.take<int64_t>(lists)));
      users.push_back(&same);
    }
    if (counts.empty()) return;
    runner_.run(counts, true);
    for (size_t k = 0; k < counts.size(); ++k) {
      const int64_t* offsets =
          space_.add_up(static_cast<const int64_t*>(counts[k].sink.values), lists);
      const int64_t entries = space_.read(columns::int64_buffer(offsets, lists + 1), lists);
      for (Weighted* own : *users[k]) {
        own->output->entries.window.offsets = offsets;
        own->entries = entries;
      }
    }
  }

  // Chooses the number of rounds and returns it. Each histogram's entries are split evenly over the
  // rounds, and get buffers for one round.
  int64_t allocate_windows() {
    constexpr double kMostSorted = 1 << 30;
    const auto budget = static_cast<double>(
        greater(tuning::kLeastEntryBytes,
                tuning::kEntryBytesPerValue * (work_.inputs.lists + work_.inputs.values)));
    double share = 0;
    for (const Weighted& own : weighted_) {
      const double bytes = 32.0 + 8 * own.output->entries.stored_weights;
      share += static_cast<double>(own.entries) * greater(bytes / budget, 1 / kMostSorted);
    }
    const auto rounds = static_cast<int64_t>(share) + 1;
    int64_t widest = 0;
    for (Weighted& own : weighted_) {
      Entries& entries = own.output->entries;
      widest = greater(widest, own.window = ceil_div(own.entries, rounds));
      entries.bins = space_.take<uint32_t>(2 * own.window);
      entries.order = entries.bins + own.window;
      entries.weights = space_.take<double>(own.window * entries.stored_weights);
      if (own.output->row != nullptr) entries.row_starts = space_.take<int64_t>(own.window);
    }
    if (!weighted_.empty()) adder_.emplace(widest, space_.stream(), space_.scratch());
    return rounds;
  }

  const Work& work_;
  Space& space_;
  Runner runner_;
  std::vector<Output> outputs_;
  std::vector<Weighted> weighted_;
  std::optional<Adder> adder_;
};

}  // namespace

void compute(const Work& work) { Computation(work).run(); }

void compile(const Work& work, int architecture) {
  std::vector<Output> outputs;
  std::vector<Output> counts;
  for (const Sink& sink : work.sinks) {
    const Output& output = outputs.emplace_back(output_for(sink, work));
    if (is_weighted(output) && !output.product->operands.empty())
      counts.push_back(lengths_for(output, nullptr));
  }
  for (const expressions::Stretch& stretch : work.inputs.stretches) {
    for (const std::vector<Output>* own : {&outputs, &counts}) {
      if (own->empty()) continue;
      const Program program(work.terms, work.inputs, stretch, *own);
      for (const bool is_heavy : {false, true})
        runtime::compiled(program.source(is_heavy), {architecture, runtime::kNewestCuda});
    }
  }
}

}  // namespace jagreduce::detail::cuda::compiled
