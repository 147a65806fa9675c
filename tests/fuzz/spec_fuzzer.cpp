// Feeds arbitrary bytes to the spec reader, as YAML and as JSON, and to the expression parser.
// Anything but a SpecError is a finding.
#include "codegen/emit.hpp"

namespace {

using namespace jagreduce::codegen;

void generate(const NodePointer& document) {
  std::vector<Reduction> reductions = read_specs({document});
  // Two dtypes find what thirteen would, much sooner.
  for (Reduction& reduction : reductions) {
    reduction.value_dtypes = {reduction.value_dtypes.front(), reduction.value_dtypes.back()};
    if (reduction.value_dtypes[0] == reduction.value_dtypes[1]) reduction.value_dtypes.pop_back();
  }
  const Project project("fuzzed", false, reductions);
  Files files;
  emit_kernels(project, files);
  emit_headers(project, files);
  emit_python(project, files);
}

void as_expression(std::string_view text) {
  static const NodePointer kSpec = parse_document(
      "{format: 2, reductions: [{name: r, values: [int8, float32, complex64], result: value,"
      " order: any, parameters: {p: {type: value, default: 0}}, identity: 0, combine: a, define: "
      "{d: a < b}}]}",
      "fixed.yaml");
  std::vector<Reduction> reductions = read_specs({kSpec});
  reductions[0].passes[0].combine = {parse_formula(text, {"expression"})};
  Files files;
  emit_kernels(Project("fuzzed", false, reductions), files);
}

template <class Attempt>
void allowing_refusal(Attempt attempt) {
  try {
    attempt();
  } catch (const SpecError&) {
    return;
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  allowing_refusal([&] { generate(parse_document(text, "fuzzed.yaml")); });
  allowing_refusal([&] { generate(parse_document(text, "fuzzed.json")); });
  allowing_refusal([&] { as_expression(text); });
  return 0;
}
