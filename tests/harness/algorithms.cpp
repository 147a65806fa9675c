#include "harness/algorithms.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "harness/compare.hpp"
#include "harness/random.hpp"

namespace jagreduce::testing {
namespace {

using detail::Method;

struct Item {
  int64_t position;  // as the call wants it
  long double number;
  bool is_missing;
};

// NumPy's `linear` method.
double quantile_of(const std::vector<Item>& numbers, double q) {
  const double place = static_cast<double>(numbers.size() - 1) * q;
  const double weight = place - std::floor(place);
  const auto low = static_cast<double>(numbers[static_cast<size_t>(std::floor(place))].number);
  const auto high = static_cast<double>(numbers[static_cast<size_t>(std::ceil(place))].number);
  if (low == high) return low + 0.0;
  if (std::isinf(high - low)) return low * (1 - weight) + high * weight;
  return (weight < 0.5 ? low + (high - low) * weight : high - (high - low) * (1 - weight)) + 0.0;
}

// The same for int64, to the nearest integer. It counts in units of 2^-62.
int64_t rounded_quantile_of(const std::vector<Item>& numbers, double q) {
  const double place = static_cast<double>(numbers.size() - 1) * q;
  const auto low = static_cast<__int128_t>(numbers[static_cast<size_t>(std::floor(place))].number);
  const auto high = static_cast<__int128_t>(numbers[static_cast<size_t>(std::ceil(place))].number);
  const __int128_t one = __int128_t{1} << 62;
  const __int128_t exact =
      low * one + (high - low) * static_cast<__int128_t>(std::ldexp(place - std::floor(place), 62));
  const __int128_t nearest = (exact + one / 2) >> 62;
  return static_cast<int64_t>((exact + one / 2) % one == 0 ? nearest & ~1 : nearest);
}

class Plain {
 public:
  explicit Plain(const Problem& problem)
      : problem_(problem), method_(problem.kernel->method), outcome_(untouched_outcome(problem)) {}

  Outcome run() {
    for (int64_t list = 0; const std::vector<int64_t>& values : members(problem_)) {
      if (method_ == Method::kBroadcast) {
        broadcast(list++, values);
        continue;
      }
      std::vector<Item> items = sorted_items(values);
      if (detail::gives_per_value(method_)) put_order(values, items);
      std::erase_if(items, [](const Item& item) { return item.is_missing; });
      if (method_ == Method::kTopK) put_winners(list, items);
      if (method_ == Method::kQuantile) put_quantiles(list, items);
      if (method_ == Method::kUnique) put_unique_count(list, items);
      ++list;
    }
    return outcome_;
  }

 private:
  [[nodiscard]] bool nan_wins() const { return problem_.kernel->info.nan == JAGREDUCE_NAN_FIRST; }
  [[nodiscard]] bool descends() const {
    return method_ == Method::kTopK ? problem_.number("largest", 1) != 0
                                    : problem_.number("descending", 0) != 0;
  }
  [[nodiscard]] bool excludes(int64_t value) const {
    return problem_.where && (*problem_.where)[value] == 0;
  }

  void put(size_t output, int64_t result, long double number) {
    Bytes& to = output == 0 ? outcome_.out : outcome_.others.at(output - 1);
    Bytes one;
    append(one, problem_.output_dtype(outputs_of(problem_.kernel->info)[output]), number);
    if (!to.empty()) std::ranges::copy(one, to.begin() + result * std::ssize(one));
  }

  void put_masks(int64_t result, bool is_empty, bool is_null) {
    if (!problem_.wants_masks) return;
    outcome_.empty[result] = is_empty ? 1 : 0;
    outcome_.null[result] = is_null ? 1 : 0;
  }

  void broadcast(int64_t list, const std::vector<int64_t>& values) {
    const int64_t size = problem_.value_size() * std::max<int64_t>(problem_.rows.columns, 1);
    const int64_t from = list * std::max<int64_t>(problem_.rows.stride, 1) * problem_.value_size();
    for (const int64_t value : values) {
      for (int64_t k = 0; k < size; ++k)
        outcome_.out[value * size + k] = excludes(value) ? 0 : problem_.values[from + k];
    }
  }

  [[nodiscard]] std::vector<Item> sorted_items(const std::vector<int64_t>& values) const {
    std::vector<Item> items;
    for (const int64_t value : values) {
      const int64_t row = problem_.gather ? (*problem_.gather)[value] : value;
      long double number = row < 0 ? 0 : element(problem_.values, problem_.dtype(), row).real();
      if (problem_.dtype() == JAGREDUCE_BOOL) number = number != 0 ? 1 : 0;
      items.push_back(
          {problem_.global ? value : std::ssize(items), number, row < 0 || excludes(value)});
    }
    const auto group_of = [nan_group = nan_wins() ? -1 : 1](const Item& item) {
      if (item.is_missing) return 2;
      return std::isnan(item.number) ? nan_group : 0;
    };
    std::stable_sort(items.begin(), items.end(),
                     [&, down = descends()](const Item& a, const Item& b) {
                       if (group_of(a) != 0 || group_of(b) != 0) return group_of(a) < group_of(b);
                       return down ? a.number > b.number : a.number < b.number;
                     });
    return items;
  }

  void put_order(const std::vector<int64_t>& values, const std::vector<Item>& items) {
    for (size_t k = 0; k < items.size(); ++k) {
      put(0, values[k], method_ == Method::kSort ? items[k].number : items[k].position);
      put_masks(values[k], items[k].is_missing, items[k].is_missing);
    }
  }

  void put_winners(int64_t list, const std::vector<Item>& items) {
    const int dtype = problem_.kernel->info.values_dtype;
    long double loser = (descends() ? lowest(dtype) : highest(dtype)).real();
    if (detail::is_inexact(dtype)) loser *= INFINITY;
    const int64_t k = problem_.results_per_list();
    for (int64_t j = 0; j < k; ++j) {
      const bool wins = j < std::ssize(items) && !std::isnan(items[j].number);
      put(0, list * k + j, wins ? items[j].position : -1);
      put(1, list * k + j, wins ? items[j].number : loser);
      put_masks(list * k + j, !wins, !wins);
    }
  }

  void put_quantiles(int64_t list, std::vector<Item> items) {
    const bool is_empty = items.empty();
    const auto nans =
        std::erase_if(items, [](const Item& item) { return std::isnan(item.number); });
    const auto fractions = problem_.fractions.value_or(std::vector{problem_.number("q", 0.5)});
    for (int64_t result = list * std::ssize(fractions); const double q : fractions) {
      if (problem_.kernel->info.result_dtype == JAGREDUCE_INT64) {
        put(0, result,
            items.empty() ? std::bit_cast<int64_t>(double{NAN}) : rounded_quantile_of(items, q));
      } else {
        put(0, result, items.empty() || (nans > 0 && nan_wins()) ? NAN : quantile_of(items, q));
      }
      put_masks(result++, is_empty, is_empty);
    }
  }

  void put_unique_count(int64_t list, std::vector<Item> items) {
    const auto end = std::unique(items.begin(), items.end(), [](const Item& a, const Item& b) {
      return a.number == b.number || (std::isnan(a.number) && std::isnan(b.number));
    });
    put(0, list, end - items.begin());
    put_masks(list, items.empty(), false);
  }

  const Problem& problem_;
  Method method_;
  Outcome outcome_;
};

}  // namespace

Outcome run_plain_algorithm(const Problem& problem) { return Plain(problem).run(); }

}  // namespace jagreduce::testing
