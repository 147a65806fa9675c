#include "core/job.hpp"

#include <cstring>
#include <string_view>

#include "common/scalar.hpp"
#include "core/buffers.hpp"
#include "core/layout.hpp"
#include "engine/version.hpp"

namespace jagreduce::detail {
namespace {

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
    const auto inputs = inputs_of(info_);
    if (argument.name != std::string_view(kPerSample) || job_.kernel->method != Method::kReduce ||
        inputs.size() < 2 || inputs.back().name != std::string_view("weights"))
      bad_argument(std::string(info_.reduction) + " takes no " + argument.name);
    per_sample_ = static_cast<int>(inputs.size()) - 1;
    if (is_matched(per_sample_)) bad_argument("weights is given twice");
    matched_ |= 1U << per_sample_;
    arguments_[per_sample_] = &argument;
  }

  void bind_inputs() {
    const bool has_several = info_.slots[1].kind == JAGREDUCE_INPUT;
    Args& args = job_.args;
    for (; info_.slots[next_].kind == JAGREDUCE_INPUT; ++next_) {
      const bool is_first = next_ == 0;
      const char* name = is_first ? "values" : next_ == per_sample_ ? kPerSample : slot().name;
      const jagreduce_input& input = is_first ? call_.values : needed().array;
      const jagreduce_rows& shape = is_first ? call_.rows : needed().rows;
      // If the kernel has several inputs, each may have any dtype that casts safely to the
      // kernel's.
      const bool is_promoted = !has_own_type(slot());
      const bool is_taken =
          is_promoted && (has_several ? casts_safely(input.dtype, info_.values_dtype)
                                      : computed_as(input.dtype) == info_.values_dtype);
      regions_.add(checked(input, {name, is_taken ? input.dtype : slot().dtype, kAnyLength, ""},
                           job_.kernel->op->inputs > 0));
      args.strides[next_] = 1;
      if (next_ == per_sample_) {
        check_per_sample(call_, input, shape, next_, args);
      } else {
        count_rows(name, input, shape);
      }
      if (is_promoted) promoted_ = is_first ? input.dtype : promote(promoted_, input.dtype);
      bind_input(input);
    }
  }

  void bind_parameters() {
    jagreduce_input several{};
    for (int k = 0; slot().kind != JAGREDUCE_OUTPUT; ++k, ++next_) {
      if (!is_matched(next_) && (slot().flags & JAGREDUCE_OPTIONAL) != 0) continue;
      Parameter& parameter = job_.args.parameters[k];
      job_.args.given |= 1U << k;
      if ((slot().flags & JAGREDUCE_MAY_BE_SEVERAL) != 0 && is_given(needed().array)) {
        several = needed().array;
        parameter = {};
      } else if (slot().kind == JAGREDUCE_NUMBER) {
        bind_number(needed().number, parameter);
      } else {
        regions_.add(checked_per_list(needed().array, slot().name, slot().dtype));
        parameter.per_list = needed().array.data;
      }
    }
    const Method method = job_.kernel->method;
    if (has_operator(method)) job_.kernel->op->set_defaults(job_.args);
    if (orders_lists(method)) check_ordering(several, job_);
    // The generator adds `exclusive` to every scan as its last parameter.
    if (method == Method::kScan) {
      job_.args.is_exclusive = ParameterSource{job_.args, 0}.number<bool>(
          static_cast<int>(parameters_of(info_).size()) - 1);
    }
  }

  void bind_outputs() {
    bind_output(0, call_.out, "out", output_dtype(0, call_.out));
    for (int k = 1; ++next_ < info_.slot_count; ++k) {
      if (!is_matched(next_) || !is_given(needed().output)) continue;
      bind_output(k, needed().output, k == 1 ? "second" : slot().name,
                  output_dtype(k, needed().output));
    }
    const Method method = job_.kernel->method;
    if ((method == Method::kEach || method == Method::kBroadcast) &&
        (is_given(call_.empty) || is_given(call_.null))) {
      bad_argument(std::string(info_.reduction) + " gives no mask of empty or null results");
    }
    if (method == Method::kBroadcast && call_.out.dtype != promoted_)
      bad_argument("out must have the dtype of the values");
    if (is_given(call_.empty))
      bind_output(kEmptyMask, call_.empty, "empty", byte_dtype(call_.empty.dtype));
    if (is_given(call_.null))
      bind_output(kNullMask, call_.null, "null", byte_dtype(call_.null.dtype));
    if (call_.across == nullptr || !is_given(call_.across->offsets)) return;
    const jagreduce_output& offsets = call_.across->offsets;
    regions_.add_output(checked({offsets.data, offsets.length, offsets.dtype},
                                {"across.offsets", JAGREDUCE_INT64, job_.groups.lists + 1,
                                 "one more than there are groups"}));
  }

 private:
  [[nodiscard]] const jagreduce_slot& slot() const { return info_.slots[next_]; }
  [[nodiscard]] bool is_matched(int k) const { return (matched_ >> k & 1) != 0; }
  [[nodiscard]] bool is_first_output(int k) const {
    return info_.slots[k].kind == JAGREDUCE_OUTPUT && info_.slots[k - 1].kind != JAGREDUCE_OUTPUT;
  }

