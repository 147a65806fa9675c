// The steps around the folds of one list: building its context, running its passes, and storing its
// outputs. Host and device.
#pragma once

#include <cstring>

#include "engine/half.hpp"
#include "engine/scalar.hpp"

namespace jagreduce::detail {

// An accumulator, and how many values are in it.
template <class Pass, class M>
struct Counted {
  AccOf<Pass, M> acc;
  Of<M, Position> count;
};

// The result of one chunk of a long list.
template <class Pass>
using Partial = Counted<Pass, Positions64>;

// An operator's `context` function reads the parameters of one list through this.
struct ParameterSource {
  const Args& args;
  int64_t list;

  template <class T>
  JAGREDUCE_INLINE T number(int k) const {
    T value;
    std::memcpy(&value, args.parameters[k].bits, sizeof(value));
    return value;
  }
  template <class T>
  JAGREDUCE_INLINE T per_list(int k) const {
    return static_cast<T>(static_cast<const Stored<T>*>(args.parameters[k].per_list)[list]);
  }
  JAGREDUCE_INLINE bool given(int k) const { return (args.given >> k & 1) != 0; }
};

// An operator's `defaults` function writes through this, which sets only the parameters that the
// caller has left out.
struct DefaultSink {
  Args& args;

  template <class T>
  JAGREDUCE_INLINE void put(int k, T value) const {
    if ((args.given >> k & 1) == 0) std::memcpy(args.parameters[k].bits, &value, sizeof(value));
  }
};

template <class Op, class M>
JAGREDUCE_INLINE ContextOf<Op, M> context_of(const Args& args, int64_t list) {
  return Op::template context<M>(ParameterSource{args, list});
}

// Converts a context to the scalar mode `To`. A context holds no positions, so its fields are
// copied unchanged.
template <class Op, class To, class Context>
JAGREDUCE_INLINE ContextOf<Op, To> context_in(const Context& context) {
  return Op::template map_context<To>(context, [](auto number) { return number; });
}

JAGREDUCE_INLINE int64_t shifted_position(int64_t position, int64_t by) {
  return position < 0 ? position : position + by;
}

// An operator's `extras` function writes the outputs of one list through this.
struct OutputSink {
  const Args& args;
  int64_t list;
  int64_t start;

  JAGREDUCE_INLINE bool wants(int k) const { return args.outputs[k] != nullptr; }
  template <class T>
  JAGREDUCE_INLINE void put(int k, T value) const {
    if constexpr (std::is_same_v<T, float>) {
      if (!args.has_plain_output && (args.rounded_outputs >> k & 1) != 0) {
        static_cast<uint16_t*>(args.outputs[k])[list] = to_half(value, args.half_dtype);
        return;
      }
    }
    static_cast<T*>(args.outputs[k])[list] = value;
  }
  JAGREDUCE_INLINE void put_position(int k, int64_t position) const {
    if (args.global_positions) position = shifted_position(position, start);
    put(k, position);
  }
};

// Finishes the list whose first value is at `start`, and writes all that the call asked for. An
// operator with several results for each list stores them itself.
template <class Op, class M>
JAGREDUCE_INLINE void store_result(const Args& args, int64_t list, int64_t start,
                                   const Counted<Op, M>& folded, const ContextOf<Op, M>& context) {
  [[maybe_unused]] const OutputSink sink{args, list, start};
  if constexpr (requires { Op::store(args, list, start, folded.acc); }) {
    Op::store(args, list, start, folded.acc);
  } else {
    if constexpr (Op::kTraits.gives_positions) {
      sink.put_position(0, Op::finish(folded.acc, folded.count, context));
    } else {
      sink.put(0, Op::finish(folded.acc, folded.count, context));
    }
    if (!args.has_plain_output) Op::extras(folded.acc, folded.count, context, sink);
  }
}

// Runs the passes before `Pass`, and returns the context with their results in it.
template <class Pass, class Context, class FoldList>
JAGREDUCE_INLINE Context after_earlier_passes(const Context& context, FoldList fold_list) {
  if constexpr (Pass::kTraits.pass == 0) {
    return context;
  } else {
    using Earlier = typename Pass::Earlier;
    const Context before = after_earlier_passes<Earlier>(context, fold_list);
    const auto folded = fold_list(Earlier{}, before);
    return Earlier::carry(folded.acc, folded.count, before);
  }
}

// Runs every pass over one list. fold_list(Pass{}, context) must return a Counted. If several GPU
// threads share the list, `stores` is true for the one that writes the outputs.
template <class Op, class M, class FoldList>
JAGREDUCE_INLINE void reduce_list(const Args& args, int64_t list, int64_t start, bool stores,
                                  FoldList fold_list) {
  const auto context = after_earlier_passes<Op>(context_of<Op, M>(args, list), fold_list);
  const auto folded = fold_list(Op{}, context);
  if (stores) store_result<Op>(args, list, start, folded, context);
}

// Ends one pass over a long list. The last pass writes the outputs. An earlier pass adds its
// results to the context, and saves that in `kept`.
template <class Pass>
JAGREDUCE_INLINE void complete_pass(const Args& args, const Span& span, const Partial<Pass>& folded,
                                    const ContextOf<Pass, Positions64>& context, void* kept) {
  if constexpr (kIsLastPass<Pass>) {
    store_result<Pass>(args, span.list, span.start, folded, context);
  } else {
    *static_cast<ContextOf<Pass, Positions64>*>(kept) =
        Pass::carry(folded.acc, folded.count, context);
  }
}

// Widens the result of a chunk to a Partial, whose positions count from the list's start. The chunk
// begins `offset` values into its list.
template <class Pass>
JAGREDUCE_INLINE Partial<Pass> as_partial(const Counted<Pass, Positions32>& chunk, int64_t offset) {
  return {Pass::template map<Positions64>(
              chunk.acc, [](auto field) { return field; },
              [offset](int64_t position) { return shifted_position(position, offset); }),
          chunk.count};
}

}  // namespace jagreduce::detail
