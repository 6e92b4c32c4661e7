// Equation 3's parameter gradients, as one split-K matrix product whose K dimension is the rows:
//   dWeight [P, D] = dLogitsᵀ g,  dTable [P, E] = probabilitiesᵀ dOut,  dBias [P] = dLogitsᵀ 1
// A block computes 64 positions by one strip of columns over one split of the rows. A second kernel
// sums the splits in a fixed order.
#pragma once

#include "warp.cuh"

namespace rgfast::cuda {

// A strip is the columns that a warp loads at once: 128 bytes.
template <class T>
constexpr int kStripColumns = 8 * kVectorSize<T>;

// Number of rows in one mma(): its K dimension.
template <class T>
constexpr int kMmaDepth = 32 / sizeof(T);

constexpr int kPositionsPerBlock = 64;

template <class T>
struct SplitKParams {
  const T *g, *d_out;                 // [R, D], [R, E]
  const T *d_logits, *probabilities;  // [R, P']
  int64_t row_count;
  int input_size, output_size, position_count, padded_position_count, split_k_count;
  // [split_k_count, P', D' + E' + 64]: dWeight, then dTable, then one column of dBias.
  float* partial_sums;
  T *d_weight, *d_bias, *d_table;

  RGFAST_HOST_DEVICE int table_start() const { return pad_dimension(input_size); }
  RGFAST_HOST_DEVICE int bias_start() const { return table_start() + pad_dimension(output_size); }
  RGFAST_HOST_DEVICE int partial_column_count() const { return bias_start() + kDimensionMultiple; }
  RGFAST_HOST_DEVICE int strip_count() const { return bias_start() / kStripColumns<T> + 1; }
};

// kMmaDepth rows of a strip. Each lane holds vector group_id() of every fourth row.
template <class T>
struct StripFragment {
  uint4 vectors[kMmaDepth<T> / 4];

  __device__ void load(const T* matrix, int64_t row_count, int column_count, int64_t first_row,
                       int first_column) {
    const int column = first_column + group_id() * kVectorSize<T>;
#pragma unroll
    for (int i = 0; i < kMmaDepth<T> / 4; ++i) {
      const int64_t row = first_row + 4 * i + thread_id_in_group();
      vectors[i] = row < row_count && column < column_count
                       ? load_streaming(matrix + row * column_count + column)
                       : uint4{};
    }
  }

