// jagreduce-codegen: from spec files to kernels, entry points and tests.
#include <getopt.h>

#include <algorithm>
#include <array>
#include <iostream>

#include "codegen/emit.hpp"
#include "common/suggest.hpp"

namespace jagreduce::codegen {
namespace {

constexpr const char* kUsage =
    "usage: jagreduce-codegen --out FOLDER --namespace NAME [--check] SPEC...\n"
    "CMake's jagreduce_add_kernels, and jagreduce.load in Python, run this for you.\n";

struct Request {
  std::string out;
  std::string name;
  bool check = false;
  // For jagreduce's own kernels.
  bool built_in = false;
  std::string awkward_mapping;
  std::string table;
  std::vector<std::string> specs;
};

bool read_request(int argc, char** argv, Request& request) {
  const std::array<option, 7> options{{{"out", required_argument, nullptr, 'o'},
                                       {"namespace", required_argument, nullptr, 'n'},
                                       {"check", no_argument, nullptr, 'c'},
                                       {"built-in", no_argument, nullptr, 'b'},
                                       {"awkward", required_argument, nullptr, 'a'},
                                       {"table", required_argument, nullptr, 't'},
                                       {}}};
  const std::map<int, std::string*> texts{{'o', &request.out},
                                          {'n', &request.name},
                                          {'a', &request.awkward_mapping},
                                          {'t', &request.table}};
  for (int letter = 0; (letter = getopt_long(argc, argv, "", options.data(), nullptr)) != -1;) {
    if (letter == '?') return false;
    request.check |= letter == 'c';
    request.built_in |= letter == 'b';
    if (texts.contains(letter)) *texts.at(letter) = optarg;
  }
  request.specs.assign(argv + optind, argv + argc);
  return !request.out.empty() && !request.name.empty() && !request.specs.empty();
}

int generate(const Request& request) {
  if (std::isalpha(static_cast<unsigned char>(request.name[0])) == 0 ||
      !std::all_of(request.name.begin(), request.name.end(),
                   [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; })) {
    throw std::runtime_error(detail::in_quotes(request.name) + " cannot name a C++ namespace");
  }
  std::vector<NodePointer> documents;
  documents.reserve(request.specs.size());
  for (const std::string& spec : request.specs) documents.push_back(read_document(spec));
  const std::vector<Reduction> reductions = read_specs(documents, request.built_in);
  const Project project(request.name, request.built_in, reductions);

  Files files;
  emit_kernels(project, files);
  emit_headers(project, files);
  emit_python(project, files);
  if (request.built_in) emit_cmake(project, files);
  if (!request.awkward_mapping.empty()) {
    emit_awkward(project, *read_document(request.awkward_mapping), files);
  }
  Update update(request.out, files);
  if (!request.table.empty()) update.add(request.table, kernel_table(project));
  if (!request.check) {
    update.apply();
    return 0;
  }
  for (const auto& path : update.stale()) std::cerr << "stale: " << path.string() << "\n";
  return update.stale().empty() ? 0 : 1;
}

}  // namespace
}  // namespace jagreduce::codegen

int main(int argc, char** argv) {
  try {
    jagreduce::codegen::Request request;
    if (read_request(argc, argv, request)) return generate(request);
    std::cerr << jagreduce::codegen::kUsage;
    return 2;
  } catch (const std::exception& error) {
    std::cerr << error.what() << "\n";
    return 1;
  }
}
