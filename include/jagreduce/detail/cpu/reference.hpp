// The plain scalar reference: the one order as the manual words it, and nothing for speed. It
// shares only the operator and the call's parameters with the engines that it checks.
#pragma once

#include <jagreduce/detail/fold.hpp>

#include <array>
#include <vector>

namespace jagreduce::detail::cpu {

// Reduces items [first, last); item(i, acc) returns whether item i is present, and sets acc if so.
template <class Op, class Items>
__attribute__((noinline)) typename Op::template Acc<Wide> in_order(
    const Items& item, int64_t first, int64_t last, const Context<Wide, typename Op::Value>& c) {
  const bool left_to_right = last - first <= kLanes || Op::kTraits.order != JAGREDUCE_ORDER_LANES;
  const int width = left_to_right ? 1 : kLanes;
  std::array<typename Op::template Acc<Wide>, kLanes> lanes{};
  for (int lane = 0; lane < width; ++lane) lanes[lane] = Op::identity(c);
  for (int64_t i = first; i < last; ++i) {
    auto& lane = lanes[(i - first) % width];
    if (auto acc = lane; item(i, acc)) lane = Op::combine(lane, acc, c);
  }
  for (int half = width / 2; half > 0; half /= 2) {
    for (int lane = 0; lane < half; ++lane) {
      lanes[lane] = Op::combine(lanes[lane], lanes[lane + half], c);
    }
  }
  return lanes[0];
}

// `members` are the positions of the list's values, in the order in which they are stored.
template <class Op>
__attribute__((cold)) void reference(const Args& args, int64_t list, const int64_t* members,
                                     int64_t length) {
  using Acc = typename Op::template Acc<Wide>;
  const auto context = context_of<Op, Wide>(args, list);
  int64_t count = 0;
  std::vector<Acc> chunks;  // once the values are folded, the items are these
  const auto item = [&](int64_t i, Acc& acc) {
    if (!chunks.empty()) {
      acc = chunks[i];
      return true;
    }
    if (args.where.data != nullptr && !args.where.present(members[i])) return false;
    ++count;
    const auto value = read_value<Op>(values_at<Op>(args, 0), members[i]);
    acc = Op::load(value, args.global_positions ? members[i] : i, context);
    return true;
  };
  while (length > kChunk && Op::kTraits.order == JAGREDUCE_ORDER_LANES) {
    std::vector<Acc> results(ceil_div(length, kChunk));
    for (int64_t at = 0; at < length; at += kChunk) {
      results[at / kChunk] = in_order<Op>(item, at, lesser(at + kChunk, length), context);
    }
    chunks.swap(results);
    length = static_cast<int64_t>(chunks.size());
  }
  const Acc acc = in_order<Op>(item, 0, length, context);
  store_result<Op, Wide>(args, list, 0, {acc, count}, context);
}

}  // namespace jagreduce::detail::cpu
