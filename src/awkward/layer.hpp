// The code behind the generated awkward_reduce_* symbols. Each makes one call of the C interface,
// and returns its status as Awkward's Error struct.
#pragma once

#include <jagreduce/jagreduce.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <type_traits>

namespace jagreduce::awkward {

// Awkward's `struct Error`. A null `str` is success.
struct Error {
  const char* str;
  const char* filename;
  int64_t identity;
  int64_t attempt;
};

// Awkward's kSliceNone, which marks a field as unused.
inline constexpr int64_t kUnused = INT64_MAX;

class Call {
 public:
  Call(const jagreduce_kernel* kernel, const jagreduce_call& call) : kernel_(kernel), call_(call) {}

  template <class T>
  Call& with_identity(T identity) {
    if constexpr (std::is_floating_point_v<T>) {
      // No value compares better than a NaN identity, so every result is NaN. The complex kernels
      // handle that case themselves.
      if (std::isnan(identity) && call_.out.dtype < JAGREDUCE_COMPLEX64) {
        std::fill_n(static_cast<T*>(call_.out.data), call_.out.length, identity);
        done_ = true;
      }
      call_.initial = {0, 0, identity, 0, JAGREDUCE_FLOAT64};
    } else if constexpr (std::is_signed_v<T>) {
      call_.initial = {identity, 0, 0, 0, JAGREDUCE_INT64};
    } else {
      call_.initial = {0, identity, 0, 0, JAGREDUCE_UINT64};
    }
    return *this;
  }

  Call& with_power(int64_t power) {
    call_.power = power;
    return *this;
  }

  Call& with_means(const double* means) {
    call_.centres = {means, call_.out.length, JAGREDUCE_FLOAT64};
    return *this;
  }

  // Runs the call. An error's message stays valid until this thread's next failure.
  [[nodiscard]] Error run() const {
    thread_local jagreduce_error error;
    if (done_ || jagreduce_run(kernel_, &call_, &error) == JAGREDUCE_OK) {
      return {nullptr, nullptr, kUnused, kUnused};
    }
    return {error.message, " (in jagreduce)", error.position < 0 ? kUnused : error.position,
            kUnused};
  }

 private:
  const jagreduce_kernel* kernel_;
  jagreduce_call call_;
  bool done_ = false;
};

// The kernel behind one symbol.
class Mapped {
 public:
  Mapped(const char* reduction, int values_dtype, int result_dtype)
      : values_dtype_(values_dtype), result_dtype_(result_dtype) {
    // A failure leaves the kernel null, which every call then reports.
    jagreduce_find_kernel(reduction, values_dtype, result_dtype, JAGREDUCE_NAN_SKIP, &kernel_,
                          nullptr);
  }

  Call by_parents(void* out, const void* values, const int64_t* parents, int64_t count,
                  int64_t lists) const {
    jagreduce_call call = common(out, values, count, lists);
    call.index_kind = JAGREDUCE_PARENTS;
    call.index = {parents, count, JAGREDUCE_INT64};
    call.length = lists;
    return {kernel_, call};
  }

  // Awkward does not pass the number of values with offsets, so it is taken from the last offset.
  Call by_offsets(void* out, const void* values, const int64_t* offsets, int64_t lists) const {
    static constexpr int64_t kNoLists = 0;
    if (lists == 0) offsets = &kNoLists;
    const bool has_values = lists > 0 && offsets != nullptr && offsets[lists] != offsets[0];
    jagreduce_call call =
        common(out, values, has_values ? std::max<int64_t>(offsets[lists], 0) : 0, lists);
    call.index_kind = JAGREDUCE_OFFSETS;
    call.index = {offsets, lists + 1, JAGREDUCE_INT64};
    return {kernel_, call};
  }

 private:
  // The call runs on one thread, like the Awkward kernels that it replaces, whose callers do their
  // own threading.
  jagreduce_call common(void* out, const void* values, int64_t count, int64_t lists) const {
    jagreduce_call call{};
    call.struct_size = sizeof(call);
    call.values = {values, count, values_dtype_};
    call.out = {out, lists, result_dtype_};
    call.threads = 1;
    if (kernel_ != nullptr &&
        (jagreduce_describe(kernel_)->flags & JAGREDUCE_GIVES_POSITIONS) != 0) {
      call.positions = JAGREDUCE_GLOBAL;
    }
    return call;
  }

  const jagreduce_kernel* kernel_ = nullptr;
  int values_dtype_;
  int result_dtype_;
};

}  // namespace jagreduce::awkward
