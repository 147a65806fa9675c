// Plans a reduction across lists, and starts its kernels.
//
// A group of over kLanes lists is cut into chunks, and a chunk has as many partials as its longest
// list has values. Each chunk's partials can be seen as one list of the same group, so the same
// planning is repeated on them, level by level, until every group has one chunk.
#include "cuda/kernels/column_tasks.cuh"
#include "cuda/plain_kernels.cuh"
#include "cuda/strategies.hpp"

namespace jagreduce::detail::cuda {
namespace {

// The working state of one AcrossLevel while it is being planned.
struct LevelPlan {
  Index items;
  Index groups;            // divides the items into groups
  int64_t most_unchunked;  // a group with at most this many items gets no chunks
  int padding;             // a chunk's number of partials is rounded up to a multiple of this
  int64_t* chunk_counts;   // the number of chunks in each group
  int64_t* first_chunks;
  int64_t* longest;  // the length of each group's longest list; null above the first level
  AcrossChunk* chunks;
  int64_t* widths;
  int64_t chunk_count;  // an upper bound on the number of chunks
  ScratchStart* start;
};

__device__ __forceinline__ int64_t checked_length(const LevelPlan& draft, int64_t item) {
  const Span span = draft.items.span_of(item);
  if (draft.items.is_list(span.start, span.stop)) return span.stop - span.start;
  draft.start->header.bad = 1;
  return 0;
}

__global__ void count_chunks(const LevelPlan draft) {
  for (int64_t group = grid_thread(); group < draft.groups.lists; group += grid_threads()) {
    Span span = span_of_group(draft.groups, group);
    if (!draft.groups.is_list(span.start, span.stop)) {
      draft.start->header.bad = 1;
      span = {};
    }
    const bool has_chunks = span.stop - span.start > draft.most_unchunked;
    draft.chunk_counts[group] = has_chunks ? ceil_div(span.stop - span.start, kChunk) : 0;
    if (draft.longest == nullptr) continue;
    if (has_chunks) raise_to(&draft.start->most_group_lists, span.stop - span.start);
    int64_t longest = 0;
    for (int64_t item = span.start; !has_chunks && item < span.stop; ++item)
      longest = greater(longest, checked_length(draft, item));
    draft.longest[group] = longest;
  }
}

struct Measures {
  int64_t longest;
  uint32_t of_own_round;  // thread r has AcrossChunk::longest[r]
  bool bad;
};

// Finds the longest list of a chunk and of each of its rounds of kLanes lists, and checks their
// bounds. The whole warp must call it.
__device__ __forceinline__ Measures measure_chunk(const Index index, int64_t first, int length) {
  constexpr int kInFlight = 8;
  const int lane = static_cast<int>(threadIdx.x % kWarp);
  Measures measures{};
  with_bounds(index, first, [&](const auto* starts, const auto* stops) {
#pragma unroll 1
    for (int round = 0; round * kLanes < length; round += kInFlight) {
      Span spans[kInFlight];
#pragma unroll
      for (int k = 0; k < kInFlight; ++k) {
        const int item = lesser((round + k) * kLanes + lane, length - 1);
        spans[k] = {0, __ldg(starts + item), __ldg(stops + item)};
      }
#pragma unroll
      for (int k = 0; k < kInFlight; ++k) {
        measures.bad |= !index.is_list(spans[k].start, spans[k].stop);
        const int64_t own = measures.bad ? 0 : spans[k].stop - spans[k].start;
        measures.longest = greater(measures.longest, own);
        const uint32_t of_round =
            greatest_in_warp(static_cast<uint32_t>(lesser<int64_t>(own, UINT32_MAX)));
        if (lane == round + k) measures.of_own_round = of_round;
      }
    }
  });
  measures.bad = __any_sync(kWholeWarp, measures.bad) != 0;
  measures.longest = greatest_in_warp(measures.longest);
  return measures;
}

// Fills in `draft.chunks` and `draft.widths`, with one warp per chunk.
__global__ void measure_chunks(const LevelPlan draft) {
  const int64_t number = grid_thread() / kWarp;
  const int lane = static_cast<int>(threadIdx.x % kWarp);
  if (number >= draft.chunk_count) return;
  if (number >= draft.first_chunks[draft.groups.lists]) {
    draft.widths[number] = 0;
    return;
  }
  const int64_t group = run_around(draft.first_chunks, draft.groups.lists, number);
  const Span span = span_of_group(draft.groups, group);
  const int64_t position = (number - draft.first_chunks[group]) * kChunk;
  const int64_t first = span.start + position;
  const int length = static_cast<int>(lesser<int64_t>(kChunk, span.stop - first));
  const auto [longest, of_own_round, bad] = measure_chunk(draft.items, first, length);
  if (bad) draft.start->header.bad = 1;
  AcrossChunk& chunk = draft.chunks[number];
  chunk.longest[lane] = of_own_round;
  if (lane != 0) return;
  chunk.group = group;
  chunk.first = first;
  chunk.position = position;
  chunk.length = length;
  chunk.is_whole = span.stop - span.start <= kChunk;
  draft.widths[number] = ceil_div(longest, draft.padding) * draft.padding;
  if (draft.longest != nullptr) raise_to(draft.longest + group, longest);
}

// Writes the plan for a single group whose chunks all have kWidestNarrowList partials, and clears
// `totals`.
__global__ void lay_out_evenly(int64_t* first_chunks, int64_t* places, int64_t chunks,
                               int64_t* totals) {
  if (grid_thread() <= chunks) places[grid_thread()] = grid_thread() * tuning::kWidestNarrowList;
  if (grid_thread() < 2) {
    first_chunks[grid_thread()] = grid_thread() * chunks;
    totals[grid_thread()] = 0;
  }
}

__global__ void collect_totals(const AcrossLevel level, int64_t* totals) {
  totals[0] = level.results[level.groups.lists];
  totals[1] = level.places[level.chunk_count];
}

// Finds the group of every kWarp-th result, and writes it to `marks` (AcrossLevel::marked_groups).
// A thread then searches for its own group only between the two nearest marks.
__global__ void mark_groups(const AcrossLevel level, int64_t count, int64_t* marks) {
  for (int64_t k = grid_thread(); k < count; k += grid_threads())
    marks[k] = run_around(level.results, level.groups.lists, k * kWarp);
}

// Turns each local position, which is a list's number within its group, into a position among all
// values.
__global__ void make_positions_global(const JAGREDUCE_GRID_CONSTANT Launch launch,
                                      int64_t* positions) {
  const OwnColumns own = find_own_result(launch);
  if (own.result < 0 || positions[own.result] < 0) return;
  positions[own.result] =
      launch.index.at(own.segment.start + positions[own.result]) + own.column / launch.args.columns;
}

class Planner {
 public:
  Planner(const Job& job, Workspace& space) : job_(job), space_(space), start_(*space.start()) {}

