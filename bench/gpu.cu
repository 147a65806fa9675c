// The GPU benchmark: jagreduce beside the copy rate and the peers.
#include "gpu_input.cuh"
#include "layouts.hpp"

namespace jagreduce::bench {

template <class Op>
struct Case {
  std::shared_ptr<Lists> lists;
  std::string kind;
  Workspace workspace{*lists};
  Array<typename Op::Value> values = make_values<typename Op::Value>(lists->values);
  Array<typename Op::Result> out{lists->count};
  Array<typename Op::Result> expected{lists->count};
  Array<int64_t> keys{lists->count + 1};
  Array<typename Op::Acc> accs{lists->count};

  const Array<int64_t>& index() const {
    if (kind == "unordered") return lists->shuffled;
    return kind == "offsets" ? lists->offsets : lists->parents;
  }

  Operands<Op> operands() const {
    return {values.data(), index().data(), lists->values, lists->count, out.data()};
  }

  void by_key(Operands<Op> o) const {
    cub_by_key(o, keys.data(), accs.data(), cub_storage().data(), cub_storage().size());
  }

  // One peer's result is what every contender must give.
  void compute_expected() const {
    Operands<Op> o = operands();
    o.out = expected.data();
    if (kind != "unordered") {
      o.index = lists->parents.data();
      by_key(o);
    } else if constexpr (kHasAtomics<Op>) {
      atomics(o);
    }
  }

