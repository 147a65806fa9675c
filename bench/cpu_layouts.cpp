// The CPU benchmark of selections, masks, rows and reductions across lists, on one thread.
#include "cpu_case.hpp"

namespace jagreduce::bench {
namespace {

// Half of the lists, and for comparison a copy of those end to end.
struct Chosen : Flat {
  vector<int64_t> starts, stops, packed_offsets{0};
  vector<float> packed;

  Chosen(Shape shape, int64_t work) : Flat(shape, work) {
    for (int64_t list = 0; list < lists->count(); ++list) {
      if (!is_chosen(list, lists->count())) continue;
      starts.push_back(lists->offsets[list]);
      stops.push_back(lists->offsets[list + 1]);
      packed.insert(packed.end(), values.begin() + starts.back(), values.begin() + stops.back());
      packed_offsets.push_back(std::ssize(packed));
    }
    out.resize(starts.size());
  }
};

void add_chosen(const std::string& name, Shape shape, int64_t work) {
  add_case<Chosen>(
      name, {"jagreduce", "by-offsets"}, [=] { return Chosen(shape, work); },
      [](Chosen& c) {
        offsets_loop<Sum<float>>(c.packed.data(), c.packed_offsets.data(), std::ssize(c.out),
                                 c.out.data());
      },
      [](Chosen& c) { sum(c.values, starts_stops(c.starts, c.stops), c.out, {.threads = 1}); },
      [](Chosen& c) { sum(c.packed, offsets(c.packed_offsets), c.out, {.threads = 1}); });
}

template <class Op>
struct Masked : Flat {
  vector<uint8_t> bytes = vector<uint8_t>(values.size());
  vector<uint8_t> bits = vector<uint8_t>(values.size() / 8 + 1);
  vector<typename Op::Result> out = vector<typename Op::Result>(lists->count());

  Masked(Shape shape, int64_t work) : Flat(shape, work) {
    for (size_t i = 0; i < bytes.size(); ++i) {
      bytes[i] = is_chosen(static_cast<int64_t>(i), 0) ? 1 : 0;
      bits[i / 8] |= bytes[i] << i % 8;
    }
  }

  void plain() {
    for (int64_t list = 0; list < lists->count(); ++list) {
      auto acc = Op::identity();
      for (int64_t i = lists->offsets[list]; i < lists->offsets[list + 1]; ++i)
        acc = bytes[i] != 0 ? Op::step(acc, values[i], i) : acc;
      out[list] = Op::finish(acc);
    }
  }
};

template <class Op>
void add_masked(const std::string& prefix, Shape shape, int64_t work) {
  using Input = Masked<Op>;
  for (const bool is_bitmap : {false, true}) {
    add_case<Input>(
        prefix + kernel_name<Op>() + (is_bitmap ? "/where-bits" : "/where-bytes"),
        {"jagreduce", "~unmasked"}, [=] { return Input(shape, work); }, [](Input& c) { c.plain(); },
        [=](Input& c) {
          Op::ours(c.values, c.index(), c.out,
                   {.where = is_bitmap ? bitmap(c.bits) : Where(c.bytes), .threads = 1});
        },
        [](Input& c) { Op::ours(c.values, c.index(), c.out, {.threads = 1}); });
  }
}

template <class T>
struct Matrix {
  std::shared_ptr<Lists> lists;
  int64_t columns;
  vector<T> values = vector<T>(lists->parents.size() * columns);
  vector<T> out = vector<T>(lists->count() * columns);

