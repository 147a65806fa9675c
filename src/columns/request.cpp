#include "columns/request.hpp"

#include "common/scalar.hpp"
#include "common/suggest.hpp"

namespace jagreduce::detail::columns {
namespace {

constexpr const char* kIndexes =
    "offsets=, lengths=, parents= with length=, or starts= with stops=";

[[noreturn]] void refuse(const jagreduce_keyword& keyword, const char* needed) {
  const std::string given = keyword.number.dtype != JAGREDUCE_NONE ? to_string(keyword.number)
                            : keyword.text != nullptr              ? in_quotes(keyword.text)
                            : keyword.column != nullptr            ? "an array"
                                                                   : "nothing";
  wrong_type(std::string(keyword.name) + " must be " + needed + ", not " + given);
}

int64_t integer(const jagreduce_keyword& keyword) {
  const jagreduce_scalar& number = keyword.number;
  if (number.dtype == JAGREDUCE_INT64) return number.int64;
  if (number.dtype != JAGREDUCE_UINT64) refuse(keyword, "an integer");
  return static_cast<int64_t>(lesser<uint64_t>(number.uint64, INT64_MAX));
}

bool truth(const jagreduce_keyword& keyword) {
  if (keyword.number.dtype == JAGREDUCE_FLOAT64) return keyword.number.real != 0;
  if (keyword.number.dtype == JAGREDUCE_NONE) refuse(keyword, "True or False");
  return integer(keyword) != 0;
}

int64_t count(const jagreduce_keyword& keyword, const char* complaint) {
  const int64_t number = integer(keyword);
  if (number < 0 || number >= kLargestCount)
    bad_argument(std::string(keyword.name) + " is " + to_string(keyword.number) + complaint);
  return number;
}

bool is_second_choice(const jagreduce_keyword& keyword, std::string_view first,
                      std::string_view second) {
  if (keyword.text != nullptr && (keyword.text == first || keyword.text == second))
    return keyword.text == second;
  bad_argument(std::string(keyword.name) + " must be " + in_quotes(std::string(first)) + " or " +
               in_quotes(std::string(second)) + ", not " +
               (keyword.text != nullptr ? in_quotes(keyword.text) : to_string(keyword.number)));
}

[[noreturn]] void refuse_both_weights() {
  wrong_type("give weights= or per_sample_weights=, and not both");
}

class Reader {
 public:
  Reader(Space& space, Request& request)
      : space_(space), request_(request), options_(request.options) {}

  void read(const jagreduce_request& given, std::span<const jagreduce_keyword> keywords) {
    name_ = given.function;
    chooses_ = given.table == nullptr && (name_ == "min_by" || name_ == "max_by");
    request_.prepares = given.table == nullptr && name_ == "prepare";
    options_.function = function_named(given.table, request_.prepares   ? "count"
                                                    : !chooses_         ? name_
                                                    : name_ == "min_by" ? "argmin"
                                                                        : "argmax");
    options_.threads = given.threads;
    method_ = options_.function.method();
    for (const jagreduce_keyword& keyword : keywords) require(keyword.name, "a keyword's name");
    (chooses_ ? request_.beside : inputs_[0]) = named(keywords[0]);
    if (request_.prepares) return read_preparation(keywords.subspan(1));
    for (const jagreduce_keyword& keyword : keywords.subspan(1)) {
      if (!read_own(keyword) && !read_index(keyword) && !read_option(keyword))
        read_further_input(keyword);
    }
    const auto slots = inputs_of(options_.function.example().info);
    for (size_t k = 0; k < slots.size() - (request_.per_sample != nullptr ? 1 : 0); ++k) {
      if (inputs_[k].column == nullptr)
        wrong_type(std::string(name_) + " needs " + (chooses_ ? "key" : slots[k].name));
      request_.inputs.push_back(inputs_[k]);
    }
    for (const jagreduce_slot& slot : parameters_of(options_.function.example().info)) {
      if ((slot.flags & JAGREDUCE_OPTIONAL) != 0) continue;
      const auto is_it = [&](const jagreduce_keyword& keyword) {
        return keyword.name == std::string_view(slot.name);
      };
      if (std::ranges::none_of(keywords, is_it))
        wrong_type(std::string(name_) + " needs " + slot.name);
    }
    if (request_.per_sample != nullptr && inputs_[1].column != nullptr) refuse_both_weights();
    if (ascending_) check_ascending(*ascending_);
    if (request_.index.column != nullptr || request_.stops != nullptr) return check_for_index();
    check_for_lists();
  }

