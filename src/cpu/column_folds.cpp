#include "cpu/column_folds.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>

#include "cpu/loops/kernel.hpp"

namespace jagreduce::detail::cpu {

ColumnFolder::ColumnFolder(const Job& job, const ColumnLoops& loops, int64_t end)
    : job_(job), loops_(loops), end_(end), quads_(job, loops) {
  int cell_size = 1;
  for (const ColumnSteps& steps : loops.steps) cell_size = greater(cell_size, steps.cell_size);
  window_cells_ = std::clamp(tuning::kWindowBytes / (kLanes * cell_size), 1,
                             tuning::kWidestWindow / loops.width);
  window_width_ = window_cells_ * loops.width;
  cells_in_room_ = lesser(8 * window_cells_, kMostCells);
  cells_.reserve(int64_t{kLanes} * window_cells_ * cell_size);
  contexts_.reserve(int64_t{cells_in_room_} * loops.context_size);
}

void ColumnFolder::flush() {
  if (waiting_ == 0) return;
  loops_.make_contexts(job_.args, results_, end_, contexts_.data(), waiting_);
  for (const ColumnSteps& steps : std::span(loops_.steps, job_.kernel->cpu->passes)) {
    steps.clear(contexts_.data(), cells_.data(), waiting_, 1);
    quads_.fold(steps, contexts_.data(), cells_.data(), Quad::kRows * 2);
    complete_listed(steps, cells_.data(), contexts_.data(), waiting_);
  }
  quads_.clear();
  waiting_ = 0;
}

int64_t ColumnFolder::reduce_plain_lists(int64_t first, int64_t last) {
  flush();
  // The last cell of a list must end within the results.
  last -= ceil_div(loops_.width - 1, job_.args.columns);
  return loops_.plain_rows.lists(job_.args, quads_.in_place(kLanes), job_.index, first, last,
                                 quads_.plain_rows(), quads_.bytes_per_item());
}

int64_t ColumnFolder::reduce_plain_groups(const AcrossPlan& plan, int64_t first, int64_t last) {
  const Index groups = plan.groups();
  const int64_t* results = plan.first_results();
  const int64_t widest = tuning::kWidestWindow / job_.args.columns;
  // The last cell of a group must end within the results.
  const int64_t safe_results = end_ / job_.args.columns - ceil_div(loops_.width, job_.args.columns);
  while (first >= refused_until_) {
    const int64_t first_list = groups.at(first);
    int32_t bounds[kChunk + 1];
    int count = bounds[0] = 0;
    for (int64_t k = first; k < last && count < kChunk; ++k) {
      const int64_t stop = groups.at(k + 1) - first_list;
      if (stop > kChunk || stop - bounds[count] > kLanes || results[k + 1] - results[k] > widest ||
          results[k + 1] > safe_results)
        break;
      bounds[++count] = static_cast<int32_t>(stop);
    }
    RaggedRows rows;
    if (bounds[count] == 0 || !quads_.as_ragged_rows(first_list, bounds[count], rows)) {
      refused_until_ = first + count;
      break;
    }
    flush();
    loops_.plain_rows.ragged_groups(job_.args, rows, bounds, results + first, count);
    first += count;
  }
  return first;
}

// The few cells that reach past the end write to a buffer, from which their results are copied.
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

// Notes the first results of as many cells as fit, and returns how many.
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

// Leaves the result in lane 0. A lane that is not in use stands for the identity.
void ColumnFolder::combine_lanes(const ColumnSteps& steps, const char* contexts, int count,
                                 uint32_t used) {
  const int size = count * steps.cell_size;
  char* lanes = cells_.data();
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

// Goes through the chunk a window at a time. take(window, contexts, cells, lanes, items) folds item
// i into the run of cells of lane i % lanes. No items stands for all; where few reach as far as the
// window, only those are named, so that one long list does not cost as much as kChunk of them.
template <class WidthOf, class Take>
void ColumnFolder::fold_chunk(const ChunkTask& task, bool is_ragged, WidthOf width_of, Take take) {
  const ColumnSteps& steps = task.steps;
  int lanes = 1;
  if (task.count > kLanes && steps.order == JAGREDUCE_ORDER_LANES) lanes = kLanes;
  if (task.count > kLanes && steps.order == JAGREDUCE_ORDER_ANY && has_ragged_rows())
    lanes = tuning::kLanesAcross;
  const uint32_t all = UINT32_MAX >> (kLanes - lanes);
  int reaching[kChunk];
  int* last = nullptr;
  const char* contexts = task.contexts;
  char* cells = task.cells;
  for (int64_t column = task.first_column; column < task.last_column; column += window_width_) {
    const Window window = window_at(column, task.last_column);
    const int count = static_cast<int>(ceil_div(window.width, loops_.width));
    std::span<const int> few;
    if (is_ragged && column > 0) {
      if (last == nullptr) std::iota(reaching, last = reaching + task.count, 0);
      last =
          std::remove_if(reaching, last, [&](int i) { return width_of(task.first + i) <= column; });
      if (last == reaching) return;
      if ((last - reaching) * Quad::kRows <= task.count) few = {reaching, last};
    }
    if (lanes > 1) {
      uint32_t used = few.empty() ? all : 0;
      for (const int i : few) used |= 1U << (i & (lanes - 1));
      if (used == all) steps.clear(contexts, cells_.data(), count, lanes);
      for (uint32_t left = used == all ? 0 : used; left != 0; left &= left - 1) {
        steps.clear(contexts, cells_.data() + std::countr_zero(left) * count * steps.cell_size,
                    count, 1);
      }
      take(window, contexts, cells_.data(), lanes, few);
      combine_lanes(steps, contexts, count, used);
      std::memcpy(cells, cells_.data(), count * steps.cell_size);
    } else {
      take(window, contexts, cells, 1, few);
    }
    contexts += count * loops_.context_size;
    cells += count * steps.cell_size;
  }
}

void ColumnFolder::fold_values(const ChunkTask& task) {
  if (loops_.plain_rows.chunk != nullptr) {
    if (const auto source = quads_.as_plain_rows(task.first, task.count, task.segment_width)) {
      return loops_.plain_rows.chunk(
          *source, {0, task.count, task.position, quads_.bytes_per_item()}, task.first_column,
          task.last_column, task.contexts, task.cells);
    }
  }
  const auto take = [&](const Window& window, const char* contexts, char* cells, int lanes,
                        std::span<const int> few) {
    if (RaggedRows rows; window.column == 0 && has_ragged_rows() &&
                         quads_.as_ragged_rows(task.first, task.count, rows)) {
      return loops_.plain_rows.ragged_chunk(rows, {0, task.count, task.position, 0}, window.width,
                                            contexts, cells, lanes);
    }
    const int count = static_cast<int>(ceil_div(window.width, loops_.width));
    const int round = lanes * Quad::kRows;
    const auto fold = [&] {
      quads_.fold(task.steps, contexts, cells, greater(round, 2 * Quad::kRows));
      quads_.clear();
    };
    const auto add = [&](int i, int items) __attribute__((always_inline)) {
      quads_.add(task.first + i, items, lanes, task.position + i, window, (i & (lanes - 1)) * count,
                 0);
      if (quads_.size() == kLanes) fold();
    };
    for (const int i : few) add(i, 1);
    const int shift = std::countr_zero(static_cast<unsigned>(lanes));
    for (int first = 0; few.empty() && first < task.count; first += round) {
      for (int i = first; i < lesser(first + lanes, task.count); ++i) {
        add(i, lesser(((task.count - i - 1) >> shift) + 1, Quad::kRows));
      }
    }
    fold();
  };
  fold_chunk(
      task, job_.across != nullptr, [&](int64_t list) { return quads_.width_of_list(list); }, take);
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
