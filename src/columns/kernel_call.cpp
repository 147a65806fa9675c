#include "columns/kernel_call.hpp"

#include "common/scalar.hpp"
#include "core/run.hpp"

namespace jagreduce::detail::columns {
namespace {

// Across lists, only the kernel knows the number of results, and it fails if they do not fit. The
// first attempt allocates kLikelyResults, plus kLikelyResultsPerGroup for each group, which nearly
// always avoids a second attempt.
constexpr int64_t kLikelyResults = 256;
constexpr int64_t kLikelyResultsPerGroup = 8;

const jagreduce_slot& slot_named(const jagreduce_kernel_info& info, std::string_view name) {
  const auto slots = parameters_of(info);
  const auto found =
      std::ranges::find_if(slots, [&](const jagreduce_slot& slot) { return slot.name == name; });
  if (found == slots.end())
    wrong_type(std::string(info.reduction) + " takes no " + std::string(name));
  return *found;
}

int promoted_dtype(const Options& options, const Operands& operands) {
  if (options.values_dtype != JAGREDUCE_NONE) return options.values_dtype;
  int dtype = operands.inputs[0].values.dtype;
  for (int k = 1; k < operands.inputs.size(); ++k) {
    if (!has_own_type(options.function.example().info.slots[k]))
      dtype = promote(dtype, operands.inputs[k].values.dtype);
  }
  return dtype;
}

// Returns the kernel for the function and dtype. Where results can be null, min, max and their
// relatives on floats use their "column_" variants, which give NaN for a list of only NaNs.
const jagreduce_kernel& find_kernel(const Options& options, int dtype) {
  Function function = options.function;
  if (options.nulls == JAGREDUCE_NULLS && function.is_built_in() &&
      is_inexact(computed_as(dtype)) && options.nan == JAGREDUCE_NAN_SKIP &&
      options.number("initial") == nullptr) {
    const Function twin = function_if_any(nullptr, "column_" + std::string(function.name()));
    if (twin.exists() && !(is_complex(dtype) && twin.method() == Method::kScan)) function = twin;
  }
  return function.kernel_for(dtype, options.dtype, options.nan);
}

// Converts a parameter or an input to the dtype of its slot, and throws if a number would change.
Buffer converted(Space& space, const Options& options, const Buffer& numbers,
                 const jagreduce_slot& slot) {
  if (numbers.dtype == slot.dtype) return numbers;
  const std::string name = slot.name;
  const bool widens = casts_safely(numbers.dtype, slot.dtype);
  const bool may_compare = !space.is_gpu() || options.may_wait();
  if (!widens && (is_complex(numbers.dtype) || !may_compare))
    wrong_type(name + " has dtype " + facts(numbers.dtype).name + ", which " +
               facts(slot.dtype).name + " cannot hold");
  char* copy = space.take<char>(numbers.length * facts(slot.dtype).size);
  const Flag changed = space.new_flag();
  space.each(numbers.length, Convert{numbers, slot.dtype, changed, copy});
  const bool may_round =
      !widens || numbers.dtype == JAGREDUCE_INT64 || numbers.dtype == JAGREDUCE_UINT64;
  if (may_compare && may_round && space.lowest(changed) >= 0) {
    bad_argument(name + " has " + (is_integer(numbers.dtype) ? "an integer" : "a number") +
                 " that " + facts(slot.dtype).name + " would round; convert it");
  }
  return {copy, numbers.length, slot.dtype};
}

// Returns a jagreduce_call with the device, the index, the gather and the mask filled in.
jagreduce_call call_of(Space& space, const Options& options, const Operands& operands) {
  jagreduce_call call{};
  call.struct_size = sizeof(call);
  call.device = space.is_gpu() ? JAGREDUCE_CUDA : JAGREDUCE_CPU;
  call.stream = space.stream();
  call.allocator = space.scratch();
  call.threads = options.threads;
  call.discard_status = options.check == Check::kNever ? 1 : 0;
  call.index_kind = operands.index_kind;
  call.index = operands.index;
  call.stops = operands.stops;
  call.length = operands.lists;
  call.gather = operands.gather;
  Mask where = operands.where;
  if (!where.exists() || operands.count == 0) return call;
  if (where.has(JAGREDUCE_MASK_MARKS_NULLS | JAGREDUCE_HIGH_BIT_FIRST))
    where = {bitmap_of(space, where, operands.count), 0, JAGREDUCE_MASK_HAS_BITS};
  if (where.has(JAGREDUCE_MASK_HAS_BITS)) {
    call.where = {where.data, ceil_div(where.first + operands.count, 8), JAGREDUCE_UINT8};
    call.where_is_bitmap = 1;
    call.where_bit_offset = where.first;
  } else {
    call.where = {where.data + where.first, operands.count, JAGREDUCE_BOOL};
  }
  return call;
}

class KernelCall {
 public:
  KernelCall(Space& space, const Options& options, const Operands& operands, Reduced& reduced)
      : space_(space),
        options_(options),
        operands_(operands),
        reduced_(reduced),
        dtype_(promoted_dtype(options, operands)),
        kernel_(find_kernel(options, dtype_)),
        is_per_value_(gives_per_value(kernel_.method)),
        call_(call_of(space, options, operands)) {}