  // Plans the first level, and waits for the numbers of results and partials. Throws if the index
  // or the groups are bad.
  AcrossLevel first_level(int padding) {
    const Index& groups = job_.groups;
    start_clearing(&start_.header, space_.stream());
    check(cudaMemsetAsync(&start_.most_group_lists, 0, sizeof(int64_t), space_.stream()));
    LevelPlan draft = counted({job_.index, groups, kLanes, padding}, take(groups.lists));
    draft.chunk_count = groups.values > kLanes ? ceil_div(groups.values, kChunk) : 0;
    if (groups.data != nullptr) {
      draft.chunk_count = wait_for(draft.first_chunks + groups.lists, space_.stream());
      throw_if_bad(wait_for(&start_, space_.stream()));
    }
    AcrossLevel level = measured(draft);
    auto* results = static_cast<int64_t*>(job_.across->offsets.data);
    level.results = added_up(draft.longest, groups.lists,
                             results != nullptr ? results : take(groups.lists + 1));
    check(start(collect_totals, {1, 1, space_.stream()}, level, start_.totals));
    const ScratchStart seen = wait_for(&start_, space_.stream());
    throw_if_bad(seen);
    announce_results(job_, seen.totals[0]);
    partials_ = seen.totals[1];
    most_group_lists_ = seen.most_group_lists;
    if (groups.lists > 1) {
      const int64_t count = ceil_div(seen.totals[0], kWarp) + 1;
      int64_t* marks = take(count);
      for_each(mark_groups, count, space_.stream(), level, count, marks);
      level.marked_groups = marks;
    }
    return level;
  }

