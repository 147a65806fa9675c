// The files that are compiled: operators, their CPU and CUDA tables, the registry and the tests.
#include <jagreduce/detail/dtype.hpp>

#include <algorithm>
#include <set>
#include <sstream>

#include "codegen/analysis.hpp"
#include "codegen/emit.hpp"
#include "codegen/text.hpp"

namespace jagreduce::codegen {
namespace {

using Words = std::map<std::string, std::string>;

constexpr std::string_view kScalarOperators = R"(#pragma once

#include "engine/scalar.hpp"

namespace jagreduce::detail::scalar::@space@ {
#include "operators/@unit@.inc"
}  // namespace jagreduce::detail::scalar::@space@
)";

constexpr std::string_view kCpu = R"(#include "cpu/loops/table.hpp"
#include "operators/@unit@.hpp"

@tables@)";

constexpr std::string_view kVectorPasses = R"(#include "cpu/loops/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/@unit@.cpp"
#include <hwy/foreach_target.h>

#include "cpu/loops/table-inl.hpp"

#if JAGREDUCE_VECTOR_PASS
HWY_BEFORE_NAMESPACE();
namespace jagreduce::detail::HWY_NAMESPACE::@space@ {
#include "operators/@unit@.inc"
}  // namespace jagreduce::detail::HWY_NAMESPACE::@space@
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
@tables@#endif
)";

constexpr std::string_view kCuda = R"(#include "cuda/kernels/entries.cuh"
#include "operators/@unit@.hpp"

@tables@)";

constexpr std::string_view kInNamespace = R"(namespace jagreduce::detail::scalar::@space@ {

@rows@
}  // namespace jagreduce::detail::scalar::@space@
)";

constexpr std::string_view kRegistry = R"(#include "engine/kernel.hpp"
#include "engine/version.hpp"
@header@
@tables@
const jagreduce_kernel* @entry@(int64_t position) {
  if (position < 0 || position >= @count@) return nullptr;
  return &jagreduce::detail::scalar::@space@::kKernels[position];
}
)";

constexpr std::string_view kKernelRow =
    "{kEngineVersion, {\"@name@\", \"@reduction@\", kAbout_@reduction@, @dtypes@, @nan@, @order@, "
    "@flags@, @slots@, @slot_count@, @extends@}, @default@, @listed@, @method@, @code@},";

std::string bit_names(uint32_t bits, const std::vector<std::string>& names) {
  std::vector<std::string> set;
  for (size_t bit = 0; bit < names.size(); ++bit) {
    if ((bits >> bit & 1) != 0) set.push_back("JAGREDUCE_" + names[bit]);
  }
  return set.empty() ? "0" : join(set, " | ");
}

std::string nan_constant(const Kernel& kernel) {
  return kernel.choice.nan == JAGREDUCE_NAN_SKIP ? "JAGREDUCE_NAN_SKIP" : "JAGREDUCE_NAN_PROPAGATE";
}

Words words_of(const Project& project) {
  return {{"space", project.built_in ? "built_in" : "of_" + project.name},
          {"header", project.built_in ? "" : "#include \"" + project.name + ".h\"\n"},
          {"entry", project.built_in ? "jagreduce_built_in_kernel" : project.name + "_kernel_at"}};
}

std::string in_namespace(Words words, const std::string& rows) {
  words["rows"] = rows;
  return fill(kInNamespace, words);
}

// Returns whether a unit has operators to compile. A built-in unit of algorithms, such as the
// sorts, has only tests. The one unit of a user's project is always compiled.
bool is_compiled(const Project& project, const std::string& unit) {
  return !project.built_in || std::ranges::count(project.operators, unit, &Compiled::unit) > 0;
}

// Returns the definition of kSource, the text from which NVRTC compiles a unit's operators. For
// built-in operators it is only an #include, because the library embeds their files.
std::string source_constant(const Project& project, const Words& words,
                            const std::vector<std::string>& operators) {
  std::istringstream source(project.built_in ? fill("#include \"operators/@unit@.hpp\"", words)
                                             : in_namespace(words, join(operators, "\n")));
  std::string text = "constexpr const char* kSource =";
  for (std::string own; std::getline(source, own);) text += "\n    \"" + escaped(own) + "\\n\"";
  return text + ";\n\n";
}

