// The `jagreduce` command.
#include <array>
#include <iomanip>
#include <iostream>
#include <vector>

#include "cli/run.hpp"
#include "common/suggest.hpp"

namespace jagreduce::cli {
namespace {

constexpr const char* kUsage = R"(usage: jagreduce run REDUCTION [FILE] [OPTION...]
       jagreduce kernels
       jagreduce doctor [--device cuda]
       jagreduce --version

run reads lists or records, as a JSON array or as JSON Lines, from FILE or standard input.
  --column NAME         of records that have several columns of lists
  --weights NAME        the column of weights, for sum, mean, var, std, covar and corr
  --y NAME              the second column of covar and corr
  --dtype TYPE          bool, int8 to uint64, float32, float64, complex64, complex128
  --result-dtype TYPE   for sum and prod: float64, int32 or uint32
  --device cpu|cuda
  --threads N
  --initial X           for min and max
  --nan skip|propagate  for extremes, their positions and their scans, median and quantile
  --nan last|first      for sort and argsort
  --positions local|global
  --return-values       argmin, argmax and top_k give [position, value]
  --return-empty        print {"result": [...], "empty": [...]}
  --ddof X              for var, std and covar
  --power N             for sum_of_powers
  --centres X           one for all lists, for centered_sum_of_squares
  --descending          for sort and argsort
  --k N                 for top_k; --largest=false takes the smallest
  --q X[,X...]          for quantile
  --exclusive           a scan leaves out each value's own part
)";

void list_kernels() {
  const auto row = [](const char* name, const char* values, const char* result, const char* order) {
    std::cout << std::left << std::setw(34) << name << std::setw(12) << values << std::setw(12)
              << result << order << '\n';
  };
  constexpr std::array<const char*, 3> kOrders{"any", "lanes", "sequential"};
  row("kernel", "values", "result", "order");
  for (int64_t k = 0; const jagreduce_kernel* kernel = jagreduce_kernel_at(k); ++k) {
    const jagreduce_kernel_info& info = *jagreduce_describe(kernel);
    row(info.name, jagreduce_dtype_name(info.values_dtype), jagreduce_dtype_name(info.result_dtype),
        kOrders.at(info.order));
  }
}

int doctor(const std::vector<std::string>& arguments) {
  int device = JAGREDUCE_CPU;
  if (arguments.size() == 2 && arguments[0] == "--device") {
    device = read_device(arguments[1]);
  } else if (!arguments.empty()) {
    throw UsageError("doctor takes only --device cpu or --device cuda");
  }
  std::array<char, 8192> report{};
  const int code = jagreduce_doctor(device, report.data(), report.size(), nullptr);
  std::cout << report.data();
  return code == JAGREDUCE_OK ? 0 : 1;
}

int dispatch(int argc, char** argv) {
  if (argc < 2) throw UsageError("a command is missing");
  const std::string command = argv[1];
  if (command == "doctor") return doctor({argv + 2, argv + argc});
  if (command == "run") {
    const Request request = read_request(argc - 1, argv + 1);
    if (request.wants_help) {
      std::cout << kUsage;
    } else {
      run(request);
    }
  } else if (command == "kernels") {
    if (argc > 2) throw UsageError("kernels takes no arguments");
    list_kernels();
  } else if (command == "--version") {
    std::cout << "jagreduce " << jagreduce_version() << '\n';
  } else if (command == "--help" || command == "-h") {
    std::cout << kUsage;
  } else {
    throw UsageError("unknown command " + detail::in_quotes(command) +
                     detail::suggestion(command, {"run", "kernels", "doctor"}));
  }
  if (!std::cout.flush()) throw std::runtime_error("cannot write the output");
  return 0;
}

}  // namespace
}  // namespace jagreduce::cli

int main(int argc, char** argv) {
  try {
    return jagreduce::cli::dispatch(argc, argv);
  } catch (const jagreduce::cli::UsageError& error) {
    std::cerr << "jagreduce: " << error.what() << "\nSee jagreduce --help.\n";
    return 2;
  } catch (const std::bad_alloc&) {
    std::cerr << "jagreduce: the input needs more memory than there is\n";
  } catch (const std::exception& error) {
    std::cerr << "jagreduce: " << error.what() << '\n';
  }
  return 1;
}
