// The C functions of expressions.h.
#include "c_api/boundary.hpp"
#include "c_api/results.hpp"
#include "cpu/threads.hpp"
#include "expressions/compute.hpp"

namespace jagreduce::detail::expressions {
namespace {

template <class T>
std::span<const T> checked_array(const T* first, int64_t count, const std::string& name) {
  if (count < 0 || (count > 0 && first == nullptr))
    bad_argument(name + " is a null pointer, or their count is negative");
  return {first, static_cast<size_t>(count)};
}

std::vector<const Node*> nodes_of(const jagreduce_expression* const* expressions, int64_t count) {
  std::vector<const Node*> nodes;
  for (const jagreduce_expression* expression : checked_array(expressions, count, "expressions")) {
    require(expression, "an expression");
    nodes.push_back(expression->node.get());
  }
  if (nodes.empty()) bad_argument("there are no expressions");
  return nodes;
}

// The results of jagreduce_compute. The Space is shared with any Arrow results, which may be
// released after the columns.
struct Computed : columns::FirstResult {
  std::shared_ptr<Space> space;
};

void list_buffers(const Column* node, columns::Vector<const void*>& buffers) {
  for (; node != nullptr; node = node->next) {
    buffers.push_back(node->data.data);
    list_buffers(node->content, buffers);
  }
}

void check(const jagreduce_computation* given) {
  require(given, "computation");
  columns::check_struct_size(given, sizeof(*given), "jagreduce_computation");
  check_device(given->device);
  if (given->threads < 0) bad_argument("threads is negative");
  checked_array(given->bindings, given->binding_count, "bindings");
  if (given->memory != nullptr &&
      (given->memory->allocate == nullptr || given->exported != nullptr))
    bad_argument("memory needs an allocate function, and must be null for Arrow results");
}

const Column* computed(const jagreduce_computation& given) {
  const std::vector<const Node*> nodes = nodes_of(given.expressions, given.expression_count);
  std::vector<int64_t> exported;
  for (int64_t k = 0; given.exported != nullptr && k < given.expression_count; ++k) {
    const jagreduce_arrow& own = columns::nth_of(given.exported, k);
    if (own.schema == nullptr && own.stream == nullptr && own.device_stream == nullptr) continue;
    columns::mark_released(own, given.device);
    exported.push_back(k);
  }
  jagreduce_request place{};
  place.device = given.device;
  place.stream = given.stream;
  place.memory = given.memory;
  auto first = std::make_unique<Computed>();
  Space& space = *(first->space = std::make_shared<Space>(place));
  const std::vector<Column*> results = compute(space, nodes, given);
  columns::Vector<const void*> buffers(space.arena());
  std::vector<arrow::Chunk> chunks;
  for (const int64_t k : exported) {
    chunks.push_back({arrow::built_of(space, arrow::Importer(space), *results[k], ""), first->space,
                      space.is_gpu() ? space.queue()->device() : -1});
    chunks.back().built.list_buffers(buffers);
  }
  for (size_t k = 1; k < results.size(); ++k) results[k - 1]->next = results[k];
  list_buffers(results[0], buffers);
  if (space.is_gpu() && !chunks.empty()) space.queue()->wait();
  space.finish(buffers);
  if (!chunks.empty()) space.leave_stream();
  for (size_t k = 0; k < chunks.size(); ++k)
    arrow::hand_over({chunks[k]}, columns::nth_of(given.exported, exported[k]));
  static_cast<Column&>(*first) = *results[0];
  return first.release();
}

}  // namespace
}  // namespace jagreduce::detail::expressions

namespace detail = jagreduce::detail;
namespace expressions = detail::expressions;

int32_t jagreduce_express(const char* function, const jagreduce_operand* operands, int64_t count,
                          const jagreduce_expression** result, jagreduce_error* error) {
  return detail::guarded(error, [&] {
    detail::require(result, "result");
    *result = nullptr;
    detail::require(function, "function");
    *result = new jagreduce_expression{
        expressions::build(function, expressions::checked_array(operands, count, "operands"))};
  });
}

void jagreduce_free_expression(const jagreduce_expression* expression) { delete expression; }

int32_t jagreduce_expression_dtype(const jagreduce_expression* expression) {
  return expression != nullptr ? expression->node->dtype : JAGREDUCE_NONE;
}

int32_t jagreduce_depends_on(const jagreduce_expression* expression,
                             const jagreduce_expression* variable) {
  if (expression == nullptr || variable == nullptr) return JAGREDUCE_INDEPENDENT;
  const expressions::Dependencies& all = expression->node->variables;
  if (std::ranges::count(all, variable->node.get(), &expressions::Dependency::variable) == 0)
    return JAGREDUCE_INDEPENDENT;
  return all.size() == 1 ? JAGREDUCE_DEPENDS_ALONE : JAGREDUCE_DEPENDS_WITH_OTHERS;
}

int32_t jagreduce_show(const jagreduce_expression* expression, jagreduce_text_receiver receive,
                       void* context, jagreduce_error* error) {
  return detail::guarded(error, [&] {
    detail::require(reinterpret_cast<const void*>(receive), "receive");
    receive(context, expressions::text_of(*expressions::nodes_of(&expression, 1)[0]).c_str());
  });
}

int32_t jagreduce_explain(const jagreduce_expression* const* all, int64_t count,
                          jagreduce_text_receiver receive, void* context, jagreduce_error* error) {
  return detail::guarded(error, [&] {
    detail::require(reinterpret_cast<const void*>(receive), "receive");
    receive(context, expressions::explain(expressions::nodes_of(all, count)).c_str());
  });
}

int32_t jagreduce_compute(const jagreduce_computation* computation,
                          const jagreduce_column** results, jagreduce_error* error) {
  return detail::guarded(error, [&] {
    detail::require(results, "results");
    *results = nullptr;
    expressions::check(computation);
    [[maybe_unused]] const detail::cpu::StandardFloats floats;
    *results = expressions::computed(*computation);
  });
}
