// The CPU benchmark of sorts, selections and scans, on one thread.
#include <numeric>

#include "cpu_case.hpp"

namespace jagreduce::bench {
namespace {

// `out` has an element for each value, or this many for each list.
template <class Result, int kPerList = 0>
struct Giving : Flat {
  vector<Result> out = vector<Result>(kPerList == 0 ? values.size() : kPerList * lists->count());
  vector<float> spare = vector<float>(values.size());

  using Flat::Flat;

  // Calls visit(first value, last value, first result) for each list.
  template <class Visit>
  void for_each_list(Visit visit) {
    const int64_t* bounds = lists->offsets.data();
    for (int64_t list = 0, count = lists->count(); list < count; ++list) {
      visit(values.data() + bounds[list], values.data() + bounds[list + 1],
            out.data() + (kPerList == 0 ? bounds[list] : kPerList * list));
    }
  }
};

// The typed interface has no way to name a variant.
void argsort_by(const char* variant, Giving<int64_t>& c) {
  const jagreduce_kernel* kernel = nullptr;
  jagreduce_find_kernel("argsort", JAGREDUCE_FLOAT32, JAGREDUCE_NONE, JAGREDUCE_NAN_LAST, &kernel,
                        nullptr);
  jagreduce_call call{};
  call.struct_size = sizeof(call);
  call.values = Input(c.values).buffer;
  call.index = Input(c.lists->offsets).buffer;
  call.out = Output(c.out).buffer;
  call.variant = variant;
  call.threads = 1;
  jagreduce_run(kernel, &call, nullptr);
}

void add_argsort(const std::string& name, Shape shape, int64_t work, const char* variant) {
  using Input = Giving<int64_t>;
  const auto plain = [](Input& c) {
    c.for_each_list([](const float* first, const float* last, int64_t* out) {
      std::iota(out, out + (last - first), 0);
      std::stable_sort(out, out + (last - first),
                       [=](int64_t a, int64_t b) { return first[a] < first[b]; });
    });
  };
  add_case<Input>(
      name, {"jagreduce", "stable_sort"}, [=] { return Input(shape, work, fraction_at); }, plain,
      [=](Input& c) { argsort_by(variant, c); }, plain);
}

void add_top_two(const std::string& name, Shape shape, int64_t work) {
  using Input = Giving<int64_t, 2>;
  const auto plain = [](Input& c) {
    c.for_each_list([](const float* first, const float* last, int64_t* out) {
      int64_t best = -1;
      int64_t next = -1;
      for (int64_t i = 0; i < last - first; ++i) {
        if (next >= 0 && first[i] <= first[next]) continue;
        next = i;
        if (best < 0 || first[i] > first[best]) std::swap(best, next);
      }
      out[0] = best;
      out[1] = next;
    });
  };
  add_case<Input>(
      name, {"jagreduce", "plain-loop"}, [=] { return Input(shape, work, fraction_at); }, plain,
      [](Input& c) {
        top_k(c.values, c.index(), c.out, {.threads = 1, .arguments = {{"k", 2}}});
      },
      plain);
}

void add_median(const std::string& name, Shape shape, int64_t work) {
  using Input = Giving<double, 1>;
  const auto plain = [](Input& c) {
    c.for_each_list([copy = c.spare.data()](const float* first, const float* last, double* out) {
      std::sort(copy, std::copy(first, last, copy));
      const int64_t count = last - first;
      *out = count == 0 ? NAN : (double{copy[(count - 1) / 2]} + copy[count / 2]) / 2;
    });
  };
  add_case<Input>(
      name, {"jagreduce", "~our-sort"}, [=] { return Input(shape, work, fraction_at); }, plain,
      [](Input& c) { median(c.values, c.index(), c.out, {.threads = 1}); },
      [](Input& c) { jagreduce::sort(c.values, c.index(), c.spare, {.threads = 1}); });
}

void add_cumsum(const std::string& name, Shape shape, int64_t work) {
  using Input = Giving<float>;
  const auto plain = [](Input& c) {
    c.for_each_list([](const float* first, const float* last, float* out) {
      for (float sum = 0; first < last;) *out++ = sum += *first++;
    });
  };
  add_case<Input>(
      name, {"jagreduce", "plain-loop"}, [=] { return Input(shape, work); }, plain,
      [](Input& c) { cumsum(c.values, c.index(), c.out, {.threads = 1}); }, plain);
}

struct Softmax : Giving<float> {
  static constexpr float kTolerance = 1e-5;

  using Giving::Giving;

  template <class Total>
  void plain() {
    for_each_list([](const float* first, const float* last, float* results) {
      const int64_t count = last - first;
      float largest = -INFINITY;
      for (int64_t i = 0; i < count; ++i) largest = std::max(largest, first[i]);
      Total total = 0;
      for (int64_t i = 0; i < count; ++i) total += results[i] = std::exp(first[i] - largest);
      for (int64_t i = 0; i < count; ++i) results[i] /= static_cast<float>(total);
    });
  }
};

// The plain loop's float total of a long list is too far off to be checked.
void add_softmax(const std::string& name, Shape shape, int64_t work) {
  add_case<Softmax>(
      name, {"jagreduce", "~plain-loop"}, [=] { return Softmax(shape, work, fraction_at); },
      [](Softmax& c) { c.plain<double>(); },
      [](Softmax& c) { softmax(c.values, c.index(), c.out, {.threads = 1}); },
      [](Softmax& c) { c.plain<float>(); });
}

}  // namespace

void add_orders_and_scans() {
  const int64_t work = scaled(int64_t{1} << 23);
  for (size_t k = 0; k < kShapeNames.size(); ++k) {
    const auto shape = static_cast<Shape>(k);
    const auto name = [&](const char* function, const char* kind = "offsets") {
      return "cpu-orders/" + name_of(shape) + "/" + function + "/float32/" + kind;
    };
    for (int n = 0; const char* variant = jagreduce_variant(JAGREDUCE_CPU, n); ++n) {
      if (std::string_view(variant).starts_with("avx"))
        add_argsort(name("argsort", variant), shape, work, variant);
    }
    add_top_two(name("top-2"), shape, work);
    add_median(name("median"), shape, work);
    add_cumsum(name("cumsum"), shape, work);
    add_softmax(name("softmax"), shape, work);
  }
}

}  // namespace jagreduce::bench
