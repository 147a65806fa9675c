// The sweep's cases for the C interface: jagreduce_run beside the loop that a C++ programmer would
// write. sweep.py runs this program and ranks its lines among the others.
//
// usage: jagreduce-sweep SEED PATTERN
#include <jagreduce/jagreduce.hpp>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <functional>
#include <numeric>
#include <random>
#include <regex>
#include <span>
#include <vector>

#include "shapes.hpp"

namespace jagreduce::bench {
namespace {

using std::vector;

// A case of small calls makes enough of them, on different lists, to cover this many values.
constexpr int64_t kLeastValues = 200000;

// One case's input, for `calls` calls of about `size` values. A fifth of its values may be missing.
template <class T>
struct Lists {
  double mean_length;
  vector<int64_t> offsets{0};
  vector<T> values;
  vector<uint8_t> present;  // This is empty if all are.

  Lists(std::mt19937_64& random, int64_t size, int64_t calls, bool has_nulls)
      : mean_length(std::min(0.5 * std::pow(1000, std::uniform_real_distribution()(random)),
                             static_cast<double>(size) / 3)) {
    std::poisson_distribution<int64_t> even(mean_length);
    std::geometric_distribution<int64_t> skewed(1 / (1 + mean_length));
    for (const bool is_even = random() % 2 == 0; offsets.back() < size * calls;)
      offsets.push_back(offsets.back() + (is_even ? even(random) : skewed(random)));
    std::uniform_real_distribution<double> value(40, 120);
    for (int64_t i = 0; i < offsets.back(); ++i) {
      values.push_back(static_cast<T>(value(random)));
      if (has_nulls) present.push_back(random() % 5 > 0 ? 1 : 0);
    }
  }
};

// One list, as the plain loops see it.
template <class T, bool kHasNulls>
struct List {
  const T* values;
  const uint8_t* present;
  int64_t length;
  T* scratch;

  [[nodiscard]] bool has(int64_t i) const { return !kHasNulls || present[i] != 0; }

  template <class State, class Step>
  State fold(State state, Step step) const {
    for (int64_t i = 0; i < length; ++i) state = has(i) ? step(state, values[i]) : state;
    return state;
  }
  [[nodiscard]] int64_t count() const {
    return fold(int64_t{0}, [](int64_t n, T /*x*/) { return n + 1; });
  }
  [[nodiscard]] double mean() const { return fold(0.0, std::plus()) / count(); }

