// The GPU benchmark of selections, gathers, rows, reductions across lists, and awkward lengths.
#include <cub/device/device_select.cuh>

#include "gpu_case.cuh"

namespace jagreduce::bench {
namespace {

// The positions, among `count`, that the cut keeps.
Array<int64_t> chosen_positions(int64_t count) {
  const Array<int64_t> found(count + 1);
  size_t bytes = cub_storage().size();
  check(cub::DeviceSelect::If(cub_storage().data(), bytes,
                              thrust::make_counting_iterator<int64_t>(0), found.data(),
                              found.data() + count, static_cast<int>(count),
                              [count] __device__(int64_t i) { return is_chosen(i, count); }));
  const Array<int64_t> positions(fetch(found.data() + count));
  check(cudaMemcpy(positions.data(), found.data(), positions.size() * sizeof(int64_t),
                   cudaMemcpyDefault));
  return positions;
}

// Half of the lists. The floor counts only their values.
Prepared chosen_lists(Shape shape, int64_t work) {
  const auto lists = lists_of(shape, work);
  const Array<int64_t> chosen = chosen_positions(lists->count);
  const int64_t count = chosen.size();
  const Array<int64_t> starts(count);
  const Array<int64_t> stops(count);
  const Array<unsigned long long> total(1);
  check(cudaMemset(total.data(), 0, sizeof(*total.data())));
  for_each(count, [offsets = lists->offsets.data(), list = chosen.data(), start = starts.data(),
                   stop = stops.data(), sum = total.data()] __device__(int64_t k) {
    start[k] = offsets[list[k]];
    stop[k] = offsets[list[k] + 1];
    atomicAdd(sum, stop[k] - start[k]);
  });
  const auto values = make_values<float>(lists->values);
  const Array<float> all(lists->count);
  const Array<uint8_t> out(4 * count);
  const Workspace space(*lists);
  const auto ours = [=] {
    sum(values.span(), starts_stops(starts.span(), stops.span()), elements_of<float>(out),
        space.options());
  };
  const auto all_then_choose = [=] {
    sum(values.span(), offsets(lists->offsets.span()), all.span(), space.options());
    take(all.data(), chosen.data(), count, elements_of<float>(out).data());
  };
  return {4.0 * fetch(total.data()) + 20.0 * count, out, {ours, all_then_choose}};
}

// Half of the values. They leave no sector of memory out, so the floor counts all of them.
Prepared gathered_values(Shape shape, int64_t work) {
  const auto lists = lists_of(shape, work);
  const Array<int64_t> gather = chosen_positions(lists->values);
  const Array<int64_t> bounds(lists->count + 1);
  for_each(bounds.size(), [all = lists->offsets.data(), entries = gather.data(),
                           count = gather.size(), bound = bounds.data()] __device__(int64_t k) {
    bound[k] = cub::LowerBound(entries, count, all[k]);
  });
  const auto values = make_values<float>(lists->values);
  const Array<float> taken(gather.size());
  const Array<uint8_t> out(4 * lists->count);
  const Workspace space(*lists);
  const auto ours = [=] {
    Options options = space.options();
    options.gather = gather.span();
    sum(values.span(), offsets(bounds.span()), elements_of<float>(out), options);
  };
  const auto take_first = [=] {
    take(values.data(), gather.data(), gather.size(), taken.data());
    sum(taken.span(), offsets(bounds.span()), elements_of<float>(out), space.options());
  };
  return {4.0 * lists->values + 8.0 * gather.size() + 12.0 * lists->count, out, {ours, take_first}};
}

template <class T>
__global__ void thread_per_result(const T* values, const int64_t* offsets, int64_t lists,
                                  int64_t columns, T* out) {
  const int64_t list = thread_index() / columns;
  if (list >= lists) return;
  float total = 0;
  for (int64_t i = offsets[list]; i < offsets[list + 1]; ++i)
    total += widened(values[i * columns + thread_index() % columns]);
  out[thread_index()] = narrowed<T>(total);
}

template <class T>
Prepared rows_of(std::shared_ptr<Lists> lists, int64_t columns) {
  const Array<T> values(lists->values * columns);
  for_each(values.size(), [data = values.data()] __device__(int64_t i) {
    data[i] = narrowed<T>(value_at<float>(i));
  });
  const Array<uint8_t> out(sizeof(T) * lists->count * columns);
  const Workspace space(*lists);
  const auto ours = [=] {
    sum(rows(values.span(), columns), offsets(lists->offsets.span()), elements_of<T>(out),
        space.options());
  };
  const auto plain = [=] {
    thread_per_result<<<blocks(lists->count * columns), kThreads>>>(
        values.data(), lists->offsets.data(), lists->count, columns, elements_of<T>(out).data());
  };
  return {sizeof(T) * values.size() + 8.0 * lists->count + out.size(), out, {ours, plain}};
}

__global__ void add_across(const float* values, const int64_t* offsets, int64_t lists, float* out) {
  const int64_t list = thread_index();
  for (int64_t j = 0; list < lists && j < offsets[list + 1] - offsets[list]; ++j)
    atomicAdd(out + j, values[offsets[list] + j]);
}

Prepared across_lists(Shape shape, int64_t work) {
  const auto lists = lists_of(shape, work);
  const auto values = make_values<float>(lists->values);
  const Workspace space(*lists);
  const auto into = [=](std::span<float> results) {
    Across across;
    Options options = space.options();
    options.across = &across;
    sum(values.span(), offsets(lists->offsets.span()), results, options);
    return across.results;
  };
  const Array<uint8_t> out(4 * into(Array<float>(1024).span()));
  const auto atomics = [=] {
    check(cudaMemsetAsync(out.data(), 0, out.size()));
    add_across<<<blocks(lists->count), kThreads>>>(values.data(), lists->offsets.data(),
                                                   lists->count, elements_of<float>(out).data());
  };
  return {4.0 * lists->values + 8.0 * lists->count,
          out,
          {[=] { into(elements_of<float>(out)); }, atomics}};
}

template <class Op, class ValueAt>
Prepared flat_lists(std::shared_ptr<Lists> lists, ValueAt value) {
  using Result = typename Op::Result;
  const Array<typename Op::Value> values(lists->values);
  for_each(values.size(),
           [value, data = values.data()] __device__(int64_t i) { data[i] = value(i); });
  const Array<uint8_t> out(sizeof(Result) * lists->count);
  const Workspace space(*lists);
  const auto ours = [=] {
    Op::ours(values.span(), offsets(lists->offsets.span()), elements_of<Result>(out),
             space.options());
  };
  const auto plain = [=] {
    thread_per_list<<<blocks(lists->count), kThreads>>>(
        Operands<Op>{values.data(), lists->offsets.data(), lists->values, lists->count,
                     elements_of<Result>(out).data()});
  };
  return {sizeof(typename Op::Value) * lists->values + 8.0 * lists->count + out.size(),
          out,
          {ours, plain}};
}

Prepared in_any_order(Shape shape, int64_t work) {
  const auto lists = lists_of(shape, work);
  const auto values = make_values<float>(lists->values);
  const Array<uint8_t> out(4 * lists->count);
  const Workspace space(*lists);
  const auto ours = [=] {
    Options options = space.options();
    options.same_bits = false;
    sum(values.span(), parents(lists->shuffled.span(), lists->count), elements_of<float>(out),
        options);
  };
  const auto plain = [=] {
    atomics(Operands<Sum<float>>{values.data(), lists->shuffled.data(), lists->values, lists->count,
                                 elements_of<float>(out).data()});
  };
  return {12.0 * lists->values + out.size(), out, {ours, plain}};
}

struct Numbers {
  __device__ float operator()(int64_t i) const { return value_at<float>(i); }
};
struct Factors {
  __device__ float operator()(int64_t i) const { return factor_at(i); }
};
struct RareFlags {
  __device__ bool operator()(int64_t i) const { return mixed(i) % 64 == 0; }
};

struct Exponential {
  double mean;
  __device__ int64_t operator()(int64_t list) const {
    return static_cast<int64_t>(-(mean + 0.5) * std::log(uniform(list)));
  }
};
struct OneApart {
  int64_t length;
  int64_t odd_list;
  int64_t odd_length;
  __device__ int64_t operator()(int64_t list) const {
    return list == odd_list ? odd_length : length;
  }
};

template <class Length>
std::shared_ptr<Lists> only_offsets(int64_t lists, Length length) {
  return std::make_shared<Lists>(make_offsets(lists, length));
}

void add_fixed_length(const std::string& run, int64_t length, int64_t work, bool is_swept) {
  add_case(
      run + "/length-" + std::to_string(length) + "/sum/float32/offsets",
      {{"thread-per-list", !is_swept}},
      [=] {
        return flat_lists<Sum<float>>(only_offsets(work / (length + 1), OneApart{length, -1, 0}),
                                      Numbers{});
      },
      is_swept ? 1 : 5);
}

}  // namespace

void add_layouts() {
  const int64_t work = scaled(int64_t{1} << 28);
  for (size_t k = 0; k < kShapeNames.size(); ++k) {
    const auto shape = static_cast<Shape>(k);
    const std::string prefix = "gpu-layouts/" + name_of(shape) + "/sum/float32/";
    add_case(prefix + "chosen", {{"all-then-choose"}}, [=] { return chosen_lists(shape, work); });
    add_case(prefix + "gather", {{"take-first"}}, [=] { return gathered_values(shape, work); });
    // Atomics on the few addresses of the longest lists take hundreds of milliseconds.
    add_case(
        prefix + "any-order", {{"atomics"}}, [=] { return in_any_order(shape, work); },
        shape >= Shape::kHuge ? 1 : 3);
    if (shape == Shape::kShort || shape == Shape::kFixed)
      add_case(prefix + "across", {{"atomics", false}}, [=] { return across_lists(shape, work); });
  }
  for (const Shape shape : kRowShapes) {
    for (const int64_t columns : kRowWidths) {
      const auto add_rows = [&]<class T>(T /*type*/) {
        add_case("gpu-layouts/" + name_of(shape) + "/sum/" + dtype_name<T>() + "/rows-" +
                     std::to_string(columns),
                 {{"thread-per-result"}},
                 [=] { return rows_of<T>(lists_of(shape, work / columns), columns); });
      };
      add_rows(float{});
      add_rows(Bfloat16{});
    }
  }
  const std::vector<Peer> plain{{"thread-per-list"}};
  add_case("gpu-layouts/short/prod/float32/offsets", plain,
           [=] { return flat_lists<Product>(lists_of(Shape::kShort, work), Factors{}); });
  add_case("gpu-layouts/mean-60/any/bool/offsets", plain,
           [=] { return flat_lists<Any>(only_offsets(work / 61, Exponential{60}), RareFlags{}); });
  add_case("gpu-layouts/mean-60/sum/bool/offsets", plain, [=] {
    return flat_lists<Sum<bool>>(only_offsets(work / 61, Exponential{60}), RareFlags{});
  });
  add_case("gpu-layouts/one-long/sum/float32/offsets", {{"thread-per-list", false}}, [=] {
    return flat_lists<Sum<float>>(only_offsets(100001, OneApart{1, 50000, 600000}), Numbers{});
  });
  for (const int64_t length : {16, 32}) add_fixed_length("gpu-layouts", length, work, false);
  for (int64_t length = 1; length <= 2048; ++length)
    add_fixed_length("gpu-sweep", length, work, true);
}

}  // namespace jagreduce::bench
