#include <jagreduce/detail/dtype.hpp>

#include <algorithm>

#include "codegen/emit.hpp"
#include "codegen/text.hpp"
#include "common/suggest.hpp"

namespace jagreduce::codegen {
namespace {

constexpr std::string_view kOperator = R"(
template <class ValueType, class ResultType>
struct @name@ {
@body@};
)";

constexpr std::string_view kScalarOperators = R"(#pragma once

#include <jagreduce/detail/scalar.hpp>

namespace jagreduce::detail::scalar::@space@ {
#include "operators/@unit@.inc"
}  // namespace jagreduce::detail::scalar::@space@
)";

constexpr std::string_view kVectorPasses = R"(#include "cpu/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/@unit@.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#if JAGREDUCE_VECTOR_PASS
#include "cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace jagreduce::detail::HWY_NAMESPACE::@space@ {
#include "operators/@unit@.inc"
}  // namespace jagreduce::detail::HWY_NAMESPACE::@space@
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
@table@#endif
)";

constexpr std::string_view kTable = R"(namespace jagreduce::detail::scalar::@space@ {

extern const @type@ @table@[];
constinit const @type@ @table@[] = {
@rows@};

}  // namespace jagreduce::detail::scalar::@space@
)";

constexpr std::string_view kRegistry = R"(#include <jagreduce/detail/kernel.hpp>

#include <iterator>

#include <@header@>

namespace jagreduce::detail::scalar::@space@ {

@tables@
constinit const jagreduce_kernel kKernels[@count@] = {
@rows@};

}  // namespace jagreduce::detail::scalar::@space@

const jagreduce_kernel* @entry@(int64_t position) {
  const auto& kernels = jagreduce::detail::scalar::@space@::kKernels;
  return position >= 0 && position < std::ssize(kernels) ? &kernels[position] : nullptr;
}
)";

constexpr std::string_view kTests = R"(#include <@header@>

#include "harness/kernel_tests.hpp"
#include "operators/@unit@.hpp"

namespace jagreduce::detail::scalar::@space@ {

@rows@
}  // namespace jagreduce::detail::scalar::@space@
)";

std::string flag_names(uint32_t flags) {
  static const std::vector<std::string> kNames{"TAKES_INITIAL", "TAKES_POWER",     "TAKES_DDOF",
                                               "TAKES_CENTRES", "GIVES_POSITIONS", "GIVES_PAIR",
                                               "EMPTY_IS_NULL", "IGNORES_VALUES"};
  std::vector<std::string> set;
  for (size_t bit = 0; bit < kNames.size(); ++bit) {
    if ((flags >> bit & 1) != 0) set.push_back("JAGREDUCE_" + kNames[bit]);
  }
  return set.empty() ? "0" : join(set, " | ");
}

std::string nan_constant(const Kernel& kernel) {
  return kernel.nan == JAGREDUCE_NAN_SKIP ? "JAGREDUCE_NAN_SKIP" : "JAGREDUCE_NAN_PROPAGATE";
}

std::vector<const Kernel*> all_kernels(const Project& project) {
  std::vector<const Kernel*> kernels;
  for (const Unit& unit : project.units) {
    for (const Kernel& kernel : unit.kernels) kernels.push_back(&kernel);
  }
  return kernels;
}

// The first pass leaves each list's centre in the output, so both must give float64.
std::string centre_source(const Kernel& kernel, const std::vector<const Kernel*>& kernels) {
  const Reduction& reduction = *kernel.reduction;
  if (reduction.centre_from.empty()) return "nullptr";
  const auto source = std::find_if(kernels.begin(), kernels.end(), [&](const Kernel* other) {
    return other->reduction->name == reduction.centre_from &&
           other->reduction->centre_from.empty() && (other->flags & JAGREDUCE_TAKES_CENTRES) == 0 &&
           other->values_dtype == kernel.values_dtype && other->result_dtype == JAGREDUCE_FLOAT64;
  });
  if (source == kernels.end() || kernel.result_dtype != JAGREDUCE_FLOAT64) {
    throw SpecError(reduction.place,
                    "centre_from needs float64 results from both this reduction and " +
                        detail::in_quotes(reduction.centre_from) + ", which must take " +
                        detail::facts(kernel.values_dtype).name + " values and no centre itself");
  }
  return "&kKernels[" + std::to_string(source - kernels.begin()) + "]";
}

std::map<std::string, std::string> words_of(const Project& project) {
  return {{"space", project.built_in ? "built_in" : "of_" + project.name},
          {"header", project.built_in ? "jagreduce/jagreduce.h" : project.name + ".hpp"},
          {"entry", project.built_in ? "jagreduce_built_in_kernel" : project.name + "::kernel_at"}};
}

