// What people run on GPUs today. Each peer gives the whole output, empty lists included.
#pragma once

#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include <cub/device/device_reduce.cuh>
#include <cub/device/device_segmented_reduce.cuh>
#include <cub/warp/warp_reduce.cuh>

#include "reductions.hpp"

namespace jagreduce::bench {

inline void check(cudaError_t error) {
  if (error != cudaSuccess) throw std::runtime_error(cudaGetErrorString(error));
}

inline constexpr int kThreads = 256;
inline unsigned blocks(int64_t threads) { return static_cast<unsigned>(threads / kThreads + 1); }
__device__ inline int64_t thread_index() { return int64_t{blockIdx.x} * kThreads + threadIdx.x; }

template <class Op>
struct Operands {
  const typename Op::Value* values;
  const int64_t* index;
  int64_t count;
  int64_t lists;
  typename Op::Result* out;
};

template <class Op>
__global__ void thread_per_list(Operands<Op> o) {
  const int64_t list = thread_index();
  if (list >= o.lists) return;
  auto acc = Op::identity();
  const int64_t stop = o.index[list + 1];
  for (int64_t i = o.index[list]; i < stop; ++i) acc = Op::step(acc, o.values[i], i);
  o.out[list] = Op::finish(acc);
}

template <class Op>
__global__ void warp_per_list(Operands<Op> o) {
  using Warp = cub::WarpReduce<typename Op::Acc>;
  __shared__ typename Warp::TempStorage storage[kThreads / 32];
  const int64_t list = thread_index() / 32;
  if (list >= o.lists) return;
  auto acc = Op::identity();
  const int64_t stop = o.index[list + 1];
  for (int64_t i = o.index[list] + threadIdx.x % 32; i < stop; i += 32) {
    acc = Op::step(acc, o.values[i], i);
  }
  acc = Warp(storage[threadIdx.x / 32]).Reduce(acc, Op{});
  if (threadIdx.x % 32 == 0) o.out[list] = Op::finish(acc);
}

template <class Op>
__global__ void fill(Operands<Op> o) {
  for (int64_t list = thread_index(); list < o.lists; list += int64_t{gridDim.x} * kThreads) {
    o.out[list] = Op::finish(Op::identity());
  }
}

template <class Op>
struct Load {
  const typename Op::Value* values;
  __host__ __device__ typename Op::Acc operator()(int64_t i) const {
    return Op::load(values[i], i);
  }
};

// CUB gets a plain pointer, which it can load in vectors, wherever that is enough.
template <class Op>
auto loaded(const typename Op::Value* values) {
  if constexpr (std::is_arithmetic_v<typename Op::Acc> &&
                std::is_same_v<typename Op::Acc, typename Op::Value>) {
    return values;
  } else {
    return thrust::make_transform_iterator(thrust::make_counting_iterator<int64_t>(0),
                                           Load<Op>{values});
  }
}

template <class Op>
__global__ void finish_all(Operands<Op> o, const typename Op::Acc* accs) {
  if (const int64_t list = thread_index(); list < o.lists) o.out[list] = Op::finish(accs[list]);
}

template <class Op>
void cub_segmented(Operands<Op> o, typename Op::Acc* accs, void* storage, size_t bytes) {
  constexpr bool kAccIsResult = std::is_arithmetic_v<typename Op::Acc>;
  if constexpr (kAccIsResult) accs = o.out;
  check(cub::DeviceSegmentedReduce::Reduce(storage, bytes, loaded<Op>(o.values), accs, o.lists,
                                           o.index, o.index + 1, Op{}, Op::identity()));
  if (!kAccIsResult) finish_all<<<blocks(o.lists), kThreads>>>(o, accs);
}

template <class Op>
__global__ void scatter_runs(const int64_t* lists, const typename Op::Acc* accs,
                             const int64_t* runs, typename Op::Result* out) {
  if (const int64_t run = thread_index(); run < *runs) out[lists[run]] = Op::finish(accs[run]);
}

// `keys` has room for a key per list and a count, and `accs` for an accumulator per list.
template <class Op>
void cub_by_key(Operands<Op> o, int64_t* keys, typename Op::Acc* accs, void* storage,
                size_t bytes) {
  fill<<<blocks(o.lists / 4), kThreads>>>(o);
  check(cub::DeviceReduce::ReduceByKey(storage, bytes, o.index, keys, loaded<Op>(o.values), accs,
                                       keys + o.lists, Op{}, static_cast<int>(o.count)));
  scatter_runs<Op>
      <<<blocks(std::min(o.lists, o.count)), kThreads>>>(keys, accs, keys + o.lists, o.out);
}

// The hardware has atomics for sums, and for minima of four or eight bytes.
template <class Op>
inline constexpr bool kHasAtomics = std::is_arithmetic_v<typename Op::Acc> &&
                                    sizeof(typename Op::Acc) >= 4;

template <class T>
__device__ void atomically(Sum<T> /*op*/, typename Sum<T>::Acc* cell, T x) {
  if constexpr (std::is_integral_v<T>) {
    atomicAdd(reinterpret_cast<unsigned long long*>(cell), typename Sum<T>::Acc{x});
  } else {
    atomicAdd(cell, x);
  }
}

// Floats order like their bits as signed integers from zero up, and backwards as unsigned below.
template <class T>
__device__ void atomically(Min<T> /*op*/, T* cell, T x) {
  using Signed = std::conditional_t<sizeof(T) == 4, int, long long>;
  using Unsigned = std::make_unsigned_t<Signed>;
  Signed bits = 0;
  memcpy(&bits, &x, sizeof(x));
  if (std::is_integral_v<T> || bits >= 0) {
    atomicMin(reinterpret_cast<Signed*>(cell), bits);
  } else {
    atomicMax(reinterpret_cast<Unsigned*>(cell), static_cast<Unsigned>(bits));
  }
}

template <class Op>
__global__ void scatter_atomically(Operands<Op> o) {
  if (const int64_t i = thread_index(); i < o.count)
    atomically(Op{}, o.out + o.index[i], o.values[i]);
}

template <class Op>
void atomics(Operands<Op> o) {
  fill<<<blocks(o.lists / 4), kThreads>>>(o);
  scatter_atomically<<<blocks(o.count), kThreads>>>(o);
}

}  // namespace jagreduce::bench
