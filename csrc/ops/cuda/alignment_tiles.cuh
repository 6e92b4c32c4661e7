// The two operands of every product in the alignment kernels: a Fragment of 16 rows in a warp's
// registers, and a SharedTile of 64 rows in shared memory. Both hold floats, with H zero-padded to
// W columns. TF32 represents any 16-bit input exactly and its mma has K = 8, which suits H = 5, so
// all three dtypes share one code path.
#pragma once

#include "warp.cuh"

namespace rgfast::cuda {

// Number of tile rows whose scores a warp holds in registers at once.
constexpr int kChunkRows = 32;

// One sequence's [row_count, hidden_size] matrix in global memory. Masked rows load as zeros.
template <class T>
struct MaskedMatrix {
  const T* data;
  const uint8_t* mask;  // [row_count] or null
  int row_count, hidden_size;

  __device__ bool is_valid(int row) const { return row < row_count && (!mask || mask[row]); }
};

// A [16, W] matrix in the register layout of mma()'s accumulator.
template <int W>
struct Fragment {
  float values[W / 8][4] = {};

  // Calls visitor(value, row_half, column) on this lane's values, in row group_id() + 8 row_half.
  template <class Visitor>
  __device__ void for_each(Visitor visitor) {
#pragma unroll
    for (int i = 0; i < W / 8; ++i) {
#pragma unroll
      for (int j = 0; j < 4; ++j)
        visitor(values[i][j], j / 2, 8 * i + 2 * thread_id_in_group() + j % 2);
    }
  }

  template <class T>
  __device__ void load(const MaskedMatrix<T>& matrix, int first_row) {
    const int row = first_row + group_id();
    const bool valid[2] = {matrix.is_valid(row), matrix.is_valid(row + 8)};
    const T* data = matrix.data + int64_t{row} * matrix.hidden_size;
    for_each([&](float& value, int row_half, int column) {
      // The load does not depend on the mask, so the two memory latencies overlap.
      const bool in_bounds = row + 8 * row_half < matrix.row_count && column < matrix.hidden_size;
      const float loaded =
          in_bounds ? float(data[8 * row_half * matrix.hidden_size + column]) : 0.f;
      value = valid[row_half] ? loaded : 0.f;
    });
  }

  template <class T>
  __device__ void store(T* destination, int row_count, int hidden_size, int first_row,
                        float scale = 1.f) {
    const int row = first_row + group_id();
    T* data = destination + int64_t{row} * hidden_size;
    for_each([&](float& value, int row_half, int column) {
      if (row + 8 * row_half < row_count && column < hidden_size) {
        data[8 * row_half * hidden_size + column] = T(value * scale);
      }
    });
  }
};

// A [64, W] matrix in shared memory.
template <int W>
struct alignas(16) SharedTile {
  // This stride and the row swizzle in get_row() make both products below free of bank conflicts.
  static constexpr int kStride = W == 8 ? 8 : W + 8;
  float values[kBlockRows * kStride];

  __device__ float* get_row(int r) { return values + (r ^ (r >> 2 & 1)) * kStride; }

