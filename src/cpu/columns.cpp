#include "cpu/columns.hpp"

#include <algorithm>
#include <atomic>
#include <optional>

#include "cpu/across.hpp"
#include "cpu/column_folds.hpp"
#include "cpu/shares.hpp"
#include "cpu/threads.hpp"

namespace jagreduce::detail::cpu {
namespace {

// A call, viewed as a sequence of segments: lists of rows, or groups of lists.
struct SegmentedJob {
  Job job;  // A copy of the job that computes positions relative to each segment.
  const ColumnLoops& loops;
  const AcrossPlan* plan;
  Index segments;

  [[nodiscard]] int64_t first_result(int64_t k) const {
    return (plan != nullptr ? plan->first_results()[k] : k) * job.args.columns;
  }
  [[nodiscard]] Segment segment(const Span& span) const {
    const int64_t result = first_result(span.list);
    return {span.start, span.stop, result, first_result(span.list + 1) - result};
  }
  [[nodiscard]] int64_t cells_for(int64_t columns) const { return ceil_div(columns, loops.width); }

  // Returns the average number of elements in an item, as an estimate of the work.
  [[nodiscard]] int64_t item_width() const {
    const Index& index = job.index;
    const int64_t length =
        plan != nullptr ? values_in_lists(index) / greater<int64_t>(index.lists, 1) + 1 : 1;
    return length * job.args.columns;
  }
};

// Picks the vector or the portable column loops. The vector loops count items in 32 bits, so larger
// inputs get the portable ones.
const ColumnLoops& column_loops_of(const Job& job, const Target& target) {
  const CpuKernel& kernel = *job.kernel->cpu;
  const bool has_vectors =
      target.loops != &CpuKernel::portable && kernel.vectors.columns != nullptr &&
      (job.across != nullptr ? job.index.lists : job.index.values) <= INT32_MAX;
  return *(has_vectors ? kernel.vectors : kernel.portable).columns;
}

// Reduces the segments that are too large for a batch, one at a time. It folds each chunk, and then
// combines the chunks' results level by level.
class LongSegments {
 public:
  LongSegments(const SegmentedJob& work, ColumnFolder& folder, int threads)
      : work_(work), folder_(folder), threads_(threads) {}

  void reduce(const Segment& segment) {
    const ColumnLoops& loops = work_.loops;
    const int64_t cells = work_.cells_for(segment.width);
    char* contexts = contexts_.reserve(cells * loops.context_size);
    folder_.make_contexts(segment.result, contexts, cells);
    for (const ColumnSteps& steps : std::span(loops.steps, work_.job.kernel->cpu->passes)) {
      fold_values(steps, segment);
      while (partials_.count() > 1) fold_partials(steps);
      folder_.complete(steps, segment.result, partials_.cells.data(), contexts, cells);
    }
  }

 private:
  [[nodiscard]] int64_t width_of_chunk(const Segment& segment, int64_t chunk) const {
    if (work_.plan == nullptr || segment.stop - segment.start <= kChunk) return segment.width;
    return work_.plan->longest_in_chunks(segment.start)[chunk] * work_.job.args.columns;
  }

  // Computes the partial results in `into`, dividing their cells among the threads. The callback
  // fold(folder, k, task) gets a task for some cleared cells of partial result k. It must set the
  // task's range of items and fold them.
  template <class Fold>
  void fill(const ColumnSteps& steps, Partials& into, Fold fold) {
    const ColumnLoops& loops = work_.loops;
    const std::vector<int64_t>& offsets = into.offsets;
    char* cells = into.cells.reserve(offsets.back() * steps.cell_size);
    const auto fill_range = [&](ColumnFolder& folder, int64_t at, int64_t end) {
      for (int64_t k = std::ranges::upper_bound(offsets, at) - offsets.begin() - 1; at < end;) {
        const int64_t count =
            lesser<int64_t>(lesser(offsets[k + 1], end) - at, tuning::kMostCellsPerTask);
        const int64_t skipped = at - offsets[k];
        const ChunkTask task{steps,
                             0,
                             0,
                             0,
                             skipped * loops.width,
                             (skipped + count) * loops.width,
                             contexts_.data() + skipped * loops.context_size,
                             cells + at * steps.cell_size};
        steps.clear(task.contexts, task.cells, static_cast<int>(count), 1);
        if (count > 0) fold(folder, k, task);
        at += count;
        if (at == offsets[k + 1]) ++k;
      }
    };
    if (threads_ == 1) return fill_range(folder_, 0, offsets.back());
    const int shares = threads_ * tuning::kSharesPerThread;
    const int64_t each = ceil_div(offsets.back(), shares);
    parallel_for(threads_, ceil_div(offsets.back(), each), [&](int64_t k) {
      ColumnFolder folder(work_.job, loops, 0);
      fill_range(folder, k * each, lesser((k + 1) * each, offsets.back()));
    });
  }