void emit_unit(const Project& project, const std::string& unit, Files& files) {
  Words words = words_of(project);
  words["unit"] = unit;
  std::vector<std::string> operators;
  std::string cpu_rows;
  std::string cuda_rows;
  bool has_vectors = false;
  for (const Compiled& compiled : project.operators) {
    if (compiled.unit != unit) continue;
    operators.push_back(operator_text(compiled));
    const bool vectors = compiled.is_tuned && is_vectorizable(compiled.op);
    has_vectors |= vectors;
    words["op"] = compiled.name;
    words["make"] = fill(
        vectors ? "JAGREDUCE_VECTOR_KERNEL(@space@, @op@)" : "cpu::make_kernel<@op@>()", words);
    cpu_rows += fill(
        "extern constinit const OperatorFacts kFacts_@op@ = cpu::facts_of<@op@>(\n"
        "    \"scalar::@space@::@op@\", kSource);\n"
        "extern constinit const CpuKernel kCpu_@op@ =\n    @make@;\n",
        words);
    cuda_rows += fill(
        "extern constinit const CudaKernel kCuda_@op@ =\n    cuda::make_kernel<@op@>();\n", words);
  }
  files["operators/" + unit + ".inc"] = join(operators, "\n");
  files["operators/" + unit + ".hpp"] = fill(kScalarOperators, words);
  words["tables"] = in_namespace(words, source_constant(project, words, operators) + cpu_rows);
  if (has_vectors) words["tables"] = fill(kVectorPasses, words);
  files["cpu/" + unit + ".cpp"] = fill(kCpu, words);
  words["tables"] = in_namespace(words, cuda_rows);
  files["cuda/" + unit + ".cu"] = fill(kCuda, words);
}

std::string tests(const Project& project, const std::string& unit) {
  Words words = words_of(project);
  std::set<std::string> includes{"#include \"harness/kernel_tests.hpp\"\n", words["header"]};
  std::string rows;
  for (const Kernel& kernel : project.kernels) {
    if (project.unit_of(*kernel.reduction) != unit) continue;
    const std::string lookup =
        project.built_in
            ? "testing::built_in(" +
                  join({'"' + kernel.reduction->name + '"',
                        dtype_constant(kernel.choice.values_dtype),
                        dtype_constant(kernel.choice.result_dtype), nan_constant(kernel)},
                       ", ") +
                  ")"
            : words["entry"] + "(" + std::to_string(&kernel - project.kernels.data()) + ")";
    if (kernel.compiled == nullptr) {
      rows += line(0, "JAGREDUCE_ALGORITHM_TESTS(" + identifier(kernel.name) + ", " + lookup + ")");
      continue;
    }
    includes.insert("#include \"operators/" + kernel.compiled->unit + ".hpp\"\n");
    rows += line(0, "JAGREDUCE_KERNEL_TESTS(" +
                        join({identifier(kernel.name), lookup,
                              has_same_bits(kernel.compiled->op) ? "kSameBits" : "kCloseOnGpu",
                              kernel.compiled->name},
                             ", ") +
                        ")");
  }
  return join({includes.begin(), includes.end()}, "") + "\n" + in_namespace(words, rows);
}

std::vector<std::string> slots_of(const Kernel& kernel) {
  const Reduction& reduction = *kernel.reduction;
  const Choice& choice = kernel.choice;
  std::vector<std::string> slots;
  const auto add = [&](const std::string& name, const char* kind, int dtype, uint32_t flags) {
    slots.push_back(
        fill("{\"@name@\", JAGREDUCE_@kind@, @dtype@, @flags@}",
             {{"name", name},
              {"kind", kind},
              {"dtype", dtype_constant(dtype)},
              {"flags", bit_names(flags, {"OPTIONAL", "IS_POSITION", "REFUSES_NAN",
                                          "REFUSES_INFINITY", "FOLLOWS_VALUES", "COUNTS_RESULTS",
                                          "MAY_BE_SEVERAL", "HAS_OWN_TYPE"})}}));
  };
  for (const std::string& input : reduction.inputs) {
    const auto own = reduction.own_dtypes.find(input);
    const bool is_own = own != reduction.own_dtypes.end();
    add(input, "INPUT", is_own ? own->second : choice.values_dtype,
        is_own ? JAGREDUCE_HAS_OWN_TYPE : 0);
  }
  for (const Parameter& parameter : reduction.parameters) {
    add(parameter.name, parameter.per_list ? "PER_LIST" : "NUMBER",
        resolve(parameter.type, choice.values_dtype, choice.result_dtype),
        parameter.flags | (parameter.fallback ? JAGREDUCE_OPTIONAL : 0));
  }
  for (size_t k = 0; k < reduction.outputs.size(); ++k) {
    const Output& output = reduction.outputs[k];
    add(output.name, "OUTPUT", kernel.output_dtype(k),
        (output.always ? 0 : JAGREDUCE_OPTIONAL) |
            (kernel.follows_values(k) ? JAGREDUCE_FOLLOWS_VALUES : 0) |
            (output.type.kind == TypeRule::Kind::kPosition ? JAGREDUCE_IS_POSITION : 0));
  }
  return slots;
}