  // Two threads load each row.
  template <class T>
  __device__ void load(const MaskedMatrix<T>& matrix, int first_row) {
    constexpr int kColumnsPerThread = W / 2, kLoadSize = kVectorSize<T>;
    const int r = threadIdx.x / 2, first_column = threadIdx.x % 2 * kColumnsPerThread;
    const int column_count =
        first_row + r < matrix.row_count ? matrix.hidden_size - first_column : 0;
    const T* data = matrix.data + int64_t{first_row + r} * matrix.hidden_size + first_column;
    float loaded[kColumnsPerThread];
    if (kColumnsPerThread >= kLoadSize && matrix.hidden_size % kLoadSize == 0 &&
        reinterpret_cast<uintptr_t>(matrix.data) % 16 == 0) {
#pragma unroll
      for (int i = 0; i + kLoadSize <= kColumnsPerThread; i += kLoadSize) {
        const auto vector = bit_cast<Vector<T>>(
            i < column_count ? *reinterpret_cast<const uint4*>(data + i) : uint4{});
#pragma unroll
        for (int j = 0; j < kLoadSize; ++j) loaded[i + j] = float(vector.values[j]);
      }
    } else {
#pragma unroll
      for (int i = 0; i < kColumnsPerThread; ++i)
        loaded[i] = i < column_count ? float(data[i]) : 0.f;
    }
    const bool valid = matrix.is_valid(first_row + r);
#pragma unroll
    for (int i = 0; i < kColumnsPerThread; i += 4) {
      *reinterpret_cast<float4*>(get_row(r) + first_column + i) =
          valid ? float4{loaded[i], loaded[i + 1], loaded[i + 2], loaded[i + 3]} : float4{};
    }
  }
};

// A product is invariant to a permutation of its inner dimension, so accumulator columns 2 t and
// 2 t + 1 serve as columns t and t + 4 of the next left operand without a shuffle.
template <class T>
__device__ inline void mma_step(float (&c)[4], const float (&a)[4], float2 b) {
  const auto left = bit_cast<uint4>(float4{a[0], a[2], a[1], a[3]});
  if constexpr (std::is_same_v<T, float>) {
    mma_3xtf32(c, left, bit_cast<uint2>(b));
  } else {
    mma<float>(c, left, bit_cast<uint2>(b));
  }
}

// Returns [16, kChunkRows] = fragment [16, W] times the transposed tile rows from chunk_start.
template <class T, int W>
__device__ inline Fragment<kChunkRows> multiply_transposed(const Fragment<W>& fragment,
                                                           SharedTile<W>& tile, int chunk_start) {
  Fragment<kChunkRows> products;
  const float* base =
      tile.get_row(group_id()) + chunk_start * tile.kStride + 2 * thread_id_in_group();
#pragma unroll
  for (int i = 0; i < W / 8; ++i) {
#pragma unroll
    for (int j = 0; j < kChunkRows / 8; ++j) {
      const float* pair = base + 8 * j * tile.kStride + 8 * i;
      mma_step<T>(products.values[j], fragment.values[i], *reinterpret_cast<const float2*>(pair));
    }
  }
  return products;
}

// sum [16, W] += weights [16, kChunkRows] times the tile rows from chunk_start.
template <class T, int W>
__device__ inline void multiply_accumulate(Fragment<W>& sum, const Fragment<kChunkRows>& weights,
                                           SharedTile<W>& tile, int chunk_start) {
  const float* even =
      tile.get_row(2 * thread_id_in_group()) + chunk_start * tile.kStride + group_id();
  const float* odd =
      tile.get_row(2 * thread_id_in_group() + 1) + chunk_start * tile.kStride + group_id();
#pragma unroll
  for (int j = 0; j < kChunkRows / 8; ++j) {
#pragma unroll
    for (int i = 0; i < W / 8; ++i) {
      const int offset = 8 * j * tile.kStride + 8 * i;
      mma_step<T>(sum.values[i], weights.values[j], {even[offset], odd[offset]});
    }
  }
}

// The work of one block: 64 of the row_count queries or keys of one source.
struct BlockTask {
  int64_t source_index;  // b N + n
  int64_t batch_index;   // b
  int first_row;         // of this warp

  __device__ BlockTask(const AlignmentParams& a, unsigned block, int row_count) {
    const unsigned tile_count = ceil_div(row_count, kBlockRows);
    source_index = block / tile_count;
    batch_index = block / tile_count / unsigned(a.source_count);
    first_row = block % tile_count * kBlockRows + warp_id() * kWarpRows;
  }

  // The slice of a [B, L, H] tensor at batch_index.
  template <class T>
  __device__ MaskedMatrix<T> get_query_matrix(const AlignmentParams& a, const void* tensor) const {
    return {static_cast<const T*>(tensor) + batch_index * a.query_count * a.hidden_size,
            a.query_mask ? a.query_mask + batch_index * a.query_count : nullptr, a.query_count,
            a.hidden_size};
  }

  // The slice of a [B, N, S, H] tensor at source_index.
  template <class T>
  __device__ MaskedMatrix<T> get_key_matrix(const AlignmentParams& a, const void* tensor) const {
    return {static_cast<const T*>(tensor) + source_index * a.key_count * a.hidden_size,
            a.source_mask + source_index * a.key_count, a.key_count, a.hidden_size};
  }
};

RGFAST_HOST_DEVICE inline int64_t count_blocks(const AlignmentParams& a, int row_count) {
  return a.batch_size * a.source_count * ceil_div(row_count, kBlockRows);
}

// out [B, L, H] = the sum over N of partials [B, N, L, H], in a grid-stride loop.
template <class T>
__device__ inline void sum_sources(const AlignmentParams& a, const float* partials, T* out) {
  const int64_t size = int64_t{a.query_count} * a.hidden_size;
  for (int64_t i = int64_t{blockIdx.x} * kThreadsPerBlock + threadIdx.x; i < a.batch_size * size;
       i += int64_t{gridDim.x} * kThreadsPerBlock) {
    const float* partial = partials + i / size * (a.source_count - 1) * size + i;
    float sum = 0.f;
#pragma unroll 4
    for (int n = 0; n < a.source_count; ++n) sum += partial[n * size];
    out[i] = T(sum);
  }
}

// Calls body(T{}, integral_constant<W>) with the C++ type of dtype and the padded hidden_size.
template <class Body>
void dispatch_dtype_and_hidden_size(Dtype dtype, int hidden_size, Body body) {
  dispatch_dtype(dtype, [&](auto type) {
    if (hidden_size <= 8) return body(type, std::integral_constant<int, 8>{});
    if (hidden_size <= 32) return body(type, std::integral_constant<int, 32>{});
    return body(type, std::integral_constant<int, AlignmentParams::kMaxHiddenSize>{});
  });
}

}  // namespace rgfast::cuda
