// Attention over one source on the CPU. attention.cpp is compiled once per instruction set.
#pragma once

#include <cstdint>

namespace rgfast::cpu {

// The widest vector of any instruction set, in floats.
constexpr int kMaxLanes = 16;

struct SourceParams {
  int query_count, key_count, hidden_size;  // L, S, H
  const float* q;                           // [L, H]
  const float *k, *v;                       // [S, H]
  const uint8_t* key_mask;                  // [S]
  const uint8_t* query_mask;                // [L] or null
  float* output;     // [L, H]: this source's summand of Y; zeros for a masked query
  float* logsumexp;  // [L]: log2 of each softmax's denominator
};

struct SourceGradients {
  const float* y;  // [L, H]
  float* q;        // [L, H]: this source's summand of dQ
  float *k, *v;    // [S, H]
};

// Workspace size in floats for one call. The workspace must be 64-byte aligned.
constexpr int64_t get_thread_workspace_size(int64_t query_count, int64_t key_count,
                                            int64_t hidden_size) {
  const int64_t padded_size = (hidden_size + kMaxLanes - 1) / kMaxLanes * kMaxLanes;
  return key_count * (2 * kMaxLanes + 4 * padded_size + 1) + 5 * kMaxLanes * padded_size +
         query_count;
}

struct AttentionKernels {
  const char* instruction_set;
  void (*forward)(const SourceParams& source, float* workspace);
  void (*backward)(const SourceParams& source, const SourceGradients& grad, float* workspace);
};

extern const AttentionKernels kAttention_baseline, kAttention_avx2, kAttention_avx512;

}  // namespace rgfast::cpu
