// The measured reductions as the peers compute them, and as jagreduce is asked for them.
#pragma once

#include <jagreduce/detail/dtype.hpp>
#include <jagreduce/jagreduce.hpp>

#include <string>

#include "engine/scalar.hpp"

namespace jagreduce::bench {

template <class T>
struct Min {
  using Value = T;
  using Acc = T;
  using Result = T;
  static constexpr const char* kName = "min";
  JAGREDUCE_INLINE static Acc identity() { return detail::scalar::highest<T>(); }
  JAGREDUCE_INLINE static Acc load(T x, int64_t /*position*/) { return x; }
  JAGREDUCE_INLINE static Acc step(Acc a, T x, int64_t /*position*/) { return x < a ? x : a; }
  JAGREDUCE_INLINE Acc operator()(Acc a, Acc b) const { return b < a ? b : a; }
  JAGREDUCE_INLINE static Result finish(Acc a) { return a; }
  static void ours(std::span<const T> values, const Index& index, std::span<Result> out,
                   const Options& options) {
    min(values, index, out, options);
  }
};

template <class T>
struct Sum {
  using Value = T;
  using Wide =
      std::conditional_t<std::is_signed_v<T> || std::is_same_v<T, bool>, int64_t, uint64_t>;
  using Acc = std::conditional_t<std::is_integral_v<T>, Wide, T>;
  using Result = Acc;
  static constexpr const char* kName = "sum";
  JAGREDUCE_INLINE static Acc identity() { return 0; }
  JAGREDUCE_INLINE static Acc load(T x, int64_t /*position*/) { return x; }
  JAGREDUCE_INLINE static Acc step(Acc a, T x, int64_t /*position*/) { return a + x; }
  JAGREDUCE_INLINE Acc operator()(Acc a, Acc b) const { return a + b; }
  JAGREDUCE_INLINE static Result finish(Acc a) { return a; }
  static void ours(std::span<const T> values, const Index& index, std::span<Result> out,
                   const Options& options) {
    sum(values, index, out, options);
  }
};

struct Product {
  using Value = float;
  using Result = float;
  JAGREDUCE_INLINE static float identity() { return 1; }
  JAGREDUCE_INLINE static float step(float a, float x, int64_t /*position*/) { return a * x; }
  JAGREDUCE_INLINE static float finish(float a) { return a; }
  static void ours(std::span<const float> values, const Index& index, std::span<float> out,
                   const Options& options) {
    prod(values, index, out, options);
  }
};

struct Any {
  using Value = bool;
  using Result = bool;
  JAGREDUCE_INLINE static bool identity() { return false; }
  JAGREDUCE_INLINE static bool step(bool a, bool x, int64_t /*position*/) { return a || x; }
  JAGREDUCE_INLINE static bool finish(bool a) { return a; }
  static void ours(std::span<const bool> values, const Index& index, std::span<bool> out,
                   const Options& options) {
    any(values, index, out, options);
  }
};

// Global positions, which are what the peers give most cheaply.
template <class T>
struct ArgMax {
  using Value = T;
  struct Acc {
    T best;
    int64_t at;
  };
  using Result = int64_t;
  static constexpr const char* kName = "argmax";
  JAGREDUCE_INLINE static Acc identity() { return {T{}, -1}; }
  JAGREDUCE_INLINE static Acc load(T x, int64_t position) { return {x, position}; }
  JAGREDUCE_INLINE static Acc step(Acc a, T x, int64_t position) {
    return a.at < 0 || x > a.best ? Acc{x, position} : a;
  }
  JAGREDUCE_INLINE Acc operator()(Acc a, Acc b) const {
    const bool ahead = b.best > a.best || (b.best == a.best && b.at < a.at);
    return a.at < 0 || (b.at >= 0 && ahead) ? b : a;
  }
  JAGREDUCE_INLINE static Result finish(Acc a) { return a.at; }
  static void ours(std::span<const T> values, const Index& index, std::span<Result> out,
                   Options options) {
    options.positions = Positions::global;
    argmax(values, index, out, options);
  }
};

template <class Op>
std::string kernel_name() {
  return std::string(Op::kName) + "/" +
         detail::facts(detail::element_dtype<typename Op::Value>()).name;
}

// Calls visit(Op{}) for each measured reduction and dtype, one dtype after another.
template <class Visit>
void for_each_reduction(Visit visit) {
  const auto of = [&](auto value) {
    visit(Min<decltype(value)>{});
    visit(Sum<decltype(value)>{});
    visit(ArgMax<decltype(value)>{});
  };
  of(uint8_t{});
  of(int16_t{});
  of(int32_t{});
  of(float{});
  of(double{});
}

}  // namespace jagreduce::bench
