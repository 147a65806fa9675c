// On Intel processors, SSE code runs at a third of its speed while the upper halves of the vector
// registers are in use. Compilers should clear them before a call, and GCC 12 sometimes does not.
#include "cpp/on_each_device.hpp"
#include "cpu/loops/kernel.hpp"

// Only optimised builds clear them at all.
#if defined(__x86_64__) && defined(NDEBUG)
#include <cpuid.h>

namespace jagreduce::testing {
namespace {

bool upper_halves_in_use() {
  constexpr unsigned kUpperHalves = 1U << 2;
  unsigned low = 0;
  unsigned high = 0;
  asm volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(1));
  return (low & kUpperHalves) != 0;
}

bool processor_can_tell() {
  constexpr unsigned kSavedStateLeaf = 0xD;
  constexpr unsigned kTellsWhatIsInUse = 1U << 2;
  unsigned features = 0;
  unsigned unused = 0;
  if (!__builtin_cpu_supports("avx2") ||
      __get_cpuid_count(kSavedStateLeaf, 1, &features, &unused, &unused, &unused) == 0 ||
      (features & kTellsWhatIsInUse) == 0) {
    return false;
  }
  asm volatile("vzeroupper");
  return !upper_halves_in_use();
}

// The real kernel, and how the walkers entered its plain loops.
const detail::CpuKernel* watched = nullptr;
int entries = 0;
int clean_entries = 0;

void note_entry() {
  clean_entries += upper_halves_in_use() ? 0 : 1;
  ++entries;
}

TEST(VectorState, is_clear_when_the_walkers_call_plain_loops) {
  if (!processor_can_tell()) GTEST_SKIP() << "this processor does not tell what is in use";
  jagreduce_kernel kernel = *built_in("sum", JAGREDUCE_FLOAT32);
  watched = kernel.cpu;
  detail::CpuKernel loops = *watched;
  kernel.cpu = &loops;
  loops.vectors = loops.avx512 = {};
  loops.by_value.block = [](const detail::Args& args, const detail::ParentBlock& block) {
    note_entry();
    return watched->by_value.block(args, block);
  };
  loops.portable.lists = [](const detail::Args& args, const detail::Batch& batch) {
    note_entry();
    watched->portable.lists(args, batch);
  };

  Random random(seed());
  for (const IndexForm& form : kIndexForms) {
    for (const double mean : {2.7, 23.0}) {
      if (form.shuffled) continue;
      const Problem problem = random_problem(random, &kernel, poisson_lengths(random, 20000, mean),
                                             form, Flavour::kOrdinary);
      for (const Variant& variant : variants(JAGREDUCE_CPU)) {
        if (variant.threads > 1) continue;
        entries = clean_entries = 0;
        ASSERT_EQ(run(problem, variant).code, JAGREDUCE_OK);
        // A processor may report cleared halves as in use, so a few entries prove nothing.
        EXPECT_GT(2 * clean_entries, entries) << form.text() << ", " << variant.text();
      }
    }
  }
}

}  // namespace
}  // namespace jagreduce::testing
#endif