void emit_unit(const Project& project, const Unit& unit, Files& files) {
  auto words = words_of(project);
  words["unit"] = unit.name;
  std::string operators;
  for (const Operator& op : unit.operators) {
    operators += fill(kOperator, {{"name", op.name}, {"body", op.body}});
  }
  files["operators/" + unit.name + ".inc"] = operators.substr(1);
  files["operators/" + unit.name + ".hpp"] = fill(kScalarOperators, words);

  std::string cpu_rows;
  std::string cuda_rows;
  std::string test_rows;
  bool has_vectors = false;
  for (const Kernel& kernel : unit.kernels) {
    const bool vectors = project.built_in && kernel.vectorizable;
    has_vectors |= vectors;
    cpu_rows += line(4, vectors ? "JAGREDUCE_VECTOR_KERNEL(" + kernel.type + "),"
                                : "cpu::make_kernel<" + kernel.type + ">(),");
    cuda_rows += line(4, "cuda::make_kernel<" + kernel.type + ">(),");
    const std::string lookup =
        project.built_in
            ? "testing::built_in(" +
                  join({'"' + kernel.reduction->name + '"', dtype_constant(kernel.values_dtype),
                        dtype_constant(kernel.result_dtype), nan_constant(kernel)},
                       ", ") +
                  ")"
            : "::" + words["entry"] + "(" + std::to_string(&kernel - unit.kernels.data()) + ")";
    test_rows += line(0, "JAGREDUCE_KERNEL_TESTS(" +
                             join({identifier(kernel.name), lookup,
                                   kernel.same_bits ? "kSameBits" : "kCloseOnGpu", kernel.type},
                                  ", ") +
                             ")");
  }
  const auto table = [&](const char* type, const std::string& prefix, const std::string& rows) {
    return fill(
        kTable,
        {{"space", words["space"]}, {"type", type}, {"table", prefix + unit.name}, {"rows", rows}});
  };
  const std::string scalar_operators = "\n#include \"operators/" + unit.name + ".hpp\"\n\n";
  words["table"] = table("CpuKernel", "kCpu_", cpu_rows);
  files["cpu/" + unit.name + ".cpp"] = "#include <jagreduce/detail/cpu/portable.hpp>\n" +
                                       scalar_operators +
                                       (has_vectors ? fill(kVectorPasses, words) : words["table"]);
  files["cuda/" + unit.name + ".cu"] = "#include <jagreduce/detail/cuda/engine.cuh>\n" +
                                       scalar_operators + table("CudaKernel", "kCuda_", cuda_rows);
  words["rows"] = test_rows;
  files["tests/" + unit.name + ".cpp"] = fill(kTests, words);
}

std::string registry(const Project& project) {
  const std::vector<const Kernel*> kernels = all_kernels(project);
  auto words = words_of(project);
  for (const Unit& unit : project.units) {
    words["tables"] +=
        fill("extern const CpuKernel kCpu_@u@[@n@];\nextern const CudaKernel kCuda_@u@[@n@];\n",
             {{"u", unit.name}, {"n", std::to_string(unit.kernels.size())}});
    for (const Kernel& kernel : unit.kernels) {
      const Reduction& reduction = *kernel.reduction;
      const std::string row = unit.name + "[" + std::to_string(&kernel - unit.kernels.data()) + "]";
      const std::string description = "kAbout_" + reduction.name;
      if (!words.contains(description)) {
        words[description];
        words["tables"] += fill("constexpr const char* @name@ =\n    \"@text@\";\n",
                                {{"name", description}, {"text", escaped(reduction.description)}});
      }
      words["rows"] += line(
          4,
          fill("{kEngineVersion, {\"@name@\", \"@reduction@\", @about@, @dtypes@, @nan@, @order@, "
               "@flags@}, @default@, @listed@, @centre@, &kCpu_@row@, "
               "JAGREDUCE_IF_CUDA(&kCuda_@row@)},",
               {{"name", kernel.name},
                {"reduction", reduction.name},
                {"about", description},
                {"dtypes",
                 join({dtype_constant(kernel.values_dtype), dtype_constant(kernel.result_dtype),
                       dtype_constant(kernel.second_dtype)},
                      ", ")},
                {"nan", nan_constant(kernel)},
                {"order", order_name(kernel.order)},
                {"flags", flag_names(kernel.flags)},
                {"default", kernel.is_default_result ? "true" : "false"},
                {"listed", reduction.listed ? "true" : "false"},
                {"centre", centre_source(kernel, kernels)},
                {"row", row}}));
    }
  }
  words["count"] = std::to_string(kernels.size());
  return fill(kRegistry, words);
}

}  // namespace

std::string dtype_constant(int dtype) {
  return "JAGREDUCE_" + upper_case(detail::facts(dtype).name);
}

Project make_project(const std::string& name, bool built_in,
                     const std::vector<Reduction>& reductions) {
  Project project{name, built_in, {}};
  for (const bool listed : {true, false}) {
    for (const Reduction& reduction : reductions) {
      if (reduction.listed != listed) continue;
      const std::string own_unit = listed ? reduction.name : "unlisted";
      const std::string unit = built_in ? own_unit : "kernels";
      if (project.units.empty() || project.units.back().name != unit) {
        project.units.push_back({unit, {}, {}});
      }
      expand(reduction, project.units.back());
    }
  }
  // Kernel names become identifiers, in which "a-int8-int32" and "a_int8-int32" would meet.
  std::map<std::string, const Kernel*> seen;
  for (const Kernel* kernel : all_kernels(project)) {
    const auto [other, is_new] = seen.emplace(identifier(kernel->name), kernel);
    if (is_new) continue;
    throw SpecError(kernel->reduction->place, "the kernels " + kernel->name + " and " +
                                                  other->second->name + " are too alike in name");
  }
  return project;
}

std::vector<std::vector<const Kernel*>> listed_reductions(const Project& project) {
  std::vector<std::vector<const Kernel*>> groups;
  for (const Kernel* kernel : all_kernels(project)) {
    if (!kernel->reduction->listed) continue;
    if (groups.empty() || groups.back()[0]->reduction != kernel->reduction) groups.emplace_back();
    groups.back().push_back(kernel);
  }
  return groups;
}

void emit_kernels(const Project& project, Files& files) {
  for (const Unit& unit : project.units) emit_unit(project, unit, files);
  files["registry.cpp"] = registry(project);
}

}  // namespace jagreduce::codegen