  void run() {
    set_inputs();
    for (const int64_t size : operands_.row) reduced_.row.push_back(size);
    for (const jagreduce_keyword* number : options_.numbers) set_number(*number);
    for (const int64_t size : reduced_.row) columns_ = times(columns_, size);
    for (const Named& parameter : options_.per_list) set_per_list(parameter);
    if (operands_.is_across) {
      run_across();
    } else {
      run_for(is_per_value_ ? operands_.count : operands_.lists);
    }
    refuse_needed_nulls();
    const jagreduce_output& nulls =
        options_.nulls == JAGREDUCE_NULL_IF_EMPTY ? call_.empty : call_.null;
    if (nulls.dtype != JAGREDUCE_NONE)
      reduced_.present = {
          reduced_.elements > 0 ? static_cast<const uint8_t*>(nulls.data) : kMaskOfNothing, 0,
          JAGREDUCE_MASK_MARKS_NULLS};
    if (options_.returns_empty)
      reduced_.is_empty = {call_.empty.data, reduced_.elements, JAGREDUCE_BOOL};
  }

 private:
  // Whether the call is a mean of integers whose sums all fit the 53 bits of a float64. Those sums
  // are exact, so every order gives the same bits, and the CPU need not sort unordered parents.
  [[nodiscard]] bool adds_exactly() const {
    constexpr int kExactBits = 53;
    return !space_.is_gpu() && options_.is("mean") && operands_.inputs.size() == 1 &&
           is_integer(dtype_) && facts(dtype_).size < 8 &&
           operands_.count < int64_t{1} << (kExactBits - 8 * facts(dtype_).size);
  }

  void set_inputs() {
    call_.any_order = options_.same_bits && !adds_exactly() ? 0 : 1;
    call_.clears_outside = options_.out.empty() ? 1 : 0;
    const bool gives_positions = (kernel_.info.flags & JAGREDUCE_GIVES_POSITIONS) != 0;
    call_.positions =
        options_.has_global_positions && gives_positions ? JAGREDUCE_GLOBAL : JAGREDUCE_LOCAL;
    call_.values = operands_.inputs[0].values;
    call_.rows = operands_.inputs[0].rows;
    for (int k = 1; k < operands_.inputs.size(); ++k) {
      const jagreduce_slot& slot = kernel_.info.slots[k];
      const Operand& input = operands_.inputs[k];
      const Buffer values =
          has_own_type(slot) ? converted(space_, options_, input.values, slot) : input.values;
      const bool is_per_sample = operands_.last_is_per_sample && k + 1 == operands_.inputs.size();
      arguments_.push_back({is_per_sample ? kPerSample : slot.name, values, {}, {}, input.rows});
    }
  }