  // Copies the present values to `to`, and returns their end.
  T* copy(T* to) const {
    return fold(to, [](T* end, T x) { return &(*end = x) + 1; });
  }
};

template <class T>
using Total = std::conditional_t<std::is_integral_v<T>, int64_t, T>;

// Calls visit(name, results per list, loop) for each function. 0 stands for a result per value.
// loop(list, out) writes the results of one list, in the type that visit's first argument has.
template <class T, class Visit>
void for_each_function(Visit visit) {
  visit(Total<T>{}, "sum", 1,
        [](auto list, auto* out) { *out = list.fold(Total<T>{}, std::plus()); });
  visit(T{}, "max", 1, [](auto list, auto* out) {
    const T least =
        std::is_integral_v<T> ? std::numeric_limits<T>::min() : -std::numeric_limits<T>::infinity();
    *out = list.fold(least, [](T most, T x) { return x > most ? x : most; });
  });
  visit(int64_t{}, "argmin", 1, [](auto list, auto* out) {
    int64_t best = -1;
    T least{};
    for (int64_t i = 0; i < list.length; ++i) {
      if (list.has(i) && (best < 0 || list.values[i] < least)) least = list.values[best = i];
    }
    *out = best;
  });
  visit(int64_t{}, "count_nonzero", 1, [](auto list, auto* out) {
    *out = list.fold(int64_t{0}, [](int64_t n, T x) { return n + (x != 0 ? 1 : 0); });
  });
  visit(double{}, "mean", 1, [](auto list, auto* out) { *out = list.mean(); });
  visit(double{}, "var", 1, [](auto list, auto* out) {
    const auto add = [mean = list.mean()](double sum, T x) {
      return sum + (x - mean) * (x - mean);
    };
    *out = list.fold(0.0, add) / list.count();
  });
  visit(double{}, "median", 1, [](auto list, auto* out) {
    T* first = list.scratch;
    const int64_t count = list.copy(first) - first;
    T* middle = first + count / 2;
    std::nth_element(first, middle, first + count);
    *out = count == 0 ? NAN : *middle;
    if (count > 0 && count % 2 == 0) *out = (*out + *std::max_element(first, middle)) / 2;
  });
  visit(int64_t{}, "n_unique", 1, [](auto list, auto* out) {
    T* last = list.copy(list.scratch);
    std::sort(list.scratch, last);
    *out = std::unique(list.scratch, last) - list.scratch;
  });
  visit(int64_t{}, "top_k", 2, [](auto list, auto* out) {
    int64_t best = -1;
    int64_t next = -1;
    for (int64_t i = 0; i < list.length; ++i) {
      if (!list.has(i) || (next >= 0 && list.values[i] <= list.values[next])) continue;
      next = i;
      if (best < 0 || list.values[i] > list.values[best]) std::swap(best, next);
    }
    out[0] = best;
    out[1] = next;
  });
  visit(Total<T>{}, "cumsum", 0, [](auto list, auto* out) {
    Total<T> total{};
    for (int64_t i = 0; i < list.length; ++i) out[i] = total += list.has(i) ? list.values[i] : T{};
  });
  visit(T{}, "sort", 0, [](auto list, auto* out) {
    T* last = list.copy(out);
    std::sort(out, last);
    for (int64_t i = 0; i < list.length; ++i) {
      if (!list.has(i)) *last++ = list.values[i];
    }
  });
}

double seconds_of(const std::function<void()>& call) {
  const auto time = [&](int times) {
    const auto start = std::chrono::steady_clock::now();
    for (int k = 0; k < times; ++k) call();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / times;
  };
  double least = time(1);
  for (int round = 0; round < 4; ++round)
    least = std::min(least, time(static_cast<int>(0.002 / std::max(least, 1e-7)) + 1));
  return least;
}

// The plain loops add floats in another order, so their results may differ by rounding.
template <class Result>
bool agree(const vector<Result>& ours, const vector<Result>& theirs) {
  return std::ranges::equal(ours, theirs, [](double a, double b) {
    return a == b || (std::isnan(a) && std::isnan(b)) ||
           (std::is_floating_point_v<Result> && std::abs(a - b) <= 1e-4 * std::abs(b) + 1e-6);
  });
}

struct Case {
  std::string title;
  const char* function;
  int results_per_list;
};

template <class T, class Result>
std::function<void()> our_calls(const Case& own, const Lists<T>& lists, int64_t calls,
                                vector<Result>& out) {
  jagreduce_argument two{};
  two.name = "k";
  two.number = {2, 0, 0, 0, JAGREDUCE_INT64};
  jagreduce_call call{};
  call.struct_size = sizeof(call);
  call.threads = 1;
  call.values = Input(lists.values).buffer;
  call.index = Input(lists.offsets).buffer;
  if (!lists.present.empty()) call.where = Input(lists.present).buffer;
  call.out = Output(out).buffer;
  call.argument_count = own.results_per_list == 2 ? 1 : 0;
  const jagreduce_kernel* kernel = nullptr;
  jagreduce_find_kernel(own.function, call.values.dtype, JAGREDUCE_NONE, JAGREDUCE_NAN_SKIP,
                        &kernel, nullptr);
  // The plain loops give int64 for every integer sum, which has the bits of our uint64. For any
  // other result type that is not our default, this asks for the kernel of that type.
  if (const int dtype = jagreduce_describe(kernel)->result_dtype; dtype == JAGREDUCE_UINT64) {
    call.out.dtype = dtype;
  } else if (dtype != call.out.dtype) {
    jagreduce_find_kernel(own.function, call.values.dtype, call.out.dtype, JAGREDUCE_NAN_SKIP,
                          &kernel, nullptr);
  }
  const int64_t each = (call.index.length - 1) / calls;
  call.index.length = each + 1;
  if (own.results_per_list > 0) call.out.length = each * own.results_per_list;
  return [=, &own, &lists, &out]() mutable {
    call.arguments = &two;
    for (int64_t first = 0; first < calls * each; first += each) {
      call.index.data = lists.offsets.data() + first;
      call.out.data = out.data() + first * own.results_per_list;
      if (jagreduce_error error; jagreduce_run(kernel, &call, &error) != JAGREDUCE_OK)
        throw std::runtime_error(error.message);
    }
  };
}

// The lists are cut into `calls` equal parts, with a call for each. If a small call were repeated
// on one input, the processor would learn its branches, and so flatter the plain loops.
template <class T, class Result, class Loop>
void measure(const Case& own, const Lists<T>& lists, int64_t calls, Loop loop) {
  const int64_t count = (std::ssize(lists.offsets) - 1) / calls * calls;
  const int width = own.results_per_list;
  vector<Result> ours(width == 0 ? lists.values.size() : width * count);
  vector<Result> theirs(ours.size());
  vector<T> scratch(lists.values.size());
  const auto run_loop = [&]<bool kHasNulls>() {
    for (int64_t k = 0; k < count; ++k) {
      const int64_t start = lists.offsets[k];
      loop(List<T, kHasNulls>{lists.values.data() + start,
                              kHasNulls ? lists.present.data() + start : nullptr,
                              lists.offsets[k + 1] - start, scratch.data()},
           theirs.data() + (width == 0 ? start : width * k));
    }
  };
  const double seconds = seconds_of(our_calls(own, lists, calls, ours));
  const double peer = seconds_of([&] {
    lists.present.empty() ? run_loop.template operator()<false>()
                          : run_loop.template operator()<true>();
  });
  if (!agree(ours, theirs)) throw std::runtime_error("the results differ in " + own.title);
  std::printf("%g|%s|%s, lists of %.3g|%g\n", seconds / peer, own.title.c_str(),
              jagreduce_dtype_name(Input(lists.values).buffer.dtype), lists.mean_length,
              seconds / calls);
}

// Runs the cases whose values have type T. Each case draws a number below `types`, and T is the
// type of `type_number`.
template <class T>
void sweep(uint64_t type_number, uint64_t types, uint64_t seed, const std::regex& pattern) {
  for_each_function<T>([&]<class Result>(Result /*type*/, const char* name, int width, auto loop) {
    for (const int exponent : {1, 4, 7}) {
      for (const bool has_nulls : {false, true}) {
        const std::string title = std::string("c ") + name + " 1e+0" + std::to_string(exponent) +
                                  (has_nulls ? " nulls" : "");
        std::mt19937_64 random(mixed(seed) ^ std::hash<std::string>()(title));
        if (random() % types != type_number || !std::regex_search(title, pattern)) continue;
        const int64_t size = std::max<int64_t>(scaled(std::llround(std::pow(10, exponent))), 10);
        const int64_t calls = std::max<int64_t>(kLeastValues / size, 1);
        measure<T, Result>({title, name, width}, Lists<T>(random, size, calls, has_nulls), calls,
                           loop);
      }
    }
  });
}

}  // namespace
}  // namespace jagreduce::bench

int main(int argc, char** argv) try {
  using jagreduce::bench::sweep;
  if (argc != 3) throw std::runtime_error("usage: jagreduce-sweep SEED PATTERN");
  const uint64_t seed = std::stoull(argv[1]);
  const std::regex pattern(argv[2]);
  sweep<float>(0, 4, seed, pattern);
  sweep<double>(1, 4, seed, pattern);
  sweep<int32_t>(2, 4, seed, pattern);
  sweep<uint8_t>(3, 4, seed, pattern);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
