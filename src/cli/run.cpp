// `jagreduce run`: read lists, reduce them, print JSON.
#include "cli/run.hpp"

#include <algorithm>

#include "cli/arguments.hpp"
#include "cli/placement.hpp"
#include "cli/printing.hpp"
#include "cli/table.hpp"
#include "engine/kernel.hpp"
#include "engine/slots.hpp"

namespace jagreduce::cli {
namespace {

const jagreduce_kernel* find(const Request& request, const std::string& reduction, int dtype) {
  const jagreduce_kernel* kernel = nullptr;
  jagreduce_error error;
  if (jagreduce_find_kernel(reduction.c_str(), dtype, request.result_dtype, request.nan, &kernel,
                            &error) != JAGREDUCE_OK) {
    throw UsageError(error.message);
  }
  return kernel;
}

// Finds the kernel for the inputs' promoted dtype. An extra input selects the extension that takes
// it: with weights, for example, sum becomes weighted_sum.
const jagreduce_kernel* find(const Request& request, const Table& table) {
  int dtype = table.first.dtype;
  for (const auto& [name, other] : table.others) dtype = jagreduce_promote(dtype, other.dtype);
  std::string reduction = request.reduction;
  for (int64_t k = 0; const jagreduce_kernel* kernel = jagreduce_kernel_at(k); ++k) {
    const jagreduce_kernel_info& info = *jagreduce_describe(kernel);
    if (info.extends == nullptr || info.extends != request.reduction) continue;
    if (table.others.contains(detail::inputs_of(info).back().name)) reduction = info.reduction;
  }
  return find(request, reduction, dtype);
}

}  // namespace

void run(const Request& request) {
  // A misspelt reduction should not wait for standard input to end.
  if (request.dtype != JAGREDUCE_NONE) find(request, request.reduction, request.dtype);
  const Table table = read_table(request);
  const Lists& lists = table.first;
  const jagreduce_kernel* kernel = find(request, table);
  Arguments arguments(request, table, kernel);

  jagreduce_call call = request.call;
  call.values = values_of(lists);
  call.index_kind = lists.index_kind;
  call.index = input(lists.index, JAGREDUCE_INT64);
  call.stops = input(lists.stops, JAGREDUCE_INT64);
  call.length = lists.count;
  const bool broadcasts = kernel->method == detail::Method::kBroadcast;
  if (!broadcasts && std::ranges::count(lists.present, 0) > 0)
    call.where = input(lists.present, JAGREDUCE_BOOL);
  call.out = arguments.output(jagreduce_describe(kernel)->result_dtype);
  if (request.return_empty) call.empty = arguments.output(JAGREDUCE_BOOL);
  if (!broadcasts && kernel->method != detail::Method::kEach)
    call.null = arguments.output(JAGREDUCE_BOOL);
  call.arguments = arguments.all().data();
  call.argument_count = std::ssize(arguments.all());
  run_from_host(kernel, call);
  print(request, lists, kernel, call, arguments.width());
}

}  // namespace jagreduce::cli
