// Equation 2, backward. With P the attention weights, recomputed from the saved logsumexp:
//   dS = P (dY Vᵀ - delta), where delta = dY · the source's output
//   dQ = dS K / √H,  dK = dSᵀ Q / √H,  dV = Pᵀ dY
// The first kernel keeps queries in registers and iterates over the keys; the second does the
// reverse. P is computed twice so that no two blocks write one value: there are no atomics, and
// results are deterministic.
#include "alignment_tiles.cuh"

namespace rgfast::cuda {
namespace {

// Offsets, in floats, of the arrays that the first kernel writes and the second reads.
struct WorkspaceLayout {
  int64_t dy;           // [B, L, H] in the inputs' type, only with w_s
  int64_t dq_partials;  // [B, N, L, H]
  int64_t deltas;       // [B, N, L]
  int64_t dw_partials;  // [H, warps of the first kernel], only with w_s
  int64_t warp_count, size;

  explicit WorkspaceLayout(const AlignmentParams& a)
      : dy(0),
        dq_partials(a.w_s ? a.batch_size * a.query_count * a.hidden_size : 0),
        deltas(dq_partials + a.row_count() * a.hidden_size),
        dw_partials(deltas + a.row_count()),
        warp_count(count_blocks(a, a.query_count) * kWarpsPerBlock),
        size(dw_partials + (a.w_s ? a.hidden_size * warp_count : 0)) {}
};

// (score_input, value_input) is (Q, dY) for the queries, and (K, V) for the keys of one source.
template <class T>
struct OperandPair {
  MaskedMatrix<T> score_input, value_input;
  const float *logsumexp, *deltas;  // null for keys

