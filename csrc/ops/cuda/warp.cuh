// Warp-level primitives shared by all kernels. As in the PTX manual, group_id() selects a lane's
// row of a tensor-core fragment and thread_id_in_group() its columns; see mma() in device.cuh.
#pragma once

#include <cmath>

#include "device.cuh"

namespace rgfast::cuda {

constexpr int kWarpsPerBlock = 4;
constexpr int kThreadsPerBlock = 32 * kWarpsPerBlock;
constexpr int kWarpRows = 16;
constexpr int kBlockRows = kWarpsPerBlock * kWarpRows;

// Number of T values in one 16-byte load.
template <class T>
constexpr int kVectorSize = 16 / sizeof(T);

template <class T>
struct alignas(16) Vector {
  T values[kVectorSize<T>];
};

template <class To, class From>
__device__ inline To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(static_cast<void*>(&to), &from, sizeof(To));
  return to;
}

__device__ inline int warp_id() { return threadIdx.x / 32; }
__device__ inline int lane_id() { return threadIdx.x % 32; }
__device__ inline int group_id() { return lane_id() / 4; }
__device__ inline int thread_id_in_group() { return lane_id() % 4; }

// Butterfly reductions over the lanes whose ids differ in bits FirstBit to LastBit: <1, 2> reduces
// a fragment row, <4, 16> a fragment column and <1, 16> the whole warp.
template <int FirstBit, int LastBit>
__device__ inline float warp_reduce_sum(float x) {
#pragma unroll
  for (int bit = FirstBit; bit <= LastBit; bit *= 2) x += shuffle_xor(x, bit);
  return x;
}

template <int FirstBit, int LastBit>
__device__ inline float warp_reduce_max(float x) {
#pragma unroll
  for (int bit = FirstBit; bit <= LastBit; bit *= 2) x = fmaxf(x, shuffle_xor(x, bit));
  return x;
}

__device__ inline uint32_t tf32_high(uint32_t x) { return x & 0xffffe000u; }
__device__ inline uint32_t tf32_low(uint32_t x) {
  return bit_cast<uint32_t>(bit_cast<float>(x) - bit_cast<float>(tf32_high(x)));
}

// mma() for float at full precision (3xTF32): each operand is split into a TF32 value and its
// remainder, and the product of the two remainders is dropped.
__device__ inline void mma_3xtf32(float (&c)[4], uint4 a, uint2 b) {
  const uint4 a_high{tf32_high(a.x), tf32_high(a.y), tf32_high(a.z), tf32_high(a.w)};
  const uint2 b_high{tf32_high(b.x), tf32_high(b.y)};
  // Tensor cores truncate when they accumulate, which biases a long sum; FADD rounds to nearest.
  float product[4] = {};
  mma<float>(product, {tf32_low(a.x), tf32_low(a.y), tf32_low(a.z), tf32_low(a.w)}, b_high);
  mma<float>(product, a_high, {tf32_low(b.x), tf32_low(b.y)});
  mma<float>(product, a_high, b_high);
#pragma unroll
  for (int i = 0; i < 4; ++i) c[i] += product[i];
}

// mma() at the full precision of T.
template <class T>
__device__ inline void mma_full_precision(float (&c)[4], uint4 a, uint2 b) {
  if constexpr (std::is_same_v<T, float>) {
    mma_3xtf32(c, a, b);
  } else {
    mma<T>(c, a, b);
  }
}

// Calls body(T{}) with the C++ type of `dtype`.
template <class Body>
void dispatch_dtype(Dtype dtype, Body body) {
  switch (dtype) {
    case Dtype::kFloat32:
      return body(float{});
    case Dtype::kFloat16:
      return body(Half{});
    case Dtype::kBfloat16:
      return body(Bfloat16{});
  }
}

}  // namespace rgfast::cuda
