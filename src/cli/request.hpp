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
  std::map<std::string, std::string> columns;     // the column for each input after the first
  std::map<std::string, std::string> parameters;  // unparsed until the kernel is known
  std::set<std::string> outputs;                  // the optional outputs that were requested
  int dtype = JAGREDUCE_NONE;
  int result_dtype = JAGREDUCE_NONE;
  int nan = JAGREDUCE_NAN_SKIP;
  bool return_empty = false;
  bool wants_help = false;
  jagreduce_call call{};  // has the options, but no buffers yet
};

// Parses the arguments of `jagreduce run`. argv[0] is the word "run".
Request read_request(int argc, char** argv);

int read_device(const std::string& text);

}  // namespace jagreduce::cli
