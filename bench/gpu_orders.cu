// The GPU benchmark of sorts, selections and scans.
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_segmented_sort.cuh>

#include "gpu_case.cuh"

namespace jagreduce::bench {
namespace {

struct Column {
  std::shared_ptr<Lists> lists;
  Array<float> values{lists->values};
  Workspace space{*lists};

  Column(Shape shape, int64_t work) : lists(lists_of(shape, work)) { fill(); }

  void fill() const {
    for_each(values.size(),
             [data = values.data()] __device__(int64_t i) { data[i] = fraction_at(i); });
  }
  [[nodiscard]] Index index() const { return offsets(lists->offsets.span()); }
  [[nodiscard]] double bytes(int per_value, int per_list) const {
    return (4.0 + per_value) * lists->values + (8.0 + per_list) * lists->count;
  }
};

// A stable sort of a column's values and their local positions, by CUB in two ways.
struct ByCub {
  Column column;
  int count = static_cast<int>(column.values.size());
  Array<int64_t> local{count};
  Array<float> sorted{count};
  Array<uint64_t> keys{2 * int64_t{count}};
  Array<char> storage{24 * int64_t{count} + 8 * column.lists->count + (1 << 24)};

  explicit ByCub(const Column& given) : column(given) { number_values(); }

  void number_values() const {
    for_each(count, [position = local.data(), parents = column.lists->parents.data(),
                     bounds = column.lists->offsets.data()] __device__(int64_t i) {
      position[i] = i - bounds[parents[i]];
    });
  }

  void segmented(int64_t* order) const {
    const int64_t* bounds = column.lists->offsets.data();
    size_t bytes = storage.size();
    check(cub::DeviceSegmentedSort::StableSortPairs(
        storage.data(), bytes, column.values.data(), sorted.data(), local.data(), order, count,
        static_cast<int>(column.lists->count), bounds, bounds + 1));
  }

  // The values are positive, so their bits are in their order.
  void radix(int64_t* order) const {
    for_each(count, [key = keys.data(), parents = column.lists->parents.data(),
                     values = column.values.data()] __device__(int64_t i) {
      key[i] = static_cast<uint64_t>(parents[i]) << 32 | __float_as_uint(values[i]);
    });
    size_t bytes = storage.size();
    const int bits = 32 + std::bit_width(static_cast<uint64_t>(column.lists->count));
    check(cub::DeviceRadixSort::SortPairs(storage.data(), bytes, keys.data(), keys.data() + count,
                                          local.data(), order, count, 0, bits));
  }
};

Prepared argsorted(const Column& column) {
  const ByCub cub(column);
  const Array<int64_t> out(column.values.size());
  return {
      column.bytes(8, 0),
      out.as<uint8_t>(),
      {[=] { argsort(column.values.span(), column.index(), out.span(), column.space.options()); },
       [=] { cub.radix(out.data()); }, [=] { cub.segmented(out.data()); }}};
}

// Calls pick(list, values, order, length) for each list, where `order` ascends.
template <class Pick>
void pick_from_order(const Column& column, Pick pick) {
  const Array<int64_t> order(column.values.size());
  ByCub(column).radix(order.data());
  for_each(column.lists->count, [=, bounds = column.lists->offsets.data(),
                                 values = column.values.data(),
                                 positions = order.data()] __device__(int64_t list) {
    pick(list, values + bounds[list], positions + bounds[list], bounds[list + 1] - bounds[list]);
  });
}

struct FirstTwo {
  int64_t* out;
  __device__ void operator()(int64_t list, const float* /*values*/, const int64_t* order,
                             int64_t length) const {
    for (int j = 0; j < 2; ++j) out[2 * list + j] = j < length ? order[j] : -1;
  }
};

Prepared smallest_two(const Column& column) {
  const Array<int64_t> out(2 * column.lists->count);
  const auto ours = [=] {
    Options options = column.space.options();
    options.arguments = {{"k", 2}, {"largest", false}};
    top_k(column.values.span(), column.index(), out.span(), options);
  };
  return {column.bytes(0, 16), out.as<uint8_t>(), {ours, [=] {
                                                     pick_from_order(column, FirstTwo{out.data()});
                                                   }}};
}

struct Middle {
  double* out;
  __device__ void operator()(int64_t list, const float* values, const int64_t* order,
                             int64_t length) const {
    out[list] = length == 0
                    ? double{NAN}
                    : (double{values[order[(length - 1) / 2]]} + values[order[length / 2]]) / 2;
  }
};

// The sort gives another result, so it writes elsewhere.
Prepared medians(const Column& column) {
  const Array<double> out(column.lists->count);
  const Array<float> sorted(column.values.size());
  return {
      column.bytes(0, 8),
      out.as<uint8_t>(),
      {[=] { median(column.values.span(), column.index(), out.span(), column.space.options()); },
       [=] { pick_from_order(column, Middle{out.data()}); },
       [=] {
         jagreduce::sort(column.values.span(), column.index(), sorted.span(),
                         column.space.options());
       }}};
}

// The CPU gives the expected result, which has the same bits.
template <class Function>
Prepared per_value(const Column& column, Function function) {
  const Array<float> out(column.values.size());
  const auto on_host = [=] {
    std::vector<float> values(out.size());
    std::vector<float> results(out.size());
    std::vector<int64_t> bounds(column.lists->offsets.size());
    check(cudaMemcpy(values.data(), column.values.data(), column.values.span().size_bytes(),
                     cudaMemcpyDefault));
    check(cudaMemcpy(bounds.data(), column.lists->offsets.data(), bounds.size() * sizeof(int64_t),
                     cudaMemcpyDefault));
    function(values, offsets(bounds), results, Options{});
    check(cudaMemcpy(out.data(), results.data(), out.span().size_bytes(), cudaMemcpyDefault));
  };
  return {
      column.bytes(4, 0),
      out.as<uint8_t>(),
      {[=] { function(column.values.span(), column.index(), out.span(), column.space.options()); },
       on_host}};
}

}  // namespace

void add_orders_and_scans() {
  const int64_t work = scaled(int64_t{1} << 27);
  for (size_t k = 0; k < kShapeNames.size(); ++k) {
    const auto shape = static_cast<Shape>(k);
    const auto add = [&](const char* function, const std::vector<Peer>& peers, auto prepare) {
      add_case(
          "gpu-orders/" + name_of(shape) + "/" + function + "/float32/offsets", peers,
          [=] { return prepare(Column(shape, work)); }, 3);
    };
    // The segmented sort gives a list to one block, which takes seconds for the longest.
    add("argsort", {{"cub-radix"}, {"cub-segmented", shape < Shape::kHuge}}, argsorted);
    add("top-2", {{"cub", false}}, smallest_two);
    add("median", {{"cub", false}, {"our-sort", true, false}}, medians);
    add("cumsum", {{"cpu", false}}, [](const Column& column) {
      return per_value(column, [](auto&&... arguments) { cumsum(arguments...); });
    });
    add("softmax", {{"cpu", false}}, [](const Column& column) {
      return per_value(column, [](auto&&... arguments) { softmax(arguments...); });
    });
  }
}

}  // namespace jagreduce::bench