  // Adds a number parameter. If the keyword also has a text, the number has been rounded, and the
  // text is its exact value.
  void set_number(const jagreduce_keyword& keyword) {
    const jagreduce_slot& slot = slot_named(kernel_.info, keyword.name);
    if (keyword.text != nullptr && !is_inexact(slot.dtype))
      bad_argument(std::string(slot.name) + " is " + keyword.text + ", which " +
                   facts(slot.dtype).name + " cannot hold");
    const Column* several = keyword.column;
    arguments_.push_back({slot.name,
                          several != nullptr ? slice(several->data, 0, several->length) : Buffer{},
                          keyword.number,
                          {},
                          {}});
    if (several == nullptr && (slot.flags & JAGREDUCE_COUNTS_RESULTS) == 0) return;
    const jagreduce_scalar& number = keyword.number;
    const int64_t results = several != nullptr ? several->length
                            : number.dtype == JAGREDUCE_INT64
                                ? number.int64
                                : static_cast<int64_t>(lesser<uint64_t>(number.uint64, INT64_MAX));
    if (results < 1)
      bad_argument(std::string(slot.name) + " is " +
                   (several != nullptr ? "empty" : to_string(number)) +
                   ", but each list needs at least one result");
    reduced_.row.push_back(results);
  }

  // Checks the row shape of a caller's array that has an entry for each list or result.
  void check_row(const Named& given) {
    const RowShape own = shape_of_rows(beneath_selections(*given.column));
    if (!std::ranges::equal(own, reduced_.row)) {
      bad_argument(
          std::string(given.name) + " has " +
          (own.empty() ? "one dimension" : "rows of shape " + shape_text(own)) +
          ", but must have " +
          (reduced_.row.empty() ? "one dimension" : "rows of shape " + shape_text(reduced_.row)));
    }
    given_.push_back(given);
  }

  void set_per_list(const Named& parameter) {
    auto [array, present] = read_array(space_, whole(parameter.name, *parameter.column));
    check_row(parameter);
    if (has_logical_type(*array.leaf))
      wrong_type(std::string(parameter.name) + " must hold numbers, not times or decimals");
    const int64_t count = parameter.column->length;
    if (array.rows.stride != array.rows.columns) {
      const Part each =
          at_positions(int64_buffer(counted(space_, 0, 1, count), count), *parameter.column, false);
      array = read_array(space_, {parameter.name, parameter.column, each}).first;
    }
    const jagreduce_slot& slot = slot_named(kernel_.info, parameter.name);
    arguments_.push_back({slot.name, converted(space_, options_, array.values, slot), {}, {}, {}});
    if (present.exists()) with_nulls_.push_back({parameter.name, present});
  }

  // Throws if a parameter per list is null for a list that needs it. A null is allowed for an empty
  // list, so that the mean of such a list, which is null, can be passed back in.
  void refuse_needed_nulls() {
    for (const auto& [name, present] : with_nulls_) {
      const bool knows_empty = !is_per_value_ && columns_ == 1;
      const Mask has_values{knows_empty ? static_cast<const uint8_t*>(call_.empty.data) : nullptr,
                            0, JAGREDUCE_MASK_MARKS_NULLS};
      refuse_missing(space_, {present, has_values, operands_.listed, {}},
                     is_per_value_ ? operands_.lists : reduced_.count,
                     [&, own = name](int64_t /*list*/) {
                       return std::string(own) +
                              (knows_empty ? " is null for a list that has values; fill the nulls"
                                           : " has nulls; fill them");
                     });
    }
  }

  // Whether the kernel itself can give a null. The nulls of a scan's missing values are added
  // later, in call_kernel.
  [[nodiscard]] bool may_give_null() const {
    if (options_.nulls != JAGREDUCE_NULLS) return false;
    if (kernel_.method == Method::kSort)
      return operands_.where.exists() ||
             (operands_.nulls == Nulls::kStored && operands_.gather.dtype != JAGREDUCE_NONE);
    if (options_.function.is_built_in()) {
      const jagreduce_keyword* exclusive = options_.number("exclusive");
      const bool is_exclusive =
          exclusive != nullptr && (exclusive->number.int64 != 0 || exclusive->number.uint64 != 0 ||
                                   exclusive->number.real != 0);
      if (options_.number("initial") != nullptr ||
          (kernel_.method == Method::kScan && !is_exclusive))
        return false;
    }
    return (kernel_.info.flags & JAGREDUCE_EMPTY_IS_NULL) != 0;
  }