  // Tries to plan and fold the first level in one launch (see narrow_across.cuh), if the lists are
  // likely to be short enough. Returns whether it succeeded.
  bool folded_narrow_lists(Launch& launch) {
    const Index& index = job_.index;
    const int entry = column_kernels_for(job_, space_.kernels).narrow_lists;
    if (entry < 0 || job_.groups.data != nullptr || job_.across->offsets.data != nullptr ||
        index.lists <= kChunk || index.values / index.lists > tuning::kDirectMeanLength)
      return false;
    const int64_t chunks = ceil_div(index.lists, kChunk);
    int64_t* first_chunks = take(2);
    int64_t* places = take(chunks + 1);
    for_each(lay_out_evenly, chunks + 1, space_.stream(), first_chunks, places, chunks,
             start_.totals);
    partials_ = chunks * tuning::kWidestNarrowList;
    launch.partials =
        space_.arena.take_small<char>(partials_ * space_.kernels.shape().partial_size);
    launch.across = {job_.groups, start_.totals, first_chunks, nullptr,
                     places,      chunks,        nullptr,      nullptr};
    launch.longest = start_.totals + 1;
    launch.most_tasks = chunks * kWarp;
    space_.kernels.threads(entry, launch);
    const ScratchStart seen = wait_for(&start_, space_.stream());
    if (seen.totals[1] > tuning::kWidestNarrowList || seen.own_status.fault != Fault::kNone)
      return false;
    announce_results(job_, seen.totals[1]);
    return true;
  }

  // Plans the level whose items are the chunks of `below`. A group with only one chunk there is
  // already finished. No level has more partials than the first.
  AcrossLevel level_above(const AcrossLevel& below) {
    const Index items{below.places, nullptr,           below.chunk_count,
                      partials_,    JAGREDUCE_OFFSETS, JAGREDUCE_INT64};
    const Index groups{below.first_chunks, nullptr, job_.groups.lists,
                       below.chunk_count,  kGroups, JAGREDUCE_INT64};
    LevelPlan draft = counted({items, groups, 1, 1}, nullptr);
    draft.chunk_count = lesser(below.chunk_count / 2, below.chunk_count / kChunk + groups.lists);
    AcrossLevel level = measured(draft);
    level.results = below.results;
    level.places_below = below.places;
    return level;
  }

  [[nodiscard]] int64_t most_partials() const { return partials_; }
  [[nodiscard]] int64_t most_group_lists() const { return most_group_lists_; }

 private:
  int64_t* take(int64_t count) { return space_.arena.take_small<int64_t>(count); }

  int64_t* added_up(const int64_t* lengths, int64_t count, int64_t* offsets) {
    start_adding_up({lengths, nullptr, count, kLargestCount, JAGREDUCE_LENGTHS, JAGREDUCE_INT64},
                    offsets, space_.arena);
    return offsets;
  }

  LevelPlan counted(LevelPlan draft, int64_t* longest) {
    const int64_t groups = draft.groups.lists;
    draft.start = &start_;
    draft.longest = longest;
    draft.chunk_counts = take(groups);
    for_each(count_chunks, groups, space_.stream(), draft);
    draft.first_chunks = added_up(draft.chunk_counts, groups, take(groups + 1));
    return draft;
  }

  AcrossLevel measured(LevelPlan draft) {
    draft.chunks = space_.arena.take_small<AcrossChunk>(draft.chunk_count);
    draft.widths = take(draft.chunk_count);
    for_each(measure_chunks, draft.chunk_count * kWarp, space_.stream(), draft);
    return {job_.groups,
            nullptr,
            draft.first_chunks,
            draft.chunks,
            added_up(draft.widths, draft.chunk_count, take(draft.chunk_count + 1)),
            draft.chunk_count,
            nullptr,
            nullptr};
  }

