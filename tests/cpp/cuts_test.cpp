// The cuts that CUDA tiles rely on, tested without a GPU.
#include <gtest/gtest.h>

#include "engine/cuts.hpp"
#include "harness/random.hpp"

namespace jagreduce::testing {
namespace {

using detail::Cut, detail::kChunk, detail::kListWeight;

void check_cuts(const detail::Index& index, const std::vector<int64_t>& offsets, int size,
                int keys) {
  const int64_t tiles = detail::last_key(index.values, index.lists, size) / keys + 1;
  Cut from = cut_at(index, 0, size);
  ASSERT_EQ(from.list, 0);
  ASSERT_EQ(from.value, 0);
  for (int64_t tile = 1; tile <= tiles; ++tile) {
    const Cut to = cut_at(index, tile * keys, size);
    ASSERT_TRUE(in_sequence(from, to));
    ASSERT_EQ(to.list_start, offsets.at(to.list));
    ASSERT_EQ((to.value - to.list_start) % kChunk, 0);
    ASSERT_TRUE(!to.inside_list() || to.value < offsets.at(to.list + 1));
    ASSERT_LE(detail::last_key(to.value - from.value, to.list - from.list, size),
              keys + (kChunk + 1) * size + 2 * kListWeight);
    from = to;
  }
  ASSERT_EQ(from.list, index.lists);
  ASSERT_EQ(from.value, index.values);
}

TEST(Cuts, cover_everything_in_bounded_tiles_that_split_no_chunk) {
  SCOPED_TRACE("JAGREDUCE_SEED=" + std::to_string(seed()));
  Random random(seed());
  for (int round = 0; round < 300 && !HasFailure(); ++round) {
    std::vector<int64_t> offsets{0};
    std::vector<int64_t> parents;
    for (int64_t run = up_to(random, 12); run > 0; --run) {
      const std::array<int64_t, 5> longest{0, 1, 6, 1100, 30000};
      const int64_t most = longest[random() % longest.size()];
      for (int64_t k = up_to(random, 9000 / (1 + most)); k >= 0; --k) {
        parents.insert(parents.end(), up_to(random, most), std::ssize(offsets) - 1);
        offsets.push_back(std::ssize(parents));
      }
    }
    const int size = 1 << up_to(random, 4);
    const int keys = 64 << up_to(random, 9);
    const int64_t lists = std::ssize(offsets) - 1;
    check_cuts({offsets.data(), nullptr, lists, offsets.back(), JAGREDUCE_OFFSETS, JAGREDUCE_INT64},
               offsets, size, keys);
    check_cuts({parents.data(), nullptr, lists, offsets.back(), JAGREDUCE_PARENTS, JAGREDUCE_INT64},
               offsets, size, keys);
  }
}

}  // namespace
}  // namespace jagreduce::testing
