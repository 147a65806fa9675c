// Writes the CUDA source of a computation, as a series of jobs that run for each list.
//
// Take `min_by(a + b, abs((a + b).mass - 91))` over the pairs of the muons that pass a cut. The
// first job notes which muons pass. The second computes each muon's px, py, pz and energy into a
// *table*, so that they are not computed again for each pair. The third folds the pairs, and keeps
// the winner's position with the list. The last writes the result.
//
// The source depends only on the form of the terms. Their numbers are arguments, and their names do
// not appear, so no text of the user's is ever compiled.
//
// program.cpp makes the jobs of tables, outputs.cpp those of results, and body.cpp their
// statements.
#pragma once

#include <cstring>
#include <map>
#include <set>

#include "cuda/expressions/sums.hpp"
#include "cuda/expressions/text.hpp"
#include "cuda/runtime/nvrtc.hpp"
#include "expressions/sinks.hpp"

namespace jagreduce::detail::cuda::compiled {

using expressions::Result, expressions::Sink, expressions::Term, expressions::Terms;

struct Output {
  Sink sink;
  const Term* product;                 // Its entries are the joint values of these variables.
  std::vector<const double*> edges{};  // For each axis, these are on the device, or null.
  Entries entries{};
  // These are set if the entries read their rows of weights in place. The factor may be null.
  const Term* row = nullptr;
  const Term* factor = nullptr;
};

// What the host needs to know of a job, to run it on heavy lists.
struct JobFacts {
  JobKind kind;
  const OperatorShape* op = nullptr;
};

class Body;

class Program {
 public:
  Program(expressions::TermBuilder& terms, const expressions::Inputs& inputs,
          const expressions::Stretch& stretch, std::span<const Output> outputs);

  [[nodiscard]] runtime::Source source(bool for_heavy_lists) const;

  std::vector<uint64_t> words;
  std::vector<JobFacts> jobs;
  int counters = 0;
  int64_t list_bytes = 0;  // This is at least the size of the generated struct List.

 private:
  friend class Body;

  enum class State { kWanted, kBegun, kDone };
  // The elements of a variable that pass a mask.
  using Kept = std::pair<const Term*, const Term*>;
  struct Table {
    int number;
    State state = State::kWanted;
  };
  // The generated struct that has a member for each table of one variable.
  struct Row {
    int number;
    std::multimap<int, std::string, std::greater<>> members_by_size{};
    int bytes = 0;
  };

  template <class T>
  int add_argument(const T& value) {
    const size_t first = words.size();
    words.resize(first + (sizeof(value) + 7) / 8);
    std::memcpy(&words[first], &value, sizeof(value));
    return static_cast<int>(first);
  }

  // ---- program.cpp ----
  void find_guards(std::span<const Output> outputs);
  int weight(const Term* term);
  int cost(const Term* term);
  // The operands of any "&&" are taken apart, and the cheapest come first.
  Terms conjuncts(const Terms& conditions);
  Terms guard_of(const Term* term);
  void add_member(const Term* variable, int dtype, const std::string& name);
  Table& table_for(const Term* term);
  Table& table_for(const Kept& kept);
  std::string row_at(const Term* variable, const std::string& position);
  int reader_of(int input);
  std::string start_of(int input);
  std::string capacity_of(const Term* variable);
  // The first of the words that hold a fold's parameters. It also includes the fold's operator.
  int parameters_of(const expressions::Fold& fold);
  void add_wanted_jobs(const Body& body);
  void add_table_job(const Terms& targets);
  void add_fold_job(const Term* reduction);
  void add_keep_job(const Kept& kept);
  // `count` replaces the number of entries if it is not empty.
  void add_job(JobFacts facts, const Term* product, const Terms& guard, const Body& entry,
               const std::string& members, const std::string& count = {});
  std::string opening();

  // ---- outputs.cpp ----
  void add_output(const Output& output);
  std::string bin_of(const Output& output, Body& body);
  // These three complete the body, and return C++ for the number of the job's entries in a list.
  std::string stored_value(const Output& output, Body& body);
  std::string counted_entry(const Output& output, Body& body);
  std::string stored_entry(const Output& output, int window, Body& body);

  expressions::TermBuilder& terms_;
  const expressions::Inputs& inputs_;
  const expressions::Stretch& stretch_;

  std::map<const Term*, Terms> guards_;  // These hold in each list for which the term is needed.
  std::map<const Term*, Terms> outputs_of_folds_;
  std::map<const Term*, int> weights_;
  std::map<const Term*, int> costs_;
  std::map<const Term*, Table> tables_;
  std::map<Kept, Table> kept_;
  std::map<const Term*, Row> rows_;
  Terms variables_with_rows_;
  std::map<int, int> readers_;
  std::map<std::pair<int, bool>, int> columns_;
  std::set<int> opened_;
  std::set<std::string> operator_sources_;
  std::vector<int> windows_;
  std::vector<int> histograms_;
  std::string members_;
  std::vector<std::string> job_texts_;
  size_t table_jobs_ = 0;
  std::string text_;
};

}  // namespace jagreduce::detail::cuda::compiled