  // Throws the first index error, if there is one. The groups are searched before the lists' index.
  void throw_if_bad(const ScratchStart& seen) {
    IndexError error = seen.own_status;
    for (const Index& index : {job_.groups, job_.index}) {
      if (error.fault != Fault::kNone || seen.header.bad == 0 || index.data == nullptr) continue;
      start_clearing(&start_.header, space_.stream());
      check(cudaMemsetAsync(&start_.header.bad, 1, sizeof(int), space_.stream()));
      start_reporting({{}, index, &start_.own_status, &start_.header}, space_.stream());
      error = wait_for(&start_.own_status, space_.stream());
    }
    if (error.fault != Fault::kNone) throw Failure(error);
  }

  const Job& job_;
  Workspace& space_;
  ScratchStart& start_;  // on the device
  int64_t partials_ = 0;
  // The number of lists in the largest of the groups that are split into chunks. It decides how
  // many levels the fold needs. Until first_level has measured it, it is the number of all lists.
  int64_t most_group_lists_ = job_.index.lists;
};

// Returns a launch for each level above the one in `launch.across`.
std::vector<Launch> plan_upper_levels(const Job& job, Launch launch, Planner& planner,
                                      Arena& arena) {
  const int64_t partials = planner.most_partials() * job.args.columns;
  std::vector<Launch> levels;
  for (int64_t count = planner.most_group_lists(); count > kChunk;
       count = ceil_div(count, kChunk)) {
    launch.across = planner.level_above(launch.across);
    launch.across.partials_below = launch.partials;
    launch.partials = arena.take_small<char>(
        count > kChunk * kChunk ? partials * job.kernel->op->shape.partial_size : 0);
    launch.most_tasks =
        lesser(partials, launch.across.chunk_count * (job.results() + tuning::kWidestNarrowList));
    levels.push_back(launch);
  }
  return levels;
}

// Folds the groups of over kLanes lists.
void reduce_chunks(const Job& job, Launch launch, Planner& planner, Workspace& space) {
  const OperatorShape& op = space.kernels.shape();
  const ColumnKernels chosen = column_kernels_for(job, space.kernels);
  const int64_t partials = planner.most_partials() * job.args.columns;
  launch.contexts = space.arena.take_small<char>(job.results() * op.context_size);
  launch.partials = space.arena.take_small<char>(
      planner.most_group_lists() > kChunk ? partials * op.partial_size : 0);
  launch.most_tasks = partials / chosen.chunk_width;
  std::vector<Launch> levels;
  for (int pass = 0; pass < op.traits.passes; ++pass) {
    space.kernels.tasks(chosen.chunks + pass, chosen.chunks_per_warp, launch);
    // The host does this while the device is busy with the first level.
    if (pass == 0) levels = plan_upper_levels(job, launch, planner, space.arena);
    for (const Launch& level : levels) space.kernels.tasks(kChunkResults + pass, 1, level);
  }
}

}  // namespace

void reduce_across_lists(const Job& job, Workspace& space) {
  space.variant.confirm(Strategy::kOther);
  const Launcher& kernels = space.kernels;
  Planner planner(job, space);
  Launch launch = launch_of(job, nullptr);
  launch.args.global_positions = false;
  launch.header = &space.start()->header;
  if (planner.folded_narrow_lists(launch)) {
    for (const Launch& level : plan_upper_levels(job, launch, planner, space.arena))
      space.kernels.tasks(kChunkResults, 1, level);
  } else {
    launch.across = planner.first_level(column_kernels_for(job, kernels).chunk_width);
    launch.most_tasks = job.results();
    if (job.results() == 0) return;
    const bool has_chunks = !kernels.has(kSequential) && launch.across.chunk_count > 0;
    if (kernels.has(kSequential)) {
      kernels.sequential(launch);
    } else if (job.groups.data != nullptr || !has_chunks) {
      kernels.threads(kShortSegments, launch);
    }
    if (has_chunks) reduce_chunks(job, launch, planner, space);
  }
  job.for_each_global_positions([&](int64_t* positions) {
    for_each(make_positions_global, job.results(), space.stream(), launch, positions);
  });
}

}  // namespace jagreduce::detail::cuda
