// Awkward Array's reducer symbols, from kernels-spec/awkward/mapping.yaml.

#include <jagreduce/detail/dtype.hpp>

#include "codegen/emit.hpp"
#include "codegen/text.hpp"

namespace jagreduce::codegen {
namespace {

using detail::facts, detail::part_dtype;

constexpr std::string_view kLibrary = R"(#include "awkward/layer.hpp"

using jagreduce::awkward::Error, jagreduce::awkward::Mapped;

extern "C" {
@symbols@
}  // extern "C"
)";

constexpr std::string_view kPythonTable =
    R"(# By symbol and argument types: (form, reduction, values dtype, result dtype, what follows
# `outlength`, the reduction for negative powers). A * marks a pointer.
SYMBOLS: dict[tuple[str, str], tuple[str, str, str, str, str, str]] = {
@rows@}
)";

struct Argument {
  int dtype;
  std::string name;
  bool is_pointer;
};

const Kernel& kernel_for(const Project& project, const Node& name, int values, int result) {
  for (const Kernel& kernel : project.kernels) {
    if (kernel.reduction->name == name.text() && kernel.choice.values_dtype == values &&
        (result == JAGREDUCE_NONE ? kernel.is_default_result
                                  : kernel.choice.result_dtype == result)) {
      return kernel;
    }
  }
  throw SpecError(name.place, std::string("no such kernel for ") + facts(values).name + " values");
}

std::vector<Argument> arguments_of(const Node& row, const Kernel& kernel, const std::string& form,
                                   const std::string& extra) {
  std::vector<Argument> arguments{{part_dtype(kernel.choice.result_dtype), "toptr", true}};
  if ((kernel.flags() & JAGREDUCE_IGNORES_VALUES) == 0) {
    arguments.push_back({part_dtype(kernel.choice.values_dtype), "fromptr", true});
  }
  arguments.push_back({JAGREDUCE_INT64, form, true});
  if (form == "parents") {
    arguments.push_back({JAGREDUCE_INT64, "lenparents", false});
  } else if (row.find("starts") != nullptr && row.at("starts").flag()) {
    arguments.push_back({JAGREDUCE_INT64, "/*starts*/", true});
  }
  arguments.push_back({JAGREDUCE_INT64, "outlength", false});
  if (extra == "identity")
    arguments.push_back({part_dtype(kernel.choice.result_dtype), extra, false});
  if (extra == "power") arguments.push_back({JAGREDUCE_INT64, extra, false});
  if (extra == "means") arguments.push_back({JAGREDUCE_FLOAT64, extra, true});
  return arguments;
}

void add_symbol(const Project& project, const Node& row, int values, const std::string& form,
                std::string& library, std::string& table) {
  const Node* rule = row.find("result");
  const Kernel& kernel = kernel_for(
      project, row.at("reduction"), values,
      rule == nullptr ? JAGREDUCE_NONE : resolve(read_type_rule(*rule, {"narrow"}), values));
  std::map<std::string, std::string> words{{"values", facts(values).name},
                                           {"result", facts(kernel.choice.result_dtype).name}};
  words["symbol"] = "awkward_reduce_" + fill(row.at("symbol").text(), words);
  words["form"] = form;
  words["reduction"] = kernel.reduction->name;
  words["dtypes"] = dtype_constant(values) + ", " + dtype_constant(kernel.choice.result_dtype);
  if (const Node* extra = row.find("extra")) {
    static_cast<void>(extra->choice({"identity", "power", "means"}, "argument"));
    words["extra"] = extra->text();
  }
  if (const Node* other = row.find("negative_power")) {
    words["negative"] =
        kernel_for(project, *other, values, kernel.choice.result_dtype).reduction->name;
  }

  std::vector<std::string> parameters;
  std::vector<std::string> types;
  for (const Argument& argument : arguments_of(row, kernel, form, words["extra"])) {
    const std::string star = argument.is_pointer ? "*" : "";
    const bool is_input = argument.is_pointer && !parameters.empty();
    parameters.push_back((is_input ? "const " : "") + cpp_type(argument.dtype) + star + " " +
                         argument.name);
    types.push_back(facts(argument.dtype).name + star);
  }
  words["parameters"] = join(parameters, ", ");
  words["types"] = join(types, " ");
  words["from"] = (kernel.flags() & JAGREDUCE_IGNORES_VALUES) != 0 ? "nullptr" : "fromptr";
  words["index"] = form == "parents" ? "parents, lenparents" : "offsets";
  words["with"] = words["extra"].empty() ? "" : fill(".with_@extra@(@extra@)", words);
  words["chosen"] = words["negative"].empty() ? "kernel" : "(power < 0 ? negative : kernel)";

  library += "\n" + line(0, fill("JAGREDUCE_API Error @symbol@(@parameters@) {", words)) +
             line(2, fill("static const Mapped kernel(\"@reduction@\", @dtypes@);", words));
  if (!words["negative"].empty()) {
    library += line(2, fill("static const Mapped negative(\"@negative@\", @dtypes@);", words));
  }
  library +=
      line(2, fill("return @chosen@.by_@form@(toptr, @from@, @index@, outlength)@with@.run();",
                   words)) +
      "}\n";
  table += fill(R"(    ("@symbol@", "@types@"):
        ("@form@", "@reduction@", "@values@", "@result@", "@extra@", "@negative@"),
)",
                words);
}

}  // namespace

void emit_awkward(const Project& project, const Node& mapping, Files& files) {
  check_format(mapping);
  mapping.allow_only({"format", "symbols"});
  const std::vector<std::string> forms{"parents", "offsets"};
  std::string table;
  for (const std::string& form : forms) {
    std::string library;
    for (const Node* row : mapping.at("symbols").list()) {
      row->allow_only({"symbol", "values", "reduction", "result", "forms", "extra", "starts",
                       "negative_power"});
      bool applies = row->find("forms") == nullptr;
      for (const Node* named : applies ? std::vector<const Node*>() : row->at("forms").list()) {
        applies |= forms[named->choice(forms, "form")] == form;
      }
      if (!applies) continue;
      for (const int values : read_dtypes(row->at("values"))) {
        add_symbol(project, *row, values, form, library, table);
      }
    }
    files["awkward/" + form + ".cpp"] = fill(kLibrary, {{"symbols", library}});
  }
  files["python/_awkward_symbols.py"] = fill(kPythonTable, {{"rows", table}});
}

}  // namespace jagreduce::codegen
