#include "cuda/expressions/runner.hpp"

#include <thread>

#include "cuda/expressions/tuning.hpp"
#include "cuda/kernels/grid.hpp"

namespace jagreduce::detail::cuda::compiled {

using columns::Count, columns::Flag, expressions::kBetweenPolls;

static_assert(kMostWork == expressions::kMostTuples && expressions::kMostColumns < 1 << kInputBits);

Runner::Runner(const expressions::Work& work) : work_(work), space_(work.space) {
  constexpr int kStatusWords = sizeof(Status) / sizeof(int64_t);
  auto* words = space_.take<int64_t>(kStatusWords + work.inputs.lists);
  call_.status = reinterpret_cast<Status*>(words);
  call_.heavy_lists = words + kStatusWords;
}

char* Runner::at_least(Reused& memory, int64_t bytes) {
  if (bytes > memory.bytes) {
    memory.bytes = greater(bytes, 2 * memory.bytes);
    memory.data = space_.take<char>(memory.bytes + kVectorBytes);
  }
  return memory.data + -reinterpret_cast<uintptr_t>(memory.data) % kVectorBytes;
}

void Runner::start(const Program& program, bool is_heavy, int64_t threads) {
  const int64_t blocks = lesser<int64_t>(blocks_for(threads, tuning::kExpressionThreads),
                                         tuning::kMostExpressionBlocks);
  const void* words = std::ssize(program.words) <= kMostWordsByValue
                          ? static_cast<const void*>(program.words.data())
                          : static_cast<const void*>(&words_on_device_);
  const int counter_bytes = program.counters * static_cast<int>(sizeof(uint32_t));
  space_.queue()->start_compiled(
      program.source(is_heavy),
      {blocks, tuning::kExpressionThreads, space_.stream(), counter_bytes}, {&call_, words});
}

Status Runner::wait() {
  const jagreduce_computation& how = work_.how;
  Queue& queue = *space_.queue();
  for (const auto began = std::chrono::steady_clock::now(); how.should_stop != nullptr;) {
    const auto now = std::chrono::steady_clock::now();
    if (now - last_poll_ >= kBetweenPolls) {
      last_poll_ = now;
      if (how.should_stop(how.stop_context) != 0) {
        queue.interrupt(&call_.status->is_stopped);
        throw Failure(JAGREDUCE_STOPPED, "the computation was stopped");
      }
    }
    if (queue.is_idle()) break;
    // Spin at first, because a sleep would add to the time of a short call.
    if (now - began > kBetweenPolls) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  Status status{};
  space_.copy(&status, call_.status, sizeof(status));
  throw_reported(status);
  return status;
}

void Runner::throw_reported(const Status& status) {
  const expressions::Inputs& inputs = work_.inputs;
  if (status.bad_list != Flag::kUnset) inputs.report_list(*stretch_, status.bad_list);
  if (status.bad_place != Flag::kUnset) {
    const int64_t input = status.bad_place % (1 << kInputBits);
    const int64_t position = status.bad_place >> kInputBits;
    const expressions::Reading& reading = stretch_->inputs[input];
    expressions::report_bad_place(
        inputs.all[input], position,
        space_.read(columns::int64_buffer(reading.places + position, 1), 0), reading.values_end);
  }
  if (status.refused_work != 0)
    expressions::refuse_tuples(std::bit_cast<double>(status.refused_work));
}

void Runner::run(std::span<const Output> outputs, bool is_first_round) {
  call_.is_first_round = is_first_round;
  for (const expressions::Stretch& stretch : work_.inputs.stretches) {
    stretch_ = &stretch;
    const Program program(work_.terms, work_.inputs, stretch, outputs);
    if (const int64_t count = std::ssize(program.words); count > kMostWordsByValue) {
      auto* copy = reinterpret_cast<uint64_t*>(at_least(words_, 8 * count));
      space_.copy(copy, program.words.data(), 8 * count);
      words_on_device_ = copy;
    }
    space_.each(sizeof(Status) / 8, Count{0, 0, &call_.status->bad_list});
    space_.each(2, Count{Flag::kUnset, 0, &call_.status->bad_list});
    call_.first_list = stretch.first;
    call_.lists = stretch.count;
    call_.counters = program.counters;
    start(program, false, stretch.count);
    if (const Status status = wait(); status.heavy_lists > 0)
      run_heavy_lists(program, static_cast<int64_t>(status.heavy_lists));
  }
}

void Runner::run_heavy_lists(const Program& program, int64_t lists) {
  Heavy& heavy = call_.heavy = {};
  heavy.phase = Phase::kOpen;
  heavy.lists = lists;
  heavy.states = at_least(states_, columns::times(lists, program.list_bytes));
  heavy.counts = reinterpret_cast<int64_t*>(at_least(counts_, 8 * (3 * lists + 1)));
  heavy.tasks = heavy.counts + lists;
  heavy.first_tasks = heavy.tasks + lists;
  start(program, true, lists);
  heavy.room = at_least(room_, static_cast<int64_t>(wait().room_bytes));
  for (const JobFacts& job : program.jobs) {
    run_heavy_job(program, job);
    ++heavy.job;
  }
  wait();
}

void Runner::run_heavy_job(const Program& program, const JobFacts& job) {
  Heavy& heavy = call_.heavy;
  const auto start_phase = [&](Phase phase, int64_t threads) {
    heavy.phase = phase;
    start(program, true, threads);
  };
  start_phase(Phase::kMeasure, heavy.lists);
  heavy.entries = wait().entries;
  start_phase(Phase::kSplit, heavy.lists);
  space_.queue()->start_adding_up(heavy.tasks, heavy.lists, heavy.first_tasks, space_.scratch());
  const double shortest_task = job.op != nullptr ? kChunk : kWarp;
  const auto most_tasks =
      static_cast<int64_t>(lesser(heavy.entries / shortest_task,
                                  1.0 * tuning::kMostHeavyTasks + 1.0 * kWarp * heavy.lists) +
                           2.0 * heavy.lists);
  if (job.op == nullptr) return start_phase(Phase::kRun, most_tasks * kWarp);
  heavy.partials = at_least(partials_, most_tasks * job.op->partial_size);
  heavy.contexts = at_least(contexts_, heavy.lists * job.op->context_size);
  for (heavy.pass = 0; heavy.pass < job.op->traits.passes; ++heavy.pass) {
    start_phase(Phase::kRun, most_tasks * kWarp);
    start_phase(Phase::kFinish, heavy.lists * kWarp);
  }
}

}  // namespace jagreduce::detail::cuda::compiled
