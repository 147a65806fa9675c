// The arguments of `jagreduce run`.
#pragma once

#include <jagreduce/jagreduce.h>

#include <optional>
#include <stdexcept>
#include <string>

namespace jagreduce::cli {

struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Request {
  std::string reduction;
  std::string file = "-";
  std::optional<std::string> column;
  std::optional<std::string> initial;  // read once the dtype is known
  int dtype = JAGREDUCE_NONE;
  int result_dtype = JAGREDUCE_NONE;
  int nan = JAGREDUCE_NAN_SKIP;
  std::optional<double> centre;
  bool has_power = false;
  bool return_values = false;
  bool return_empty = false;
  bool wants_help = false;
  jagreduce_call call{};  // with the options, and no buffers yet
};

// argv[0] is the command.
Request read_request(int argc, char** argv);

int read_device(const std::string& text);

}  // namespace jagreduce::cli
