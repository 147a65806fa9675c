#include "cpu/interpreter/machine.hpp"

#include <utility>

#include "cpu/interpreter/rows.hpp"
#include "cpu/interpreter/tuning.hpp"
#include "language/functions.hpp"

namespace jagreduce::detail::cpu::interpreter {

Machine::Machine(const Program& program, const Task& task, const Target& target,
                 std::deque<Total>& totals, std::function<void()> poll)
    : program_(program),
      task_(task),
      loops_(loops_named(target.name)),
      elementwise_(elementwise_loops_named(target.name)),
      poll_(std::move(poll)),
      block_(task.inputs, loops_),
      arrays_(program.instructions.size()),
      buffers_(program.buffers.size()),
      domains_(program.domains.size()),
      fillers_(totals.begin(), totals.end()),
      written_(task.columns.size()) {
  for (int k = 0; k < std::ssize(program.buffers); ++k)
    domains_[program.buffers[k].domain].buffers.push_back(k);
  for (int k = 0; const Instruction& own : program.instructions) {
    if (own.buffer != kNone) domains_[own.domain].arrays.push_back(k);
    ++k;
  }
  for (const int instruction : program.order) add_step(instruction, target);
}

void Machine::add_step(int instruction, const Target& target) {
  const Instruction& own = program_.instructions[instruction];
  Step& step = steps_.emplace_back(Step{instruction, own.domain});
  if (own.op == Op::kNumber) {
    const int size = facts(own.dtype).size;
    auto* copies = static_cast<char*>(arrays_[instruction] =
                                          numbers_.emplace_back(2 * kRowsAtOnce * size).get());
    for (int k = 0; k < 2 * kRowsAtOnce; ++k)
      std::memcpy(copies + k * size, own.numbers.data(), size);
  } else if (own.op == Op::kCall || own.op == Op::kCast) {
    const int dtype = dtype_of(own, own.operands.size() - 1);
    step.loop = own.op == Op::kCall ? elementwise_.call(static_cast<int>(own.numbers[0]), dtype)
                                    : elementwise_.cast(dtype, own.dtype);
    for (size_t k = 0; k < std::size(step.operands); ++k) {
      step.operands[k] = own.operands[lesser(k, own.operands.size() - 1)];
      if (program_.instructions[step.operands[k]].op != Op::kNumber) step.arrays |= 1U << k;
    }
  } else if (own.op == Op::kChain) {
    step.state = static_cast<int>(chains_.size());
    Chain& chain = chains_.emplace_back();
    auto other = own.operands.begin();
    const auto add = [&](int64_t code, int array) {
      chain.links.push_back({static_cast<int>(code),
                             program_.instructions[array].op == Op::kNumber ? 0 : -1, nullptr});
      chain.others.push_back(array);
    };
    add(0, *other++);
    for (const int64_t code : own.numbers)
      add(code, code % kSides != kBoth ? *other++ : own.operands[0]);
  } else if (own.op == Op::kLoop) {
    arrays_[instruction] = &loop_states_.emplace_back();
  } else if (own.op == Op::kFold) {
    step.state = static_cast<int>(folders_.size());
    const Folder& folder = folders_.emplace_back(*program_.folds[own.numbers[0]], target);
    if (program_.instructions[own.operands[0]].op != Op::kLoop) return;
    Loop& loop = *operand<Loop>(own, 0);
    loop.passes = greater(loop.passes, folder.passes());
  }
}

// Sets a domain's number of rows, and grows its buffers if necessary. This happens before any array
// of the domain is computed, so the buffers' contents need not be kept.
void Machine::set_rows(int domain, int rows) {
  DomainState& own = domains_[domain];
  own.rows = rows;
  if (rows <= own.capacity) [[likely]]
    return;
  own.capacity = rows + lesser(rows / 2, tuning::kBlockElements);
  for (const int k : own.buffers)
    buffers_[k] =
        AlignedBytes((int64_t{own.capacity} + kSpareRows) * program_.buffers[k].bytes_per_row);
  for (const int k : own.arrays) arrays_[k] = buffers_[program_.instructions[k].buffer].get();
}

int Machine::run_block(int64_t first, int64_t end) {
  block_.move_to(first, end);
  set_rows(0, block_.lists());
  for (size_t k = 0; k < written_.size(); ++k)
    written_[k] = task_.columns[k].offsets != nullptr ? task_.columns[k].offsets[first] : first;
  run(0, static_cast<int>(steps_.size()));
  const int64_t reached = first + block_.lists();
  for (Filler& filler : fillers_) filler.end_block(reached, reached == task_.inputs.lists);
  return block_.lists();
}

void Machine::finish() {
  for (Filler& filler : fillers_) filler.finish();
}

void Machine::run(int first, int last) {
  void* const* arrays = arrays_.data();
  for (int place = first; place < last; ++place) {
    const Step& step = steps_[place];
    const int rows = domains_[step.domain].rows;
    if ((rows_since_poll_ += rows + kRowsAtOnce) > tuning::kRowsBetweenPolls) [[unlikely]] {
      rows_since_poll_ = 0;
      poll_();
    }
    block_.prefetch_some();
    if (step.loop != nullptr) {
      step.loop(rows, arrays[step.instruction], arrays[step.operands[0]], arrays[step.operands[1]],
                arrays[step.operands[2]], step.arrays);
    } else if (const Instruction& own = program_.instructions[step.instruction];
               own.op != Op::kLoop) {
      execute(step, own);
    } else {
      run_loop(place);
      place = own.body_end - 1;
    }
  }
}

// Runs the body of the kLoop at `place`, each time on as many whole groups as fit in kChunk rows. A
// longer group goes to run_long_group.
void Machine::run_loop(int place) {
  const Instruction& own = program_.instructions[steps_[place].instruction];
  Loop& loop = *static_cast<Loop*>(arrays_[steps_[place].instruction]);
  const int64_t* counts = operand<int64_t>(own, 0);
  const int groups = domains_[own.domain].rows;
  int32_t* bounds = loop.bounds.data();
  for (int first = 0, count = 0; first < groups; first += greater(count, 1)) {
    const int most = lesser(groups - first, kChunk);
    count = fill_chunk(most, counts + first, bounds);
    const int rows = bounds[count];
    if (count == 0) {
      run_long_group(place, loop, first, counts[first]);
      continue;
    }
    // Pad the bounds with empty groups, because `fold` rounds the number of groups up to a multiple
    // of eight. The next chunk overwrites the results of the padding.
    std::fill_n(bounds + count + 1, 8, rows);
    loop.chunk = {first, count, bounds};
    loop.pass = 0;
    set_rows(own.defines, rows);
    run(place + 1, own.body_end);
  }
}

void Machine::run_long_group(int place, Loop& loop, int group, int64_t total) {
  const Instruction& own = program_.instructions[steps_[place].instruction];
  // Estimate the list's total tuples, to refuse a list that is over the limit. Unless the outer
  // rows are lists, the following groups of the same length probably belong to the same list.
  const int64_t* counts = operand<int64_t>(own, 0);
  const int groups = domains_[own.domain].rows;
  const bool are_lists = program_.domains[own.domain].name.ends_with("lists");
  const int alike =
      are_lists ? 1
                : static_cast<int>(std::find_if(counts + group, counts + groups,
                                                [&](int64_t count) { return count != total; }) -
                                   (counts + group));
  const double estimate = repeats_ * static_cast<double>(total) * alike;
  if (estimate > expressions::kMostTuples) expressions::refuse_tuples(estimate);
  const double outer_repeats = std::exchange(repeats_, estimate / kChunk);
  for (loop.pass = 0; loop.pass < loop.passes; ++loop.pass) {
    for (int64_t done = 0; done < total; done += kChunk) {
      loop.bounds[1] = static_cast<int32_t>(lesser<int64_t>(kChunk, total - done));
      loop.chunk = {group, 1, loop.bounds.data(), total, done};
      set_rows(own.defines, loop.bounds[1]);
      run(place + 1, own.body_end);
    }
  }
  repeats_ = outer_repeats;
}

Groups Machine::groups_of(int bounds) const {
  const Instruction& own = program_.instructions[bounds];
  if (own.op == Op::kLoop) return static_cast<const Loop*>(arrays_[bounds])->chunk;
  return {0, domains_[own.domain].rows, static_cast<const int32_t*>(arrays_[bounds])};
}

std::array<void*, 4> Machine::parts_of(const Instruction& own, void* otherwise) const {
  std::array<void*, 4> parts{};
  for (size_t k = 0; k < parts.size(); ++k)
    parts[k] = k < own.parts.size() && own.parts[k] != kNone ? arrays_[own.parts[k]] : otherwise;
  return parts;
}

void Machine::execute(const Step& step, const Instruction& own) {
  const int rows = domains_[own.domain].rows;
  const int size = facts(own.dtype).size;
  const int number = own.numbers.empty() ? 0 : static_cast<int>(own.numbers[0]);
  void*& out = arrays_[step.instruction];
  auto* out_rows = static_cast<int32_t*>(out);
  switch (own.op) {
    case Op::kOffsets:
      out = block_.offsets(number);
      return set_rows(own.defines, block_.offsets(number)[rows]);
    case Op::kIsListed:
      out = block_.is_listed(number);
      return;
    case Op::kLoad:
      out = const_cast<void*>(block_.values(number, buffers_[own.buffer].get()));
      return;
    case Op::kLoadMask:
      return block_.read_mask(number, static_cast<uint8_t*>(out));
    case Op::kChain: {
      auto& [links, others] = chains_[step.state];
      for (size_t k = 0; k < links.size(); ++k) links[k].other = arrays_[others[k]];
      return (size == 4 ? elementwise_.chain_of_floats : elementwise_.chain_of_doubles)(rows, links,
                                                                                        out);
    }
    case Op::kLengths: {
      constexpr int kSubtract = language::function_named("-", 2) - language::kFunctions.data();
      const auto* offsets = operand<int32_t>(own, 0);
      return elementwise_.call(kSubtract, JAGREDUCE_INT32)(rows, out, offsets + 1, offsets, offsets,
                                                           3);
    }
    case Op::kAddUp: {
      const int total = add_up(dtype_of(own, 0), rows, operand<void>(own, 0), out_rows);
      return own.defines != kNone ? set_rows(own.defines, total) : void();
    }
    case Op::kRepeat:
      return loops_.repeat(groups_of(own.operands[0]), operand<int32_t>(own, 1), number, out_rows);
    case Op::kSpread:
      return loops_.spread(groups_of(own.operands[0]), size, operand<void>(own, 1), out);
    case Op::kKeep:
      return set_rows(own.defines, loops_.keep(rows, operand<uint8_t>(own, 0), out_rows));
    case Op::kTake:
      return take(size, rows, operand<void>(own, 0), operand<int32_t>(own, 1), out);
    case Op::kInterleave: {
      const void* sources[] = {operand<void>(own, 0), operand<void>(own, 1), operand<void>(own, 2),
                               operand<void>(own, 3)};
      return loops_.interleave(size, rows, sources, out);
    }
    case Op::kTakeFour:
      return take_four(own);
    case Op::kJoin:
      return join(own, out);
    case Op::kWiden:
      std::memset(out, 0, int64_t{rows} * size);
      return loops_.scatter(size, domains_[program_.instructions[own.operands[0]].domain].rows,
                            operand<void>(own, 0), operand<int32_t>(own, 1), out);
    case Op::kCount:
      if (own.operands.empty()) std::fill_n(static_cast<int64_t*>(out), rows, 1);
      for (size_t k = 0; k < own.operands.size(); ++k)
        count_tuples(static_cast<int>(own.numbers[k]), rows, operand<int32_t>(own, k), k == 0,
                     static_cast<int64_t*>(out));
      return;
    case Op::kLocate:
    case Op::kTuples:
      return list_members(own);
    case Op::kDigit:
      return list_digits(groups_of(own.operands[0]), operand<int64_t>(own, 1),
                         operand<int64_t>(own, 2), operand<int32_t>(own, 3), out);
    case Op::kFold:
      return fold(own, folders_[step.state]);
    case Op::kBin: {
      const Axis& axis = *program_.axes[number];
      return (axis.edges.empty() ? loops_.bin_evenly : bin_by_edges)(
          dtype_of(own, 0), rows, operand<void>(own, 0), axis, out_rows);
    }
    case Op::kFill:
    case Op::kStore:
      return write(own);
    default:
      return;
  }
}

void Machine::take_four(const Instruction& own) {
  std::array<Interleaved, expressions::kLargestTuple> terms{};
  const size_t count = own.operands.size() / 2;
  for (size_t k = 0; k < count; ++k)
    terms[k] = {operand<void>(own, 2 * k), operand<int32_t>(own, 2 * k + 1)};
  loops_.take_four(facts(own.dtype).size, domains_[own.domain].rows, std::span(terms).first(count),
                   parts_of(own, nullptr).data());
}

void Machine::join(const Instruction& own, void* out) {
  const Groups groups = groups_of(own.operands[0]);
  const int size = facts(own.dtype).size;
  runs_.clear();
  for (size_t k = 1; k < own.operands.size(); k += 3)
    runs_.push_back({operand<void>(own, k), operand<int32_t>(own, k + 1) + groups.first,
                     operand<int32_t>(own, k + 2) + groups.first});
  if (!groups.is_piece()) return loops_.join(groups, size, runs_, out);
  // A piece occurs only in a loop, where a kJoin has a single source.
  std::memcpy(
      out, static_cast<const char*>(runs_[0].values) + (runs_[0].starts[0] + groups.skipped) * size,
      int64_t{groups.rows()} * size);
}

void Machine::list_members(const Instruction& own) {
  const int rows = domains_[own.domain].rows;
  const int members = static_cast<int>(own.numbers[0]);
  if (members > 1 && std::ssize(unwanted_rows_) < rows + kSpareRows)
    unwanted_rows_.resize(rows + kSpareRows);
  std::array<int32_t*, 4> out{};
  std::ranges::transform(parts_of(own, unwanted_rows_.data()), out.begin(),
                         [](void* part) { return static_cast<int32_t*>(part); });
  const auto* starts = operand<int32_t>(own, 1);
  const auto* lengths = operand<int32_t>(own, 2);
  if (own.op == Op::kLocate)
    return locate(members, rows, operand<int64_t>(own, 0), starts, lengths, out.data());
  list_tuples(loops_, members, groups_of(own.operands[0]), starts, lengths, out.data());
}

void Machine::fold(const Instruction& own, Folder& folder) {
  Args& args = folder.args;
  const size_t inputs = own.operands.size() - 1 - own.numbers[1];
  for (size_t k = 0; k < inputs; ++k) args.inputs[k] = operand<void>(own, 1 + k);
  args.where = {operand<uint8_t>(own, 1 + inputs), 0, false};
  args.value_count = args.gather.rows = domains_[own.domain].rows + kSpareRows;
  for (size_t k = 0; k < own.parts.size(); ++k)
    args.outputs[k] = own.parts[k] != kNone ? arrays_[own.parts[k]] : nullptr;
  args.has_plain_output = own.parts.size() == 1;
  Groups groups = groups_of(own.operands[0]);
  if (program_.instructions[own.operands[0]].op != Op::kLoop) return folder.fold_groups(groups);
  const Loop& loop = *operand<Loop>(own, 0);
  if (!groups.is_piece()) {
    groups.count = static_cast<int>(ceil_div(groups.count, 8) * 8);
    return folder.fold_groups(groups);
  }
  if (loop.pass < folder.passes())
    folder.fold_piece(
        loop.pass, groups.first,
        {0, groups.skipped, groups.rows(), groups.skipped + groups.rows() < groups.total});
}

void Machine::write(const Instruction& own) {
  // A long group is run again for the later passes of its folds, but is written only once.
  const int loop = program_.domains[own.domain].loop;
  if (loop != kNone && static_cast<const Loop*>(arrays_[loop])->pass > 0) return;
  const int rows = domains_[own.domain].rows;
  const int64_t number = own.numbers[0];
  if (own.op == Op::kStore) {
    const int64_t size = facts(dtype_of(own, 0)).size;
    if (rows > 0)
      std::memcpy(static_cast<char*>(task_.columns[number].data) + written_[number] * size,
                  operand<void>(own, 0), rows * size);
    written_[number] += rows;
    return;
  }
  const Filler& filler = fillers_[number];
  const auto* bins = operand<int32_t>(own, 0);
  if (own.numbers[1] == kCounts) return loops_.count_entries(rows, bins, filler.counts().data());
  if (own.numbers[1] == kWeighted)
    return loops_.add_weights(dtype_of(own, 1), rows, bins, operand<void>(own, 1),
                              operand<int32_t>(own, 2), filler.sums(own.numbers[2]));
  loops_.add_rows(dtype_of(own, 1), rows, bins, operand<void>(own, 1), operand<int32_t>(own, 2),
                  operand<void>(own, 3), filler.sums());
}

}  // namespace jagreduce::detail::cpu::interpreter
