// Equation 3, with 16 rows per warp. The forward and backward passes have the same structure:
//   forward   g    [R, D] · weightᵀ → softmax          → · table  → out [R, E]
//   backward  dOut [R, E] · tableᵀ  → softmax backward → · weight → dG  [R, D]
// The kernel is memory-bound, so rows go from 16-byte loads directly into tensor-core operands and
// back, and the two small matrices are packed beforehand in the matching order.
#pragma once

#include "warp.cuh"

namespace rgfast::cuda {

// A span is the columns that the four lanes of a row load at once, one vector each.
template <class T>
constexpr int kSpanColumns = 4 * kVectorSize<T>;

// Number of 8-column mma() accumulators in a span.
template <class T>
constexpr int kTilesPerSpan = kSpanColumns<T> / 8;

// An [outputs, inputs] matrix stored as span-by-span blocks of [kTilesPerSpan, 32 lanes] vectors.
template <class T>
struct PackedMatrix {
  T* values;
  int output_span_count, input_span_count;

  RGFAST_HOST_DEVICE int64_t size() const {
    return int64_t{output_span_count} * input_span_count * kSpanColumns<T> * kSpanColumns<T>;
  }

  // Fills vector `index` from get_value(output, input). Outputs are permuted so that each lane's
  // results are kVectorSize adjacent columns, the same ones that it would load.
  template <class Getter>
  __device__ void fill(int index, Getter get_value) const {
    const int lane = index % 32, tile = index / 32 % kTilesPerSpan<T>,
              block = index / 32 / kTilesPerSpan<T>;
    const int column = lane / 4;
    const int output = block / input_span_count * kSpanColumns<T> + column / 2 * kVectorSize<T> +
                       2 * tile + column % 2;
    const int input = block % input_span_count * kSpanColumns<T> + lane % 4 * kVectorSize<T>;
    Vector<T> vector;
#pragma unroll
    for (int i = 0; i < kVectorSize<T>; ++i) vector.values[i] = get_value(output, input + i);
    reinterpret_cast<uint4*>(values)[index] = bit_cast<uint4>(vector);
  }

  __device__ const uint4* get_block(int output_span, int input_span) const {
    return reinterpret_cast<const uint4*>(values) +
           (output_span * input_span_count + input_span) * kTilesPerSpan<T> * 32 + lane_id();
  }
};

// One span of 16 rows in the input dtype: this lane's vector of rows group_id() and group_id() + 8.
struct SpanFragment {
  uint4 halves[2];
};

// The float accumulator for one span of 16 rows.
template <class T>
struct Accumulator {
  float tiles[kTilesPerSpan<T>][4] = {};

  __device__ float& element(int row_half, int i) { return tiles[i / 2][2 * row_half + i % 2]; }

  __device__ void add_product(const SpanFragment& x, const uint4* block) {
    const uint4 top = x.halves[0], bottom = x.halves[1];
#pragma unroll
    for (int tile = 0; tile < kTilesPerSpan<T>; ++tile) {
      const uint4 w = __ldg(block + 32 * tile);
      mma_full_precision<T>(tiles[tile], {top.x, bottom.x, top.y, bottom.y}, {w.x, w.y});
      mma_full_precision<T>(tiles[tile], {top.z, bottom.z, top.w, bottom.w}, {w.z, w.w});
    }
  }

  __device__ SpanFragment round_to_dtype() {
    Vector<T> halves[2];
#pragma unroll
    for (int i = 0; i < 2 * kVectorSize<T>; ++i) {
      halves[i / kVectorSize<T>].values[i % kVectorSize<T>] =
          T(element(i / kVectorSize<T>, i % kVectorSize<T>));
    }
    return {bit_cast<uint4>(halves[0]), bit_cast<uint4>(halves[1])};
  }
};

// A warp's 16 rows of a [row_count, column_count] matrix. Out-of-bounds loads return zeros.
template <class T>
struct WarpRows {
  T* data;
  int column_count;
  bool row_in_bounds[2];

