// The arguments of `jagreduce run`.
#pragma once

#include <jagreduce/jagreduce.h>

#include <map>
#include <optional>
#include <set>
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
  std::map<std::string, std::string> columns;     // of the inputs after the first
  std::map<std::string, std::string> parameters;  // read once the kernel is known
  std::set<std::string> outputs;                  // that are given on request
  int dtype = JAGREDUCE_NONE;
  int result_dtype = JAGREDUCE_NONE;
  int nan = JAGREDUCE_NAN_SKIP;
  bool return_empty = false;
  bool wants_help = false;
  jagreduce_call call{};  // with the options, and no buffers yet
};

// argv[0] is the command.
Request read_request(int argc, char** argv);

int read_device(const std::string& text);

}  // namespace jagreduce::cli
