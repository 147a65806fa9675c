#include "columns/logical_types.hpp"

#include <charconv>

namespace jagreduce::detail::columns {
namespace {

// Each kind supports the functions of the kinds before it, plus its entry of kFurtherFunctions.
enum class Kind { kDate, kTime, kTimestamp, kDuration, kDecimal };

constexpr std::array kKindNames{"dates", "times", "timestamps", "durations", "decimals"};
constexpr std::array<std::string_view, 5> kFurtherFunctions{
    "min, max, minmax, argmin, argmax, count, cummin, cummax, sort, argsort, top_k, n_unique, ", "",
    "mean, median, quantile, ", "sum, cumsum, std, any, all, count_nonzero, ", "var, "};

// Exact sums add up each 32-bit limb in 64 bits. With more values than this, that could overflow.
constexpr int64_t kMostValuesSummed = int64_t{1} << 32;
constexpr int kMostDigits = 38;

Kind kind_of(std::string_view format) {
  constexpr std::array<std::string_view, 5> kPrefixes{"td", "tt", "ts", "tD", "d:"};
  const auto* found = std::ranges::find(kPrefixes, format.substr(0, 2));
  if (found == kPrefixes.end())
    wrong_type("values has the format " + std::string(format) +
               ", which is no time or decimal of Arrow's");
  return static_cast<Kind>(found - kPrefixes.begin());
}

template <class T>
T power_of_ten(int exponent) {
  T power = 1;
  for (int k = 0; k < exponent; ++k) power *= 10;
  return power;
}

class LogicalTypeCall {
 public:
  LogicalTypeCall(Space& space, const Options& options, const Operands& operands,
                  const Operand& input)
      : space_(space),
        options_(options),
        operands_(operands),
        leaf_(*input.leaf),
        kind_(kind_of(leaf_.format)),
        name_(options.function.name()),
        stored_{const_cast<void*>(input.values.data), static_cast<int32_t>(bytes_per_value(leaf_))},
        count_(input.values.length / greater<int64_t>(leaf_.size, 1)) {
    std::string allowed;
    for (int k = 0; k <= static_cast<int>(kind_); ++k) allowed += kFurtherFunctions[k];
    if (operands.inputs.size() > 1 || !options.function.is_built_in())
      wrong_type(std::string(input.name) + " holds " + plural() + ", but " + std::string(name_) +
                 " takes only numbers");
    if ((" " + allowed).find(" " + std::string(name_) + ",") == std::string::npos)
      wrong_type(std::string(input.name) + " holds " + plural() + ", for which there are only " +
                 allowed + "and not " + std::string(name_));
    if (options.number("initial") != nullptr || options.dtype != JAGREDUCE_NONE ||
        !options.out.empty())
      wrong_type("initial=, dtype= and out= do not apply to " + plural());
    if (kind_ != Kind::kDecimal) return;
    const std::string_view scale =
        std::string_view(leaf_.format).substr(std::string_view(leaf_.format).find(',') + 1);
    std::from_chars(scale.begin(), scale.end(), scale_);
  }

  Reduced run() {
    const bool is_narrow = stored_.bytes <= 8 || narrow_to(8);
    if (!is_narrow && !narrow_to(16))
      overflow("a decimal does not fit 128 bits; cast the column to float64");
    if (is_one_of({"sum", "cumsum"}) || (name_ == "mean" && kind_ != Kind::kDecimal))
      return by_limbs();
    if (kind_ == Kind::kDecimal && is_one_of({"mean", "std", "var", "median", "quantile"}))
      return unscaled(is_narrow ? as_integers() : as_floats());
    if (is_one_of({"count", "any", "all", "count_nonzero"}))
      return call(options_, is_narrow ? as_integers() : as_floats());
    if (!is_narrow && is_one_of({"min", "max", "minmax"})) return by_halves();
    if (!is_narrow)
      overflow("a decimal does not fit 64 bits, as " + std::string(name_) +
               " needs; cast the column to float64");
    if (is_one_of({"median", "quantile"}))
      options_.function = function_named(nullptr, "rounded_quantile");
    Reduced reduced = call(options_, as_integers());
    for (Output& output : reduced.outputs) {
      if (!output.has_positions && name_ != "n_unique") restore(output);
    }
    return reduced;
  }

 private:
  [[nodiscard]] std::string plural() const { return kKindNames[static_cast<int>(kind_)]; }
  [[nodiscard]] bool is_one_of(std::initializer_list<std::string_view> names) const {
    return std::ranges::count(names, name_) > 0;
  }

