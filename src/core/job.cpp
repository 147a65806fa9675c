#include "core/job.hpp"

#include <cmath>

#include "common/scalar.hpp"
#include "core/failure.hpp"

namespace jagreduce::detail {
namespace {

constexpr int64_t kAnyLength = -1;

struct Expected {
  const char* name;
  int dtype;
  int64_t length;
  const char* because;  // where the length comes from
};

[[noreturn]] __attribute__((cold)) void explain(const jagreduce_input& buffer,
                                                const Expected& expected) {
  const std::string name = expected.name;
  if (buffer.dtype != expected.dtype) {
    bad_argument(name + " has dtype " + facts(buffer.dtype).name + ", but this call needs " +
                 facts(expected.dtype).name);
  }
  if (buffer.length < 0 || buffer.length > kLargestCount) {
    bad_argument(name + " has the impossible length " + std::to_string(buffer.length));
  }
  if (expected.length != kAnyLength && buffer.length != expected.length) {
    bad_argument(name + " has length " + std::to_string(buffer.length) + ", but needs " +
                 std::to_string(expected.length) + ", " + expected.because);
  }
  bad_argument(name + (buffer.data == nullptr ? " is a null pointer"
                                              : " is not aligned for its element type"));
}

JAGREDUCE_INLINE Region checked(const jagreduce_input& buffer, const Expected& expected,
                                bool is_read = true) {
  const auto misalignment = reinterpret_cast<uintptr_t>(buffer.data) &
                            static_cast<uintptr_t>(facts(part_dtype(expected.dtype)).size - 1);
  const int64_t used = is_read ? buffer.length : 0;
  if (buffer.dtype != expected.dtype || buffer.length < 0 || buffer.length > kLargestCount ||
      (expected.length != kAnyLength && buffer.length != expected.length) ||
      (used > 0 && (buffer.data == nullptr || misalignment != 0))) {
    explain(buffer, expected);
  }
  return {expected.name, buffer.data, used * facts(expected.dtype).size};
}

JAGREDUCE_INLINE Region checked(const jagreduce_output& buffer, const char* name, int dtype,
                                int64_t lists) {
  return checked({buffer.data, buffer.length, buffer.dtype}, {name, dtype, lists, "one per list"});
}

int byte_dtype(int given) { return facts(given).size == 1 ? given : JAGREDUCE_BOOL; }

Index check_index(const jagreduce_call& call, Region& first, Region& second) {
  const int kind = call.index_kind;
  if (kind < JAGREDUCE_OFFSETS || kind > JAGREDUCE_STARTS_STOPS) {
    bad_argument("index_kind is " + std::to_string(kind) + ", which is no kind of index");
  }
  Index index{call.index.data, nullptr, call.length, call.values.length, kind, call.index.dtype};
  const char* name = index_name(kind);
  if (index.dtype != JAGREDUCE_INT64 && index.dtype != JAGREDUCE_INT32 &&
      (index.dtype != JAGREDUCE_UINT32 || index.by_parents())) {
    bad_argument(std::string(name) + " has dtype " + facts(index.dtype).name +
                 ", but must be int32" + (index.by_parents() ? "" : ", uint32") + " or int64");
  }
  first = checked(call.index, {name, index.dtype, index.by_parents() ? index.values : kAnyLength,
                               "one per value"});
  second = {};
  if (kind == JAGREDUCE_OFFSETS) {
    if (call.index.length == 0)
      bad_argument("offsets is empty, but even zero lists need one offset");
    index.lists = call.index.length - 1;
  } else if (kind == JAGREDUCE_STARTS_STOPS) {
    index.lists = call.index.length;
    index.stops = call.stops.data;
    second = checked(call.stops, {"stops", index.dtype, index.lists, "one per start"});
  } else if (call.length < 0 || call.length > kLargestCount) {
    bad_argument("length is " + std::to_string(call.length) + ", which is no number of lists");
  }
  return index;
}

Region check_where(const jagreduce_call& call) {
  const int dtype = byte_dtype(call.where.dtype);
  if (call.where_is_bitmap == 0) {
    if (call.where_bit_offset != 0) bad_argument("where_bit_offset is set, but where is no bitmap");
    return checked(call.where, {"where", dtype, call.values.length, "one per value"});
  }
  if (call.where_bit_offset < 0 || call.where_bit_offset > kLargestCount) {
    bad_argument("where_bit_offset is " + std::to_string(call.where_bit_offset));
  }
  const int64_t needed =
      call.values.length == 0 ? 0 : ceil_div(call.where_bit_offset + call.values.length, 8);
  return checked(call.where, {"where", dtype, call.where.length < needed ? needed : kAnyLength,
                              "for one bit per value from its bit offset"});
}

void check_initial(const jagreduce_kernel& kernel, const jagreduce_scalar& initial, Args& args) {
  if (initial.dtype != JAGREDUCE_INT64 && initial.dtype != JAGREDUCE_UINT64 &&
      initial.dtype != JAGREDUCE_FLOAT64 && initial.dtype != JAGREDUCE_COMPLEX128) {
    bad_argument("initial must be given as int64, uint64, float64 or complex128");
  }
  // Only the kernels that imitate another library have a use for NaN here.
  if (is_nan(initial) && kernel.listed) bad_argument("initial is NaN, which no value can beat");
  if (!store_scalar(initial, kernel.info.values_dtype, args.initial)) {
    bad_argument("initial is " + to_string(initial) + ", which " +
                 facts(kernel.info.values_dtype).name + " cannot hold");
  }
  args.has_initial = true;
}

void check_options(const jagreduce_kernel_info& info, const jagreduce_call& call) {
  const auto only_if = [&](bool taken, bool given, const char* option) {
    if (given && !taken) bad_argument(std::string(info.reduction) + " takes no " + option);
  };
  const auto has = [&](uint32_t flag) { return (info.flags & flag) != 0; };
  only_if(has(JAGREDUCE_TAKES_INITIAL), call.initial.dtype != JAGREDUCE_NONE, "initial");
  only_if(has(JAGREDUCE_TAKES_POWER), call.power != 0, "power");
  only_if(has(JAGREDUCE_TAKES_DDOF), call.ddof != 0, "ddof");
  only_if(has(JAGREDUCE_TAKES_CENTRES), call.centres.dtype != JAGREDUCE_NONE, "centres");
  only_if(has(JAGREDUCE_GIVES_POSITIONS), call.positions != JAGREDUCE_LOCAL, "positions");
  only_if(info.second_dtype != JAGREDUCE_NONE, call.second.dtype != JAGREDUCE_NONE, "second");
  if (call.positions != JAGREDUCE_LOCAL && call.positions != JAGREDUCE_GLOBAL) {
    bad_argument("positions must be local or global");
  }
  if (!std::isfinite(call.ddof)) bad_argument("ddof must be finite");
  if (call.threads < 0) bad_argument("threads is negative");
  if (call.allocator != nullptr && call.allocator->allocate == nullptr) {
    bad_argument("allocator.allocate is a null pointer");
  }
}

void check_apart(const Regions& regions) {
  for (size_t output = kInputRegions; output < regions.size(); ++output) {
    const Region& written = regions[output];
    for (size_t k = 0; k < output && written.bytes > 0; ++k) {
      const auto gap = static_cast<int64_t>(reinterpret_cast<uintptr_t>(regions[k].data) -
                                            reinterpret_cast<uintptr_t>(written.data));
      if (regions[k].bytes > 0 && gap < written.bytes && gap > -regions[k].bytes) {
        bad_argument(std::string(written.name) + " overlaps " + regions[k].name);
      }
    }
  }
}

}  // namespace

void check_kernel(const jagreduce_kernel* kernel) {
  if (kernel == nullptr) bad_argument("kernel is a null pointer");
  if (kernel->engine_version != kEngineVersion) {
    bad_argument("kernel was compiled against another release of jagreduce; rebuild it");
  }
}

Job check_call(const jagreduce_kernel* kernel, const jagreduce_call& call, Regions& regions) {
  check_kernel(kernel);
  const jagreduce_kernel_info& info = kernel->info;
  check_options(info, call);
  auto& [values, first_index, stops, where, centres, out, second, empty] = regions;
  values = checked(call.values, {"values", info.values_dtype, kAnyLength, ""},
                   (info.flags & JAGREDUCE_IGNORES_VALUES) == 0);
  const Index index = check_index(call, first_index, stops);
  out = checked(call.out, "out", info.result_dtype, index.lists);
  const auto is_given = [](const auto& buffer) {
    return buffer.dtype != JAGREDUCE_NONE || buffer.data != nullptr;
  };
  second = is_given(call.second) ? checked(call.second, "second", info.second_dtype, index.lists)
                                 : Region{};
  empty = is_given(call.empty)
              ? checked(call.empty, "empty", byte_dtype(call.empty.dtype), index.lists)
              : Region{};
  where = is_given(call.where) ? check_where(call) : Region{};
  centres = (info.flags & JAGREDUCE_TAKES_CENTRES) != 0
                ? checked(call.centres, {"centres", JAGREDUCE_FLOAT64, index.lists, "one per list"})
                : Region{};
  check_apart(regions);

  // Every field is named: to clear the struct first, GCC would use a slow string instruction.
  const bool masked = where.bytes > 0;
  Args args{.values = call.values.data,
            .value_count = call.values.length,
            .where = {masked ? static_cast<const uint8_t*>(where.data) : nullptr,
                      masked ? call.where_bit_offset : 0, masked && call.where_is_bitmap != 0},
            .out = call.out.data,
            .second = call.second.data,
            .empty = static_cast<uint8_t*>(call.empty.data),
            .centres = static_cast<const double*>(centres.data),
            .initial = {0, 0},
            .power = call.power,
            .ddof = call.ddof,
            .has_initial = false,
            .global_positions = call.positions == JAGREDUCE_GLOBAL};
  if (call.initial.dtype != JAGREDUCE_NONE) check_initial(*kernel, call.initial, args);
  return {kernel, args, index};
}

}  // namespace jagreduce::detail