  __device__ WarpRows(T* matrix, int64_t row_count, int column_count, int64_t first_row)
      : data(matrix + (first_row + group_id()) * column_count +
             thread_id_in_group() * kVectorSize<T>),
        column_count(column_count),
        row_in_bounds{first_row + group_id() < row_count, first_row + group_id() + 8 < row_count} {}

  __device__ bool is_in_bounds(int row_half, int span) const {
    return row_in_bounds[row_half] &&
           span * kSpanColumns<T> + thread_id_in_group() * kVectorSize<T> < column_count;
  }
  __device__ T* get_address(int row_half, int span) const {
    return data + 8 * row_half * column_count + span * kSpanColumns<T>;
  }
  __device__ SpanFragment load(int span) const {
    return {is_in_bounds(0, span) ? load_streaming(get_address(0, span)) : uint4{},
            is_in_bounds(1, span) ? load_streaming(get_address(1, span)) : uint4{}};
  }
  __device__ void store(int span, const SpanFragment& x) const {
    if (is_in_bounds(0, span)) store_streaming(get_address(0, span), x.halves[0]);
    if (is_in_bounds(1, span)) store_streaming(get_address(1, span), x.halves[1]);
  }
};

template <class T>
struct RowParams {
  const T* input;
  T* output;
  int64_t row_count;
  int input_size, output_size, position_count;
  PackedMatrix<T> first_matrix, second_matrix;
  const T* bias;       // [P]; null in the backward pass
  T* probabilities;    // [R, P']
  T* d_logits;         // [R, P']; null in the forward pass
  bool split_columns;  // a block's warps share 16 rows and divide the columns
};

template <class T, int SpanCount, class Visitor>
__device__ inline void for_each_position(Accumulator<T> (&accumulator)[SpanCount], int row_half,
                                         Visitor visitor) {
#pragma unroll
  for (int span = 0; span < SpanCount; ++span) {
#pragma unroll
    for (int i = 0; i < kVectorSize<T>; ++i)
      visitor(accumulator[span].element(row_half, i), span, i);
  }
}

template <class T, int SpanCount>
__device__ inline void softmax_forward(Accumulator<T> (&logits)[SpanCount], const T* bias,
                                       int position_count) {
#pragma unroll
  for (int row_half = 0; row_half < 2; ++row_half) {
    float row_max = -INFINITY, row_sum = 0.f;
    for_each_position(logits, row_half, [&](float& x, int span, int i) {
      const int position = span * kSpanColumns<T> + thread_id_in_group() * kVectorSize<T> + i;
      x = position < position_count ? x + float(bias[position]) : -INFINITY;
      row_max = fmaxf(row_max, x);
    });
    row_max = warp_reduce_max<1, 2>(row_max);
    for_each_position(logits, row_half, [&](float& x, int, int) {
      row_sum += x = fast_exp2((x - row_max) * kLog2E);
    });
    const float inverse_sum = 1.f / warp_reduce_sum<1, 2>(row_sum);
    for_each_position(logits, row_half, [&](float& x, int, int) { x *= inverse_sum; });
  }
}

// Converts the gradient of the probabilities, in place, to the gradient of the logits.
template <class T, int SpanCount>
__device__ inline void softmax_backward(Accumulator<T> (&d)[SpanCount],
                                        const WarpRows<T>& probabilities) {
  SpanFragment saved[SpanCount];
#pragma unroll
  for (int span = 0; span < SpanCount; ++span) saved[span] = probabilities.load(span);
#pragma unroll
  for (int row_half = 0; row_half < 2; ++row_half) {
    const auto p = [&](int span, int i) {
      return float(bit_cast<Vector<T>>(saved[span].halves[row_half]).values[i]);
    };
    float mean = 0.f;
    for_each_position(d, row_half, [&](float& x, int span, int i) { mean += x * p(span, i); });
    mean = warp_reduce_sum<1, 2>(mean);
    for_each_position(d, row_half, [&](float& x, int span, int i) { x = p(span, i) * (x - mean); });
  }
}

// All-reduce: every warp receives the sum of all warps' accumulators.
template <class T, int SpanCount>
__device__ inline void sum_across_warps(Accumulator<T> (&accumulator)[SpanCount]) {
  __shared__ float warp_partials[SpanCount][kVectorSize<T>][kWarpsPerBlock][32];
#pragma unroll
  for (int row_half = 0; row_half < 2; ++row_half) {
    if (row_half > 0) __syncthreads();
    for_each_position(accumulator, row_half, [&](float& x, int span, int i) {
      warp_partials[span][i][warp_id()][lane_id()] = x;
    });
    __syncthreads();
    for_each_position(accumulator, row_half, [&](float& x, int span, int i) {
      x = 0.f;
#pragma unroll
      for (int w = 0; w < kWarpsPerBlock; ++w) x += warp_partials[span][i][w][lane_id()];
    });
  }
}

// PaddedPositionCount is P'. In the backward pass `logits` holds their gradient.
template <class T, int PaddedPositionCount>
__global__ void __launch_bounds__(kThreadsPerBlock, PaddedPositionCount == 64 ? 3 : 2)
    position_rows_kernel(RowParams<T> params) {
  constexpr int kSpans = PaddedPositionCount / kSpanColumns<T>;
  constexpr int kPrefetchDepth = 6;  // spans in flight: 6 KB per warp, to hide memory latency
  const int start = params.split_columns ? warp_id() : 0,
            step = params.split_columns ? kWarpsPerBlock : 1;
  const int64_t first_row =
      (params.split_columns ? int64_t{blockIdx.x}
                            : int64_t{blockIdx.x} * kWarpsPerBlock + warp_id()) *
      kWarpRows;
  if (first_row >= params.row_count) return;

  const WarpRows<const T> input(params.input, params.row_count, params.input_size, first_row);
  Accumulator<T> logits[kSpans];
  SpanFragment prefetched[kPrefetchDepth];
#pragma unroll
  for (int i = 0; i < kPrefetchDepth; ++i) prefetched[i] = input.load(start + i * step);
  for (int base = start; base < params.first_matrix.input_span_count;
       base += kPrefetchDepth * step) {
#pragma unroll
    for (int i = 0; i < kPrefetchDepth; ++i) {
      const int span = base + i * step;
      if (span >= params.first_matrix.input_span_count) break;
#pragma unroll
      for (int p = 0; p < kSpans; ++p)
        logits[p].add_product(prefetched[i], params.first_matrix.get_block(p, span));
      prefetched[i] = input.load(span + kPrefetchDepth * step);
    }
  }
  if (params.split_columns) sum_across_warps(logits);

  if (params.bias) {
    softmax_forward(logits, params.bias, params.position_count);
  } else {
    softmax_backward(logits, WarpRows<T>(params.probabilities, params.row_count,
                                         PaddedPositionCount, first_row));
  }
  const WarpRows<T> saved_rows(params.bias ? params.probabilities : params.d_logits,
                               params.row_count, PaddedPositionCount, first_row);
  SpanFragment coefficients[kSpans];
#pragma unroll
  for (int p = 0; p < kSpans; ++p) {
    coefficients[p] = logits[p].round_to_dtype();
    if (start == 0) saved_rows.store(p, coefficients[p]);
  }

  const WarpRows<T> output(params.output, params.row_count, params.output_size, first_row);
#pragma unroll 2
  for (int span = start; span < params.second_matrix.output_span_count; span += step) {
    Accumulator<T> accumulator;
#pragma unroll
    for (int p = 0; p < kSpans; ++p)
      accumulator.add_product(coefficients[p], params.second_matrix.get_block(span, p));
    output.store(span, accumulator.round_to_dtype());
  }
}

}  // namespace rgfast::cuda
