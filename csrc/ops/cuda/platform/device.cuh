// The kernels' only dependency on the CUDA runtime and on PTX. The tests replace this header with
// an emulator to run the same kernels on a CPU, so it contains no operator logic.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <cstdint>
#include <limits>
#include <stdexcept>
#include <string>
#include <type_traits>

#include "operators.h"

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
#error "rgfast's CUDA kernels require compute capability 8.0 or newer: set CUDAARCHS to 80 or above"
#endif

namespace rgfast::cuda {

using Half = __half;
using Bfloat16 = __nv_bfloat16;

inline void check_cuda_status(cudaError_t status) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Clears the error, or the next launch would report it again.
  throw std::runtime_error(cudaGetErrorString(status));
}

class DeviceGuard {
 public:
  explicit DeviceGuard(int device) : device_(device) {
    check_cuda_status(cudaGetDevice(&previous_));
    if (previous_ != device_) check_cuda_status(cudaSetDevice(device_));
  }
  DeviceGuard(const DeviceGuard&) = delete;
  ~DeviceGuard() {
    if (previous_ != device_) cudaSetDevice(previous_);
  }

 private:
  int device_, previous_ = 0;
};

template <class... Args>
void launch_kernel(const LaunchContext& context, int64_t block_count, int thread_count,
                   void (*kernel)(Args...), std::type_identity_t<Args>... args) {
  if (block_count > std::numeric_limits<int>::max()) {
    throw std::length_error("block_count must be below 2^31, got " + std::to_string(block_count));
  }
  DeviceGuard guard(context.device);
  kernel<<<static_cast<unsigned>(block_count), thread_count, 0,
           static_cast<cudaStream_t>(context.stream)>>>(args...);
  check_cuda_status(cudaGetLastError());
}

__device__ inline float shuffle_xor(float x, int lane_mask) {
  return __shfl_xor_sync(~0u, x, lane_mask);
}
__device__ inline bool warp_any(bool x) { return __any_sync(~0u, x); }

__device__ inline float fast_exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

// Streaming accesses, for data that is used once and should not evict reused data from the caches.
__device__ inline uint4 load_streaming(const void* address) {
  uint4 x;
  asm volatile("ld.global.nc.L1::no_allocate.L2::128B.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(x.x), "=r"(x.y), "=r"(x.z), "=r"(x.w)
               : "l"(address));
  return x;
}
__device__ inline void store_streaming(void* address, uint4 x) {
  __stcs(static_cast<uint4*>(address), x);
}

// Warp-wide tensor-core product: c [16, 8] += a [16, 8 words] b [8 words, 8]. A word holds two
// 16-bit values, or one float of which only the top 19 bits are read (TF32).
// Lane 4 r + t holds a[r][t], a[r + 8][t], a[r][t + 4], a[r + 8][t + 4]; b[t][r], b[t + 4][r];
// and c[r][2 t], c[r][2 t + 1], c[r + 8][2 t], c[r + 8][2 t + 1].
template <class T>
__device__ inline void mma(float (&c)[4], uint4 a, uint2 b) {
#define RGFAST_MMA(shape, type)                                                  \
  asm volatile("mma.sync.aligned." shape ".row.col.f32." type "." type           \
               ".f32 "                                                           \
               "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
               : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])                  \
               : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y))
  if constexpr (std::is_same_v<T, float>) RGFAST_MMA("m16n8k8", "tf32");
  if constexpr (std::is_same_v<T, Half>) RGFAST_MMA("m16n8k16", "f16");
  if constexpr (std::is_same_v<T, Bfloat16>) RGFAST_MMA("m16n8k16", "bf16");
#undef RGFAST_MMA
}

}  // namespace rgfast::cuda
