#include "core/job.hpp"

#include <cstring>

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

int byte_dtype(int given) { return facts(given).size == 1 ? given : JAGREDUCE_BOOL; }

Index check_index(const jagreduce_call& call, Regions& regions) {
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
  regions.add(checked(
      call.index,
      {name, index.dtype, index.by_parents() ? index.values : kAnyLength, "one per value"}));
  if (kind == JAGREDUCE_OFFSETS) {
    if (call.index.length == 0)
      bad_argument("offsets is empty, but even zero lists need one offset");
    index.lists = call.index.length - 1;
  } else if (kind == JAGREDUCE_STARTS_STOPS) {
    index.lists = call.index.length;
    index.stops = call.stops.data;
    regions.add(checked(call.stops, {"stops", index.dtype, index.lists, "one per start"}));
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

bool is_given(const auto& buffer) {
  return buffer.dtype != JAGREDUCE_NONE || buffer.data != nullptr;
}

void check_options(const jagreduce_kernel_info& info, const jagreduce_call& call) {
  if (call.positions != JAGREDUCE_LOCAL && (info.flags & JAGREDUCE_GIVES_POSITIONS) == 0) {
    bad_argument(std::string(info.reduction) + " takes no positions");
  }
  if (call.positions != JAGREDUCE_LOCAL && call.positions != JAGREDUCE_GLOBAL) {
    bad_argument("positions must be local or global");
  }
  if (call.threads < 0) bad_argument("threads is negative");
  if (call.allocator != nullptr && call.allocator->allocate == nullptr) {
    bad_argument("allocator.allocate is a null pointer");
  }
  if (call.argument_count < 0 || (call.argument_count > 0 && call.arguments == nullptr)) {
    bad_argument("arguments is a null pointer, or argument_count is negative");
  }
}

// Matches a call's named arguments with its kernel's slots, checks each, and fills in the job.
class Binder {
 public:
  Binder(const jagreduce_call& call, Job& job, Regions& regions)
      : call_(call), info_(job.kernel->info), job_(job), regions_(regions) {}

  void match(const jagreduce_argument& argument) {
    if (argument.name == nullptr) bad_argument("an argument's name is a null pointer");
    for (int k = 1; k < info_.slot_count; ++k) {
      if (std::strcmp(info_.slots[k].name, argument.name) != 0 || is_first_output(k)) continue;
      if (is_matched(k)) bad_argument(std::string(argument.name) + " is given twice");
      matched_ |= 1U << k;
      arguments_[k] = &argument;
      return;
    }
    bad_argument(std::string(info_.reduction) + " takes no " + argument.name);
  }

  void bind_inputs() {
    const bool has_several = info_.slots[1].kind == JAGREDUCE_INPUT;
    for (; info_.slots[next_].kind == JAGREDUCE_INPUT; ++next_) {
      const bool is_first = next_ == 0;
      const jagreduce_input& input = is_first ? call_.values : needed().array;
      // Several inputs may each be of any type that promotes to the kernel's.
      const bool promotes = has_several && casts_safely(input.dtype, info_.values_dtype);
      regions_.add(
          checked(input,
                  {is_first ? "values" : slot().name, promotes ? input.dtype : slot().dtype,
                   is_first ? kAnyLength : call_.values.length, "one per value"},
                  job_.kernel->op->inputs > 0));
      bind_input(input);
    }
  }

  void bind_parameters() {
    for (int k = 0; slot().kind != JAGREDUCE_OUTPUT; ++k, ++next_) {
      if (!is_matched(next_) && (slot().flags & JAGREDUCE_OPTIONAL) != 0) continue;
      Parameter& parameter = job_.args.parameters[k];
      job_.args.given |= 1U << k;
      if (slot().kind == JAGREDUCE_NUMBER) {
        bind_number(needed().number, parameter);
      } else {
        regions_.add(checked(needed().array, one_per_list(slot().name, slot().dtype)));
        parameter.per_list = needed().array.data;
      }
    }
    job_.kernel->op->set_defaults(job_.args);
  }

  void bind_outputs() {
    bind_output(0, call_.out, "out", slot().dtype);
    for (int k = 1; ++next_ < info_.slot_count; ++k) {
      if (!is_matched(next_) || !is_given(needed().output)) continue;
      bind_output(k, needed().output, k == 1 ? "second" : slot().name, slot().dtype);
    }
    if (is_given(call_.empty))
      bind_output(kEmptyMask, call_.empty, "empty", byte_dtype(call_.empty.dtype));
    if (is_given(call_.null))
      bind_output(kNullMask, call_.null, "null", byte_dtype(call_.null.dtype));
  }

 private:
  [[nodiscard]] const jagreduce_slot& slot() const { return info_.slots[next_]; }
  [[nodiscard]] bool is_matched(int k) const { return (matched_ >> k & 1) != 0; }
  [[nodiscard]] bool is_first_output(int k) const {
    return info_.slots[k].kind == JAGREDUCE_OUTPUT && info_.slots[k - 1].kind != JAGREDUCE_OUTPUT;
  }
  [[nodiscard]] Expected one_per_list(const char* name, int dtype) const {
    return {name, dtype, job_.index.lists, "one per list"};
  }

  [[nodiscard]] const jagreduce_argument& needed() const {
    if (!is_matched(next_)) bad_argument(std::string(info_.reduction) + " needs " + slot().name);
    return *arguments_[next_];
  }

  // Integers of one width have the same bits after a conversion, so they are read as they are.
  void bind_input(const jagreduce_input& input) {
    const OperatorFacts& op = *job_.kernel->op;
    const bool is_in_place = op.inputs == 0 || input.dtype == op.dtype ||
                             (is_integer(input.dtype) && is_integer(op.dtype) &&
                              facts(input.dtype).size == facts(op.dtype).size);
    job_.args.inputs[next_] = input.data;
    job_.args.input_dtypes[next_] = static_cast<uint8_t>(is_in_place ? op.dtype : input.dtype);
    job_.args.converts |= !is_in_place;
  }

  void bind_number(const jagreduce_scalar& number, Parameter& parameter) const {
    const auto refuse = [&](const std::string& why) {
      bad_argument(std::string(slot().name) + " is " + to_string(number) + ", which " + why);
    };
    if (number.dtype != JAGREDUCE_INT64 && number.dtype != JAGREDUCE_UINT64 &&
        number.dtype != JAGREDUCE_FLOAT64 && number.dtype != JAGREDUCE_COMPLEX128) {
      bad_argument(std::string(slot().name) +
                   " must be given as int64, uint64, float64 or complex128");
    }
    if (((slot().flags & JAGREDUCE_REFUSES_NAN) != 0 && is_nan(number)) ||
        ((slot().flags & JAGREDUCE_REFUSES_INFINITY) != 0 && is_infinite(number))) {
      refuse(std::string(info_.reduction) + " does not take");
    }
    if (!store_scalar(number, slot().dtype, parameter.bits)) {
      refuse(std::string(facts(slot().dtype).name) + " cannot hold");
    }
  }

  void bind_output(int k, const jagreduce_output& output, const char* name, int dtype) {
    const Region written =
        checked({output.data, output.length, output.dtype}, one_per_list(name, dtype));
    for (const Region& other : regions_) {
      const auto gap = static_cast<int64_t>(reinterpret_cast<uintptr_t>(other.data) -
                                            reinterpret_cast<uintptr_t>(written.data));
      if (written.bytes > 0 && gap < written.bytes && gap > -other.bytes) {
        bad_argument(std::string(name) + " overlaps " + other.name);
      }
    }
    regions_.add(written);
    job_.args.outputs[k] = output.data;
    job_.args.has_extra_outputs |= k > 0;
  }

  const jagreduce_call& call_;
  const jagreduce_kernel_info& info_;
  Job& job_;
  Regions& regions_;
  int next_ = 0;  // the slot that is bound next
  unsigned matched_ = 0;
  std::array<const jagreduce_argument*, kMostInputs + kMostParameters + kMostOutputs> arguments_;
};

}  // namespace

void check_kernel(const jagreduce_kernel* kernel) {
  if (kernel == nullptr) bad_argument("kernel is a null pointer");
  if (kernel->engine_version != kEngineVersion) {
    bad_argument("kernel was compiled against another release of jagreduce; rebuild it");
  }
}

void check_call(const jagreduce_kernel& kernel, const jagreduce_call& call,
                std::span<const jagreduce_argument> more, Job& job, Regions& regions) {
  check_options(kernel.info, call);
  job.kernel = &kernel;
  // The parameters are left alone: to clear all of Args, GCC would use a slow string instruction.
  Args& args = job.args;
  for (const void*& input : args.inputs) input = nullptr;
  for (void*& output : args.outputs) output = nullptr;
  args.value_count = call.values.length;
  args.where = {};
  args.given = 0;
  args.converts = args.has_extra_outputs = false;
  args.global_positions = call.positions == JAGREDUCE_GLOBAL;

  Binder binder(call, job, regions);
  for (const auto& argument : std::span(call.arguments, call.argument_count))
    binder.match(argument);
  for (const auto& argument : more) binder.match(argument);
  binder.bind_inputs();
  job.index = check_index(call, regions);
  if (is_given(call.where)) {
    const Region where = check_where(call);
    regions.add(where);
    if (where.bytes > 0) {
      args.where = {static_cast<const uint8_t*>(where.data), call.where_bit_offset,
                    call.where_is_bitmap != 0};
    }
  }
  binder.bind_parameters();
  binder.bind_outputs();
}

void report_bad_index(const Job& job) {
  const Index& index = job.index;
  for (int64_t i = 0; i < index.entries(); ++i) {
    if (const IndexError error = inspect(index, i, job.args.where); error.fault != Fault::kNone)
      throw Failure(error);
  }
  bad_argument(std::string(index_name(index.kind)) + " changed during the call");
}

}  // namespace jagreduce::detail
