// Asynchronous CUDA calls: statuses, scratch, streams and graphs.
#include <cuda_runtime_api.h>

#include <jagreduce/jagreduce.hpp>

#include <atomic>
#include <deque>
#include <thread>

#include "cpp/message_of.hpp"
#include "harness/memory.hpp"
#include "harness/random.hpp"

namespace jagreduce::testing {
namespace {

#define ASSERT_CUDA(call) ASSERT_EQ(call, cudaSuccess)

// The variance of float32 lists, with everything on the GPU and a stream of its own.
class Work {
 public:
  Work(Random& random, const Lengths& lengths, size_t form)
      : problem(random_problem(random, built_in("var", JAGREDUCE_FLOAT32), lengths,
                               kIndexForms[form], Flavour::kOrdinary)),
        values(JAGREDUCE_CUDA, problem.values),
        index(JAGREDUCE_CUDA, bytes_of(problem.index)),
        out(JAGREDUCE_CUDA, Bytes(8 * problem.lists)),
        status(JAGREDUCE_CUDA, Bytes(sizeof(Status))),
        scratch_size(scratch_bytes(problem.value_count(), problem.lists)),
        scratch(JAGREDUCE_CUDA, Bytes(scratch_size, 0xEE), 3) {
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    cudaDeviceSynchronize();
    options.device = Device::cuda;
    options.stream = stream;
    options.status = static_cast<Status*>(status.data());
    options.scratch = {static_cast<std::byte*>(scratch.data()), static_cast<size_t>(scratch_size)};
  }
  ~Work() { cudaStreamDestroy(stream); }

  void start() const {
    const std::span entries(static_cast<const int64_t*>(index.data()), problem.index.size());
    var(std::span(static_cast<const float*>(values.data()), problem.value_count()),
        {problem.index_kind, entries, {}, problem.lists},
        std::span(static_cast<double*>(out.data()), problem.lists), options);
  }

  void upload() const {
    values.write(problem.values);
    index.write(bytes_of(problem.index));
    cudaDeviceSynchronize();
  }

  void expect_right() const {
    check(options.status, stream);
    const auto got = items_of<double>(out.read());
    const auto expected = items_of<double>(run(problem, kReference).out);
    EXPECT_TRUE(std::ranges::equal(
        got, expected, [](double a, double b) { return a == b || (a != a && b != b); }));
  }

  Problem problem;
  Placed values;
  Placed index;
  Placed out;
  Placed status;
  int64_t scratch_size;
  Placed scratch;
  cudaStream_t stream = nullptr;
  Options options;
};

class Streams : public ::testing::Test {
 protected:
  void SetUp() override { JAGREDUCE_NEED_DEVICE(JAGREDUCE_CUDA); }

  // By offsets these take the single launch, the tiles and the warps.
  std::vector<Lengths> each_strategy() {
    Lengths middling = poisson_lengths(random, 3000, 40);
    Lengths longer = poisson_lengths(random, 600, 600);
    middling[7] = longer[7] = 70000;
    return {poisson_lengths(random, 1000, 2.7), middling, longer};
  }

