// Each SIMD lane holds one query, so the softmax over the keys needs no horizontal reduction for
// any H. Masked queries and keys are removed first, so padding adds no work.
//
// This file must not use inline functions of the standard library: the linker could select its
// AVX-512 instantiation for the whole module.
#include "cpu/attention.h"

#include "operators.h"

namespace rgfast::cpu {
namespace {

#if defined(__AVX512F__)
constexpr int kLanes = 16;
#elif defined(__AVX2__)
constexpr int kLanes = 8;
#else
constexpr int kLanes = 4;
#endif

using Lanes = float __attribute__((vector_size(4 * kLanes), may_alias));
using IntLanes = int32_t __attribute__((vector_size(4 * kLanes)));

// 2^x for x below about 1, to a relative error of 2e-7. x is clamped to -64: smaller weights change
// no sum, and their products would be denormal numbers, which are slow.
Lanes exp2_lanes(Lanes x) {
  // 1.5 × 2^23: adding it leaves round(x) in the low bits.
  constexpr float kRoundingConstant = 12582912.f;
  x = x < -64.f ? Lanes{} - 64.f : x;
  const Lanes shifted = x + kRoundingConstant, fraction = x - (shifted - kRoundingConstant);
  // (ln 2)^n / n!, for n = 5 to 0.
  constexpr float kTaylorCoefficients[] = {1.3333558e-3f, 9.6181291e-3f, 5.5504109e-2f,
                                           2.4022651e-1f, 6.9314718e-1f, 1.f};
  Lanes power = Lanes{} + 1.5403530e-4f;
  for (float coefficient : kTaylorCoefficients) power = power * fraction + coefficient;
  return power * (Lanes)((((IntLanes)shifted & 0xff) + 127 & 0xff) << 23);
}

// A matrix of floats, read one value at a time.
struct StridedMatrix {
  const float* data;
  int64_t row_stride, column_stride;
};

// out[i] = (or +=) Σ_j a[i][j] b[j], where out[i] and b[j] are vectors `stride` apart.
template <bool Accumulate, int UnrolledRows = 8>
void matmul(Lanes* out, int row_count, StridedMatrix a, int inner_size, const Lanes* b,
            int stride = 1) {
  for (; row_count >= UnrolledRows; row_count -= UnrolledRows, out += UnrolledRows * stride,
                                    a.data += UnrolledRows * a.row_stride) {
    Lanes sums[UnrolledRows];
    for (int i = 0; i < UnrolledRows; ++i) sums[i] = Accumulate ? out[i * stride] : Lanes{};
    for (int64_t j = 0; j < inner_size; ++j) {
      const float* column = a.data + j * a.column_stride;
#pragma GCC unroll 8
      for (int i = 0; i < UnrolledRows; ++i) sums[i] += column[i * a.row_stride] * b[j * stride];
    }
    for (int i = 0; i < UnrolledRows; ++i) out[i * stride] = sums[i];
  }
  if constexpr (UnrolledRows > 1) {
    if (row_count > 0)
      matmul<Accumulate, UnrolledRows - 1>(out, row_count, a, inner_size, b, stride);
  }
}

float* as_floats(Lanes* lanes) { return reinterpret_cast<float*>(lanes); }

int collect_unmasked_indices(const uint8_t* mask, int size, int* indices) {
  int count = 0;
  for (int i = 0; i < size; ++i) {
    indices[count] = i;
    count += !mask || mask[i];
  }
  return count;
}

void fill_zeros(void* values, int64_t count) { __builtin_memset(values, 0, count * sizeof(float)); }

// The unmasked tokens of one source, compacted into the thread's workspace.
struct SourceWorkspace {
  int hidden_size, vectors_per_row, padded_size;  // H; vectors and floats in a padded row
  Lanes *p, *ds;                                  // [key_count]
  Lanes *k, *v, *dk, *dv;                         // [key_count, vectors_per_row]
  Lanes *q, *dy, *result;                         // [H]
  Lanes *q_rows, *dy_rows;                        // [kLanes, vectors_per_row]
  int *key_indices, *query_indices;
  int key_count, query_count;

