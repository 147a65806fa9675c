#include "harness/random.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <span>
#include <utility>

#include "engine/half.hpp"
#include "harness/compare.hpp"

namespace jagreduce::testing {
namespace {

using detail::facts, detail::is_inexact;

// One value of a real type, in the low bytes.
uint64_t bits_of(double number, int dtype) {
  return dtype == JAGREDUCE_FLOAT32 ? std::bit_cast<uint32_t>(static_cast<float>(number))
                                    : std::bit_cast<uint64_t>(number);
}

uint64_t special(Random& random, int dtype) {
  if (!is_inexact(dtype)) {
    const std::array<uint64_t, 5> choices{0, 1, UINT64_MAX, detail::integer_max(dtype),
                                          static_cast<uint64_t>(detail::integer_min(dtype))};
    return choices[random() % choices.size()];
  }
  const auto largest = static_cast<double>(highest(dtype).real());
  const double subnormal = dtype == JAGREDUCE_FLOAT32 ? 1e-42 : 1e-320;
  const std::array<double, 6> choices{0, 1, largest, subnormal, INFINITY, NAN};
  return bits_of(choices[random() % choices.size()] * (random() % 2 == 0 ? 1 : -1), dtype);
}

uint64_t plain(Random& random, int dtype, bool gentle) {
  const uint64_t bits = random();
  // Any nonzero byte is true.
  if (dtype == JAGREDUCE_BOOL) return gentle || (bits & 256) != 0 ? bits | 16 : 0;
  if (!is_inexact(dtype)) return gentle ? bits | 1 : bits;
  const double unit = static_cast<double>(static_cast<int64_t>(bits)) * 0x1p-63;
  return bits_of(
      gentle ? std::copysign(1 + unit / 64, (bits & 1) != 0 ? 1 : -1) : unit * (1 << bits % 4),
      dtype);
}

jagreduce_scalar small_number(Random& random, int dtype) {
  const int64_t least =
      dtype == JAGREDUCE_BOOL || facts(dtype).family == detail::Family::kUnsigned ? 0 : -3;
  const int64_t most = dtype == JAGREDUCE_BOOL ? 1 : 5;
  return {least + up_to(random, most - least), 0, 0, 0, JAGREDUCE_INT64};
}

void choose_number(Random& random, const jagreduce_slot& slot, Problem& problem) {
  const auto fraction = [&] { return static_cast<double>(up_to(random, 20)) / 20; };
  if ((slot.flags & JAGREDUCE_COUNTS_RESULTS) != 0) {
    const int64_t most = problem.lists < 100 && random() % 2 == 0 ? 400 : 5;
    problem.numbers[slot.name] = {up_to(random, most), 0, 0, 0, JAGREDUCE_INT64};
  } else if ((slot.flags & JAGREDUCE_MAY_BE_SEVERAL) == 0) {
    problem.numbers[slot.name] = small_number(random, slot.dtype);
  } else if (random() % 2 == 0) {
    problem.fractions.reset();
    problem.numbers[slot.name] = {0, 0, fraction(), 0, JAGREDUCE_FLOAT64};
  } else {
    problem.numbers.erase(slot.name);
    std::ranges::generate(problem.fractions.emplace(1 + up_to(random, 6)), fraction);
  }
}

// Results per value take only lists that lie end to end.
IndexForm form_for(const jagreduce_kernel& kernel, IndexForm form) {
  if (!detail::gives_per_value(kernel.method)) return form;
  if (form.kind == JAGREDUCE_STARTS_STOPS) form.kind = JAGREDUCE_OFFSETS;
  return form;
}

void lay_out_starts_stops(Random& random, const Lengths& lengths, int64_t count, Problem& problem) {
  for (const int64_t length : lengths) {
    // An empty list may be anywhere, outside the values too.
    const int64_t start = up_to(random, length == 0 ? 2 * count + 5 : count - length);
    problem.index.push_back(start);
    problem.stops.push_back(start + length);
  }
}

}  // namespace

uint64_t seed() {
  const char* text = std::getenv("JAGREDUCE_SEED");
  return text != nullptr ? std::stoull(text) : 1;
}

bool brief() { return std::getenv("JAGREDUCE_BRIEF") != nullptr; }

int64_t up_to(Random& random, int64_t most) { return static_cast<int64_t>(random() % (most + 1)); }

Bytes random_values(Random& random, int dtype, int64_t count, Flavour flavour) {
  if (detail::is_half(dtype)) {
    Bytes halves;
    for (const float number :
         items_of<float>(random_values(random, JAGREDUCE_FLOAT32, count, flavour))) {
      const uint16_t bits = detail::to_half(number, dtype);
      halves.insert(halves.end(), {static_cast<uint8_t>(bits), static_cast<uint8_t>(bits >> 8)});
    }
    return halves;
  }
  const int part = detail::part_dtype(dtype);
  const int size = facts(part).size;
  Bytes values(count * facts(dtype).size);
  uint64_t common = special(random, part);
  for (size_t at = 0; at < values.size(); at += size) {
    uint64_t bits = plain(random, part, flavour == Flavour::kGentle);
    if (flavour == Flavour::kSpiky && random() % 12 == 0) bits = special(random, part);
    if (flavour == Flavour::kTied) {
      if (random() % 700 == 0) common = special(random, part);
      if (random() % 150 != 0) bits = common;
    }
    std::memcpy(&values[at], &bits, size);
  }
  return values;
}

std::string IndexForm::text() const {
  constexpr std::array kKinds{"offsets", "parents", "ascending parents", "starts and stops",
                              "lengths"};
  return std::string(shuffled ? "shuffled " : "") + facts(dtype).name + " " + kKinds.at(kind);
}

Problem random_problem(Random& random, const jagreduce_kernel* kernel, const Lengths& lengths,
                       const IndexForm& wanted, Flavour flavour) {
  const IndexForm form = form_for(*kernel, wanted);
  Problem problem{kernel};
  problem.index_kind = form.kind;
  problem.index_dtype = form.dtype;
  problem.lists = std::ssize(lengths);
  int64_t count = std::accumulate(lengths.begin(), lengths.end(), int64_t{0});
  if (form.kind == JAGREDUCE_OFFSETS) {
    const bool padded = random() % 2 == 0;
    problem.index.push_back(padded ? up_to(random, 50) : 0);
    for (const int64_t length : lengths) problem.index.push_back(problem.index.back() + length);
    count = problem.index.back() + (padded ? up_to(random, 50) : 0);
  } else if (form.kind == JAGREDUCE_LENGTHS) {
    problem.index = lengths;
    count += up_to(random, 1) * 9;
  } else if (form.kind == JAGREDUCE_STARTS_STOPS) {
    // Fewer values than the lists hold between them, where the longest allows it.
    for (const int64_t length : lengths) count = std::max(count - length / 2, length);
    count =
        std::max(count, lengths.empty() ? 0 : *std::max_element(lengths.begin(), lengths.end()));
    lay_out_starts_stops(random, lengths, count, problem);
  } else {
    for (int64_t list = 0; list < problem.lists; ++list) {
      problem.index.insert(problem.index.end(), lengths[list], list);
    }
    if (form.shuffled) std::shuffle(problem.index.begin(), problem.index.end(), random);
  }
  if (problem.takes(JAGREDUCE_TAKES_PER_LIST))
    problem.broadcast_count = std::exchange(count, problem.lists);
  problem.values = random_values(random, kernel->info.values_dtype, count, flavour);
  const auto inputs = inputs_of(kernel->info);
  for (const jagreduce_slot& slot : inputs.subspan(1)) {
    problem.columns[slot.name] = {random_values(random, slot.dtype, count, flavour), slot.dtype};
  }
  for (const jagreduce_slot& slot : parameters_of(kernel->info)) {
    if (slot.kind == JAGREDUCE_PER_LIST) {
      problem.columns[slot.name] = {
          random_values(random, slot.dtype, problem.lists, Flavour::kOrdinary), slot.dtype};
    } else if ((slot.flags & JAGREDUCE_OPTIONAL) == 0) {
      choose_number(random, slot, problem);
    }
  }
  // Global positions are the ones that unordered parents have a path of their own for.
  problem.global = problem.takes(JAGREDUCE_GIVES_POSITIONS) && form.shuffled && random() % 4 != 0;
  return problem;
}

void add_options(Random& random, Problem& problem) {
  problem.skew = static_cast<int>(up_to(random, 17));
  const detail::Method method = problem.kernel->method;
  problem.wants_masks =
      random() % 3 != 0 && method != detail::Method::kEach && method != detail::Method::kBroadcast;
  problem.clears_outside = detail::gives_per_value(method) && random() % 2 == 0;
  problem.wants_other_outputs = true;
  problem.global = problem.takes(JAGREDUCE_GIVES_POSITIONS) && random() % 2 == 0;
  for (const jagreduce_slot& slot : parameters_of(problem.kernel->info)) {
    if (slot.kind == JAGREDUCE_NUMBER && random() % 3 != 0) choose_number(random, slot, problem);
  }
  const auto inputs = inputs_of(problem.kernel->info);
  if (inputs.size() == 1 || random() % 2 == 0) return;

  // One of several inputs is stored in a narrower type.
  const int64_t count = problem.value_count();
  const jagreduce_slot& slot = inputs[random() % inputs.size()];
  if (detail::has_own_type(slot)) return;
  int dtype = JAGREDUCE_NONE;
  while (!detail::casts_safely(dtype, slot.dtype))
    dtype = static_cast<int>(up_to(random, JAGREDUCE_COMPLEX128));
  Bytes bytes = random_values(random, dtype, count, Flavour::kOrdinary);
  if (&slot == inputs.data()) {
    problem.values = std::move(bytes);
    problem.values_dtype = dtype;
  } else {
    problem.columns[slot.name] = {std::move(bytes), dtype};
  }
}

void add_mask(Random& random, Problem& problem) {
  Bytes& where = problem.where.emplace(problem.value_count());
  uint64_t sixteenths_present = 8;
  for (uint8_t& byte : where) {
    if (random() % 900 == 0) sixteenths_present = random() % 3 * 8;
    const uint64_t bits = random();
    byte = bits % 16 < sixteenths_present ? 1 << (bits >> 8) % 8 : 0;
  }
  // Some of the values that are now excluded get a parent that names no list.
  const bool strays = problem.index_kind == JAGREDUCE_PARENTS && random() % 2 == 0;
  // By unordered parents, a value that is in no list always gets zero.
  if (problem.index_kind == JAGREDUCE_PARENTS && problem.takes(JAGREDUCE_GIVES_PER_VALUE))
    problem.clears_outside = true;
  for (size_t i = 0; strays && i < where.size(); ++i) {
    const std::array<int64_t, 4> outside{-1, problem.lists, INT32_MIN, INT32_MAX};
    if (where[i] == 0 && random() % 3 == 0) problem.index[i] = outside[random() % outside.size()];
  }
  problem.bit_offset = random() % 2 == 0 ? -1 : static_cast<int>(up_to(random, 20));
}

std::vector<std::vector<int64_t>> members(const Problem& problem) {
  std::vector<std::vector<int64_t>> lists(problem.lists);
  const auto& index = problem.index;
  const int kind = problem.index_kind;
  if (kind == JAGREDUCE_PARENTS || kind == JAGREDUCE_ASCENDING_PARENTS) {
    for (int64_t i = 0; i < std::ssize(index); ++i) {
      if (index[i] >= 0 && index[i] < problem.lists) lists[index[i]].push_back(i);
    }
    return lists;
  }
  for (int64_t list = 0, stop = 0; list < problem.lists; ++list) {
    const int64_t start = kind == JAGREDUCE_LENGTHS ? stop : index[list];
    stop = kind == JAGREDUCE_LENGTHS
               ? start + index[list]
               : (kind == JAGREDUCE_OFFSETS ? index[list + 1] : problem.stops[list]);
    lists[list].resize(stop - start);
    std::iota(lists[list].begin(), lists[list].end(), start);
  }
  return lists;
}

Lengths poisson_lengths(Random& random, int64_t lists, double mean) {
  std::poisson_distribution<int64_t> length(mean);
  Lengths lengths(lists);
  for (int64_t& one : lengths) one = length(random);
  return lengths;
}

}  // namespace jagreduce::testing
