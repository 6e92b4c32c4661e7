// The operators' parameters and entry points. rgfast/ops/reference.py specifies their results.
// Every tensor is contiguous and non-empty, and the caller allocates all of them.
#pragma once

#include <cstdint>

#ifdef __CUDACC__
#define RGFAST_HOST_DEVICE __host__ __device__
#else
#define RGFAST_HOST_DEVICE
#endif

namespace rgfast {

RGFAST_HOST_DEVICE constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

constexpr float kLog2E = 1.4426950408889634f;

enum class Dtype { kFloat32, kFloat16, kBfloat16 };

// The *SavedLayout structs give the element offsets and the total size of the buffer that a forward
// pass saves for its backward pass. Int is int64_t, or a Python integer when torch allocates the
// buffer, because its sizes are symbolic under torch.compile.

// source_outputs is at offset 0. The last two arrays exist only with w_s.
template <class Int>
struct AlignmentSavedLayout {
  Int logsumexp, source_scores, weights, size;

  AlignmentSavedLayout(Int batch_size, Int source_count, Int query_count, Int hidden_size,
                       bool has_w_s) {
    const Int row_count = batch_size * source_count * query_count;
    logsumexp = row_count * hidden_size;
    source_scores = logsumexp + row_count;
    weights = has_w_s ? source_scores + row_count : source_scores;
    size = has_w_s ? weights + batch_size * query_count : weights;
  }
};

// Equation 2: keyword_weights with `w_s`, and multi_source_alignment without it.
struct AlignmentParams {
  static constexpr int kMaxHiddenSize = 64;

  int64_t batch_size, source_count;  // B, N
  int query_count, key_count;        // L, S
  int hidden_size;                   // H

  const void* q;               // [B, L, H]
  const void* k;               // [B, N, S, H]
  const void* v;               // [B, N, S, H]
  const uint8_t* source_mask;  // [B, N, S]
  const uint8_t* query_mask;   // [B, L] or null
  const void* w_s;             // [H] or null

  // Written by the forward pass and read by the backward pass; see AlignmentSavedLayout.
  float* source_outputs;  // [B, N, L, H]: each source's summand of Y
  float* logsumexp;       // [B, N, L]: log2 of each softmax's denominator
  float* source_scores;   // [B, N, L]: source_outputs times w_s
  float* weights;         // [B, L]: M before it is rounded to the output dtype

  RGFAST_HOST_DEVICE int64_t row_count() const { return batch_size * source_count * query_count; }
};

struct AlignmentGradients {
  const void* out;  // [B, L, H], or [B, L] with w_s
  void *q, *k, *v, *w_s;
  float* workspace;  // get_alignment_workspace_size() floats
};

constexpr int kDimensionMultiple = 64;

// Rounds D, P or E up to D', P' or E'.
template <class Int>
RGFAST_HOST_DEVICE Int pad_dimension(Int size) {
  return (size + (kDimensionMultiple - 1)) / kDimensionMultiple * kDimensionMultiple;
}

// The probabilities [R, P'] are at offset 0, followed by both matrices and their transposes, packed
// in tensor-core order.
template <class Int>
struct PositionSavedLayout {
  Int weight, table, weight_transposed, table_transposed, size;

  PositionSavedLayout(Int row_count, Int input_size, Int position_count, Int output_size) {
    const Int padded_position_count = pad_dimension(position_count);
    const Int weight_size = padded_position_count * pad_dimension(input_size);
    const Int table_size = padded_position_count * pad_dimension(output_size);
    weight = row_count * padded_position_count;
    table = weight + weight_size;
    weight_transposed = table + table_size;
    table_transposed = weight_transposed + weight_size;
    size = table_transposed + table_size;
  }
};

// Equation 3. D and E are multiples of 8, and g is 16-byte aligned.
struct PositionParams {
  static constexpr int kMaxPositionCount = 128;

  int64_t row_count;   // R
  int input_size;      // D
  int position_count;  // P
  int output_size;     // E

  const void* g;       // [R, D]
  const void* weight;  // [P, D]
  const void* bias;    // [P]
  const void* table;   // [P, E]

  void* saved;  // in the input dtype; see PositionSavedLayout
};

struct PositionGradients {
  const void* out;  // [R, E], 16-byte aligned
  void *g, *weight, *bias, *table;
  float* workspace;  // get_position_workspace_size() floats
};

// float32 only.
namespace cpu {

struct LaunchContext {
  int thread_count;
};

const char* get_instruction_set();
int64_t get_alignment_workspace_size(const AlignmentParams& a);
void alignment_forward(const LaunchContext& context, const AlignmentParams& a, void* out);
void alignment_backward(const LaunchContext& context, const AlignmentParams& a,
                        const AlignmentGradients& grad);

}  // namespace cpu

namespace cuda {

// Kernels are enqueued on `stream`, with no synchronisation.
struct LaunchContext {
  int device;
  void* stream;
  Dtype dtype;
};

int64_t get_alignment_workspace_size(const AlignmentParams& a);
void alignment_forward(const LaunchContext& context, const AlignmentParams& a, void* out);
void alignment_backward(const LaunchContext& context, const AlignmentParams& a,
                        const AlignmentGradients& grad);

int64_t get_position_workspace_size(const PositionParams& p);
void position_forward(const LaunchContext& context, const PositionParams& p, void* out);
void position_backward(const LaunchContext& context, const PositionParams& p,
                       const PositionGradients& grad);

}  // namespace cuda
}  // namespace rgfast
