#include "cpu/converting.hpp"

#include "cpu/loops/memory.hpp"
#include "engine/inputs.hpp"

namespace jagreduce::detail::cpu {
namespace {

template <class To>
void convert_to(const void* input, int dtype, int64_t first, int count, void* room) {
  with_source_type<To>(dtype, [=]<class From>(From /*type*/) {
    const From* from = static_cast<const From*>(input) + first;
    auto* to = static_cast<Stored<To>*>(room);
    // Working on these values gives the next ones time to arrive.
    for (size_t at = 0; at < count * sizeof(From); at += kCacheLine) prefetch(from + count, at);
    for (int i = 0; i < count; ++i) to[i] = read_as<To, From>(from, i);
  });
}

void convert(const void* input, int from, int64_t first, int count, int to, void* room) {
  with_source_type<bool>(
      to, [&]<class To>(To /*type*/) { convert_to<To>(input, from, first, count, room); });
}

}  // namespace

const Args& ConvertedBlock::holding(int64_t first, int count) {
  const OperatorFacts& op = *job_.kernel->op;
  const int size = facts(op.dtype).size;
  args_ = job_.args;
  args_.value_count = first + count;
  for (int k = 0; k < op.inputs; ++k) {
    if (args_.input_dtypes[k] == op.dtype) continue;
    char* room = room_ + k * capacity() * size;
    convert(args_.inputs[k], args_.input_dtypes[k], first, count, op.dtype, room);
    // Where value 0 would be. That is outside the block, so it is worked out as a number.
    args_.inputs[k] = reinterpret_cast<const void*>(  // NOLINT(performance-no-int-to-ptr)
        reinterpret_cast<uintptr_t>(room) - first * size);
  }
  return args_;
}

}  // namespace jagreduce::detail::cpu