  Random random{seed()};
};

TEST_F(Streams, a_graph_replays_with_new_data_and_reports_errors_cuda) {
  for (const Lengths& lengths : each_strategy()) {
    for (size_t round = 0; round < 4; ++round) {
      Work work(random, lengths, round % 2);
      if (round >= 2) work.options.scratch = {};
      cudaGraph_t graph = nullptr;
      cudaGraphExec_t replay = nullptr;
      ASSERT_CUDA(cudaStreamBeginCapture(work.stream, cudaStreamCaptureModeGlobal));
      work.start();
      ASSERT_CUDA(cudaStreamEndCapture(work.stream, &graph));
      ASSERT_CUDA(cudaGraphInstantiate(&replay, graph, 0));
      for (const bool bad : {false, true, false}) {
        Problem& problem = work.problem;
        problem.values =
            random_values(random, JAGREDUCE_FLOAT32, problem.value_count(), Flavour::kOrdinary);
        const int64_t entry = problem.index[500];
        problem.index[500] = bad ? -3 : problem.index[499];
        work.upload();
        ASSERT_CUDA(cudaGraphLaunch(replay, work.stream));
        if (bad) {
          EXPECT_NE(
              message_of([&] { check(work.options.status, work.stream); }).find("[500] is -3"),
              std::string::npos);
        } else {
          work.expect_right();
        }
        problem.index[500] = entry;
      }
      cudaGraphExecDestroy(replay);
      cudaGraphDestroy(graph);
    }
  }
}

TEST_F(Streams, a_call_returns_while_its_stream_is_blocked_cuda) {
  for (size_t k = 0; k < 6; ++k) {
    const Work work(random, each_strategy()[k / 2], k % 2);
    work.start();  // loads the kernels, which may wait for the device
    std::atomic<bool> released = false;
    const auto block = [](void* flag) {
      for (int waited = 0; waited < 5000 && !*static_cast<std::atomic<bool>*>(flag); ++waited) {
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
      }
    };
    ASSERT_CUDA(cudaLaunchHostFunc(work.stream, block, &released));
    work.start();
    EXPECT_EQ(cudaStreamQuery(work.stream), cudaErrorNotReady);
    released = true;
    work.expect_right();
  }
}

TEST_F(Streams, several_at_once_cuda) {
  std::deque<Work> works;
  for (size_t k = 0; k < 9; ++k) works.emplace_back(random, each_strategy()[k / 3], k % 3);
  for (int round = 0; round < (brief() ? 2 : 20); ++round) {
    for (const Work& work : works) work.start();
  }
  for (const Work& work : works) work.expect_right();
}

TEST_F(Streams, a_status_keeps_its_first_error_until_read_cuda) {
  Work work(random, each_strategy()[1], 0);
  const std::vector<int64_t> good = work.problem.index;
  for (const int position : {900, 100}) {
    work.problem.index[position] = -1;
    work.upload();
    work.start();
    cudaDeviceSynchronize();
  }
  work.problem.index = good;
  work.upload();
  work.start();
  EXPECT_EQ(message_of([&] { check(work.options.status, work.stream); }).substr(0, 12),
            "offsets[900]");
  work.expect_right();
}

TEST_F(Streams, scratch_is_small_and_too_little_is_an_error_cuda) {
  EXPECT_LT(scratch_bytes(int64_t{1} << 30, int64_t{1} << 30), (int64_t{1} << 30) / 4);
  Work work(random, each_strategy()[1], 0);
  work.options.scratch = work.options.scratch.first(300);
  EXPECT_EQ(message_of([&] { work.start(); }).substr(0, 21), "scratch has 300 bytes");
}

TEST_F(Streams, an_allocator_gives_all_memory_and_gets_it_back_cuda) {
  struct Ledger {
    bool has_memory = true;
    int taken = 0;
    int64_t outstanding = 0;
  } ledger;
  // Its blocks are at odd addresses, which the contract allows.
  const Allocator allocator{[](void* context, int64_t bytes, void* /*stream*/) -> void* {
                              auto& books = *static_cast<Ledger*>(context);
                              void* block = nullptr;
                              if (!books.has_memory || cudaMalloc(&block, bytes + 1))
                                return nullptr;
                              ++books.taken;
                              books.outstanding += bytes;
                              return static_cast<char*>(block) + 1;
                            },
                            [](void* context, void* block, int64_t bytes, void* /*stream*/) {
                              static_cast<Ledger*>(context)->outstanding -= bytes;
                              cudaFree(static_cast<char*>(block) - 1);
                            },
                            &ledger};
  cudaMemPool_t pool = nullptr;
  uint64_t most_from_pool = 0;
  ASSERT_CUDA(cudaDeviceGetDefaultMemPool(&pool, 0));
  ASSERT_CUDA(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrUsedMemHigh, &most_from_pool));
  for (size_t form = 0; form < 3; ++form) {
    Work work(random, each_strategy()[1], form);
    work.options.scratch = {};
    work.options.allocator = &allocator;
    ledger = {};
    work.start();
    work.expect_right();
    EXPECT_GT(ledger.taken, 0);
    EXPECT_EQ(ledger.outstanding, 0);
    ledger.has_memory = false;
    EXPECT_EQ(message_of([&] { work.start(); }).substr(0, 24), "the GPU is out of memory");
  }
  ASSERT_CUDA(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemHigh, &most_from_pool));
  EXPECT_EQ(most_from_pool, 0);
}