  Reduced call(const Options& options, const Buffer& values) {
    operands_.inputs[0].values = values;
    return call_kernel(space_, options, operands_);
  }

  // Whether any stored value whose byte in `marks` is set is both present and in a list.
  bool any_takes_part(const uint8_t* marks) {
    const Buffer found =
        call(options_.of_helper("any"), {marks, count_, JAGREDUCE_BOOL}).outputs[0].values;
    const Mask has_none{static_cast<const uint8_t*>(found.data), 0, JAGREDUCE_MASK_MARKS_NULLS};
    const Flag some = space_.new_flag();
    space_.each(found.length, FindMissing{has_none, {}, {}, some});
    return space_.lowest(some) >= 0;
  }

  // Converts the stored integers to `bytes` bytes each. Returns false, and changes nothing, if a
  // value that is present and in a list does not fit.
  bool narrow_to(int bytes) {
    if (stored_.bytes == bytes) return true;
    const WideIntegers narrow{space_.take<char>(count_ * bytes), bytes};
    const Flag too_large = space_.new_flag();
    auto* marks = space_.take<uint8_t>(count_);
    space_.each(count_, Resize{stored_, too_large, marks, narrow});
    if (space_.lowest(too_large) >= 0 && any_takes_part(marks)) return false;
    stored_ = narrow;
    return true;
  }

  [[nodiscard]] Buffer as_integers() const {
    return {stored_.data, count_, stored_.bytes == 4 ? JAGREDUCE_INT32 : JAGREDUCE_INT64};
  }

  Buffer as_floats() {
    auto* floats = space_.take<double>(count_);
    space_.each(count_, ToFloat64{stored_, floats});
    return {floats, count_, JAGREDUCE_FLOAT64};
  }

  // Replaces an output's buffer by a new one for `count` values of this format, and returns it.
  WideIntegers remake(Output& output, int64_t count, const char* format, int bytes) {
    const int words = greater(bytes / 8, 1);
    const jagreduce_output room =
        space_.take_result(bytes == 4 ? JAGREDUCE_INT32 : JAGREDUCE_INT64, count * words);
    output = {output.name, as_input(room), false, format, words > 1 ? words : 0};
    return {room.data, bytes};
  }

  // Converts an output back to the time or decimal type of the input.
  void restore(Output& output) {
    const Buffer made = output.values;
    const int bytes = static_cast<int>(bytes_per_value(leaf_));
    output.format = leaf_.format;
    if (made.dtype == JAGREDUCE_FLOAT64) {
      space_.each(made.length,
                  Round{static_cast<const double*>(made.data),
                        static_cast<int64_t*>(remake(output, made.length, leaf_.format, 8).data)});
    } else if (bytes != facts(made.dtype).size) {
      const WideIntegers from{const_cast<void*>(made.data), facts(made.dtype).size};
      space_.each(made.length, Resize{from, space_.new_flag(), nullptr,
                                      remake(output, made.length, leaf_.format, bytes)});
    }
  }

  Reduced unscaled(const Buffer& values) {
    Reduced reduced = call(options_, values);
    const int digits = scale_ * (name_ == "var" ? 2 : 1);
    double divisor = 1;  // Parsing the power of ten from text rounds it only once.
    const std::string text = "1e" + std::to_string(digits);
    std::from_chars(text.data(), text.data() + text.size(), divisor);
    space_.each(
        reduced.elements,
        Divide{static_cast<double*>(const_cast<void*>(reduced.outputs[0].values.data)), divisor});
    return reduced;
  }

