#include "cli/request.hpp"

#include <getopt.h>

#include <jagreduce/detail/dtype.hpp>

#include <algorithm>
#include <functional>

#include "cli/input.hpp"
#include "cli/names.hpp"
#include "common/scalar.hpp"
#include "common/suggest.hpp"

namespace jagreduce::cli {
namespace {

using detail::in_quotes, detail::suggestion;

int choice(const std::string& flag, const std::string& text,
           const std::vector<std::string>& known) {
  const auto found = std::ranges::find(known, text);
  if (found == known.end()) {
    throw UsageError("unknown " + flag + " " + in_quotes(text) + suggestion(text, known));
  }
  return static_cast<int>(found - known.begin());
}

int read_dtype(const std::string& text) {
  const int dtype = detail::dtype_named(text);
  return dtype != JAGREDUCE_NONE ? dtype : choice("dtype", text, detail::dtype_names());
}

void read_into(const std::string& flag, const std::string& text, int dtype, void* out) {
  if (!detail::store_parsed(read_number(text, flag), dtype, out)) {
    throw UsageError(flag + " " + in_quotes(text) + " does not fit " + detail::facts(dtype).name);
  }
}

struct Flag {
  std::string name;
  int has_argument;
  std::function<void(const std::string&)> read;
};

std::vector<Flag> flags_of(Request& r) {
  using Text = const std::string&;
  std::vector<Flag> flags{
      {"dtype", 1, [&](Text t) { r.dtype = read_dtype(t); }},
      {"result-dtype", 1, [&](Text t) { r.result_dtype = read_dtype(t); }},
      {"device", 1, [&](Text t) { r.call.device = read_device(t); }},
      {"nan", 1,
       [&](Text t) {
         r.nan = choice("--nan", t, {"skip", "propagate", "last", "first"}) % 2;
       }},
      {"positions", 1,
       [&](Text t) {
         r.call.positions = choice("--positions", t, {"local", "global"});
       }},
      {"column", 1, [&](Text t) { r.column = t; }},
      {"threads", 1, [&](Text t) { read_into("--threads", t, JAGREDUCE_INT32, &r.call.threads); }},
      {"return-empty", 0, [&](Text /*none*/) { r.return_empty = true; }},
      {"help", 0, [&](Text /*none*/) { r.wants_help = true; }},
  };
  for (const std::string& name : declared_names(JAGREDUCE_INPUT)) {
    flags.push_back({name, 1, [&r, name](Text t) { r.columns[name] = t; }});
  }
  for (const int kind : {JAGREDUCE_NUMBER, JAGREDUCE_PER_LIST}) {
    for (const std::string& name : declared_names(kind)) {
      const bool is_switch = declared_names(kind, JAGREDUCE_BOOL).contains(name);
      flags.push_back(
          {name, is_switch ? optional_argument : required_argument, [&r, name, is_switch](Text t) {
             r.parameters[name] = is_switch && t.empty() ? "true" : t;
           }});
    }
  }
  for (const std::string& name : declared_names(JAGREDUCE_OUTPUT)) {
    flags.push_back({"return-" + name, 0, [&r, name](Text /*none*/) { r.outputs.insert(name); }});
  }
  return flags;
}

}  // namespace

int read_device(const std::string& text) { return choice("--device", text, {"cpu", "cuda"}); }

Request read_request(int argc, char** argv) {
  Request request;
  request.call.struct_size = sizeof(request.call);
  const std::vector<Flag> flags = flags_of(request);
  std::vector<option> options;
  std::vector<std::string> names;
  for (const Flag& flag : flags) {
    // Distinct values make getopt refuse an ambiguous abbreviation.
    options.push_back(
        {flag.name.c_str(), flag.has_argument, nullptr, 256 + static_cast<int>(names.size())});
    names.push_back("--" + flag.name);
  }
  options.push_back({});
  for (int found = 0; (found = getopt_long(argc, argv, ":", options.data(), nullptr)) != -1;) {
    const std::string given = argv[optind - 1];
    if (found == ':') throw UsageError(given + " needs a value");
    if (found == '?')
      throw UsageError("unknown option " + in_quotes(given) + suggestion(given, names));
    flags[found - 256].read(optarg != nullptr ? optarg : "");
  }
  if (request.wants_help) return request;
  if (optind == argc || argc - optind > 2) throw UsageError("run takes a reduction and one file");
  request.reduction = argv[optind];
  if (optind + 1 < argc) request.file = argv[optind + 1];
  return request;
}

}  // namespace jagreduce::cli