 private:
  const Column* column(const jagreduce_keyword& keyword) {
    if (keyword.column == nullptr) refuse(keyword, "an array");
    check_column(keyword.column, keyword.name, space_);
    return keyword.column;
  }
  Named named(const jagreduce_keyword& keyword) { return {keyword.name, column(keyword)}; }

  void read_preparation(std::span<const jagreduce_keyword> keywords) {
    request_.inputs.push_back(request_.index = {"parents", inputs_[0].column});
    request_.index_kind = JAGREDUCE_PARENTS;
    for (const jagreduce_keyword& keyword : keywords) {
      const std::string_view name = keyword.name;
      if (name == "_skips_strays") {
        request_.skips_strays = truth(keyword);
      } else if (name == "length" || name == "where" || name == "where_bit_offset") {
        read_index(keyword);
      } else if ((name != "check" && !name.starts_with('_')) || !read_option(keyword)) {
        wrong_type("prepare takes no " + std::string(name));
      }
    }
    check_for_index();
  }

  // Reads a keyword that the spec declares, or returns false. This is tried first, so that a
  // keyword added to the library later cannot hide a name in a user's spec.
  bool read_own(const jagreduce_keyword& keyword) {
    const std::string_view name = keyword.name;
    if (chooses_) return name == "key" && (inputs_[0] = key(keyword), true);
    const jagreduce_kernel_info& info = options_.function.example().info;
    int output = -1;
    for (int k = 1; k < info.slot_count; ++k) {
      const jagreduce_slot& slot = info.slots[k];
      const bool is_output = slot.kind == JAGREDUCE_OUTPUT;
      output += is_output ? 1 : 0;
      if (is_output ? !name.starts_with("return_") || name.substr(7) != slot.name
                    : name != slot.name)
        continue;
      if (is_output) options_.outputs |= (truth(keyword) ? 1U : 0U) << output;
      if (slot.kind == JAGREDUCE_INPUT) inputs_[k] = named(keyword);
      if (slot.kind == JAGREDUCE_PER_LIST) options_.per_list.push_back(named(keyword));
      if (slot.kind == JAGREDUCE_NUMBER) read_number(keyword, slot);
      return true;
    }
    return false;
  }

  void read_number(const jagreduce_keyword& keyword, const jagreduce_slot& slot) {
    if (const Column* several = keyword.column;
        several != nullptr && (slot.flags & JAGREDUCE_MAY_BE_SEVERAL) != 0) {
      if (several->kind != JAGREDUCE_COLUMN_VALUES || several->data.dtype != JAGREDUCE_FLOAT64 ||
          several->step != 0 || several->data.length < several->length)
        refuse(keyword, "a number, or contiguous float64 values on the host");
    } else if (keyword.number.dtype == JAGREDUCE_NONE) {
      refuse(keyword, "a number");
    } else if ((slot.flags & JAGREDUCE_COUNTS_RESULTS) != 0) {
      integer(keyword);
    }
    options_.numbers.push_back(&keyword);
  }

  // Reads key= of min_by or max_by, which is a column or the name of a field of the values.
  Named key(const jagreduce_keyword& keyword) {
    if (keyword.text == nullptr) return named(keyword);
    const Column& records = leaf_of(*request_.beside.column);
    const bool has_fields = records.kind == JAGREDUCE_COLUMN_RECORDS;
    const Column* field = has_fields ? field_named(records, keyword.text) : nullptr;
    if (field != nullptr) return {keyword.name, projected(space_, *request_.beside.column, *field)};
    std::vector<std::string> names;
    for (field = has_fields ? records.content : nullptr; field != nullptr; field = field->next)
      names.emplace_back(field->name);
    wrong_type("values has no field " + in_quotes(keyword.text) +
               (has_fields ? suggestion(keyword.text, names) : ""));
  }