  // Computes an exact sum, or a mean that is rounded only once, by summing each 32-bit limb of the
  // values separately.
  Reduced by_limbs() {
    if (operands_.count > kMostValuesSummed)
      overflow("one call sums at most 2^32 " + plural() + "; cut the column into parts");
    const int limbs = stored_.bytes / 4;
    auto* cut = space_.take<uint32_t>(count_ * limbs);
    space_.each(count_, CutIntoLimbs{stored_, count_, cut});
    const bool is_mean = name_ == "mean";
    const Options summing = is_mean ? options_.of_helper("sum") : options_;
    JoinLimbs join{{}, limbs, nullptr, INT64_MAX, space_.new_flag(), {}};
    Reduced reduced;
    for (int k = 0; k < limbs; ++k) {
      reduced = call(
          summing, {cut + k * count_, count_, k + 1 < limbs ? JAGREDUCE_UINT32 : JAGREDUCE_INT32});
      join.sums[k] = static_cast<const int64_t*>(reduced.outputs[0].values.data);
    }
    if (is_mean) {
      Options counting = options_;
      counting.function = function_named(nullptr, "count");
      if (counting.nulls == JAGREDUCE_NULLS) counting.nulls = JAGREDUCE_NULL_IF_EMPTY;
      reduced = call(counting, as_integers());
      join.counts = static_cast<const int64_t*>(reduced.outputs[0].values.data);
    }
    if (kind_ == Kind::kDecimal) {
      // A scale above 38 digits needs a 256-bit decimal.
      const bool is_tiny = scale_ > kMostDigits;
      const std::string format =
          (is_tiny ? "d:76," : "d:38,") + std::to_string(scale_) + (is_tiny ? ",256" : "");
      join.largest = power_of_ten<Int128>(kMostDigits) - 1;
      join.to =
          remake(reduced.outputs[0], reduced.elements, space_.keep(format), is_tiny ? 32 : 16);
    } else {
      join.to = remake(reduced.outputs[0], reduced.elements, leaf_.format, 8);
    }
    space_.each(reduced.elements, join);
    if (!is_mean && space_.lowest(join.too_large) >= 0)
      overflow("a sum of " + plural() + " does not fit " +
               (kind_ == Kind::kDecimal ? "38 digits" : "64 bits") + "; cast them to float64");
    return reduced;
  }

  Reduced by_halves() {
    auto* high = space_.take<int64_t>(count_);
    auto* low = space_.take<int64_t>(count_);
    space_.each(count_, CutInHalves{stored_, high, low});
    options_.function = function_named(nullptr, "wide_minmax");
    operands_.inputs.push_back({"low", int64_buffer(low, count_), {}, &leaf_});
    Reduced reduced = call(options_, int64_buffer(high, count_));
    const auto halves = reduced.outputs;
    reduced.outputs.clear();
    for (int k = name_ == "max" ? 2 : 0; k < (name_ == "min" ? 2 : 4); k += 2) {
      Output output = halves[k];
      const WideIntegers to =
          remake(output, reduced.elements, leaf_.format, static_cast<int>(bytes_per_value(leaf_)));
      space_.each(reduced.elements,
                  JoinHalves{static_cast<const int64_t*>(halves[k].values.data),
                             static_cast<const int64_t*>(halves[k + 1].values.data), to});
      reduced.outputs.push_back(output);
    }
    return reduced;
  }

  Space& space_;
  Options options_;
  Operands operands_;
  const Column& leaf_;
  Kind kind_;
  std::string_view name_;
  WideIntegers stored_;
  int64_t count_;  // the number of stored values
  int scale_ = 0;  // a decimal's digits after the point
};

}  // namespace

Reduced compute(Space& space, const Options& options, const Operands& operands) {
  for (const Operand& input : operands.inputs) {
    if (has_logical_type(*input.leaf))
      return LogicalTypeCall(space, options, operands, input).run();
  }
  return call_kernel(space, options, operands);
}

Reduced broadcast(Space& space, const Options& options, Operands operands, const Mask& present) {
  Operand& input = operands.inputs[0];
  const Column& leaf = *input.leaf;
  if (leaf.size > 1) {  // the kernel copies the words of a decimal as a row
    input.rows = {leaf.size, 0};
    operands.row.push_back(leaf.size);
  }
  Options copying = options;
  copying.nulls = JAGREDUCE_IDENTITIES;
  Reduced reduced = call_kernel(space, copying, operands);
  reduced.outputs[0].format = leaf.format;
  reduced.outputs[0].size = leaf.size;
  if (leaf.size > 1) {
    reduced.row.clear();
    reduced.elements = reduced.count;
  }
  if (options.nulls != JAGREDUCE_NULLS) {
    refuse_missing(space, {present, {}, {}, {}}, operands.lists, [](int64_t i) {
      return "values[" + std::to_string(i) + "] is null; fill or drop the nulls";
    });
    return reduced;
  }
  Mask rows = operands.where;
  if (present.exists()) {
    input.values = {bytes_of(space, present, operands.lists), operands.lists, JAGREDUCE_BOOL};
    input.rows = {};
    operands.row.clear();
    const Buffer marks = call_kernel(space, copying, operands).outputs[0].values;
    rows = {marks.length > 0 ? static_cast<const uint8_t*>(marks.data) : kMaskOfNothing};
  }
  keep_rows(space, rows, reduced);
  return reduced;
}

}  // namespace jagreduce::detail::columns