std::string code_of(const Kernel& kernel) {
  if (kernel.compiled == nullptr)
    return "&kFactsOfAlgorithm<" + dtype_constant(kernel.choice.values_dtype) + ", " +
           std::to_string(detail::facts(kernel.choice.values_dtype).size) + ">, nullptr, nullptr";
  return fill("&kFacts_@op@, &kCpu_@op@, JAGREDUCE_IF_CUDA(&kCuda_@op@)",
              {{"op", kernel.compiled->name}});
}

std::string registry(const Project& project) {
  std::string tables;
  for (const Compiled& compiled : project.operators) {
    tables += fill(
        "extern const OperatorFacts kFacts_@op@;\nextern const CpuKernel kCpu_@op@;\n"
        "extern const CudaKernel kCuda_@op@;\n",
        {{"op", compiled.name}});
  }
  std::string rows;
  std::set<const Reduction*> described;
  std::map<std::vector<std::string>, std::string> slot_tables;
  for (const Kernel& kernel : project.kernels) {
    const Reduction& reduction = *kernel.reduction;
    if (described.insert(&reduction).second) {
      tables += fill("\nconstexpr const char* kAbout_@name@ =\n    \"@text@\";\n",
                     {{"name", reduction.name}, {"text", escaped(reduction.description)}});
    }
    const std::vector<std::string> slots = slots_of(kernel);
    const auto [table, is_new] = slot_tables.emplace(slots, "kSlots_" + identifier(kernel.name));
    if (is_new) {
      tables += line(
          0, "constexpr jagreduce_slot " + table->second + "[] = {" + join(slots, ", ") + "};");
    }
    rows += line(
        4, fill(kKernelRow,
                {{"name", kernel.name},
                 {"reduction", reduction.name},
                 {"dtypes", join({dtype_constant(kernel.choice.values_dtype),
                                  dtype_constant(kernel.output_dtype(0)),
                                  dtype_constant(kernel.output_dtype(1))},
                                 ", ")},
                 {"nan", nan_constant(kernel)},
                 {"order", order_constant(kernel.order())},
                 {"flags", bit_names(kernel.flags(),
                                     {"TAKES_INITIAL", "TAKES_POWER", "TAKES_DDOF", "TAKES_CENTRES",
                                      "GIVES_POSITIONS", "GIVES_PAIR", "EMPTY_IS_NULL",
                                      "IGNORES_VALUES", "GIVES_PER_VALUE", "TAKES_PER_LIST"})},
                 {"slots", table->second},
                 {"slot_count", std::to_string(slots.size())},
                 {"extends", reduction.extends.empty() ? "nullptr" : '"' + reduction.extends + '"'},
                 {"default", kernel.is_default_result ? "true" : "false"},
                 {"listed", reduction.listed ? "true" : "false"},
                 {"method", method_constant(reduction.method)},
                 {"code", code_of(kernel)}}));
  }
  Words words = words_of(project);
  words["count"] = std::to_string(project.kernels.size());
  words["tables"] = in_namespace(
      words, tables + "\nconstinit const jagreduce_kernel kKernels[] = {\n" + rows + "};\n");
  return fill(kRegistry, words);
}

}  // namespace

std::string dtype_constant(int dtype) {
  return "JAGREDUCE_" + upper_case(detail::facts(dtype).name);
}

std::string order_constant(int order) {
  static const std::vector<std::string> kNames{"ANY", "LANES", "SEQUENTIAL"};
  return "JAGREDUCE_ORDER_" + kNames.at(order);
}

std::string method_constant(Method method) {
  static const std::vector<std::string> kNames{"Reduce",  "Scan", "Each",     "Broadcast", "Sort",
                                               "Argsort", "TopK", "Quantile", "Unique"};
  return "Method::k" + kNames.at(static_cast<size_t>(method));
}

void emit_kernels(const Project& project, Files& files) {
  for (const std::string& unit : project.units()) {
    if (is_compiled(project, unit)) emit_unit(project, unit, files);
    files["tests/" + unit + ".cpp"] = tests(project, unit);
  }
  files["registry.cpp"] = registry(project);
}

void emit_cmake(const Project& project, Files& files) {
  std::string kernels;
  for (const Kernel& kernel : project.kernels) kernels += "  " + kernel.name + "\n";
  std::vector<std::string> compiled = project.units();
  std::erase_if(compiled, [&](const std::string& unit) { return !is_compiled(project, unit); });
  files["kernels.cmake"] = "set(JAGREDUCE_UNITS\n  " + join(compiled, "\n  ") +
                           "\n)\n\nset(JAGREDUCE_TEST_UNITS\n  " + join(project.units(), "\n  ") +
                           "\n)\n\nset(JAGREDUCE_KERNELS\n" + kernels + ")\n";
}

}  // namespace jagreduce::codegen
