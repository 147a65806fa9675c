// The headers that C and C++ callers include.
#include "codegen/emit.hpp"
#include "codegen/text.hpp"

namespace jagreduce::codegen {
namespace {

constexpr std::string_view kCHeader = R"(#pragma once

#include <jagreduce/jagreduce.h>

#ifdef __cplusplus
extern "C" {
#endif

/* These kernels, from 0; null past the last. Pass this function to jagreduce_find_kernel_in. */
JAGREDUCE_API const jagreduce_kernel* @space@_kernel_at(int64_t position);

#ifdef __cplusplus
}
#endif
)";

constexpr std::string_view kHeader = R"(#pragma once

#include <jagreduce/detail/typed.hpp>
@include@
namespace @space@ {
@declaration@
/// Scratch that suffices for a CUDA call of any of these reductions on at most these counts.
inline int64_t scratch_bytes(int64_t values, int64_t lists) {
  return jagreduce::detail::most_scratch(@kernel_at@, values, lists);
}
@functions@
}  // namespace @space@
)";

constexpr std::string_view kUsersRegistry = R"(
/// These kernels, from 0; null past the last.
inline const jagreduce_kernel* kernel_at(int64_t position) { return ::@space@_kernel_at(position); }
)";

std::string function_text(const Kernels& kernels, const std::string& kernel_at) {
  const Reduction& reduction = *kernels[0]->reduction;
  std::vector<std::string> pairs;
  for (const Kernel* kernel : kernels) {
    if (kernel->choice.nan != JAGREDUCE_NAN_SKIP) continue;
    pairs.push_back("{" + dtype_constant(kernel->choice.values_dtype) + ", " +
                    dtype_constant(kernel->choice.result_dtype) + "}");
  }
  // Names from the spec get a trailing underscore, so that none is a C++ keyword.
  std::vector<std::string> all_types{"Values"};
  std::vector<std::string> types = all_types;  // These are promoted to choose the kernel.
  std::vector<std::string> parameters{"const Values& values"};
  std::vector<std::string> named;
  const auto add = [&](const std::string& type, const std::string& name) {
    parameters.push_back(type + " " + name + "_");
    named.push_back(fill("{\"@name@\", @name@_}", {{"name", name}}));
  };
  for (size_t k = 1; k < reduction.inputs.size(); ++k) {
    const std::string& type = all_types.emplace_back("Values" + std::to_string(k + 1));
    if (!reduction.own_dtypes.contains(reduction.inputs[k])) types.push_back(type);
    add("const " + type + "&", reduction.inputs[k]);
  }
  parameters.insert(parameters.end(), {"const jagreduce::Index& index", "Out&& out"});
  for (size_t k = 1; k < reduction.outputs.size(); ++k) {
    if (reduction.outputs[k].always) add("jagreduce::Output", reduction.outputs[k].name);
  }
  const std::map<std::string, std::string> words{
      {"reduction", reduction.name},
      {"function", reduction.extends.empty() ? reduction.name : reduction.extends},
      {"types", join(types, ", ")},
      {"pairs", join(pairs, ", ")},
      {"parameters", join(parameters, ", ")},
      {"named", join(named, ", ")},
      {"kernel_at", kernel_at}};
  return "\n/// " + inert(reduction.description) + "\ntemplate <class " +
         join(all_types, ", class ") + ", class Out>\n" +
         line(2, fill("requires(jagreduce::detail::accepts<Out, @types@>({@pairs@}))", words)) +
         line(0, fill("void @function@(@parameters@, const jagreduce::Options& options = {}) {",
                      words)) +
         line(2, fill("static const jagreduce::detail::Typed<Out, @types@> kernel(@kernel_at@, "
                      "\"@reduction@\");",
                      words)) +
         line(2, fill("kernel.run(values, index, out, {@named@}, options);", words)) + "}\n";
}

}  // namespace

void emit_headers(const Project& project, Files& files) {
  std::map<std::string, std::string> words{
      {"space", project.name},
      {"include", project.built_in ? "" : "\n#include \"" + project.name + ".h\"\n"},
      {"kernel_at", project.built_in ? "jagreduce_kernel_at" : "kernel_at"},
      {"functions", ""}};
  words["declaration"] = project.built_in ? "" : fill(kUsersRegistry, words);
  for (const Kernels& kernels : project.listed()) {
    words["functions"] += function_text(kernels, words["kernel_at"]);
  }
  if (project.built_in) {
    files["include/jagreduce/detail/reductions.hpp"] = fill(kHeader, words);
  } else {
    files["include/" + project.name + ".hpp"] = fill(kHeader, words);
    files["include/" + project.name + ".h"] = fill(kCHeader, words);
  }
}

}  // namespace jagreduce::codegen
