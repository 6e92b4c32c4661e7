// Equation 2, forward. An online softmax iterates over each source's keys, so the scores stay in
// registers. Each source has its own blocks, which keeps the GPU occupied at small batch sizes, and
// a second kernel sums the per-source outputs in a fixed order.
#include "alignment_tiles.cuh"

namespace rgfast::cuda {
namespace {

template <class T, int W>
__global__ void __launch_bounds__(kThreadsPerBlock) attention_forward_kernel(AlignmentParams a) {
  __shared__ SharedTile<W> key_tile, value_tile;
  __shared__ float key_bias[kBlockRows];  // 0 for a token, -inf for padding

  const BlockTask task(a, blockIdx.x, a.query_count);
  const auto queries = task.get_query_matrix<T>(a, a.q);
  const auto keys = task.get_key_matrix<T>(a, a.k), values = task.get_key_matrix<T>(a, a.v);
  const float scale = kLog2E / sqrtf(float(a.hidden_size));

  Fragment<W> q, output;
  q.load(queries, task.first_row);
  const bool has_valid_row = warp_any(queries.is_valid(task.first_row + lane_id() % kWarpRows));
  float row_max[2] = {-INFINITY, -INFINITY}, row_sum[2] = {};

  for (int tile_start = 0; tile_start < a.key_count; tile_start += kBlockRows) {
    if (tile_start > 0) __syncthreads();
    key_tile.load(keys, tile_start);
    value_tile.load(values, tile_start);
    const int tile_row = threadIdx.x / 2;
    if (threadIdx.x % 2)
      key_bias[tile_row] = keys.is_valid(tile_start + tile_row) ? 0.f : -INFINITY;
    __syncthreads();

#pragma unroll 1
    for (int chunk_start = 0; has_valid_row && chunk_start < kBlockRows;
         chunk_start += kChunkRows) {
      if (!warp_any(key_bias[chunk_start + lane_id()] == 0.f)) continue;  // keeps row_max finite
      Fragment<kChunkRows> p = multiply_transposed<T>(q, key_tile, chunk_start);
      float new_max[2] = {row_max[0], row_max[1]}, rescale_factor[2];
      p.for_each([&](float& score, int row_half, int key) {
        score = score * scale + key_bias[chunk_start + key];
        new_max[row_half] = fmaxf(new_max[row_half], score);
      });
#pragma unroll
      for (int row_half = 0; row_half < 2; ++row_half) {
        new_max[row_half] = warp_reduce_max<1, 2>(new_max[row_half]);
        rescale_factor[row_half] = fast_exp2(row_max[row_half] - new_max[row_half]);
        row_max[row_half] = new_max[row_half];
        row_sum[row_half] *= rescale_factor[row_half];
      }
      p.for_each([&](float& score, int row_half, int) {
        score = fast_exp2(score - row_max[row_half]);
        row_sum[row_half] += score;
      });
      output.for_each([&](float& value, int row_half, int) { value *= rescale_factor[row_half]; });
      multiply_accumulate<T>(output, p, value_tile, chunk_start);
    }
  }

  float inverse_sum[2], score[2] = {};
#pragma unroll
  for (int row_half = 0; row_half < 2; ++row_half) {
    row_sum[row_half] = warp_reduce_sum<1, 2>(row_sum[row_half]);
    inverse_sum[row_half] = row_sum[row_half] == 0.f ? 0.f : 1.f / row_sum[row_half];
  }
  output.for_each([&](float& value, int row_half, int h) {
    value *= inverse_sum[row_half];
    if (a.w_s && h < a.hidden_size)
      score[row_half] += value * float(static_cast<const T*>(a.w_s)[h]);
  });
  const int64_t base = task.source_index * a.query_count;
  output.store(a.source_outputs + base * a.hidden_size, a.query_count, a.hidden_size,
               task.first_row);
#pragma unroll
  for (int row_half = 0; row_half < 2; ++row_half) {
    const int row = task.first_row + group_id() + 8 * row_half;
    score[row_half] = warp_reduce_sum<1, 2>(score[row_half]);
    if (row >= a.query_count || thread_id_in_group() != 0) continue;
    a.logsumexp[base + row] =
        row_sum[row_half] == 0.f ? 0.f : row_max[row_half] + log2f(row_sum[row_half]);
    if (a.w_s) a.source_scores[base + row] = score[row_half];
  }
}

template <class T>
__global__ void __launch_bounds__(kThreadsPerBlock) sum_sources_kernel(AlignmentParams a, T* y) {
  sum_sources(a, a.source_outputs, y);
}

// Computes M. Each block sums one batch element's scores over the sources and takes their masked
// softmax.
template <class T>
__global__ void __launch_bounds__(kThreadsPerBlock)
    keyword_softmax_kernel(AlignmentParams a, T* m) {
  __shared__ float warp_maxima[kWarpsPerBlock], warp_sums[kWarpsPerBlock];
  const int64_t base = int64_t{blockIdx.x} * a.query_count;
  const float* source_scores = a.source_scores + base * a.source_count;
  float* weights = a.weights + base;

  constexpr float kLowest = -3e38f;  // finite, so a fully masked row gives no NaN
  float row_max = kLowest, row_sum = 0.f;
  for (int l = threadIdx.x; l < a.query_count; l += kThreadsPerBlock) {
    float score = 0.f;
#pragma unroll 4
    for (int64_t n = 0; n < a.source_count; ++n) score += source_scores[n * a.query_count + l];
    weights[l] = score = a.query_mask[base + l] ? score * kLog2E : -INFINITY;
    const float new_max = fmaxf(row_max, score);
    row_sum = row_sum * fast_exp2(row_max - new_max) + fast_exp2(score - new_max);
    row_max = new_max;
  }
  const float warp_max = warp_reduce_max<1, 16>(row_max);
  row_sum = warp_reduce_sum<1, 16>(row_sum * fast_exp2(row_max - warp_max));
  if (lane_id() == 0) warp_maxima[warp_id()] = warp_max, warp_sums[warp_id()] = row_sum;
  __syncthreads();
  row_max = warp_reduce_max<1, kWarpsPerBlock / 2>(warp_maxima[lane_id() % kWarpsPerBlock]);
  row_sum = warp_reduce_sum<1, kWarpsPerBlock / 2>(
      warp_sums[lane_id() % kWarpsPerBlock] *
      fast_exp2(warp_maxima[lane_id() % kWarpsPerBlock] - row_max));
  for (int l = threadIdx.x; l < a.query_count; l += kThreadsPerBlock) {
    const float weight = row_sum == 0.f ? 0.f : fast_exp2(weights[l] - row_max) / row_sum;
    weights[l] = weight;
    m[base + l] = T(weight);
  }
}

}  // namespace

void alignment_forward(const LaunchContext& context, const AlignmentParams& a, void* out) {
  dispatch_dtype_and_hidden_size(context.dtype, a.hidden_size, [&](auto type, auto padded_size) {
    using T = decltype(type);
    launch_kernel(context, count_blocks(a, a.query_count), kThreadsPerBlock,
                  attention_forward_kernel<T, decltype(padded_size)::value>, a);
    if (a.w_s) {
      launch_kernel(context, a.batch_size, kThreadsPerBlock, keyword_softmax_kernel<T>, a,
                    static_cast<T*>(out));
    } else {
      launch_kernel(context,
                    ceil_div(a.batch_size * a.query_count * a.hidden_size, kThreadsPerBlock),
                    kThreadsPerBlock, sum_sources_kernel<T>, a, static_cast<T*>(out));
    }
  });
}

}  // namespace rgfast::cuda