  void count_rows(const char* name, const jagreduce_input& input, const jagreduce_rows& shape) {
    Args& args = job_.args;
    const bool is_matrix = (shape.columns | shape.stride) != 0;
    const int64_t rows = is_matrix ? check_rows(name, input, shape, next_, args) : input.length;
    if (next_ > 0 && rows != args.gather.rows) {
      bad_argument(std::string(name) + " has length " + std::to_string(rows) + ", but needs " +
                   std::to_string(args.gather.rows) + ", one per value");
    }
    args.gather.rows = rows;
  }

  Region checked_per_result(const jagreduce_input& array, const char* name, int dtype) {
    if (gives_per_value(job_.kernel->method)) {
      return checked(array,
                     {name, dtype, job_.results(),
                      job_.args.columns > 1 ? "one per column of each row" : "one per value"});
    }
    if (job_.ordering.width == 1) return checked_per_list(array, name, dtype);
    return checked(array, {name, dtype, job_.results(), "one per result of each list"});
  }

  // Checks an array that has an element for each list. Across lists, the number of results is not
  // known yet, so this only records the shortest such array in `job_.room`.
  Region checked_per_list(const jagreduce_input& array, const char* name, int dtype) {
    const int64_t columns = job_.args.columns;
    if (job_.across == nullptr) {
      return checked(array, {name, dtype, job_.index.lists * columns,
                             columns > 1 ? "one per column of each list" : "one per list"});
    }
    if (array.length / columns < job_.room.results) job_.room = {array.length / columns, name};
    return checked(array, {name, dtype, kAnyLength, ""});
  }

  int output_dtype(int k, const jagreduce_output& output) {
    if (output.dtype != promoted_ || !is_half(promoted_) ||
        (slot().flags & JAGREDUCE_FOLLOWS_VALUES) == 0) {
      return slot().dtype;
    }
    job_.args.rounded_outputs |= 1U << k;
    job_.args.half_dtype = static_cast<uint8_t>(promoted_);
    job_.args.has_plain_output = false;
    return promoted_;
  }

  [[nodiscard]] const jagreduce_argument& needed() const {
    if (!is_matched(next_)) bad_argument(std::string(info_.reduction) + " needs " + slot().name);
    return *arguments_[next_];
  }

  // Records an input, and whether it needs converting. An integer of the same width as the
  // operator's integer type has the same bits after conversion, so it is read in place. So is a
  // 64-bit integer in a slot with its own type, which a float64 could not hold exactly: the
  // operator reinterprets the bits of the float64 that it is given.
  void bind_input(const jagreduce_input& input) {
    const OperatorFacts& op = *job_.kernel->op;
    const bool is_in_place =
        op.inputs == 0 || input.dtype == op.dtype ||
        (is_integer(input.dtype) && (is_integer(op.dtype) || has_own_type(slot())) &&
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
                   " must be given as int64, uint64, float64 or complex128; set its dtype");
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
    regions_.add_output(
        checked_per_result({output.data, output.length, output.dtype}, name, dtype));
    job_.args.outputs[k] = output.data;
    job_.args.has_plain_output &= k == 0;
  }

  const jagreduce_call& call_;
  const jagreduce_kernel_info& info_;
  Job& job_;
  Regions& regions_;
  int next_ = 0;                   // the slot that is bound next
  int promoted_ = JAGREDUCE_NONE;  // the promoted dtype of the inputs
  int per_sample_ = -1;            // the input that was given per sample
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
  job.any_order = call.any_order != 0;
  job.clears_outside = call.clears_outside != 0 && gives_per_value(kernel.method);
  job.defers_errors = job.skips_strays = false;
  job.ordering.width = 1;
  job.room.results = INT64_MAX;
  // The parameters are left alone: to clear all of Args, GCC would use a slow string instruction.
  Args& args = job.args;
  for (const void*& input : args.inputs) input = nullptr;
  for (void*& output : args.outputs) output = nullptr;
  args.given = args.rounded_outputs = args.row_inputs = 0;
  args.columns = args.sample_span = 0;
  args.converts = args.is_exclusive = false;
  args.has_plain_output = true;
  args.global_positions = call.positions == JAGREDUCE_GLOBAL;

  Binder binder(call, job, regions);
  for (const auto& argument : std::span(call.arguments, call.argument_count))
    binder.match(argument);
  for (const auto& argument : more) binder.match(argument);
  binder.bind_inputs();
  check_lists(call, job, regions);
  binder.bind_parameters();
  binder.bind_outputs();
}

void Regions::refuse_overlap(const Region& written, const Region& other) {
  bad_argument(std::string(written.name) + " overlaps " + other.name);
}

void report_bad_index(const Index& index, const Where& where) {
  for (int64_t i = 0; i < index.entries(); ++i) {
    if (const IndexError error = inspect(index, i, where); error.fault != Fault::kNone) {
      throw Failure(error);
    }
  }
  bad_argument(std::string(index_name(index.kind)) + " changed during the call");
}

void refuse_bad_parents(const Job& job) {
  for (int64_t i = 0; i < job.index.values; ++i) {
    if (const IndexError error = inspect(job.index, i, job.args.where); error.fault != Fault::kNone)
      throw Failure(error);
  }
}

void announce_results(const Job& job, int64_t results) {
  job.across->results = results;
  if (results <= job.room.results) return;
  throw Failure(JAGREDUCE_OUTPUT_TOO_SHORT,
                std::string(job.room.name) + " has room for " + std::to_string(job.room.results) +
                    " results, but across these lists there are " + std::to_string(results));
}

}  // namespace jagreduce::detail