  bool read_index(const jagreduce_keyword& keyword) {
    const std::string_view name = keyword.name;
    if (const int kind = index_kind_of(name); kind >= 0) {
      if (request_.index.column != nullptr) wrong_type(std::string("give one index: ") + kIndexes);
      request_.index = named(keyword);
      request_.index_kind = kind;
    } else if (name == "length") {
      request_.length = count(keyword, ", which is no number of lists");
    } else if (name == "ascending") {
      ascending_ = truth(keyword);
    } else if (name == "where") {
      request_.where = column(keyword);
    } else if (name == "where_bit_offset") {
      request_.where_bit_offset = count(keyword, "");
    } else if (name == "stops" || name == "gather" || name == "groups") {
      (name == "stops"    ? request_.stops
       : name == "gather" ? request_.gather
                          : request_.groups) = column(keyword);
      // A spec may declare "order" itself, but never "_order".
    } else if (name == "order" || name == "_order") {
      request_.order = column(keyword);
    } else if (name == "like" && method_ == Method::kBroadcast) {
      request_.beside = named(keyword);
    } else if (name == "output_size" && method_ == Method::kBroadcast) {
      request_.output_size = count(keyword, ", which is negative or impossible");
    } else {
      return false;
    }
    return true;
  }

  // Reads an option, or returns false. The keywords that begin with an underscore are for the
  // Python package, and may change.
  bool read_option(const jagreduce_keyword& keyword) {
    const std::string_view name = keyword.name;
    // A spec may declare "nulls" itself, but never "_nulls".
    if (name == "_nulls" || name == "nulls") {
      const int64_t nulls = integer(keyword);
      if (nulls < JAGREDUCE_NULLS || nulls > JAGREDUCE_NULL_IF_EMPTY)
        bad_argument("nulls is " + std::to_string(nulls));
      options_.nulls = static_cast<int>(nulls);
    } else if (name == "axis") {
      request_.axis = integer(keyword);
    } else if (name == "keepdims") {
      request_.keepdims = truth(keyword);
    } else if (name == "nan") {
      const bool sorts = method_ == Method::kSort || method_ == Method::kArgsort;
      options_.nan =
          is_second_choice(keyword, sorts ? "last" : "skip", sorts ? "first" : "propagate")
              ? JAGREDUCE_NAN_PROPAGATE
              : JAGREDUCE_NAN_SKIP;
    } else if (name == "positions") {
      options_.has_global_positions = is_second_choice(keyword, "local", "global");
    } else if (name == "dtype" || name == "_values_dtype") {
      if (integer(keyword) > JAGREDUCE_BFLOAT16 || integer(keyword) < 0)
        refuse(keyword, "the code of a dtype");
      (name == "dtype" ? options_.dtype : options_.values_dtype) =
          static_cast<int>(integer(keyword));
    } else if (name == "out") {
      options_.out.push_back(column(keyword));
    } else if (name == "return_empty" || name == "same_bits") {
      (name == "same_bits" ? options_.same_bits : options_.returns_empty) = truth(keyword);
    } else if (name == "check") {
      options_.check = truth(keyword) ? Check::kOwnNow : Check::kNever;
    } else if (name == "_check") {
      options_.check = static_cast<Check>(integer(keyword));
    } else if (name == "_indexes_nulls") {
      request_.indexes_nulls = truth(keyword);
    } else if (name == "_weighs_lists") {
      request_.allows_list_weights = truth(keyword);
    } else {
      return false;
    }
    return true;
  }

  // Reads an extra input such as `weights`, which switches to the function that takes it: sum
  // becomes weighted_sum.
  void read_further_input(const jagreduce_keyword& keyword) {
    const Function longer = chooses_ ? Function{} : options_.function.extension();
    const bool is_per_sample = keyword.name == std::string_view(kPerSample) && name_ == "sum";
    const std::string_view input = is_per_sample ? "weights" : keyword.name;
    if (is_per_sample && inputs_[1].column != nullptr) refuse_both_weights();
    if (!longer.exists() || inputs_of(longer.example().info).back().name != input)
      wrong_type(std::string(name_) + " takes no " + keyword.name);
    options_.function = longer;
    if (is_per_sample) {
      request_.per_sample = column(keyword);
    } else {
      inputs_[inputs_of(longer.example().info).size() - 1] = named(keyword);
    }
  }

  // Applies ascending=, which declares that the parents ascend. In Awkward and pandas it sets the
  // direction of a sort, so that use gets an error that explains the difference.
  void check_ascending(bool is_true) {
    const bool has_parents = request_.index_kind == JAGREDUCE_PARENTS;
    const std::string meaning = "ascending= only declares that parents ascend";
    if ((method_ == Method::kSort || method_ == Method::kArgsort) && !(has_parents && is_true)) {
      wrong_type(meaning + ". The direction of a sort is set by descending=, so to sort " +
                 (is_true ? "upwards, leave it out" : "downwards, pass descending=True"));
    }
    if (method_ == Method::kTopK && !has_parents && is_true)
      wrong_type(meaning + "; pass largest=False for the smallest");
    if (has_parents && is_true) request_.index_kind = JAGREDUCE_ASCENDING_PARENTS;
  }