  Matrix(Shape shape, int64_t work, int64_t width)
      : lists(lists_of(shape, work / width)), columns(width) {
    for (size_t i = 0; i < values.size(); ++i)
      values[i] = narrowed<T>(value_at<float>(static_cast<int64_t>(i)));
  }
};

template <class T>
__attribute__((noinline)) void rows_loop(const T* values, const int64_t* offsets, int64_t lists,
                                         int64_t columns, T* __restrict out) {
  vector<float> totals(columns);
  for (int64_t list = 0; list < lists; ++list) {
    std::ranges::fill(totals, 0.0F);
    for (int64_t i = offsets[list]; i < offsets[list + 1]; ++i) {
      for (int64_t c = 0; c < columns; ++c) totals[c] += widened(values[i * columns + c]);
    }
    for (int64_t c = 0; c < columns; ++c) out[list * columns + c] = narrowed<T>(totals[c]);
  }
}

template <class T>
void add_rows(Shape shape, int64_t work, int64_t columns) {
  using Input = Matrix<T>;
  const auto plain = [](Input& c) {
    rows_loop(c.values.data(), c.lists->offsets.data(), c.lists->count(), c.columns, c.out.data());
  };
  add_case<Input>(
      "cpu-layouts/" + name_of(shape) + "/sum/" + dtype_name<T>() + "/rows-" +
          std::to_string(columns),
      {"jagreduce", "plain-loop"}, [=] { return Input(shape, work, columns); }, plain,
      [](Input& c) {
        sum(rows(c.values, c.columns), offsets(c.lists->offsets), c.out, {.threads = 1});
      },
      plain);
}

__attribute__((noinline)) void across_loop(const float* values, const int64_t* offsets,
                                           int64_t lists, vector<float>& out) {
  out.clear();
  for (int64_t list = 0; list < lists; ++list) {
    const int64_t length = offsets[list + 1] - offsets[list];
    if (length > std::ssize(out)) out.resize(length);
    for (int64_t j = 0; j < length; ++j) out[j] += values[offsets[list] + j];
  }
}

void add_across(const std::string& name, Shape shape, int64_t work) {
  const auto plain = [](Flat& c) {
    across_loop(c.values.data(), c.lists->offsets.data(), c.lists->count(), c.out);
  };
  const auto ours = [](Flat& c) {
    Across across;
    sum(c.values, c.index(), c.out, {.threads = 1, .across = &across});
  };
  add_case<Flat>(
      name, {"jagreduce", "plain-loop"}, [=] { return Flat(shape, work); }, plain, ours, plain);
}

void add_any_order(const std::string& name, Shape shape, int64_t work) {
  const auto plain = [](Flat& c) {
    parents_loop<Sum<float>>(c.values.data(), c.lists->index("unordered").data(),
                             std::ssize(c.values), c.lists->count(), c.out.data());
  };
  const auto ours = [](Flat& c) {
    sum(c.values, parents(c.lists->index("unordered"), c.lists->count()), c.out,
        {.threads = 1, .same_bits = false});
  };
  add_case<Flat>(
      name, {"jagreduce", "plain-loop"}, [=] { return Flat(shape, work); }, plain, ours, plain);
}

void add_product(int64_t work) {
  const auto plain = [](Flat& c) {
    offsets_loop<Product>(c.values.data(), c.lists->offsets.data(), c.lists->count(), c.out.data());
  };
  add_case<Flat>(
      "cpu-layouts/short/prod/float32/offsets", {"jagreduce", "plain-loop"},
      [=] { return Flat(Shape::kShort, work, factor_at); }, plain,
      [](Flat& c) { prod(c.values, c.index(), c.out, {.threads = 1}); }, plain);
}

}  // namespace

void add_layouts() {
  const int64_t work = scaled(int64_t{1} << 26);
  for (size_t k = 0; k < kShapeNames.size(); ++k) {
    const auto shape = static_cast<Shape>(k);
    const std::string prefix = "cpu-layouts/" + name_of(shape) + "/";
    add_chosen(prefix + "sum/float32/chosen", shape, work);
    add_masked<Sum<float>>(prefix, shape, work);
    add_masked<Min<float>>(prefix, shape, work);
    add_masked<ArgMax<float>>(prefix, shape, work);
    add_any_order(prefix + "sum/float32/any-order", shape, work);
    if (shape == Shape::kShort || shape == Shape::kFixed)
      add_across(prefix + "sum/float32/across", shape, work);
  }
  add_product(work);
  for (const Shape shape : kRowShapes) {
    for (const int64_t columns : kRowWidths) {
      add_rows<float>(shape, work, columns);
      add_rows<Bfloat16>(shape, work, columns);
    }
  }
}

}  // namespace jagreduce::bench
