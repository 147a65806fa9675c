// Runs tests-explicit/, in the suite of each kernel that a case applies to.
#include <nlohmann/json.hpp>

#include <filesystem>
#include <fstream>
#include <map>
#include <span>

#include "harness/compare.hpp"
#include "harness/memory.hpp"
#include "harness/register.hpp"

namespace jagreduce::testing {
namespace {

using Json = nlohmann::json;

long double real_of(const Json& item) {
  if (item.is_string()) return std::stold(item.get<std::string>());
  if (item.is_number_unsigned()) return static_cast<long double>(item.get<uint64_t>());
  if (item.is_number_integer()) return static_cast<long double>(item.get<int64_t>());
  return item.get<double>();
}

Number number_of(const Json& item, int dtype) {
  if (item.is_array()) return {real_of(item[0]), real_of(item[1])};
  if (item != "highest" && item != "lowest") return real_of(item);
  if (!detail::is_inexact(dtype)) return item == "highest" ? highest(dtype) : lowest(dtype);
  const long double infinity = item == "highest" ? INFINITY : -INFINITY;
  return {infinity, detail::is_complex(dtype) ? infinity : 0};
}

bool holds(int dtype, Number number) {
  if (number.imag() != 0 && !detail::is_complex(dtype)) return false;
  const long double real = number.real();
  if (!std::isfinite(real)) return detail::is_inexact(dtype);
  if (real < lowest(dtype).real() || real > highest(dtype).real()) return false;
  Bytes bytes;
  append(bytes, dtype, number);
  return element(bytes, dtype, 0).real() == real;
}

struct Case {
  std::string name;
  Problem problem;
  Outcome expected{};
  bool fits = true;