  // Folds each chunk of the segment into its own entry of `partials_`. In a sequential pass, all
  // chunks go into a single entry.
  void fold_values(const ColumnSteps& steps, const Segment& segment) {
    const int64_t length = segment.stop - segment.start;
    const int64_t chunks = greater<int64_t>(ceil_div(length, kChunk), 1);
    const bool is_sequential = steps.order == JAGREDUCE_ORDER_SEQUENTIAL;
    partials_.offsets.assign(1, 0);
    for (int64_t k = 0; k < (is_sequential ? 1 : chunks); ++k) {
      const int64_t width = is_sequential ? segment.width : width_of_chunk(segment, k);
      partials_.offsets.push_back(partials_.offsets.back() + work_.cells_for(width));
    }
    fill(steps, partials_, [&](ColumnFolder& folder, int64_t k, const ChunkTask& columns) {
      for (int64_t chunk = k; chunk < (is_sequential ? chunks : k + 1); ++chunk) {
        ChunkTask task = columns;
        task.segment_width = segment.width;
        task.position = chunk * kChunk;
        task.first = length > 0 ? segment.start + task.position : 0;
        task.count = static_cast<int>(lesser<int64_t>(kChunk, length - task.position));
        task.last_column = lesser(task.last_column, width_of_chunk(segment, chunk));
        folder.fold_values(task);
      }
    });
  }

  void fold_partials(const ColumnSteps& steps) {
    const std::vector<int64_t>& below = partials_.offsets;
    next_.offsets.assign(1, 0);
    for (int64_t first = 0; first < partials_.count(); first += kChunk) {
      int64_t widest = 0;
      for (int64_t k = first; k < lesser(first + kChunk, partials_.count()); ++k)
        widest = greater(widest, below[k + 1] - below[k]);
      next_.offsets.push_back(next_.offsets.back() + widest);
    }
    fill(steps, next_, [&](ColumnFolder& folder, int64_t k, ChunkTask task) {
      task.first = k * kChunk;
      task.count = static_cast<int>(lesser<int64_t>(kChunk, partials_.count() - task.first));
      folder.fold_partials(task, partials_);
    });
    std::swap(partials_, next_);
  }

  const SegmentedJob& work_;
  ColumnFolder& folder_;
  int threads_;
  ScratchBuffer contexts_;
  Partials partials_;
  Partials next_;
};

// Reduces the segments [first, last), and returns false if one has invalid bounds. Segments of over
// `longest` items are appended to `left`, for all threads to reduce together later.
bool reduce_share(const SegmentedJob& work, int64_t first, int64_t last, int64_t longest,
                  std::vector<Segment>& left) {
  ColumnFolder folder(work.job, work.loops, work.first_result(last));
  LongSegments long_segments(work, folder, 1);
  const Index segments = work.segments;
  const int64_t* first_results = work.plan != nullptr ? work.plan->first_results() : nullptr;
  for (int64_t k = first; k < last;) {
    if (const int64_t next = folder.reduce_batch(segments, first_results, k, last); next > k) {
      k = next;
      continue;
    }
    const Span span = segments.span_of(k++);
    if (!segments.is_list(span.start, span.stop)) return false;
    const Segment segment = work.segment(span);
    if (segment.width == 0) continue;
    if (span.stop - span.start > longest) {
      left.push_back(segment);
    } else {
      long_segments.reduce(segment);
    }
  }
  return true;
}

// Turns positions within segments into positions among all values. A local position is the number
// of an item. Across lists that item is a list, and the result's place in its group says which of
// that list's values is meant.
void make_positions_global(const SegmentedJob& work, int64_t* positions) {
  const int64_t columns = work.job.args.columns;
  for (int64_t k = 0; k < work.segments.lists; ++k) {
    const Segment segment = work.segment(work.segments.span_of(k));
    for (int64_t c = 0; c < segment.width; ++c) {
      int64_t& position = positions[segment.result + c];
      if (position < 0) continue;
      position += segment.start;
      if (work.plan != nullptr) position = work.job.index.at(position) + c / columns;
    }
  }
}

}  // namespace

bool reduce_columns(const Job& job, const Target& target, int requested_threads) {
  std::optional<AcrossPlan> plan;
  if (job.across != nullptr) plan.emplace(job, requested_threads);
  SegmentedJob work{job, column_loops_of(job, target), plan ? &*plan : nullptr,
                    plan ? plan->groups() : job.index};
  work.job.args.global_positions = false;

  const int64_t items = values_in_lists(work.segments);
  const int threads =
      threads_for((items + work.segments.lists) * work.item_width(), requested_threads);
  const int shares = threads == 1 ? 1 : threads * tuning::kSharesPerThread;
  const std::vector<Cut> cuts = cut_shares(work.segments, kListWeight, shares);
  if (cuts.empty()) return false;
  std::vector<std::vector<Segment>> left(shares);
  std::atomic<bool> valid = true;
  parallel_for(threads, shares, [&](int64_t k) {
    if (cuts[k].list == cuts[k + 1].list || !valid) return;
    if (!reduce_share(work, cuts[k].list, cuts[k + 1].list,
                      greater<int64_t>(items / shares, kChunk), left[k]))
      valid = false;
  });
  if (!valid) return false;
  for (const std::vector<Segment>& segments : left) {
    for (const Segment& segment : segments) {
      ColumnFolder folder(work.job, work.loops, segment.result + segment.width);
      LongSegments(work, folder, threads).reduce(segment);
    }
  }
  job.for_each_global_positions(
      [&](int64_t* positions) { make_positions_global(work, positions); });
  return true;
}

}  // namespace jagreduce::detail::cpu
