// Emulates csrc/ops/cuda/platform/device.cuh, so that a C++ compiler can build the kernels and a
// CPU can run them. Each CUDA thread is a coroutine, and blocks run sequentially.
#pragma once

#include <ucontext.h>

#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <functional>
#include <stdexcept>
#include <type_traits>
#include <vector>

#include "operators.h"

#define __global__
#define __device__
#define __shared__ static
#define __launch_bounds__(...)

struct alignas(8) uint2 {
  uint32_t x, y;
};
struct alignas(16) uint4 {
  uint32_t x, y, z, w;
};
struct alignas(8) float2 {
  float x, y;
};
struct alignas(16) float4 {
  float x, y, z, w;
};

inline struct Coordinate {
  unsigned x;
} threadIdx, blockIdx, gridDim;

namespace emulator {

enum class State { kReady, kAtWarpBarrier, kAtBlockBarrier, kDone };

struct Thread {
  ucontext_t context;
  State state;
  std::vector<char> stack = std::vector<char>(1 << 17);
  unsigned exchange_count;
  uint32_t exchange_buffers[2][6];  // double-buffered: a lane may be one exchange ahead
};

inline std::vector<Thread> threads;
inline ucontext_t scheduler;
inline std::function<void()> kernel_call;

inline void yield_to_scheduler(State state) {
  Thread& self = threads[threadIdx.x];
  self.state = state;
  swapcontext(&self.context, &scheduler);
}

// Blocks until all lanes have published their words, and returns a getter of (lane, word).
inline auto exchange_words(std::initializer_list<uint32_t> words) {
  Thread& self = threads[threadIdx.x];
  const unsigned buffer_index = self.exchange_count++ % 2, first_thread = threadIdx.x / 32 * 32;
  std::copy(words.begin(), words.end(), self.exchange_buffers[buffer_index]);
  yield_to_scheduler(State::kAtWarpBarrier);
  return [=](int lane, int word) {
    return threads[first_thread + lane].exchange_buffers[buffer_index][word];
  };
}

// Runs one warp until it reaches a block barrier or exits, and returns that state.
inline State run_warp(unsigned first_thread) {
  while (true) {
    for (unsigned i = first_thread; i < first_thread + 32; ++i) {
      threadIdx.x = i;
      if (threads[i].state != State::kDone) swapcontext(&scheduler, &threads[i].context);
    }
    for (unsigned i = first_thread; i < first_thread + 32; ++i) {
      if (threads[i].state != threads[first_thread].state)
        throw std::logic_error("a warp diverged");
    }
    if (threads[first_thread].state != State::kAtWarpBarrier) return threads[first_thread].state;
  }
}

// Each warp runs as far ahead of the others as the barriers allow, which exposes a missing barrier.
inline void run_block(unsigned size) {
  threads.resize(size);
  for (Thread& thread : threads) {
    getcontext(&thread.context);
    thread.context.uc_stack = {thread.stack.data(), 0, thread.stack.size()};
    makecontext(&thread.context, [] { kernel_call(), yield_to_scheduler(State::kDone); }, 0);
    thread.state = State::kReady;
    thread.exchange_count = 0;
  }
  for (unsigned done_count = 0; done_count < size;) {
    for (unsigned i = 0; i < size; i += 32) {
      done_count += 32 * (run_warp(blockIdx.x % 2 ? size - 32 - i : i) == State::kDone);
    }
    if (done_count % size)
      throw std::logic_error("a warp exited while another waits at __syncthreads");
  }
}

}  // namespace emulator

inline void __syncthreads() { emulator::yield_to_scheduler(emulator::State::kAtBlockBarrier); }

namespace rgfast::cuda {

using Half = _Float16;

struct Bfloat16 {
  uint16_t bits;
  Bfloat16() = default;
  explicit Bfloat16(float x) {
    const auto float_bits = std::bit_cast<uint32_t>(x);
    bits = std::isnan(x) ? 0x7fff : (float_bits + 0x7fff + (float_bits >> 16 & 1)) >> 16;
  }
  explicit operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }
};

template <class... Args>
void launch_kernel(const LaunchContext&, int64_t block_count, int thread_count,
                   void (*kernel)(Args...), std::type_identity_t<Args>... args) {
  emulator::kernel_call = [&] { kernel(args...); };
  gridDim.x = block_count;
  for (blockIdx.x = 0; blockIdx.x < block_count; ++blockIdx.x) emulator::run_block(thread_count);
}

inline float shuffle_xor(float x, int lane_mask) {
  const auto read = emulator::exchange_words({std::bit_cast<uint32_t>(x)});
  return std::bit_cast<float>(read(threadIdx.x % 32 ^ lane_mask, 0));
}

inline bool warp_any(bool x) {
  const auto read = emulator::exchange_words({x});
  for (int lane = 0; lane < 32; ++lane) x |= read(lane, 0);
  return x;
}

inline float fast_exp2(float x) { return std::exp2(x); }

inline uint4 load_streaming(const void* address) { return *static_cast<const uint4*>(address); }
inline uint4 __ldg(const uint4* address) { return load_streaming(address); }
inline void store_streaming(void* address, uint4 x) { *static_cast<uint4*>(address) = x; }

// The dot product of the values packed in two words.
template <class T>
float multiply_words(uint32_t a, uint32_t b) {
  if constexpr (std::is_same_v<T, float>) {
    return std::bit_cast<float>(a >> 13 << 13) * std::bit_cast<float>(b >> 13 << 13);
  } else {
    const auto value = [](uint16_t bits) { return float(std::bit_cast<T>(bits)); };
    return value(a) * value(b) + value(a >> 16) * value(b >> 16);
  }
}

template <class T>
void mma(float (&c)[4], uint4 a, uint2 b) {
  const auto read = emulator::exchange_words({a.x, a.y, a.z, a.w, b.x, b.y});
  const int row = threadIdx.x % 32 / 4, column = threadIdx.x % 4 * 2;
  for (int i = 0; i < 4; ++i) {
    for (int k = 0; k < 8; ++k) {
      c[i] += multiply_words<T>(read(4 * row + k % 4, k / 4 * 2 + i / 2),
                                read(4 * (column + i % 2) + k % 4, 4 + k / 4));
    }
  }
}

}  // namespace rgfast::cuda
