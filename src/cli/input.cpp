#include "cli/input.hpp"

#include <jagreduce/detail/dtype.hpp>

#include <array>
#include <cmath>
#include <cstring>
#include <set>

#include "cli/form.hpp"
#include "cli/names.hpp"

namespace jagreduce::cli {
namespace {

using detail::facts, detail::in_quotes;

struct Number {
  detail::Literal scalar;
  int written_as;  // the dtype that its spelling suggests
  std::string_view text;
};

Number plain_number(Scanner& scanner) {
  const std::string_view word = scanner.word();
  if (word == "true" || word == "false" || word == "True" || word == "False") {
    return {{{0, word.size() == 4 ? 1U : 0U, 0, 0, JAGREDUCE_UINT64}, true}, JAGREDUCE_BOOL, word};
  }
  const auto scalar = detail::parse_scalar(word);
  if (!scalar) scanner.fail(in_quotes(word) + " is not a number that any dtype holds");
  const bool is_hex = word.find_first_of("xX") != std::string_view::npos;
  if (!is_hex && word.find_first_not_of("+-_0123456789bo") != std::string_view::npos) {
    return {*scalar, JAGREDUCE_FLOAT64, word};
  }
  return {*scalar, scalar->uint64 > INT64_MAX ? JAGREDUCE_UINT64 : JAGREDUCE_INT64, word};
}

bool is_integer_that_float64_rounds(const Number& number) {
  if (number.written_as > JAGREDUCE_UINT64) return false;
  // long double holds every 64-bit integer, and the field that is not in use is zero.
  const long double exact = static_cast<long double>(number.scalar.int64) + number.scalar.uint64;
  return static_cast<double>(exact) != exact;
}

// Calls `item` with each key of an object; a key may be any of `known`, once.
template <class Item>
std::set<std::string> each_key(Scanner& scanner, const std::vector<std::string>& known, Item item) {
  std::set<std::string> seen;
  scanner.each('{', '}', [&] {
    const std::string key = scanner.key();
    if (std::ranges::find(known, key) == known.end()) {
      scanner.fail("unknown key " + in_quotes(key) + detail::suggestion(key, known));
    }
    if (!seen.insert(key).second) scanner.fail("the key " + in_quotes(key) + " appears twice");
    item(key);
  });
  return seen;
}

Number any_number(Scanner& scanner) {
  if (scanner.peek() == '[')
    scanner.fail("expected a number; lists are nested only one level deep");
  if (scanner.peek() != '{') return plain_number(scanner);
  Number real{*detail::parse_scalar("0"), JAGREDUCE_COMPLEX128, "0"};
  double imag = 0;
  const auto keys = each_key(scanner, {"real", "imag"}, [&](const std::string& key) {
    const Number part = plain_number(scanner);
    if (key == "imag") detail::store_scalar(part.scalar, JAGREDUCE_FLOAT64, &imag);
    if (key == "real") real = {part.scalar, JAGREDUCE_COMPLEX128, part.text};
  });
  if (keys.empty()) scanner.fail("{} is no number; write a complex one with real and imag");
  if (imag == 0 && !std::signbit(imag)) return real;  // so that an integer stays exact
  detail::Literal complex{{0, 0, 0, imag, JAGREDUCE_COMPLEX128}, false};
  detail::store_scalar(real.scalar, JAGREDUCE_FLOAT64, &complex.real);
  return {complex, JAGREDUCE_COMPLEX128, "a complex number"};
}

class Reader {
 public:
  // If `dtype` is JAGREDUCE_NONE, the reader stores no values, and only finds the widest type among
  // the numbers (see widest_seen).
  Reader(Scanner scanner, int dtype, bool dtype_was_given)
      : scanner_(std::move(scanner)), may_round_(dtype_was_given) {
    lists_.dtype = dtype;
  }

  Lists read(const Shape& shape, const std::string& column) {
    if (shape.form == Form::kFlat) {
      read_object(column);
    } else {
      lists_.is_from_records = shape.form == Form::kRecords;
      lists_.index.push_back(0);
      each_row(scanner_, shape,
               [&] { shape.form == Form::kRecords ? read_record(column) : read_list(); });
      lists_.count = std::ssize(lists_.index) - 1;
    }
    if (!scanner_.at_end()) scanner_.unexpected("the end of the text");
    return std::move(lists_);
  }

  [[nodiscard]] int widest_seen() const {
    return widest_ != JAGREDUCE_NONE ? widest_ : JAGREDUCE_FLOAT64;
  }

 private:
  void store(const Number& number, int dtype, void* out, const char* remedy) const {
    if (detail::store_parsed(number.scalar, dtype, out)) return;
    scanner_.fail(std::string(number.text.substr(0, 60)) + " does not fit " + facts(dtype).name +
                  remedy);
  }

