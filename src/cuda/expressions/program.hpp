// Writes the CUDA source of a computation, as a series of jobs that run for each list.
//
// Take `min_by(a + b, abs((a + b).mass - 91))` over the pairs of the muons that pass a cut. The
// first job notes which muons pass. The second computes each muon's px, py, pz and energy into a
// *table*, so that they are not computed again for each pair. The third folds the pairs, and keeps
// the winner's position with the list. The last writes the result.
//
// The source depends only on the structure of the terms. Numeric constants are kernel arguments,
// and the user's names do not appear, so no text of the user's is ever compiled.
//
// program.cpp generates the jobs that fill tables, outputs.cpp the jobs that write results, and
// body.cpp the statements within a job.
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
  const Term* product;                 // A kProduct of the variables that the entries range over.
  std::vector<const double*> edges{};  // Each axis's edges on the device, or null for even bins.
  Entries entries{};
  // The split of row_and_factor, which is set only if the rows of weights can be read in place.
  // `factor` may be null even then.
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
  int64_t list_bytes = 0;  // An upper bound on the size of the generated struct List.

 private:
  friend class Body;

  enum class State { kWanted, kBegun, kDone };
  // A variable and a mask, which stand for the variable's elements that pass the mask.
  using MaskedVariable = std::pair<const Term*, const Term*>;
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

  // Appends a value to the kernel's argument words, and returns the index of its first word.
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
  // Splits each "&&" into its operands, and returns the conditions with the cheapest first.
  Terms conjuncts(const Terms& conditions);
  Terms guard_of(const Term* term);
  void add_member(const Term* variable, int dtype, const std::string& name);
  Table& table_for(const Term* term);
  Table& table_for(const MaskedVariable& kept);
  std::string row_at(const Term* variable, const std::string& position);
  int reader_of(int input);
  std::string start_of(int input);
  std::string capacity_of(const Term* variable);
  // Appends a fold's parameters to `words`, and returns the index of the first word. Also adds the
  // fold's operator to the generated source.
  int parameters_of(const expressions::Fold& fold);
  void add_wanted_jobs(const Body& body);
  void add_table_job(const Terms& targets);
  void add_fold_job(const Term* reduction);
  void add_keep_job(const MaskedVariable& kept);
  // Adds a job, after the jobs that fill the tables it reads. If `count` is not empty, it is C++
  // for the job's number of entries in a list, and replaces the size of `product`.
  void add_job(JobFacts facts, const Term* product, const Terms& guard, const Body& entry,
               const std::string& members, const std::string& count = {});
  std::string opening();

  // ---- outputs.cpp ----
  void add_output(const Output& output);
  std::string bin_of(const Output& output, Body& body);
  // Each of these three completes an output's body, and returns C++ for the job's number of entries
  // in a list.
  std::string stored_value(const Output& output, Body& body);
  std::string counted_entry(const Output& output, Body& body);
  std::string stored_entry(const Output& output, int window, Body& body);

  expressions::TermBuilder& terms_;
  const expressions::Inputs& inputs_;
  const expressions::Stretch& stretch_;

  std::map<const Term*, Terms> guards_;  // Conditions that hold in every list that needs the term.
  std::map<const Term*, Terms> outputs_of_folds_;
  std::map<const Term*, int> weights_;
  std::map<const Term*, int> costs_;
  std::map<const Term*, Table> tables_;
  std::map<MaskedVariable, Table> kept_;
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
