#include "cuda/expressions/program.hpp"

#include "common/scalar.hpp"
#include "cuda/expressions/body.hpp"
#include "cuda/expressions/tuning.hpp"
#include "language/functions.hpp"

namespace jagreduce::detail::cuda::compiled {
namespace {

using Kind = Term::Kind;

constexpr const char* kKindNames[] = {"kEach", "kOnce", "kKeep", "kFold"};

bool is_fold_of_list(const Term* term, const expressions::TermBuilder& terms) {
  return (term->kind == Kind::kReduction || term->kind == Kind::kOutput) &&
         terms.variables(term).empty();
}

std::string jobs_named(size_t first, size_t end) {
  std::string names;
  for (size_t k = first; k < end; ++k) names += joined(k > first ? ", Job" : "Job", k);
  return joined("Jobs<", names, ">");
}

}  // namespace

Program::Program(expressions::TermBuilder& terms, const expressions::Inputs& inputs,
                 const expressions::Stretch& stretch, std::span<const Output> outputs)
    : terms_(terms), inputs_(inputs), stretch_(stretch) {
  find_guards(outputs);
  for (const Output& output : outputs) add_output(output);
  const std::string open = opening();
  words.push_back(0);                 // The generated array of words must not be empty.
  list_bytes += 3 * sizeof(int64_t);  // Two words for ListBase, and one for padding.

  for (const std::string& source : operator_sources_) text_ += source;
  text_ += "namespace jagreduce::detail::cuda::compiled {\n\n";
  int row_bytes = 0;
  for (const Term* variable : variables_with_rows_) {
    const Row& row = rows_.at(variable);
    text_ +=
        joined("struct ", row.bytes % 16 == 0 ? "alignas(16) " : "", "Row", row.number, " {\n");
    for (const auto& [size, member] : row.members_by_size) text_ += member;
    text_ += "};\n";
    row_bytes += row.bytes;
  }
  text_ += joined("struct Members : ListBase {\n", members_,
                  "};\nusing List = Padded<Members>;\nstatic_assert(sizeof(List) <= ", list_bytes,
                  ");\nusing F = Frame<List, ", words.size(), ">;\n\n");
  for (size_t k = 0; k < job_texts_.size(); ++k)
    text_ += joined("struct Job", k, " {\n", job_texts_[k], "};\n\n");
  text_ +=
      joined("struct Program {\n  using Frame = F;\n  using Tables = ", jobs_named(0, table_jobs_),
             ";\n  using Outputs = ", jobs_named(table_jobs_, job_texts_.size()),
             ";\n  static constexpr int kRowBytes = ", row_bytes, ";\n", open,
             "  __device__ __forceinline__ static void add_counters(const F& f) {\n");
  for (const int word : histograms_) text_ += joined("    f.add_counters(", word, ");\n");
  text_ += "  }\n};\n\n}\n";
}

runtime::Source Program::source(bool for_heavy_lists) const {
  return {joined("#include \"cuda/expressions/", for_heavy_lists ? "heavy" : "batches", ".cuh\"\n",
                 text_),
          joined("cuda::compiled::run_", for_heavy_lists ? "heavy" : "light",
                 "_lists<cuda::compiled::Program>")};
}

// ---- where a term is needed, and what it costs ----

// Fills `guards_`. A result needs its terms only in the lists that pass its `listed` conditions, so
// a term's guard is the conditions that all results which use it have in common.
void Program::find_guards(std::span<const Output> outputs) {
  for (const Output& output : outputs) {
    const Result& result = *output.sink.result;
    const Terms conditions = conjuncts(result.listed);
    Terms roots{output.product};
    for (const Terms* more : {&result.listed, &result.present, &result.values, &result.weights})
      roots.insert(roots.end(), more->begin(), more->end());
    for (const Term* term : language::terms_under(roots)) {
      const auto [known, is_new] = guards_.try_emplace(term, conditions);
      std::erase_if(known->second,
                    [&](const Term* own) { return !expressions::contains(conditions, own); });
      if (is_new && term->kind == Kind::kOutput)
        outputs_of_folds_[term->operands[0]].push_back(term);
    }
  }
}

// Returns how deeply loops are nested in a term. A loop over k-tuples counts as k loops.
int Program::weight(const Term* term) {
  if (const auto known = weights_.find(term); known != weights_.end()) return known->second;
  int most = 0;
  for (const Term* operand : term->operands) most = greater(most, weight(operand));
  if (term->kind == Kind::kReduction) {
    for (const Term* variable : term->operands[0]->operands)
      most += variable->kind == Kind::kCombinations ? variable->index : 1;
  }
  return weights_[term] = most;
}

// Estimates the number of instructions that a term takes, capped at kCostOfTable.
int Program::cost(const Term* term) {
  if (const auto known = costs_.find(term); known != costs_.end()) return known->second;
  int total = term->kind == Kind::kNumber ? 0 : 1;
  if (term->kind == Kind::kCall || term->kind == Kind::kCast) {
    for (const Term* operand : term->operands) total += cost(operand);
  }
  const language::Function* function =
      term->kind == Kind::kCall ? language::function_named(term->name, term->operands.size())
                                : nullptr;
  const bool is_costly = term->kind == Kind::kJoined || term->kind == Kind::kAt ||
                         term->calls("/") || term->calls("sqrt") || term->calls("//") ||
                         term->calls("%") ||
                         (function != nullptr && (function->properties & language::kIsCostly) != 0);
  return costs_[term] = is_costly ? tuning::kCostOfTable : lesser(total, tuning::kCostOfTable);
}

Terms Program::conjuncts(const Terms& conditions) {
  Terms parts;
  std::set<const Term*> seen{terms_.truth(true)};
  for (Terms left(conditions.rbegin(), conditions.rend()); !left.empty();) {
    const Term* own = left.back();
    left.pop_back();
    if (!seen.insert(own).second) continue;
    if (own->calls("&&")) {
      left.insert(left.end(), own->operands.rbegin(), own->operands.rend());
    } else {
      parts.push_back(own);
    }
  }
  std::ranges::stable_sort(parts, {}, [&](const Term* own) { return weight(own); });
  return parts;
}

// Returns the conditions that a list must pass before the term's job runs on it. Only conditions
// with fewer nested loops than the term are used. They cannot contain the term, so the jobs'
// dependencies have no cycle.
Terms Program::guard_of(const Term* term) {
  const auto known = guards_.find(term);
  Terms guard = known != guards_.end() ? known->second : Terms();
  std::erase_if(guard, [&](const Term* own) { return weight(own) >= weight(term); });
  return guard;
}

// ---- the members of List and of the rows ----

// Adds a member to the variable's generated Row struct, or to the struct List if `variable` is
// null.
void Program::add_member(const Term* variable, int dtype, const std::string& name) {
  const std::string member = joined("  ", cpp_type(dtype), " ", name, ";\n");
  if (variable == nullptr) {
    members_ += member;
    list_bytes += sizeof(int64_t);
    return;
  }
  const auto [row, is_new] = rows_.try_emplace(variable, Row{static_cast<int>(rows_.size())});
  row->second.members_by_size.emplace(facts(dtype).size, member);
  row->second.bytes += facts(dtype).size;
  if (!is_new) return;
  variables_with_rows_.push_back(variable);
  add_member(nullptr, JAGREDUCE_INT64, joined("rows", row->second.number));
}

Program::Table& Program::table_for(const Term* term) {
  const auto [table, is_new] = tables_.try_emplace(term, Table{static_cast<int>(tables_.size())});
  const Terms& variables = terms_.variables(term);
  if (is_new)
    add_member(variables.empty() ? nullptr : variables[0], term->type.dtype,
               joined("t", table->second.number));
  return table->second;
}

Program::Table& Program::table_for(const MaskedVariable& kept) {
  const auto [table, is_new] = kept_.try_emplace(kept, Table{static_cast<int>(kept_.size())});
  if (!is_new) return table->second;
  for (const Term* owner : Terms{nullptr, kept.first})
    add_member(owner, JAGREDUCE_INT32, joined("kept", table->second.number));
  return table->second;
}

std::string Program::row_at(const Term* variable, const std::string& position) {
  const int number = rows_.at(variable).number;
  return joined("f.row<Row", number, ">(f.list.rows", number, ", ", position, ")");
}

int Program::reader_of(int input) {
  const auto [known, is_new] = readers_.try_emplace(input);
  if (is_new) known->second = add_argument(stretch_.inputs[input].lists);
  return known->second;
}

std::string Program::start_of(int input) {
  const int variable = inputs_.all[input].variable;
  if (variable >= 0) opened_.insert(variable);
  if (variable >= 0 && stretch_.inputs[input].shares_lists) input = variable;
  opened_.insert(input);
  return joined("f.list.start", input);
}

// Returns C++ for the number of a variable's elements in one list, before any cut.
std::string Program::capacity_of(const Term* variable) {
  if (variable->kind == Kind::kEach) {
    opened_.insert(variable->index);
    return joined("f.list.length", variable->index);
  }
  std::string sum = "(int64_t{0}";
  for (size_t k = 0; k < variable->operands.size(); k += 2)
    sum += " + " + capacity_of(variable->operands[k]);
  return sum + ")";
}

int Program::parameters_of(const expressions::Fold& fold) {
  operator_sources_.insert(fold.kernel->op->source);
  const int first = add_argument(uint64_t{fold.args.given});
  for (size_t k = 0; k < detail::parameters_of(fold.kernel->info).size(); ++k)
    add_argument(fold.args.parameters[k].bits[0]);
  return first;
}

// Generates the function `open`, which reads a list's bounds. `open` returns the bytes that the
// list's tables need, or -1 if the list is bad or has no entries in this round.
std::string Program::opening() {
  std::string sizes;
  std::map<int, std::string> concatenations;
  for (const Term* variable : variables_with_rows_) {
    const int number = rows_.at(variable).number;
    sizes += joined("    f.list.rows", number, " = bytes;\n    bytes += table_bytes<Row", number,
                    ">(", capacity_of(variable), ");\n");
  }
  for (const auto& [term, guard] : guards_) {
    if (term->kind == Kind::kConcatenation) concatenations.emplace(term->id, capacity_of(term));
  }
  std::string text = "  __device__ __forceinline__ static int64_t open(const F& f) {\n";
  text += "    bool is_wanted = f.call.is_first_round;\n";
  for (const int word : windows_)
    text += joined("    is_wanted |= f.argument<Window>(", word,
                   ").entries_in(f.result_index()) > 0;\n");
  text += "    if (!is_wanted) return -1;\n";
  // All bounds are requested before the first is tested, so that their loads overlap.
  for (const int input : opened_)
    text += joined("    const Span span", input, " = f.bounds(", reader_of(input), ");\n");
  for (const int input : opened_) {
    const int variable = inputs_.all[input].variable;
    const std::string length = joined("span", input, ".stop - span", input, ".start");
    add_member(nullptr, JAGREDUCE_INT64, joined("start", input));
    text += joined("    f.list.start", input, " = span", input, ".start;\n");
    if (variable < 0) {
      add_member(nullptr, JAGREDUCE_INT32, joined("length", input));
      text += joined("    if (!f.require(", length, " <= ", expressions::kLongestList,
                     ")) return -1;\n", "    f.list.length", input, " = static_cast<int>(", length,
                     ");\n");
    } else {
      text += joined("    if (!f.require(", length, " == f.list.length", variable,
                     " || !f.is_listed(", reader_of(variable), "))) return -1;\n");
    }
  }
  for (const auto& [column, word] : columns_) {
    const auto [input, is_mask] = column;
    const expressions::Input& own = inputs_.all[input];
    if (is_mask || stretch_.inputs[input].places != nullptr) continue;
    text +=
        joined(own.variable < 0 ? "   " : joined("    if (f.list.length", own.variable, " > 0)"),
               " f.prefetch_value<", cpp_type(own.node->dtype), ">(", word, ", ",
               own.variable < 0 ? "f.list.number" : start_of(input), ");\n");
  }
  for (const auto& [id, capacity] : concatenations)
    text += joined("    if (!f.require(", capacity, " <= INT32_MAX)) return -1;\n");
  return joined(text, "    int64_t bytes = 0;\n", sizes, "    return bytes;\n  }\n");
}

// ---- jobs ----

// Adds the jobs that fill the tables which a body reads. Tables with the same variable and guard
// share a job, so that they share their subterms and one pass over the elements.
void Program::add_wanted_jobs(const Body& body) {
  for (const MaskedVariable& kept : body.wanted_kept) {
    if (table_for(kept).state == State::kWanted) add_keep_job(kept);
  }
  for (const Term* term : body.wanted_tables) {
    if (table_for(term).state != State::kWanted) continue;
    if (is_fold_of_list(term, terms_)) {
      add_fold_job(term->kind == Kind::kOutput ? term->operands[0] : term);
      continue;
    }
    Terms targets;
    for (const Term* other : body.wanted_tables) {
      Table& table = table_for(other);
      if (table.state != State::kWanted || is_fold_of_list(other, terms_) ||
          terms_.variables(other) != terms_.variables(term) || guard_of(other) != guard_of(term))
        continue;
      table.state = State::kBegun;
      targets.push_back(other);
    }
    add_table_job(targets);
  }
}

void Program::add_table_job(const Terms& targets) {
  const Terms variables = terms_.variables(targets[0]);
  const Term* product = terms_.product(variables);
  Body body(*this, product, "i", targets);
  std::string stores;
  for (const Term* target : targets) {
    stores += joined(variables.empty() ? "f.list" : row_at(variables[0], "i"), ".t",
                     table_for(target).number, " = ", body.value(target), "; ");
  }
  body.add(stores);
  add_job({variables.empty() ? JobKind::kOnce : JobKind::kEach}, product, guard_of(targets[0]),
          body, "");
  for (const Term* target : targets) table_for(target).state = State::kDone;
}

void Program::add_fold_job(const Term* reduction) {
  const expressions::Fold& fold = terms_.fold_of(reduction);
  Body body(*this, reduction->operands[0], "i");
  body.read_item(reduction);
  std::string members = joined("  using Op = ", fold.kernel->op->name,
                               ";\n  static constexpr int kWord = ", parameters_of(fold),
                               ";\n  __device__ __forceinline__ static void finish(",
                               "const F& f, const Reduced<Op>& outputs) {\n");
  Terms outputs = outputs_of_folds_[reduction];
  outputs.push_back(reduction);
  for (const Term* own : outputs) {
    const char* output = own == reduction          ? "value"
                         : own->index == kNullMask ? "is_null"
                                                   : "second";
    members += joined("    f.list.t", table_for(own).number, " = scalar::convert<",
                      cpp_type(own->type.dtype), ">(outputs.", output, ");\n");
  }
  add_job({JobKind::kFold, &fold.kernel->op->shape}, reduction->operands[0], guard_of(reduction),
          body, members + "  }\n");
  for (const Term* own : outputs) table_for(own).state = State::kDone;
}

void Program::add_keep_job(const MaskedVariable& kept) {
  const Term* product = terms_.product({kept.first});
  Body body(*this, product, "i");
  body.require({kept.second});
  body.add("return true;");
  const int number = table_for(kept).number;
  const char* const function = "  __device__ __forceinline__ static int& kept_";
  add_job({JobKind::kKeep}, product, guard_of(kept.second), body,
          joined(function, "count(const F& f) { return f.list.kept", number, "; }\n", function,
                 "position(const F& f, int rank) { return ", row_at(kept.first, "rank"), ".kept",
                 number, "; }\n"));
  table_for(kept).state = State::kDone;
}

void Program::add_job(JobFacts facts, const Term* product, const Terms& guard, const Body& entry,
                      const std::string& members, const std::string& count) {
  Body size(*this, terms_.product({}), "");
  size.require(guard, "{0, 0}");
  size.add(joined("const TupleCount all = ", size.ways(product), ";"));
  size.add(joined("const int64_t count = ", count.empty() ? "all.exact" : count, ";"));
  size.add(joined("return {count, all.rough * (", entry.work(), ")};"));
  add_wanted_jobs(size);
  add_wanted_jobs(entry);
  const bool gives_bool = facts.kind == JobKind::kKeep || facts.kind == JobKind::kFold;
  const std::string text = joined(
      "  static constexpr JobKind kKind = JobKind::", kKindNames[static_cast<int>(facts.kind)],
      ";\n", members,
      "  __device__ __forceinline__ static Size size(const F& f) {\n    using Int = int64_t;\n",
      size.text(), "  }\n  template <class Int>\n  __device__ __forceinline__ static ",
      gives_bool ? "bool" : "void", " entry(const F& f, Int i",
      facts.kind == JobKind::kFold ? ", ItemOf<Op>& item" : "", ") {\n", entry.text(), "  }\n");
  // Only output jobs pass a `count`. They go at the end, after all jobs that fill tables.
  const size_t place = count.empty() ? table_jobs_++ : jobs.size();
  job_texts_.insert(job_texts_.begin() + static_cast<ptrdiff_t>(place), text);
  jobs.insert(jobs.begin() + static_cast<ptrdiff_t>(place), facts);
}

}  // namespace jagreduce::detail::cuda::compiled