  void read_value() {
    std::array<char, 16> bytes{};
    const bool present = !scanner_.take_null();
    if (present) {
      const Number number = any_number(scanner_);
      widest_ = std::max(widest_, number.written_as);
      if (!may_round_ && detail::is_inexact(lists_.dtype) &&
          is_integer_that_float64_rounds(number)) {
        scanner_.fail(std::string(number.text) + " would be rounded, because other numbers are " +
                      "floats; to allow that, pass --dtype " + facts(lists_.dtype).name);
      }
      if (lists_.dtype != JAGREDUCE_NONE) {
        store(number, lists_.dtype, bytes.data(), "; choose another --dtype");
      }
    }
    lists_.present.push_back(present ? 1 : 0);
    lists_.values.insert(lists_.values.end(), bytes.begin(),
                         bytes.begin() + facts(lists_.dtype).size);
  }

  void add_null_list() {
    lists_.null_lists.push_back(std::ssize(lists_.index) - 1);
    lists_.index.push_back(std::ssize(lists_.present));
  }

  void read_list() {
    if (scanner_.take_null()) return add_null_list();
    scanner_.each('[', ']', [&] { read_value(); });
    lists_.index.push_back(std::ssize(lists_.present));
  }

  // A record without the column has a null list.
  void read_record(const std::string& column) {
    bool found = false;
    if (!scanner_.take_null()) {
      scanner_.each('{', '}', [&] {
        if (scanner_.key() != column) return scanner_.skip_value();
        if (found) scanner_.fail("the key " + in_quotes(column) + " appears twice");
        found = true;
        read_list();
      });
    }
    if (!found) add_null_list();
  }

  template <class T>
  std::vector<T> read_array(int dtype) {
    std::vector<T> array;
    scanner_.each('[', ']',
                  [&] { store(plain_number(scanner_), dtype, &array.emplace_back(), ""); });
    return array;
  }

  void read_object(const std::string& wanted) {
    const std::set<std::string> inputs = declared_names(JAGREDUCE_INPUT);
    const std::set<std::string> per_list = declared_names(JAGREDUCE_PER_LIST);
    std::vector<std::string> known{"values", "offsets", "parents", "length",
                                   "starts", "stops",   "where"};
    known.insert(known.end(), inputs.begin(), inputs.end());
    known.insert(known.end(), per_list.begin(), per_list.end());
    std::vector<uint8_t> where;
    const auto keys = each_key(scanner_, known, [&](const std::string& key) {
      if (key == wanted) {
        scanner_.each('[', ']', [&] { read_value(); });
      } else if (key == "values" || inputs.contains(key)) {
        lists_.other_inputs.insert(key);
        scanner_.skip_value();
      } else if (key == "length") {
        store(plain_number(scanner_), JAGREDUCE_INT64, &lists_.count, "");
      } else if (key == "where") {
        where = read_array<uint8_t>(JAGREDUCE_BOOL);
      } else if (per_list.contains(key)) {
        lists_.per_list[key] = read_array<double>(JAGREDUCE_FLOAT64);
      } else {
        (key == "stops" ? lists_.stops : lists_.index) = read_array<int64_t>(JAGREDUCE_INT64);
      }
    });
    if (!keys.contains("values") ||
        keys.count("offsets") + keys.count("parents") + keys.count("starts") != 1 ||
        keys.contains("parents") != keys.contains("length") ||
        keys.contains("starts") != keys.contains("stops")) {
      scanner_.fail("give values with offsets, with parents and length, or with starts and stops");
    }
    if (keys.contains("where") && where.size() != lists_.present.size()) {
      scanner_.fail("where needs one entry per value");
    }
    for (size_t i = 0; i < where.size(); ++i) lists_.present[i] &= where[i];
    if (keys.contains("parents")) {
      lists_.index_kind = JAGREDUCE_PARENTS;
    } else if (keys.contains("starts")) {
      lists_.index_kind = JAGREDUCE_STARTS_STOPS;
      lists_.count = std::ssize(lists_.index);
    } else {
      lists_.count = std::ssize(lists_.index) - 1;
    }
  }

  Scanner scanner_;
  bool may_round_;
  Lists lists_;
  int widest_ = JAGREDUCE_NONE;
};

}  // namespace

Lists read_lists(std::string_view text, const std::string& file, int dtype,
                 const std::optional<std::string>& column, const std::string& key) {
  const Scanner start(text, file);
  const Shape shape = shape_of(start, column.has_value());
  const std::string chosen =
      shape.form == Form::kRecords ? choose_column(start, shape, column) : key;
  const bool was_given = dtype != JAGREDUCE_NONE;
  if (!was_given) {
    Reader survey(start, dtype, was_given);
    survey.read(shape, chosen);
    dtype = survey.widest_seen();
  }
  Lists lists = Reader(start, dtype, was_given).read(shape, chosen);
  if (column && shape.form != Form::kRecords && std::ssize(lists.null_lists) < lists.count) {
    start.fail("a column is named, but the rows are lists, not records");
  }
  return lists;
}

detail::Literal read_number(std::string_view text, const std::string& what) {
  Scanner scanner(text, what);
  const Number number = any_number(scanner);
  if (!scanner.at_end()) scanner.unexpected("one number");
  return number.scalar;
}

}  // namespace jagreduce::cli