  jagreduce_output callers_output(int k) {
    const Column& column = *options_.out[k];
    const char* name =
        options_.out.size() == 1 ? "out" : space_.keep("out[" + std::to_string(k) + "]");
    const bool is_dense =
        column.kind == JAGREDUCE_COLUMN_REGULAR
            ? !shape_of_rows(column).empty() && (column.step == 0 || column.step == column.size)
            : is_packed(column);
    if (!is_dense)
      bad_argument(std::string(name) + " must be a contiguous array in native byte order");
    check_row({name, &column});
    const Buffer values = read_array(space_, whole(name, column)).first.values;
    return {const_cast<void*>(values.data), values.length, values.dtype};
  }

  void set_outputs(int64_t elements) {
    reduced_.outputs.clear();
    const auto slots = outputs_of(kernel_.info);
    const auto is_asked = [&](size_t k) {
      return (slots[k].flags & JAGREDUCE_OPTIONAL) == 0 || (options_.outputs >> k & 1) != 0;
    };
    int asked = 0;
    for (size_t k = 0; k < slots.size(); ++k) asked += is_asked(k) ? 1 : 0;
    if (!options_.out.empty() && options_.out.size() != asked)
      wrong_type(std::string("out must be ") + std::array{"one array", "a tuple of two arrays",
                                                          "a tuple of three arrays",
                                                          "a tuple of four arrays"}[asked - 1]);
    for (size_t k = 0; k < slots.size(); ++k) {
      if (!is_asked(k)) continue;
      const bool stays_half = is_half(dtype_) && options_.dtype != JAGREDUCE_FLOAT32 &&
                              (slots[k].flags & JAGREDUCE_FOLLOWS_VALUES) != 0;
      const jagreduce_output output =
          options_.out.empty() ? space_.take_result(stays_half ? dtype_ : slots[k].dtype, elements)
                               : callers_output(reduced_.outputs.size());
      if (k == 0) call_.out = output;
      if (k > 0) arguments_.push_back({slots[k].name, {}, {}, output, {}});
      reduced_.outputs.push_back({slots[k].name, as_input(output),
                                  (slots[k].flags & JAGREDUCE_IS_POSITION) != 0, nullptr, 0});
    }
    if (options_.returns_empty || options_.nulls == JAGREDUCE_NULL_IF_EMPTY ||
        (!with_nulls_.empty() && !is_per_value_))
      call_.empty = space_.take_result(JAGREDUCE_BOOL, elements);
    if (may_give_null()) call_.null = space_.take_result(JAGREDUCE_BOOL, elements);
  }

  void run_for(int64_t count) {
    reduced_.count = count;
    reduced_.elements = times(count, columns_);
    set_outputs(reduced_.elements);
    call_.arguments = arguments_.begin();
    call_.argument_count = arguments_.size();
    if (!try_to_subtract_offsets()) detail::run(&kernel_, call_, options_.check);
  }

  // For `count` without a mask, this writes the differences of the offsets. It returns false if the
  // kernel has to run instead, as it does to describe a bad offset.
  bool try_to_subtract_offsets() {
    const bool has_no_mask = call_.where.dtype == JAGREDUCE_NONE &&
                             call_.gather.dtype == JAGREDUCE_NONE &&
                             call_.empty.dtype == JAGREDUCE_NONE;
    if (operands_.inputs[0].leaf->kind != JAGREDUCE_COLUMN_OPAQUE || !has_no_mask ||
        call_.across != nullptr || call_.index_kind != JAGREDUCE_OFFSETS ||
        call_.index.dtype != JAGREDUCE_INT64 || operands_.lists == 0 || !options_.out.empty() ||
        !options_.may_wait())
      return false;
    const Flag bad = space_.new_flag();
    space_.each(operands_.lists,
                SubtractOffsets{static_cast<const int64_t*>(call_.index.data), operands_.count, bad,
                                static_cast<int64_t*>(call_.out.data)});
    return space_.lowest(bad) < 0;
  }