  // This lane's two operand words for one of its columns.
  __device__ uint2 get_operand(int column) const {
    struct {
      T values[kMmaDepth<T> / 4];
    } gathered;
#pragma unroll
    for (int i = 0; i < kMmaDepth<T> / 4; ++i)
      gathered.values[i] = bit_cast<Vector<T>>(vectors[i]).values[column];
    return bit_cast<uint2>(gathered);
  }
};

template <class T>
__global__ void __launch_bounds__(kThreadsPerBlock, 2) split_k_gemm(SplitKParams<T> params) {
  constexpr int kLaneColumns = kVectorSize<T>, kLeftStrips = kPositionsPerBlock / kStripColumns<T>;
  constexpr int kPrefetchDepth = 2;
  const int position_block_count = params.padded_position_count / kPositionsPerBlock;
  const int column = blockIdx.x % params.strip_count() * kStripColumns<T>;
  const int first_position =
      blockIdx.x / params.strip_count() % position_block_count * kPositionsPerBlock;
  const int split_index = blockIdx.x / params.strip_count() / position_block_count;

  const bool is_bias = column == params.bias_start();
  const bool is_table = column >= params.table_start() && !is_bias;
  const T* left = is_table ? params.probabilities : params.d_logits;
  const T* right = is_table ? params.d_out : params.g;
  const int column_count = is_bias ? 0 : is_table ? params.output_size : params.input_size;
  const int first_column = is_table ? column - params.table_start() : column;

  StripFragment<T> left_fragments[kPrefetchDepth][kLeftStrips], right_fragments[kPrefetchDepth];
  const auto load = [&](int stage, int64_t row) {
    right_fragments[stage].load(right, params.row_count, column_count, row, first_column);
#pragma unroll
    for (int s = 0; s < kLeftStrips; ++s) {
      left_fragments[stage][s].load(left, params.row_count, params.padded_position_count, row,
                                    first_position + s * kStripColumns<T>);
    }
  };
  StripFragment<T> ones;
  Vector<T> one;
#pragma unroll
  for (int i = 0; i < kLaneColumns; ++i) one.values[i] = T(1.f);
#pragma unroll
  for (uint4& vector : ones.vectors) vector = bit_cast<uint4>(one);

  // Splits are interleaved, so that all blocks read neighbouring rows at the same time.
  const int64_t step = int64_t{params.split_k_count} * kWarpsPerBlock * kMmaDepth<T>;
  const int64_t first_row = (split_index * kWarpsPerBlock + warp_id()) * kMmaDepth<T>;
  float accumulators[4][kLaneColumns][4] = {};
#pragma unroll
  for (int stage = 0; stage < kPrefetchDepth; ++stage) load(stage, first_row + stage * step);
  for (int64_t row = first_row; row < params.row_count; row += kPrefetchDepth * step) {
#pragma unroll
    for (int stage = 0; stage < kPrefetchDepth; ++stage) {
      uint4 a[4];
      uint2 b[kLaneColumns];
#pragma unroll
      for (int m = 0; m < 4; ++m) {
        const StripFragment<T>& strip = left_fragments[stage][2 * m / kLaneColumns];
        const uint2 top = strip.get_operand(2 * m % kLaneColumns),
                    bottom = strip.get_operand(2 * m % kLaneColumns + 1);
        a[m] = {top.x, bottom.x, top.y, bottom.y};
      }
#pragma unroll
      for (int n = 0; n < kLaneColumns; ++n)
        b[n] = is_bias ? ones.get_operand(n) : right_fragments[stage].get_operand(n);
      load(stage, row + (stage + kPrefetchDepth) * step);
#pragma unroll
      for (int i = 0; i < 4 * kLaneColumns; ++i)
        mma_full_precision<T>(accumulators[i / kLaneColumns][i % kLaneColumns], a[i / kLaneColumns],
                              b[i % kLaneColumns]);
    }
  }

  // In iteration m, warp m sums all four warps' accumulators for its 16 positions.
  __shared__ float4 warp_partials[kWarpsPerBlock][kLaneColumns][32];
#pragma unroll
  for (int m = 0; m < kWarpsPerBlock; ++m) {
    if (m > 0) __syncthreads();
#pragma unroll
    for (int n = 0; n < kLaneColumns; ++n)
      warp_partials[warp_id()][n][lane_id()] = bit_cast<float4>(accumulators[m][n]);
    __syncthreads();
    if (warp_id() != m) continue;
#pragma unroll
    for (int n = 0; n < kLaneColumns; ++n) {
#pragma unroll
      for (int w = 0; w < kWarpsPerBlock; ++w) {
        if (w == m) continue;
        const float4 partial = warp_partials[w][n][lane_id()];
        float (&sum)[4] = accumulators[m][n];
        sum[0] += partial.x, sum[1] += partial.y, sum[2] += partial.z, sum[3] += partial.w;
      }
    }
    const int position = first_position + 2 * m / kLaneColumns * kStripColumns<T> +
                         group_id() * kLaneColumns + 2 * m % kLaneColumns;
    float* out = params.partial_sums +
                 (int64_t{split_index} * params.padded_position_count + position) *
                     params.partial_column_count() +
                 column + 2 * thread_id_in_group() * kLaneColumns;
#pragma unroll
    for (int j = 0; j < 4; ++j) {
#pragma unroll
      for (int n = 0; n < kLaneColumns; n += 4) {
        *reinterpret_cast<float4*>(out + j / 2 * params.partial_column_count() +
                                   j % 2 * kLaneColumns +
                                   n) = {accumulators[m][n][j], accumulators[m][n + 1][j],
                                         accumulators[m][n + 2][j], accumulators[m][n + 3][j]};
      }
    }
  }
}

// Sums the splits, with one thread per element of the three gradients.
template <class T>
__global__ void __launch_bounds__(kThreadsPerBlock) split_k_reduce(SplitKParams<T> params) {
  const int index = blockIdx.x * kThreadsPerBlock + threadIdx.x;
  const int values_per_position = params.input_size + params.output_size + 1;
  const int position = index / values_per_position, d = index % values_per_position,
            e = d - params.input_size;
  if (position >= params.position_count) return;
  const int column = e < 0                    ? d
                     : e < params.output_size ? params.table_start() + e
                                              : params.bias_start();
  float sum = 0.f;
#pragma unroll 10
  for (int64_t split_index = 0; split_index < params.split_k_count; ++split_index) {
    sum += params.partial_sums[(split_index * params.padded_position_count + position) *
                                   params.partial_column_count() +
                               column];
  }
  T* out = e < 0                    ? params.d_weight + position * params.input_size + d
           : e < params.output_size ? params.d_table + position * params.output_size + e
                                    : params.d_bias + position;
  *out = T(sum);
}

}  // namespace rgfast::cuda
