#include "cpu/interpreter/run.hpp"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <thread>

#include "cpu/interpreter/machine.hpp"
#include "cpu/interpreter/planner.hpp"
#include "cpu/interpreter/tuning.hpp"
#include "cpu/threads.hpp"

namespace jagreduce::detail::cpu::interpreter {
namespace {

using expressions::kBetweenPolls, expressions::Sink;

// Unwinds a thread that finds that the run has been stopped. Run::failure_ holds the reason.
struct Stopped {};

// Estimates the program's work, as the number of values that a plain reduction would process in the
// same time.
int64_t work_of(const Program& program, const expressions::Inputs& inputs) {
  int64_t instructions = 0;
  for (const int k : program.order)
    instructions +=
        program.domains[program.instructions[k].domain].loop != kNone ? tuning::kRowsOfLoop : 1;
  return lesser(inputs.lists + inputs.values, INT64_MAX / instructions / 2) *
         (instructions / tuning::kInstructionsPerValue + 1);
}

// Runs a program on several threads, which take shares of the lists in turn. A share holds a whole
// number of sections of every weighted histogram.
class Run {
 public:
  Run(const Program& program, const Task& task)
      : program_(program), task_(task), target_(target_named(task.how.variant)) {
    int64_t bins = 0;
    for (const Histogram& histogram : task.histograms) {
      totals_.emplace_back(histogram);
      bins += histogram.bins * histogram.width;
    }
    // Each thread has its own copy of the bins, so use fewer threads if there are many bins.
    const int64_t work = work_of(program, task.inputs);
    threads_ = threads_for(work / (1 + bins / tuning::kWorkPerThread), task.how.threads);
    share_ = threads_ == 1 ? kLargestCount
                           : greater<int64_t>(
                                 task.inputs.lists / (threads_ * tuning::kSharesOfExpression), 1);
    if (share_ > tuning::kBlockLists) share_ -= share_ % tuning::kBlockLists;
    int64_t longest_section = 0;
    for (const Histogram& histogram : task.histograms) {
      if (!histogram.is_weighted) continue;
      shortest_section_ = lesser(shortest_section_, histogram.section_lists());
      longest_section = greater(longest_section, histogram.section_lists());
    }
    if (longest_section > 0) share_ = longest_section;
    threads_ = static_cast<int>(lesser<int64_t>(threads_, ceil_div(task.inputs.lists, share_)));
  }

  void run() {
    parallel_for(threads_, threads_, [&](int64_t /*thread*/) { work(); });
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  // The body of each thread. Only the calling thread may call `should_stop`, so it keeps polling
  // until all workers have finished. A worker does not return before the calling thread has entered
  // this function, or it could take that thread's iteration of the parallel loop.
  void work() {
    const bool is_caller = std::this_thread::get_id() == caller_;
    change([&] {
      ++working_;
      has_caller_begun_ |= is_caller;
    });
    take_shares(is_caller);
    change([&] { --working_; });
    if (task_.how.should_stop == nullptr) return;
    const auto may_leave = [&] { return is_caller ? working_ == 0 : has_caller_begun_; };
    for (std::unique_lock lock(mutex_); !changed_.wait_for(lock, kBetweenPolls, may_leave);
         lock.lock()) {
      lock.unlock();
      if (is_caller) ask_caller();
    }
  }

  template <class Change>
  void change(Change make) {
    const std::scoped_lock lock(mutex_);
    make();
    changed_.notify_all();
  }

  void take_shares(bool is_caller) {
    const int64_t lists = task_.inputs.lists;
    int64_t first = 0;
    try {
      Machine machine(program_, task_, target_, totals_, [&] {
        if (is_caller) ask_caller();
        if (is_stopped_.load(std::memory_order_relaxed)) throw Stopped();
      });
      while ((first = next_.fetch_add(share_)) < lists) {
        for (const int64_t end = lesser(first + share_, lists); first < end;)
          first += machine.run_block(
              first, lesser(end, (first / shortest_section_ + 1) * shortest_section_));
      }
      machine.finish();
    } catch (const Stopped&) {  // NOLINT(bugprone-empty-catch)
    } catch (const Failure& failure) {
      // After a bad index, earlier shares keep running, so that the first bad list is the one
      // reported.
      fail(first, std::current_exception(), failure.code != JAGREDUCE_INVALID_INDEX);
    } catch (...) {
      fail(first, std::current_exception(), true);
    }
  }

  void fail(int64_t list, const std::exception_ptr& failure, bool stops_all) {
    next_ = task_.inputs.lists;
    if (stops_all) is_stopped_ = true;
    change([&] {
      if (!failure_ || list < failed_list_)
        std::tie(failed_list_, failure_) = std::pair(list, failure);
    });
  }

  void ask_caller() {
    const auto now = std::chrono::steady_clock::now();
    if (task_.how.should_stop == nullptr || is_stopped_ || now - last_poll_ < kBetweenPolls) return;
    last_poll_ = now;
    if (task_.how.should_stop(task_.how.stop_context) != 0)
      fail(-1, std::make_exception_ptr(Failure(JAGREDUCE_STOPPED, "the computation was stopped")),
           true);
  }

  const Program& program_;
  const Task& task_;
  const Target& target_;
  std::deque<Total> totals_;
  int threads_;
  int64_t share_;
  int64_t shortest_section_ = kLargestCount;
  std::atomic<int64_t> next_{0};
  std::atomic<bool> is_stopped_{false};
  const std::thread::id caller_ = std::this_thread::get_id();
  std::chrono::steady_clock::time_point last_poll_ = std::chrono::steady_clock::now();

  // The mutex guards the members after it.
  std::mutex mutex_;
  std::condition_variable changed_;
  int working_ = 0;
  bool has_caller_begun_ = false;
  std::exception_ptr failure_;
  int64_t failed_list_ = 0;
};

}  // namespace

void compute(const expressions::Work& work) {
  Planner planner(work.terms);
  Task task{work.inputs, work.how};
  for (const Sink& sink : work.sinks) {
    const int column = static_cast<int>(task.columns.size());
    if (sink.kind == Sink::Kind::kHistogram) {
      planner.fill(*sink.result, static_cast<int>(task.histograms.size()));
      task.histograms.push_back(sink.histogram);
      continue;
    }
    sink.kind == Sink::Kind::kValues ? planner.store(*sink.result, column, column + 1)
                                     : planner.store_lengths(*sink.result, column, column + 1);
    task.columns.insert(task.columns.end(),
                        {{sink.values, sink.offsets}, {sink.nulls, sink.offsets}});
  }
  const Program program = std::move(planner).finish();
  Run(program, task).run();
}

}  // namespace jagreduce::detail::cpu::interpreter