TEST_F(Streams, a_call_that_would_wait_names_the_remedy_and_spares_the_capture_cuda) {
  Work unordered(random, each_strategy()[0], 2);
  Work work(random, each_strategy()[0], 0);
  unordered.options.stream = work.stream;
  const Options good = work.options;
  const auto fails_with = [](const Work& tried, const char* words) {
    return message_of([&] { tried.start(); }).find(words) != std::string::npos;
  };
  cudaGraph_t graph = nullptr;
  ASSERT_CUDA(cudaStreamBeginCapture(work.stream, cudaStreamCaptureModeGlobal));
  EXPECT_TRUE(fails_with(unordered, "declare the parents ascending"));
  work.options.status = nullptr;
  EXPECT_TRUE(fails_with(work, "or a status in C and C++"));
  Status on_host{};
  work.options.status = &on_host;
  EXPECT_TRUE(fails_with(work, "status is host memory"));

  // Memory that belongs to the graph is not mapped yet.
  work.options = good;
  void* scratch = nullptr;
  ASSERT_CUDA(cudaMallocAsync(&scratch, work.scratch_size, work.stream));
  work.options.scratch = {static_cast<std::byte*>(scratch), good.scratch.size()};
  work.start();
  ASSERT_CUDA(cudaFreeAsync(scratch, work.stream));
  ASSERT_CUDA(cudaStreamEndCapture(work.stream, &graph));
  cudaGraphExec_t replay = nullptr;
  ASSERT_CUDA(cudaGraphInstantiate(&replay, graph, 0));
  ASSERT_CUDA(cudaGraphLaunch(replay, work.stream));
  work.expect_right();
  cudaGraphExecDestroy(replay);
  cudaGraphDestroy(graph);
}

TEST_F(Streams, pinned_memory_runs_on_the_device_of_the_stream_cuda) {
  int devices = 0;
  cudaStream_t stream = nullptr;
  void* pinned = nullptr;
  ASSERT_CUDA(cudaGetDeviceCount(&devices));
  ASSERT_CUDA(cudaSetDevice(CUDART_VERSION >= 12080 ? devices - 1 : 0));
  ASSERT_CUDA(cudaStreamCreate(&stream));
  ASSERT_CUDA(cudaSetDevice(0));
  ASSERT_CUDA(cudaMallocHost(&pinned, 5 * sizeof(int64_t)));
  const std::span numbers(static_cast<int64_t*>(pinned), 5);
  std::ranges::copy(std::array{3, 4, 0, 2, -1}, numbers.begin());
  sum(numbers.first(2), offsets(numbers.subspan(2, 2)), numbers.last(1),
      {.device = Device::cuda, .stream = stream});
  EXPECT_EQ(numbers.back(), 7);
  cudaFreeHost(pinned);
  cudaStreamDestroy(stream);
}

TEST_F(Streams, memory_on_the_wrong_side_is_an_error_cuda) {
  Work work(random, each_strategy()[0], 0);
  Status on_host{};
  work.options.status = &on_host;
  EXPECT_EQ(message_of([&] { work.start(); }).substr(0, 21), "status is host memory");
  work.options = {};
  EXPECT_EQ(message_of([&] { work.start(); }).substr(0, 20), "values is GPU memory");
}

}  // namespace
}  // namespace jagreduce::testing