  void check_for_index() {
    const int kind = request_.index_kind;
    const bool has_parents = kind == JAGREDUCE_PARENTS || kind == JAGREDUCE_ASCENDING_PARENTS;
    if (request_.beside.column != nullptr)
      wrong_type(std::string(request_.beside.name) + " has the lists, so the call takes no index");
    if ((kind == JAGREDUCE_STARTS_STOPS) != (request_.stops != nullptr))
      wrong_type(std::string("give one index: ") + kIndexes);
    if (has_parents && !request_.length && method_ == Method::kBroadcast)
      request_.length = inputs_[0].column->length;
    if (has_parents && !request_.length) wrong_type("parents= needs length=, the number of lists");
    if (!has_parents && (request_.length || ascending_.value_or(false)))
      wrong_type("length= and ascending= go with parents= only");
    if (request_.order != nullptr && kind != JAGREDUCE_OFFSETS)
      wrong_type("order= goes with the offsets= that prepare has given, and with no other index");
    if (request_.keepdims)
      wrong_type("keepdims= needs an Awkward array or an Arrow column, and no index");
    if (request_.axis == JAGREDUCE_ALL_AXES)
      wrong_type("axis=None reduces all values to one, so it takes no index");
    if (request_.axis < -1 || request_.axis > 1)
      bad_argument("axis is " + std::to_string(request_.axis) +
                   ", but must be -1 or 1 for within each list, or 0 for across lists");
    if (request_.axis != 0 && request_.groups != nullptr)
      wrong_type("groups= goes with axis=0 only");
    if (request_.where_bit_offset && request_.where == nullptr)
      wrong_type("where_bit_offset= needs where=, a bitmap");
    if (!options_.out.empty()) options_.nulls = JAGREDUCE_IDENTITIES;
  }

  void check_for_lists() {
    const bool broadcasts = method_ == Method::kBroadcast;
    if (broadcasts && request_.beside.column == nullptr)
      wrong_type(std::string("give an index (") + kIndexes + "), or like=");
    for (const auto& [name, is_given] :
         {std::pair{"length", request_.length.has_value()},
          {"ascending", ascending_.value_or(false)},
          {"where_bit_offset", request_.where_bit_offset.has_value()},
          {"output_size", request_.output_size.has_value()},
          {"gather", request_.gather != nullptr},
          {"order", request_.order != nullptr},
          {kPerSample, request_.per_sample != nullptr},
          {"groups", request_.groups != nullptr},
          {"out", !options_.out.empty()},
          {"return_empty", options_.returns_empty},
          {"where", broadcasts && request_.where != nullptr}}) {
      if (is_given)
        wrong_type(std::string(name) +
                   "= does not apply to a column of lists; it needs flat values and an index");
    }
    if (options_.has_global_positions) wrong_type("global positions need flat values and an index");
  }

  Space& space_;
  Request& request_;
  Options& options_;
  std::string_view name_;
  Method method_ = Method::kReduce;
  bool chooses_ = false;
  std::optional<bool> ascending_;
  Named inputs_[kMostInputs] = {};
};

}  // namespace

int index_kind_of(std::string_view keyword) {
  if (keyword == "offsets") return JAGREDUCE_OFFSETS;
  if (keyword == "parents") return JAGREDUCE_PARENTS;
  if (keyword == "lengths") return JAGREDUCE_LENGTHS;
  return keyword == "starts" ? JAGREDUCE_STARTS_STOPS : -1;
}

const jagreduce_keyword* Options::number(std::string_view name) const {
  const auto* found = std::ranges::find_if(
      numbers, [&](const jagreduce_keyword* keyword) { return keyword->name == name; });
  return found != numbers.end() ? *found : nullptr;
}

Options Options::of_helper(std::string_view name) const {
  Options helper;
  helper.function = function_named(nullptr, name);
  helper.nulls = JAGREDUCE_IDENTITIES;
  helper.threads = threads;
  helper.check = check;
  return helper;
}

Request read_request(Space& space, const jagreduce_request& given,
                     std::span<const jagreduce_keyword> keywords) {
  Request request;
  Reader(space, request).read(given, keywords);
  return request;
}

}  // namespace jagreduce::detail::columns
