#include "cli/input.hpp"

#include <jagreduce/detail/dtype.hpp>

#include <array>
#include <cstring>
#include <set>

#include "cli/scanner.hpp"
#include "common/scalar.hpp"

namespace jagreduce::cli {
namespace {

using detail::facts, detail::in_quotes;

struct Number {
  jagreduce_scalar scalar;
  int written_as;  // the dtype that its spelling suggests
};

Number plain_number(Scanner& scanner) {
  const std::string_view word = scanner.word();
  if (word == "true" || word == "false" || word == "True" || word == "False") {
    return {{0, word.size() == 4 ? 1U : 0U, 0, 0, JAGREDUCE_UINT64}, JAGREDUCE_BOOL};
  }
  const auto scalar = detail::parse_scalar(word);
  if (!scalar) scanner.fail(in_quotes(word) + " is not a number that any dtype holds");
  const bool is_hex = word.find_first_of("xX") != std::string_view::npos;
  if (!is_hex && word.find_first_not_of("+-_0123456789bo") != std::string_view::npos) {
    return {*scalar, JAGREDUCE_FLOAT64};
  }
  return {*scalar, scalar->uint64 > INT64_MAX ? JAGREDUCE_UINT64 : JAGREDUCE_INT64};
}

// Calls `item` with each key of an object; a key may be any of `known`, once.
template <class Item>
std::set<std::string> each_key(Scanner& scanner, const std::vector<std::string>& known, Item item) {
  std::set<std::string> seen;
  scanner.each('{', '}', [&] {
    const std::string key(scanner.word());
    if (std::ranges::find(known, key) == known.end()) {
      scanner.fail("unknown key " + in_quotes(key) + detail::suggestion(key, known));
    }
    if (!seen.insert(key).second) scanner.fail("the key " + in_quotes(key) + " appears twice");
    scanner.expect(':');
    item(key);
  });
  return seen;
}

Number any_number(Scanner& scanner) {
  if (scanner.peek() == '[')
    scanner.fail("expected a number; lists are nested only one level deep");
  if (scanner.peek() != '{') return plain_number(scanner);
  jagreduce_scalar complex{0, 0, 0, 0, JAGREDUCE_COMPLEX128};
  each_key(scanner, {"real", "imag"}, [&](const std::string& key) {
    detail::store_scalar(plain_number(scanner).scalar, JAGREDUCE_FLOAT64,
                         key == "real" ? &complex.real : &complex.imag);
  });
  return {complex, JAGREDUCE_COMPLEX128};
}

class Reader {
 public:
  Reader(std::string_view text, const std::string& file, int dtype) : scanner_(text, file) {
    lists_.dtype = dtype;
  }

  Lists read() {
    if (scanner_.peek() == '{') {
      read_object();
    } else {
      lists_.index.push_back(0);
      if (is_array_of_lists()) {
        scanner_.each('[', ']', [&] { read_list(); });
      } else {
        do {
          read_list();
        } while (!scanner_.at_end());
      }
      lists_.count = std::ssize(lists_.index) - 1;
    }
    if (!scanner_.at_end()) scanner_.unexpected("the end of the text");
    return std::move(lists_);
  }

  [[nodiscard]] int widest_seen() const {
    return widest_ != JAGREDUCE_NONE ? widest_ : JAGREDUCE_FLOAT64;
  }

 private:
  // Otherwise the text is JSON Lines, with a list on each.
  [[nodiscard]] bool is_array_of_lists() const {
    Scanner ahead = scanner_;
    if (!ahead.take('[')) return false;
    while (ahead.take_null() && ahead.take(',')) {
    }
    return ahead.peek() == '[' || (ahead.take(']') && ahead.at_end());
  }

  void store(const Number& number, int dtype, void* out, const char* remedy) const {
    if (detail::store_parsed(number.scalar, dtype, out)) return;
    scanner_.fail(detail::to_string(number.scalar) + " does not fit " + facts(dtype).name + remedy);
  }

  void read_value() {
    std::array<char, 16> bytes{};
    const bool present = !scanner_.take_null();
    if (present) {
      const Number number = any_number(scanner_);
      widest_ = std::max(widest_, number.written_as);
      if (lists_.dtype != JAGREDUCE_NONE) {
        store(number, lists_.dtype, bytes.data(), "; choose another --dtype");
      }
    }
    lists_.present.push_back(present ? 1 : 0);
    lists_.values.insert(lists_.values.end(), bytes.begin(),
                         bytes.begin() + facts(lists_.dtype).size);
  }

  void read_list() {
    if (scanner_.take_null()) {
      lists_.null_lists.push_back(std::ssize(lists_.index) - 1);
    } else {
      scanner_.each('[', ']', [&] { read_value(); });
    }
    lists_.index.push_back(std::ssize(lists_.present));
  }

  template <class T>
  std::vector<T> read_array(int dtype) {
    std::vector<T> array;
    scanner_.each('[', ']',
                  [&] { store(plain_number(scanner_), dtype, &array.emplace_back(), ""); });
    return array;
  }

  void read_object() {
    std::vector<uint8_t> where;
    const auto keys = each_key(
        scanner_, {"values", "offsets", "parents", "length", "starts", "stops", "where", "centres"},
        [&](const std::string& key) {
          if (key == "values") {
            scanner_.each('[', ']', [&] { read_value(); });
          } else if (key == "length") {
            store(plain_number(scanner_), JAGREDUCE_INT64, &lists_.count, "");
          } else if (key == "where") {
            where = read_array<uint8_t>(JAGREDUCE_BOOL);
          } else if (key == "centres") {
            lists_.centres = read_array<double>(JAGREDUCE_FLOAT64);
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
  Lists lists_;
  int widest_ = JAGREDUCE_NONE;
};

}  // namespace

Lists read_lists(std::string_view text, const std::string& file, int dtype) {
  if (dtype == JAGREDUCE_NONE) {
    Reader survey(text, file, dtype);
    survey.read();
    dtype = survey.widest_seen();
  }
  return Reader(text, file, dtype).read();
}

jagreduce_scalar read_number(std::string_view text, const std::string& what) {
  Scanner scanner(text, what);
  const Number number = any_number(scanner);
  if (!scanner.at_end()) scanner.unexpected("one number");
  return number.scalar;
}

}  // namespace jagreduce::cli