  SourceWorkspace(const SourceParams& s, float* workspace)
      : hidden_size(s.hidden_size),
        vectors_per_row((s.hidden_size + kLanes - 1) / kLanes),
        padded_size(vectors_per_row * kLanes) {
    Lanes* next = reinterpret_cast<Lanes*>(workspace);
    const auto allocate = [&](int64_t count) { return (next += count) - count; };
    const int64_t matrix_size = int64_t{s.key_count} * vectors_per_row;
    p = allocate(s.key_count), ds = allocate(s.key_count);
    k = allocate(matrix_size), v = allocate(matrix_size);
    dk = allocate(matrix_size), dv = allocate(matrix_size);
    q = allocate(hidden_size), dy = allocate(hidden_size), result = allocate(hidden_size);
    q_rows = allocate(padded_size), dy_rows = allocate(padded_size);
    key_indices = reinterpret_cast<int*>(next), query_indices = key_indices + s.key_count;
    key_count = collect_unmasked_indices(s.key_mask, s.key_count, key_indices);
    query_count =
        key_count ? collect_unmasked_indices(s.query_mask, s.query_count, query_indices) : 0;
    gather(s.k, key_indices, key_count, k);
    gather(s.v, key_indices, key_count, v);
  }

  // destination [count, vectors_per_row] = the rows of input [.., H] at `indices`.
  void gather(const float* input, const int* indices, int count, Lanes* destination) const {
    for (int64_t i = 0; i < count; ++i) {
      destination[(i + 1) * vectors_per_row - 1] = Lanes{};
      for (int h = 0; h < hidden_size; ++h)
        as_floats(destination)[i * padded_size + h] = input[int64_t{indices[i]} * hidden_size + h];
    }
  }

  // destination [H] = the rows of input [.., H] at `indices`, one per lane, times `scale`.
  void gather_lanes(const float* input, const int* indices, int count, float scale,
                    Lanes* destination) const {
    if (count < kLanes) fill_zeros(destination, hidden_size * kLanes);
    for (int i = 0; i < count; ++i) {
      const float* row = input + int64_t{indices[i]} * hidden_size;
      for (int h = 0; h < hidden_size; ++h) as_floats(destination)[h * kLanes + i] = row[h] * scale;
    }
  }

  // The rows of destination [.., H] at `indices` = input [count, H] times `scale`.
  void scatter(StridedMatrix input, const int* indices, int count, float scale,
               float* destination) const {
    for (int i = 0; i < count; ++i) {
      float* row = destination + int64_t{indices[i]} * hidden_size;
      for (int h = 0; h < hidden_size; ++h) {
        row[h] = input.data[i * input.row_stride + h * input.column_stride] * scale;
      }
    }
  }

  StridedMatrix view_rows(Lanes* matrix) const { return {as_floats(matrix), padded_size, 1}; }
  StridedMatrix view_transposed(Lanes* matrix) const { return {as_floats(matrix), 1, padded_size}; }
  StridedMatrix view_result_rows() const { return {as_floats(result), 1, kLanes}; }
  int get_tile_size(int tile_start) const {
    return query_count - tile_start < kLanes ? query_count - tile_start : kLanes;
  }
  float get_scale() const { return 1.f / __builtin_sqrtf(hidden_size); }