  // The row's additive term in log2 P: -logsumexp for a query, 0 for a key and -inf for padding.
  __device__ float get_bias(int row) const {
    const float row_logsumexp = logsumexp && row < score_input.row_count ? logsumexp[row] : 0.f;
    return score_input.is_valid(row) ? -row_logsumexp : -INFINITY;
  }
};

// A warp's 16 rows of an OperandPair, and their gradient accumulators.
template <int W>
struct WarpFragments {
  Fragment<W> score_input, value_input, d_score_input, d_value_input;
  float biases[2], deltas[2];
};

template <class T, int W, bool ComputesKeyGradients>
__device__ inline void accumulate_gradients(WarpFragments<W>& local,
                                            const OperandPair<T>& streamed) {
  __shared__ SharedTile<W> score_tile, value_tile;
  __shared__ float biases[kBlockRows], deltas[kBlockRows];
  const float scale = kLog2E / sqrtf(float(streamed.score_input.hidden_size));
  const bool has_valid_row = warp_any(local.biases[0] != -INFINITY || local.biases[1] != -INFINITY);

  for (int tile_start = 0; tile_start < streamed.score_input.row_count; tile_start += kBlockRows) {
    if (tile_start > 0) __syncthreads();
    score_tile.load(streamed.score_input, tile_start);
    value_tile.load(streamed.value_input, tile_start);
    const int tile_row = threadIdx.x / 2, row = tile_start + tile_row;
    const float bias = streamed.get_bias(row);
    const float delta =
        ComputesKeyGradients && row < streamed.score_input.row_count ? streamed.deltas[row] : 0.f;
    if (threadIdx.x % 2) biases[tile_row] = bias, deltas[tile_row] = delta;
    __syncthreads();

#pragma unroll 1
    for (int chunk_start = 0; has_valid_row && chunk_start < kBlockRows;
         chunk_start += kChunkRows) {
      if (!warp_any(biases[chunk_start + lane_id()] != -INFINITY)) continue;
      Fragment<kChunkRows> p = multiply_transposed<T>(local.score_input, score_tile, chunk_start);
      Fragment<kChunkRows> ds = multiply_transposed<T>(local.value_input, value_tile, chunk_start);
      p.for_each([&](float& score, int row_half, int column) {
        score = fast_exp2(score * scale + (local.biases[row_half] + biases[chunk_start + column]));
      });
      ds.for_each([&](float& dp, int row_half, int column) {
        dp -= ComputesKeyGradients ? deltas[chunk_start + column] : local.deltas[row_half];
      });
#pragma unroll
      for (int i = 0; i < kChunkRows / 2; ++i) ds.values[i / 4][i % 4] *= p.values[i / 4][i % 4];
      multiply_accumulate<T>(local.d_score_input, ds, score_tile, chunk_start);
      if constexpr (ComputesKeyGradients)
        multiply_accumulate<T>(local.d_value_input, p, value_tile, chunk_start);
    }
  }
}

// Backpropagates dM through the softmax and w_s to this warp's rows of dY, and writes the warp's
// partial sum of the gradient of w_s.
template <class T, int W>
__device__ inline void keyword_softmax_backward(const AlignmentParams& a,
                                                const AlignmentGradients& grad,
                                                const WorkspaceLayout& layout,
                                                const BlockTask& task, const Fragment<W>& output,
                                                Fragment<W>& dy) {
  const float* m = a.weights + task.batch_index * a.query_count;
  const T* dm = static_cast<const T*>(grad.out) + task.batch_index * a.query_count;
  // Padding has weight 0, and its gradient may be NaN (0 / 0 under a log loss).
  const auto compute_score_gradient = [&](int l, float mean) {
    const float weight = m[l], gradient = float(dm[l]);
    return weight == 0.f ? 0.f : weight * (gradient - mean);
  };
  float mean = 0.f, d_score[2];
  for (int l = lane_id(); l < a.query_count; l += 32) mean += compute_score_gradient(l, 0.f);
  mean = warp_reduce_sum<1, 16>(mean);
#pragma unroll
  for (int row_half = 0; row_half < 2; ++row_half) {
    const int row = task.first_row + group_id() + 8 * row_half;
    d_score[row_half] = row < a.query_count ? compute_score_gradient(row, mean) : 0.f;
  }
  // Round to T here, so that delta is consistent with the dY that the second kernel reads.
  dy.for_each([&](float& value, int row_half, int h) {
    value = h < a.hidden_size ? float(T(d_score[row_half] * float(static_cast<const T*>(a.w_s)[h])))
                              : 0.f;
  });
  if (task.source_index == task.batch_index * a.source_count) {
    dy.store(reinterpret_cast<T*>(grad.workspace + layout.dy) +
                 task.batch_index * a.query_count * a.hidden_size,
             a.query_count, a.hidden_size, task.first_row);
  }
  float* dw_partials =
      grad.workspace + layout.dw_partials + int64_t{blockIdx.x} * kWarpsPerBlock + warp_id();
#pragma unroll
  for (int i = 0; i < W / 4; ++i) {
    const float* columns = output.values[i / 2] + i % 2;
    const float sum = warp_reduce_sum<4, 16>(d_score[0] * columns[0] + d_score[1] * columns[2]);
    const int h = i / 2 * 8 + 2 * thread_id_in_group() + i % 2;
    if (group_id() == 0 && h < a.hidden_size) dw_partials[h * layout.warp_count] = sum;
  }
}

template <class T, int W>
__global__ void __launch_bounds__(kThreadsPerBlock)
    query_gradients_kernel(AlignmentParams a, AlignmentGradients grad, WorkspaceLayout layout) {
  const BlockTask task(a, blockIdx.x, a.query_count);
  const int64_t base = task.source_index * a.query_count;
  const OperandPair<T> queries{task.get_query_matrix<T>(a, a.q), {}, a.logsumexp + base, nullptr};

  WarpFragments<W> local;
  Fragment<W> output;
  local.score_input.load(queries.score_input, task.first_row);
  output.load(MaskedMatrix<float>{a.source_outputs + base * a.hidden_size, nullptr, a.query_count,
                                  a.hidden_size},
              task.first_row);
  if (a.w_s) {
    keyword_softmax_backward<T>(a, grad, layout, task, output, local.value_input);
  } else {
    local.value_input.load(task.get_query_matrix<T>(a, grad.out), task.first_row);
  }
#pragma unroll
  for (int row_half = 0; row_half < 2; ++row_half) {
    float delta = 0.f;
#pragma unroll
    for (int i = 0; i < W / 4; ++i) {
      delta += local.value_input.values[i / 2][2 * row_half + i % 2] *
               output.values[i / 2][2 * row_half + i % 2];
    }
    const int row = task.first_row + group_id() + 8 * row_half;
    local.deltas[row_half] = warp_reduce_sum<1, 2>(delta);
    local.biases[row_half] = queries.get_bias(row);
    if (row < a.query_count && thread_id_in_group() == 0) {
      grad.workspace[layout.deltas + base + row] = local.deltas[row_half];
    }
  }
  accumulate_gradients<T, W, false>(
      local, {task.get_key_matrix<T>(a, a.k), task.get_key_matrix<T>(a, a.v)});
  local.d_score_input.store(grad.workspace + layout.dq_partials + base * a.hidden_size,
                            a.query_count, a.hidden_size, task.first_row,
                            1.f / sqrtf(float(a.hidden_size)));
}

template <class T>
__device__ inline void block_reduce_sum(const float* partials, int64_t count, T* out) {
  __shared__ float warp_sums[kWarpsPerBlock];
  float sum = 0.f;
#pragma unroll 8
  for (int64_t i = threadIdx.x; i < count; i += kThreadsPerBlock) sum += partials[i];
  sum = warp_reduce_sum<1, 16>(sum);
  if (lane_id() == 0) warp_sums[warp_id()] = sum;
  __syncthreads();
  sum = warp_reduce_sum<1, kWarpsPerBlock / 2>(warp_sums[lane_id() % kWarpsPerBlock]);
  if (threadIdx.x == 0) *out = T(sum);
}

// Computes dK and dV. To save a launch it also reduces the first kernel's partial sums: dQ over the
// whole grid, and each element of the gradient of w_s in one of dw_block_count extra blocks.
template <class T, int W>
__global__ void __launch_bounds__(kThreadsPerBlock)
    key_value_gradients_kernel(AlignmentParams a, AlignmentGradients grad, WorkspaceLayout layout,
                               unsigned dw_block_count) {
  if (blockIdx.x < dw_block_count) {
    block_reduce_sum(grad.workspace + layout.dw_partials + blockIdx.x * layout.warp_count,
                     layout.warp_count, static_cast<T*>(grad.w_s) + blockIdx.x);
  } else {
    const BlockTask task(a, blockIdx.x - dw_block_count, a.key_count);
    const OperandPair<T> keys{task.get_key_matrix<T>(a, a.k), task.get_key_matrix<T>(a, a.v)};
    WarpFragments<W> local;
    local.score_input.load(keys.score_input, task.first_row);
    local.value_input.load(keys.value_input, task.first_row);
    local.biases[0] = keys.get_bias(task.first_row + group_id());
    local.biases[1] = keys.get_bias(task.first_row + group_id() + 8);

    const int64_t base = task.source_index * a.query_count;
    const void* dy = a.w_s ? grad.workspace + layout.dy : grad.out;
    accumulate_gradients<T, W, true>(
        local, {task.get_query_matrix<T>(a, a.q), task.get_query_matrix<T>(a, dy),
                a.logsumexp + base, grad.workspace + layout.deltas + base});
    const int64_t start = task.source_index * a.key_count * a.hidden_size;
    local.d_score_input.store(static_cast<T*>(grad.k) + start, a.key_count, a.hidden_size,
                              task.first_row, 1.f / sqrtf(float(a.hidden_size)));
    local.d_value_input.store(static_cast<T*>(grad.v) + start, a.key_count, a.hidden_size,
                              task.first_row);
  }
  sum_sources(a, grad.workspace + layout.dq_partials, static_cast<T*>(grad.q));
}

}  // namespace

int64_t get_alignment_workspace_size(const AlignmentParams& a) { return WorkspaceLayout(a).size; }

void alignment_backward(const LaunchContext& context, const AlignmentParams& a,
                        const AlignmentGradients& grad) {
  dispatch_dtype_and_hidden_size(context.dtype, a.hidden_size, [&](auto type, auto padded_size) {
    using T = decltype(type);
    constexpr int W = decltype(padded_size)::value;
    const WorkspaceLayout layout(a);
    const unsigned dw_block_count = a.w_s ? a.hidden_size : 0;
    launch_kernel(context, count_blocks(a, a.query_count), kThreadsPerBlock,
                  query_gradients_kernel<T, W>, a, grad, layout);
    launch_kernel(context, dw_block_count + count_blocks(a, a.key_count), kThreadsPerBlock,
                  key_value_gradients_kernel<T, W>, a, grad, layout, dw_block_count);
  });
}

}  // namespace rgfast::cuda
