#include "cpu/column_folds.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>

#include "cpu/loops/kernel.hpp"
#include "cpu/loops/memory.hpp"

namespace jagreduce::detail::cpu {

ColumnFolder::ColumnFolder(const Job& job, const ColumnLoops& loops, int64_t end)
    : job_(job),
      loops_(loops),
      end_(end),
      has_dense_loops_(loops.dense.chunk != nullptr &&
                       (job.args.has_columns(0) || job.args.columns == 1)),
      expects_full_rows_(job.args.where.data == nullptr && job.across == nullptr),
      loader_(job, loops.width) {
  int cell_size = 1;
  for (const ColumnSteps& steps : loops.steps) cell_size = greater(cell_size, steps.cell_size);
  window_width_ = loops.width * std::clamp(tuning::kWindowBytes / (kLanes * cell_size), 1,
                                           tuning::kWidestWindowOfLanes / loops.width);
}

// Collects the segments from `first` on that fit one batch into `ranges_` and `bounds_`, and
// returns their number. It takes at most `most` segments of up to `longest` items each, and stops
// once it has over `most_items` items. The caller has to check the segments' widths.
int ColumnFolder::collect_items(const Index& segments, int64_t first, int most, int longest,
                                int most_items) {
  int count = 0;
  with_bounds(segments, first, [&](const auto* starts, const auto* stops) {
    const auto values = static_cast<uint64_t>(segments.values);
    ItemRange* range = ranges_;
    int64_t stop = starts[0];  // The end of the last range so far.
    *range = {stop, 0};
    int items = bounds_[0] = 0;
    int k = 0;
    for (; k < most; ++k) {
      prefetch(stops + k, tuning::kPrefetchBytes);
      const int64_t start = starts[k];
      const auto length = static_cast<uint64_t>(wrapping_sub(stops[k], start));
      if (length > static_cast<uint64_t>(longest) || items + length > kChunk || items > most_items)
          [[unlikely]]
        break;
      if (start != stop || static_cast<uint64_t>(stops[k]) > values || start < 0) [[unlikely]] {
        if (!segments.is_list(start, stops[k])) break;
        range->count = static_cast<int>(stop - range->first);
        if (length > 0) *(range += range->count > 0 ? 1 : 0) = {stop = start, 0};
      }
      stop += static_cast<int64_t>(length);
      bounds_[k + 1] = items += static_cast<int>(length);
    }
    range->count = static_cast<int>(stop - range->first);
    last_range_ = range;
    count = k;
  });
  return count;
}

int64_t ColumnFolder::reduce_batch(const Index& segments, const int64_t* first_results,
                                   int64_t first, int64_t last) {
  const int64_t columns = job_.args.columns;
  const int64_t safe_end = end_ - (loops_.width - 1);
  const bool is_dense = has_dense_loops_ && expects_full_rows_;
  if (is_dense && loops_.dense.narrow_lists != nullptr && columns <= loops_.width &&
      !job_.args.needs_staging()) {
    const int64_t next =
        loops_.dense.narrow_lists(job_.args, segments, first, lesser(last, safe_end / columns));
    if (next > first) return next;
  }
  const auto collect = [&](int64_t most, int64_t width) {
    const int64_t most_items = loader_.copies(is_dense) ? tuning::kStagedElements / width : kChunk;
    return collect_items(segments, first, static_cast<int>(std::clamp<int64_t>(most, 0, kChunk)),
                         is_dense ? kChunk : kLanes, static_cast<int>(most_items));
  };
  int count = 0;
  int64_t widest = columns;
  if (first_results == nullptr) {
    if (columns > tuning::kWidestWindow) return first;
    count = collect(lesser(last, safe_end / columns) - first, columns);
    for (int k = 0; k <= count; ++k) results_[k] = (first + k) * columns;
  } else {
    const auto width_of = [&](int k) {
      return (first_results[first + k + 1] - first_results[first + k]) * columns;
    };
    if (width_of(0) > tuning::kWidestWindow) return first;
    const int collected = collect(last - first, width_of(0) + loops_.width);
    for (results_[0] = first_results[first] * columns; count < collected; ++count) {
      results_[count + 1] = results_[count] + width_of(count);
      if (width_of(count) > tuning::kWidestWindow || results_[count + 1] > safe_end) [[unlikely]]
        break;
      widest = greater(widest, width_of(count));
    }
    if (count < collected) collect(count, width_of(0) + loops_.width);
  }
  if (count == 0 || widest > tuning::kWidestWindow) return first;
  const std::span<const ItemRange> ranges(ranges_, last_range_ + 1);
  const Window window{0, static_cast<int>(widest)};
  if (!is_dense) {
    loops_.short_segments(job_.args, loader_.load(ranges, window), {bounds_, results_, count});
    return first + count;
  }
  const Rows& rows = loader_.load_dense(ranges, window);
  expects_full_rows_ = !loader_.has_missing();
  if (!expects_full_rows_) return first;
  loops_.dense.segments(job_.args, rows, {bounds_, results_, count});
  return first + count;
}

// Completes a pass for the `count` cells whose result positions are in `results_`. A cell writes
// all its columns, so cells that would write past `end_` write to a scratch buffer, and only their
// results before `end_` are copied out.
void ColumnFolder::complete_listed(const ColumnSteps& steps, const char* cells, char* contexts,
                                   int count) {
  const bool writes = &steps == loops_.steps + job_.kernel->cpu->passes - 1;
  int safe = count;
  while (writes && safe > 0 && results_[safe - 1] + loops_.width > end_) --safe;
  steps.complete(job_.args, results_, cells, contexts, safe);
  if (safe == count) return;

  const int64_t first = results_[safe];
  Args args = job_.args;
  Untyped buffers[kNullMask + 1];
  for (int k = 0; k <= kNullMask; ++k)
    args.outputs[k] = args.outputs[k] != nullptr ? &buffers[k] : nullptr;
  for (int k = safe; k < count; ++k) results_[k] -= first;
  steps.complete(args, results_ + safe, cells + safe * steps.cell_size,
                 contexts + safe * loops_.context_size, count - safe);
  const int64_t written = lesser(results_[count - 1] + loops_.width, end_ - first);
  for (int k = 0; k <= kNullMask; ++k) {
    if (args.outputs[k] == nullptr) continue;
    const int size = job_.output_size(k);
    std::memcpy(static_cast<char*>(job_.args.outputs[k]) + first * size, &buffers[k],
                written * size);
  }
}

// Stores in `results_` the position of each cell's first result, for up to kMostCells cells from
// `first_cell` on. Returns the number of those cells.
int ColumnFolder::list_results(int64_t first_result, int64_t first_cell, int64_t cells) {
  const int count = static_cast<int>(lesser<int64_t>(kMostCells, cells - first_cell));
  for (int k = 0; k < count; ++k) results_[k] = first_result + (first_cell + k) * loops_.width;
  return count;
}

void ColumnFolder::make_contexts(int64_t first_result, char* contexts, int64_t count) {
  for (int64_t at = 0; at < count; at += kMostCells) {
    loops_.make_contexts(job_.args, results_, end_, contexts + at * loops_.context_size,
                         list_results(first_result, at, count));
  }
}

void ColumnFolder::complete(const ColumnSteps& steps, int64_t first_result, const char* cells,
                            char* contexts, int64_t count) {
  for (int64_t at = 0; at < count; at += kMostCells) {
    complete_listed(steps, cells + at * steps.cell_size, contexts + at * loops_.context_size,
                    list_results(first_result, at, count));
  }
}

// Combines the lanes in `lanes_` pairwise, and leaves the result in lane 0. Bit i of `used` says
// whether lane i holds anything. The other lanes count as the identity.
void ColumnFolder::combine_lanes(const ColumnSteps& steps, const char* contexts, int count,
                                 uint32_t used) {
  const int size = count * steps.cell_size;
  char* lanes = lanes_.data();
  const bool all_are_used = used == UINT32_MAX;
  for (int half = kLanes / 2; half > 0; half /= 2) {
    if (all_are_used) {
      steps.combine(contexts, lanes, lanes + half * size, count, half);
      continue;
    }
    for (uint32_t later = used >> half; later != 0; later &= later - 1) {
      const int lane = std::countr_zero(later);
      if ((used >> lane & 1) != 0) {
        steps.combine(contexts, lanes + lane * size, lanes + (lane + half) * size, count, 1);
      } else {
        std::memcpy(lanes + lane * size, lanes + (lane + half) * size, size);
      }
    }
    used = (used | used >> half) & ((1U << half) - 1);
  }
}

// Folds a chunk one window of columns at a time. The callback take(window, contexts, cells, lanes,
// items) must fold item i into the cells of lane i % lanes. An empty `items` means all items. If
// only a few items are wide enough to reach the window, `items` names those, so that one long list
// does not cost as much as kChunk long lists.
template <class WidthOf, class Take>
void ColumnFolder::fold_chunk(const ChunkTask& task, bool is_ragged, WidthOf width_of, Take take) {
  const ColumnSteps& steps = task.steps;
  int lanes = 1;
  if (task.count > kLanes && steps.order == JAGREDUCE_ORDER_LANES) lanes = kLanes;
  if (task.count > kLanes && steps.order == JAGREDUCE_ORDER_ANY && is_ragged)
    lanes = tuning::kLanesAcross;
  const uint32_t all = UINT32_MAX >> (kLanes - lanes);
  int reaching[kChunk];
  int* last = nullptr;
  const char* contexts = task.contexts;
  char* cells = task.cells;
  for (int64_t column = task.first_column; column < task.last_column; column += window_width_) {
    const Window window{
        column, static_cast<int>(lesser<int64_t>(window_width_, task.last_column - column))};
    const int count = static_cast<int>(ceil_div(window.width, loops_.width));
    std::span<const int> few;
    if (is_ragged && column > 0) {
      if (last == nullptr) std::iota(reaching, last = reaching + task.count, 0);
      last =
          std::remove_if(reaching, last, [&](int i) { return width_of(task.first + i) <= column; });
      if (last == reaching) return;
      if ((last - reaching) * tuning::kItemsPerLoneItem <= task.count) few = {reaching, last};
    }
    if (lanes > 1) {
      lanes_.reserve(int64_t{lanes} * count * steps.cell_size);
      uint32_t used = few.empty() ? all : 0;
      for (const int i : few) used |= 1U << (i & (lanes - 1));
      if (used == all) steps.clear(contexts, lanes_.data(), count, lanes);
      for (uint32_t left = used == all ? 0 : used; left != 0; left &= left - 1) {
        steps.clear(contexts, lanes_.data() + std::countr_zero(left) * count * steps.cell_size,
                    count, 1);
      }
      take(window, contexts, lanes_.data(), lanes, few);
      combine_lanes(steps, contexts, count, used);
      std::memcpy(cells, lanes_.data(), count * steps.cell_size);
    } else {
      take(window, contexts, cells, 1, few);
    }
    contexts += count * loops_.context_size;
    cells += count * steps.cell_size;
  }
}

void ColumnFolder::fold_values(const ChunkTask& task) {
  const ItemRange all{task.first, task.count};
  const int cell_size = task.steps.cell_size;
  if (has_dense_loops_ && loader_.are_full(all, task.segment_width)) {
    const int most =
        loader_.copies(true) && task.count > kLanes ? window_width_ : tuning::kWidestWindow;
    for (int64_t column = task.first_column; column < task.last_column; column += most) {
      const Window window{column,
                          static_cast<int>(lesser<int64_t>(most, task.last_column - column))};
      loops_.dense.chunk(loader_.load_dense({&all, 1}, window), task.position, task.contexts,
                         task.cells + (column - task.first_column) / loops_.width * cell_size);
    }
    return;
  }
  const auto take = [&](const Window& window, const char* contexts, char* cells, int lanes,
                        std::span<const int> few) {
    if (few.empty())
      return task.steps.fold(loader_.load({&all, 1}, window), task.position, contexts, cells,
                             lanes);
    const int64_t lane_size = ceil_div(window.width, loops_.width) * cell_size;
    for (const int i : few) {
      const ItemRange one{task.first + i, 1};
      task.steps.fold(loader_.load({&one, 1}, window), task.position + i, contexts,
                      cells + (i & (lanes - 1)) * lane_size, 1);
    }
  };
  fold_chunk(
      task, job_.across != nullptr, [&](int64_t list) { return loader_.width_of_list(list); },
      take);
}

void ColumnFolder::fold_partials(const ChunkTask& task, Partials& partials) {
  const int size = task.steps.cell_size;
  const auto width_of = [&](int64_t k) {
    return (partials.offsets[k + 1] - partials.offsets[k]) * loops_.width;
  };
  const auto take = [&](const Window& window, const char* contexts, char* cells, int lanes,
                        std::span<const int> few) {
    const int64_t count = ceil_div(window.width, loops_.width);
    const auto add = [&](int i) {
      const int64_t first = partials.offsets[task.first + i] + window.column / loops_.width;
      const int64_t left = lesser(count, partials.offsets[task.first + i + 1] - first);
      if (left <= 0) return;
      task.steps.combine(contexts, cells + i % lanes * count * size,
                         partials.cells.data() + first * size, static_cast<int>(left), 1);
    };
    for (const int i : few) add(i);
    for (int i = 0; few.empty() && i < task.count; ++i) add(i);
  };
  fold_chunk(task, true, width_of, take);
}

}  // namespace jagreduce::detail::cpu
