#include "cli/form.hpp"

#include <set>

namespace jagreduce::cli {
namespace {

// The keys of an object, and those of them that hold a list.
struct Keys {
  std::set<std::string> all;
  std::set<std::string> of_lists;

  void add_object(Scanner& scanner) {
    scanner.each('{', '}', [&] {
      const std::string key = scanner.key();
      if (scanner.peek() == '[') of_lists.insert(key);
      all.insert(key);
      scanner.skip_value();
    });
  }

  [[nodiscard]] bool spell_a_complex_number() const {
    return of_lists.empty() && (all.contains("real") || all.contains("imag"));
  }
};

}  // namespace

Shape shape_of(Scanner scanner, bool column_is_named) {
  Keys keys;
  if (scanner.peek() == '{') {
    keys.add_object(scanner);
    const bool has_index = keys.of_lists.size() > 1 || keys.all.contains("length");
    const bool is_flat =
        !column_is_named && scanner.at_end() && keys.all.contains("values") && has_index;
    return {is_flat ? Form::kFlat : Form::kRecords, false};
  }
  if (!scanner.take('[')) {
    while (scanner.take_null()) {
    }
    return {scanner.peek() == '{' ? Form::kRecords : Form::kLists, false};
  }
  while (scanner.take_null() && scanner.take(',')) {
  }
  if (scanner.peek() != '{') {
    return {Form::kLists, scanner.peek() == '[' || (scanner.take(']') && scanner.at_end())};
  }
  keys.add_object(scanner);
  return keys.spell_a_complex_number() ? Shape{Form::kLists, false} : Shape{Form::kRecords, true};
}

std::string choose_column(Scanner scanner, const Shape& shape,
                          const std::optional<std::string>& wanted) {
  Scanner start = scanner;
  Keys keys;
  each_row(scanner, shape, [&] {
    if (!scanner.take_null()) keys.add_object(scanner);
  });
  start.peek();
  if (wanted) {
    if (keys.all.contains(*wanted)) return *wanted;
    start.fail("no record has the column " + detail::in_quotes(*wanted) +
               detail::suggestion(*wanted, {keys.all.begin(), keys.all.end()}));
  }
  if (keys.of_lists.size() == 1) return *keys.of_lists.begin();
  if (keys.of_lists.empty()) {
    start.fail("the records have no column of lists; from pandas, write orient='records'");
  }
  std::string names;
  for (const std::string& name : keys.of_lists) names += " " + detail::in_quotes(name);
  start.fail("several columns hold lists; choose one with --column:" + names);
}

}  // namespace jagreduce::cli