  Bytes array(const Json& items, int dtype) {
    Bytes bytes;
    for (const Json& item : items) {
      const Number number = number_of(item.is_object() ? item["value"] : item, dtype);
      fits = fits && holds(dtype, number);
      for (int k = item.is_object() ? item["times"].get<int>() : 1; k > 0 && fits; --k) {
        append(bytes, dtype, number);
      }
    }
    return bytes;
  }
};

void read_index(const Json& with, Problem& problem) {
  if (with.contains("offsets")) {
    with["offsets"].get_to(problem.index);
    problem.lists = std::ssize(problem.index) - 1;
  } else if (with.contains("parents")) {
    problem.index_kind = JAGREDUCE_PARENTS;
    with["parents"].get_to(problem.index);
    with["length"].get_to(problem.lists);
  } else {
    problem.index_kind = JAGREDUCE_STARTS_STOPS;
    with["starts"].get_to(problem.index);
    with["stops"].get_to(problem.stops);
    problem.lists = std::ssize(problem.index);
  }
}

std::optional<Case> read_case(const Json& json, int dtype) {
  const Json& with = json["with"];
  const jagreduce_kernel* kernel = built_in(
      json["op"].get<std::string>().c_str(), dtype, detail::dtype_named(with.value("dtype", "")),
      with.value("nan", "") == "propagate" || with.value("nan", "") == "first"
          ? JAGREDUCE_NAN_PROPAGATE
          : JAGREDUCE_NAN_SKIP);
  if (kernel == nullptr) return std::nullopt;
  Case one{json["name"], {kernel}};
  Problem& problem = one.problem;
  problem.values = one.array(json["values"], dtype);
  read_index(with, problem);
  if (with.contains("where")) problem.where = one.array(with["where"], JAGREDUCE_BOOL);
  for (const jagreduce_slot& slot : std::span(kernel->info.slots, kernel->info.slot_count)) {
    if (!with.contains(slot.name)) continue;
    const Json& given = with[slot.name];
    if (slot.kind == JAGREDUCE_NUMBER && given.is_array()) {
      problem.fractions = given.get<std::vector<double>>();
      continue;
    }
    if (slot.kind != JAGREDUCE_NUMBER) {
      problem.columns[slot.name] = {one.array(given, slot.dtype), slot.dtype};
      continue;
    }
    one.fits = one.fits && holds(slot.dtype, real_of(given));
    problem.numbers[slot.name] = given.is_number_unsigned()
                                     ? jagreduce_scalar{0, given, 0, 0, JAGREDUCE_UINT64}
                                     : jagreduce_scalar{0, 0, given, 0, JAGREDUCE_FLOAT64};
  }
  if (problem.takes(JAGREDUCE_TAKES_PER_LIST))
    problem.broadcast_count = std::ssize(json["expected"]);
  problem.global = with.value("positions", "") == "global";
  problem.wants_other_outputs = json.contains("second");
  problem.wants_masks = json.contains("empty");
  one.expected.out = one.array(json["expected"], kernel->info.result_dtype);
  if (problem.wants_other_outputs)
    one.expected.others[0] = one.array(json["second"], kernel->info.second_dtype);
  if (problem.wants_masks) one.expected.empty = one.array(json["empty"], JAGREDUCE_BOOL);
  return one.fits ? std::optional(one) : std::nullopt;
}

void check_cases(const std::vector<Case>& cases, int device) {
  JAGREDUCE_NEED_DEVICE(device);
  std::vector<Variant> all = variants(device);
  all.push_back({device, nullptr});
  if (device == JAGREDUCE_CPU) all.push_back(kReference);
  for (const auto& [name, problem, expected, fits] : cases) {
    for (const Variant& variant : all) {
      SCOPED_TRACE(name + ", " + variant.text());
      const Outcome got = run(problem, variant);
      const jagreduce_kernel_info& info = problem.kernel->info;
      ASSERT_EQ(got.code, JAGREDUCE_OK) << got.error.message;
      EXPECT_TRUE(same_elements(got.out, expected.out, info.result_dtype, Match::kValue));
      EXPECT_TRUE(
          same_elements(got.others[0], expected.others[0], info.second_dtype, Match::kValue));
      EXPECT_EQ(got.empty, expected.empty);
    }
  }
}

std::string suite_of(const jagreduce_kernel& kernel) {
  std::string suite = kernel.info.name;
  std::replace(suite.begin(), suite.end(), '-', '_');
  return suite;
}

bool register_cases() {
  std::map<std::string, std::vector<Case>> by_suite;
  std::vector<std::string> unusable;
  std::vector<std::string> uncovered;
  std::error_code missing;
  for (const auto& file : std::filesystem::directory_iterator("tests-explicit", missing)) {
    if (file.path().extension() != ".json") continue;
    const Json document = Json::parse(std::ifstream(file.path()));
    for (const Json& json : document["cases"]) {
      for (int dtype = 1; detail::is_computed(dtype); ++dtype) {
        const bool is_own = json["dtype"] == detail::facts(dtype).name;
        if (!is_own && json.value("only_this_dtype", false)) continue;
        if (const auto one = read_case(json, dtype)) {
          by_suite[suite_of(*one->problem.kernel)].push_back(*one);
        } else if (is_own) {
          unusable.push_back(json["name"]);
        }
      }
    }
  }
  add_test("Explicit", "every_case_runs_on_its_own_dtype", [unusable, found = !by_suite.empty()] {
    EXPECT_TRUE(found) << "run the tests from the repository's root";
    EXPECT_EQ(unusable, std::vector<std::string>());
  });
  for (int64_t k = 0; const jagreduce_kernel* kernel = jagreduce_kernel_at(k); ++k) {
    if (!by_suite.contains(suite_of(*kernel))) uncovered.emplace_back(kernel->info.name);
  }
  add_test("Explicit", "every_kernel_has_a_case",
           [uncovered] { EXPECT_EQ(uncovered, std::vector<std::string>()); });
  for (const auto& suite : by_suite) {
    add_test(suite.first, "explicit_cpu", [suite] { check_cases(suite.second, JAGREDUCE_CPU); });
    add_test(suite.first, "explicit_cuda", [suite] { check_cases(suite.second, JAGREDUCE_CUDA); });
  }
  return true;
}

[[maybe_unused]] const bool kRegistered = register_cases();

}  // namespace
}  // namespace jagreduce::testing