  void run_across() {
    jagreduce_across across{operands_.groups, {}, 0};
    if (across.groups.dtype != JAGREDUCE_NONE)
      across.offsets = space_.take_result(JAGREDUCE_INT64, across.groups.length);
    call_.across = &across;
    int64_t room =
        lesser(operands_.count, kLikelyResults + kLikelyResultsPerGroup * across.groups.length);
    for (const Named& given : given_) room = given.column->length;
    for (const Column* out : options_.out) room = out->length;
    const auto parameters = arguments_;
    try {
      run_for(room);
    } catch (const Failure& failure) {
      if (failure.code != JAGREDUCE_OUTPUT_TOO_SHORT) throw;
      arguments_ = parameters;
      if (given_.empty()) run_for(across.results);
    }
    for (const Named& given : given_) {
      if (given.column->length == across.results) continue;
      bad_argument(std::string(given.name) + " has length " + std::to_string(given.column->length) +
                   ", but needs " + std::to_string(across.results) +
                   ", one per result across lists");
    }
    reduced_.count = across.results;
    reduced_.elements = across.results * columns_;
    for (Output& output : reduced_.outputs) output.values.length = reduced_.elements;
    reduced_.offsets = as_input(across.offsets);
    call_.across = nullptr;
  }

  struct WithNulls {
    const char* name;
    Mask present;
  };

  Space& space_;
  const Options& options_;
  const Operands& operands_;
  Reduced& reduced_;
  int dtype_;
  const jagreduce_kernel& kernel_;
  bool is_per_value_;
  jagreduce_call call_;
  int64_t columns_ = 1;
  InlineVector<jagreduce_argument, kMostInputs + kMostParameters + kMostOutputs> arguments_;
  InlineVector<Named, kMostParameters + kMostOutputs> given_;
  Vector<WithNulls> with_nulls_{space_.arena()};
};

// Returns the mask of the values that pass the `where` condition of a user's spec. For a spec with
// such a condition, the generator emits a kernel "<name>_Present" that computes this mask.
Mask spec_where_mask(Space& space, const Options& options, const Operands& operands) {
  if (options.function.is_built_in()) return {};
  Options presence = options;
  presence.function =
      function_if_any(options.function.table, std::string(options.function.name()) + "_Present");
  if (!presence.function.exists()) return {};
  presence.nulls = JAGREDUCE_IDENTITIES;
  presence.dtype = JAGREDUCE_NONE;
  presence.returns_empty = false;
  const Reduced passes = call_kernel(space, presence, operands);
  return {passes.elements > 0 ? static_cast<const uint8_t*>(passes.outputs[0].values.data)
                              : kMaskOfNothing};
}

// Expands a mask with an entry for each result row into one with an entry for each element.
Mask for_each_element(Space& space, const Mask& rows, const Reduced& reduced) {
  if (!rows.exists() || reduced.elements == reduced.count) return rows;
  const int64_t* offsets = counted(space, 0, reduced.elements / reduced.count, reduced.count + 1);
  const int64_t* places = expanded(space, offsets, reduced.count, reduced.elements,
                                   counted(space, 0, 1, reduced.count), 0);
  return joined(space, {},
                {0, reduced.elements, int64_buffer(places, reduced.elements), reduced.count}, rows);
}

}  // namespace

void keep_rows(Space& space, const Mask& rows, Reduced& reduced) {
  reduced.present =
      both(space, reduced.present, for_each_element(space, rows, reduced), reduced.elements);
}

std::pair<Buffer, Buffer> prepare_parents(Space& space, const Options& options,
                                          const Operands& operands, bool skips_strays) {
  jagreduce_call call = call_of(space, options, operands);
  const int dtype = operands.count <= INT32_MAX ? JAGREDUCE_INT32 : JAGREDUCE_INT64;
  call.out = space.take_result(dtype, operands.lists + 1);
  call.second = space.take_result(dtype, operands.count);
  detail::prepare(call, options.check, skips_strays);
  return {as_input(call.out), as_input(call.second)};
}

Reduced call_kernel(Space& space, const Options& options, const Operands& operands) {
  Reduced reduced;
  KernelCall(space, options, operands, reduced).run();
  // In a scan, a formula or a broadcast, a missing value has a null result. Sorts differ: sort
  // moves the null to the end of its list, and argsort gives its position.
  const Method method = options.function.method();
  if (options.nulls == JAGREDUCE_NULLS && method >= Method::kScan && method <= Method::kBroadcast) {
    keep_rows(space, taking_part(space, operands), reduced);
    reduced.present =
        both(space, reduced.present, spec_where_mask(space, options, operands), reduced.elements);
  }
  return reduced;
}

}  // namespace jagreduce::detail::columns