  void ours() const {
    const int by_parents = kind == "parents" ? JAGREDUCE_ASCENDING_PARENTS : JAGREDUCE_PARENTS;
    Op::ours(values.span(),
             {kind == "offsets" ? JAGREDUCE_OFFSETS : by_parents, index().span(), {}, lists->count},
             out.span(), workspace.options());
  }
};

double index_bytes(const Lists& lists, const std::string& kind) {
  return 8.0 * (kind == "offsets" ? lists.count + 1 : lists.values);
}

template <class Op>
void add_case(const std::string& name, Shape shape, int64_t work, const std::string& kind,
              int calls) {
  const auto contender = [&](const char* who, bool is_fast, auto call) {
    add(name + "/" + who, is_fast ? 5 : 3, [=]() -> Trial {
      const auto input = Latest<int>::get<Case<Op>>(name, [&] {
        Case<Op> made{lists_of(shape, work), kind};
        made.compute_expected();
        return made;
      });
      return {[=] { return timed([&] { call(*input); }, is_fast ? calls : 1); },
              [=] { input->out.poison(); },
              [=] {
                jagreduce::check(input->workspace.status.data());
                return agree(input->out, input->expected);
              }};
    });
  };
  using Input = const Case<Op>&;
  const bool is_batch = calls > kCalls;
  if (!is_batch && kind != "unordered") {
    add_floor(name, [=] {
      const Lists& lists = *lists_of(shape, work);
      return index_bytes(lists, kind) + sizeof(typename Op::Value) * lists.values +
             sizeof(typename Op::Result) * lists.count;
    });
  }
  contender("jagreduce", kind != "unordered", [](Input c) { c.ours(); });
  // Where a peer is a hundred times off the floor, one dtype shows that well enough.
  const bool has_giants = shape == Shape::kHuge || shape == Shape::kGiant;
  const bool shows_the_hopeless = std::is_same_v<Op, Sum<float>>;
  if (kind == "offsets") {
    if (!has_giants) {
      contender("thread-per-list", shape != Shape::kSkewed, [](Input c) {
        thread_per_list<<<blocks(c.lists->count), kThreads>>>(c.operands());
      });
    }
    if (is_batch) return;
    if (!has_giants) {
      contender("warp-per-list", shape == Shape::kFixed || shape == Shape::kLong, [](Input c) {
        warp_per_list<<<blocks(32 * c.lists->count), kThreads>>>(c.operands());
      });
    }
    if (shape > Shape::kShort || shows_the_hopeless) {
      contender("cub-segmented", shape == Shape::kLong, [](Input c) {
        cub_segmented(c.operands(), c.accs.data(), cub_storage().data(), cub_storage().size());
      });
    }
    return;
  }
  if (kind == "parents") contender("cub-by-key", true, [](Input c) { c.by_key(c.operands()); });
  if constexpr (kHasAtomics<Op>) {
    if (!has_giants || shows_the_hopeless || kind == "unordered") {
      contender("atomics", shape <= Shape::kShort && kind == "parents",
                [](Input c) { atomics(c.operands()); });
    }
  }
}

template <class T>
void keep_lowest_bit(const Array<T>& array) {
  for_each(array.size(), [data = array.data()] __device__(int64_t i) {
    data[i] = static_cast<T>(static_cast<int>(data[i]) & 1);
  });
}

// Reductions of float32 by offsets that have no peer here. They are checked against the CPU.
// `call(values, index, out, second, extra, options)` runs on either side. `extra` has a zero or a
// one for each value, as a mask or as weights.
template <class Result, class Extra = uint8_t, class Call>
void add_further(const std::string& name, Shape shape, int64_t work, double value_bytes,
                 int results, Call call) {
  add_floor(name, [=] {
    const Lists& lists = *lists_of(shape, work);
    return index_bytes(lists, "offsets") + value_bytes * lists.values +
           results * sizeof(Result) * lists.count;
  });
  add(name + "/jagreduce", 5, [=]() -> Trial {
    const auto lists = lists_of(shape, work);
    const auto values = make_values<float>(lists->values);
    const auto extra = make_values<Extra>(lists->values);
    keep_lowest_bit(extra);
    const Array<Result> out(results * lists->count);
    const Workspace workspace(*lists);
    const auto on = [=](auto v, auto o, auto w, std::span<Result> r, const Options& options) {
      call(v, offsets(o), r.first(lists->count), r.last(lists->count), w, options);
    };
    const auto run = [=] {
      on(values.span(), lists->offsets.span(), extra.span(), out.span(), workspace.options());
    };
    const auto is_right = [=] {
      const auto host = []<class T>(const Array<T>& array) {
        std::shared_ptr<T[]> copy(new T[array.size()]);
        check(cudaMemcpy(copy.get(), array.data(), array.size() * sizeof(T), cudaMemcpyDefault));
        return copy;
      };
      const auto expected = std::make_unique_for_overwrite<Result[]>(out.size());
      on(std::span(host(values).get(), values.size()),
         std::span(host(lists->offsets).get(), lists->count + 1),
         std::span(host(extra).get(), extra.size()), {expected.get(), out.span().size()}, {});
      const Array<Result> uploaded(out.size());
      check(cudaMemcpy(uploaded.data(), expected.get(), out.size() * sizeof(Result),
                       cudaMemcpyDefault));
      return agree(out, uploaded);
    };
    return {[=] { return timed(run, kCalls); }, [=] { out.poison(); }, is_right};
  });
}

struct Mean {
  void operator()(auto v, auto i, auto out, auto, auto, const Options& o) const {
    mean(v, i, out, o);
  }
};
struct Variance {
  void operator()(auto v, auto i, auto out, auto, auto, const Options& o) const {
    var(v, i, out, o);
  }
};
struct Deviation {
  void operator()(auto v, auto i, auto out, auto, auto, const Options& o) const {
    jagreduce::std(v, i, out, o);
  }
};
struct WeightedSum {
  void operator()(auto v, auto i, auto out, auto, auto weights, const Options& o) const {
    sum(v, weights, i, out, o);
  }
};
struct MinMax {
  void operator()(auto v, auto i, auto out, auto second, auto, const Options& o) const {
    minmax(v, i, out, second, o);
  }
};
struct MaskedSum {
  void operator()(auto v, auto i, auto out, auto, auto where, Options o) const {
    o.where = where;
    sum(v, i, out, o);
  }
};

void add_all() {
  const int64_t work = scaled(int64_t{1} << 28);
  for (size_t k = 0; k < kShapeNames.size(); ++k) {
    const auto shape = static_cast<Shape>(k);
    const std::string prefix = std::string("gpu/") + kShapeNames.at(k) + "/";
    for_each_reduction([&]<class Op>(Op /*tag*/) {
      const std::string name = prefix + kernel_name<Op>() + "/";
      add_case<Op>(name + "offsets", shape, work, "offsets", kCalls);
      add_case<Op>(name + "parents", shape, work, "parents", kCalls);
      if (kHasAtomics<Op> && sizeof(typename Op::Value) == 4) {
        add_case<Op>(name + "unordered", shape, work, "unordered", kCalls);
      }
    });
    add_further<double>(prefix + "mean/float32/offsets", shape, work, 4, 1, Mean{});
    add_further<double>(prefix + "var/float32/offsets", shape, work, 4, 1, Variance{});
    add_further<double>(prefix + "std/float32/offsets", shape, work, 4, 1, Deviation{});
    add_further<float, float>(prefix + "weighted-sum/float32/offsets", shape, work, 8, 1,
                              WeightedSum{});
    add_further<float>(prefix + "minmax/float32/offsets", shape, work, 4, 2, MinMax{});
    add_further<float>(prefix + "masked-sum/float32/offsets", shape, work, 5, 1, MaskedSum{});
  }
  for_each_reduction([&]<class Op>(Op /*tag*/) {
    add_case<Op>("gpu/batch/" + kernel_name<Op>() + "/offsets", Shape::kShort, 370000, "offsets",
                 500);
  });
}

// Keeps freed memory in the pool, as CuPy and PyTorch do with theirs.
void prepare_device() {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, 0));
  benchmark::AddCustomContext("gpu", properties.name);
  cudaMemPool_t pool = nullptr;
  uint64_t keep = UINT64_MAX;
  check(cudaDeviceGetDefaultMemPool(&pool, 0));
  check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep));
}

}  // namespace jagreduce::bench

int main(int argc, char** argv) {
  using namespace jagreduce::bench;
  return run_all(argc, argv, {prepare_device, add_all, add_layouts, add_orders_and_scans});
}