  // p = log2 of the unnormalised attention weights of the queries at `indices`.
  void compute_scores(const float* all_queries, const int* indices, int count) const {
    gather_lanes(all_queries, indices, count, kLog2E * get_scale(), q);
    matmul<false>(p, key_count, view_rows(k), hidden_size, q);
  }
};

void forward(const SourceParams& s, float* workspace) {
  const SourceWorkspace w(s, workspace);
  if (w.query_count < s.query_count) {
    fill_zeros(s.output, int64_t{s.query_count} * s.hidden_size);
    fill_zeros(s.logsumexp, s.query_count);
  }
  for (int tile_start = 0; tile_start < w.query_count; tile_start += kLanes) {
    const int* indices = w.query_indices + tile_start;
    const int count = w.get_tile_size(tile_start);
    w.compute_scores(s.q, indices, count);
    Lanes row_max = w.p[0], row_sum{};
    for (int key = 1; key < w.key_count; ++key) row_max = w.p[key] > row_max ? w.p[key] : row_max;
    for (int key = 0; key < w.key_count; ++key)
      row_sum += w.p[key] = exp2_lanes(w.p[key] - row_max);
    matmul<false>(w.result, s.hidden_size, w.view_transposed(w.v), w.key_count, w.p);
    const Lanes inverse_sum = 1.f / row_sum;
    for (int h = 0; h < s.hidden_size; ++h) w.result[h] *= inverse_sum;
    w.scatter(w.view_result_rows(), indices, count, 1.f, s.output);
    for (int i = 0; i < count; ++i)
      s.logsumexp[indices[i]] = row_max[i] + __builtin_log2f(row_sum[i]);
  }
}

// See cuda/alignment_backward.cu for the formulas.
void backward(const SourceParams& s, const SourceGradients& grad, float* workspace) {
  const SourceWorkspace w(s, workspace);
  if (w.query_count < s.query_count) fill_zeros(grad.q, int64_t{s.query_count} * s.hidden_size);
  fill_zeros(w.dk, int64_t{w.key_count} * w.padded_size);
  fill_zeros(w.dv, int64_t{w.key_count} * w.padded_size);
  for (int tile_start = 0; tile_start < w.query_count; tile_start += kLanes) {
    const int* indices = w.query_indices + tile_start;
    const int count = w.get_tile_size(tile_start);
    w.compute_scores(s.q, indices, count);
    w.gather_lanes(grad.y, indices, count, 1.f, w.dy);
    matmul<false>(w.ds, w.key_count, w.view_rows(w.v), s.hidden_size, w.dy);

    Lanes row_logsumexp{}, delta{};
    for (int i = 0; i < count; ++i) row_logsumexp[i] = s.logsumexp[indices[i]];
    for (int key = 0; key < w.key_count; ++key) {
      w.p[key] = exp2_lanes(w.p[key] - row_logsumexp);
      delta += w.p[key] * w.ds[key];
    }
    for (int key = 0; key < w.key_count; ++key) w.ds[key] = w.p[key] * (w.ds[key] - delta);

    matmul<false>(w.result, s.hidden_size, w.view_transposed(w.k), w.key_count, w.ds);
    w.scatter(w.view_result_rows(), indices, count, w.get_scale(), grad.q);
    w.gather(s.q, indices, count, w.q_rows);
    w.gather(grad.y, indices, count, w.dy_rows);
    for (int i = 0; i < w.vectors_per_row; ++i) {
      matmul<true>(w.dk + i, w.key_count, {as_floats(w.ds), kLanes, 1}, count, w.q_rows + i,
                   w.vectors_per_row);
      matmul<true>(w.dv + i, w.key_count, {as_floats(w.p), kLanes, 1}, count, w.dy_rows + i,
                   w.vectors_per_row);
    }
  }
  if (w.key_count < s.key_count) {
    fill_zeros(grad.k, int64_t{s.key_count} * s.hidden_size);
    fill_zeros(grad.v, int64_t{s.key_count} * s.hidden_size);
  }
  w.scatter(w.view_rows(w.dk), w.key_indices, w.key_count, w.get_scale(), grad.k);
  w.scatter(w.view_rows(w.dv), w.key_indices, w.key_count, 1.f, grad.v);
}

}  // namespace

const AttentionKernels RGFAST_ATTENTION{RGFAST_INSTRUCTION_SET, forward, backward};

}  // namespace rgfast::cpu
