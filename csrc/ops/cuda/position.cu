// Equation 3: buffer layouts and kernel launches.
#include <algorithm>

#include "position_parameters.cuh"
#include "position_rows.cuh"

namespace rgfast::cuda {
namespace {

// Below this row count, one warp per 16 rows leaves most of a large GPU idle.
constexpr int64_t kMinRowsWithoutColumnSplit = 6144;

// Target grid size of split_k_gemm: two blocks per multiprocessor of an H100. It is not queried
// from the device, so the summation order is the same on every GPU.
constexpr int kSplitKBlockCount = 264;

// Typed views of PositionParams::saved.
template <class T>
struct SavedTensors {
  T* probabilities;
  PackedMatrix<T> weight, table;                        // outputs are positions
  PackedMatrix<T> weight_transposed, table_transposed;  // inputs are positions

  explicit SavedTensors(const PositionParams& p) : probabilities(static_cast<T*>(p.saved)) {
    const PositionSavedLayout<int64_t> layout(p.row_count, p.input_size, p.position_count,
                                              p.output_size);
    const int position_spans = pad_dimension(p.position_count) / kSpanColumns<T>;
    const int in_spans = pad_dimension(p.input_size) / kSpanColumns<T>,
              out_spans = pad_dimension(p.output_size) / kSpanColumns<T>;
    weight = {probabilities + layout.weight, position_spans, in_spans};
    table = {probabilities + layout.table, position_spans, out_spans};
    weight_transposed = {probabilities + layout.weight_transposed, in_spans, position_spans};
    table_transposed = {probabilities + layout.table_transposed, out_spans, position_spans};
  }
};

// Each thread packs one vector of a matrix and one of its transpose.
template <class T>
__global__ void __launch_bounds__(kThreadsPerBlock)
    pack_matrices_kernel(PositionParams p, SavedTensors<T> saved) {
  int index = blockIdx.x * kThreadsPerBlock + threadIdx.x;
  const int weight_vector_count = saved.weight.size() / kVectorSize<T>;
  const bool is_table = index >= weight_vector_count;
  if (is_table) index -= weight_vector_count;
  const T* __restrict__ matrix = static_cast<const T*>(is_table ? p.table : p.weight);
  const int column_count = is_table ? p.output_size : p.input_size;
  const auto get_value = [&](int position, int column) {
    return position < p.position_count && column < column_count
               ? matrix[position * column_count + column]
               : T(0.f);
  };
  const auto fill = [&](const PackedMatrix<T>& packed, const PackedMatrix<T>& transposed) {
    packed.fill(index, get_value);
    transposed.fill(index, [&](int column, int position) { return get_value(position, column); });
  };
  is_table ? fill(saved.table, saved.table_transposed)
           : fill(saved.weight, saved.weight_transposed);
}

template <class T>
void launch_rows_kernel(const LaunchContext& context, RowParams<T> params) {
  params.split_columns = params.row_count < kMinRowsWithoutColumnSplit;
  launch_kernel(context, ceil_div(params.row_count, params.split_columns ? kWarpRows : kBlockRows),
                kThreadsPerBlock,
                params.position_count <= 64
                    ? position_rows_kernel<T, 64>
                    : position_rows_kernel<T, PositionParams::kMaxPositionCount>,
                params);
}

// The workspace holds the split-K partial sums and then the gradient of the logits, in floats.
struct WorkspaceLayout {
  int split_k_count;
  int64_t d_logits, size;

  explicit WorkspaceLayout(const PositionParams& p) {
    const int columns =
        SplitKParams<float>{.input_size = p.input_size, .output_size = p.output_size}
            .partial_column_count();
    const int blocks_per_split =
        columns / 64 * (pad_dimension(p.position_count) / kPositionsPerBlock);
    split_k_count = std::clamp<int64_t>(kSplitKBlockCount / blocks_per_split, 1,
                                        ceil_div(p.row_count, kBlockRows));
    d_logits = int64_t{split_k_count} * pad_dimension(p.position_count) * columns;
    size = d_logits + p.row_count * pad_dimension(p.position_count);
  }
};

}  // namespace

int64_t get_position_workspace_size(const PositionParams& p) { return WorkspaceLayout(p).size; }

void position_forward(const LaunchContext& context, const PositionParams& p, void* out) {
  dispatch_dtype(context.dtype, [&](auto type) {
    using T = decltype(type);
    const SavedTensors<T> saved(p);
    const int64_t vector_count = (saved.weight.size() + saved.table.size()) / kVectorSize<T>;
    launch_kernel(context, vector_count / kThreadsPerBlock, kThreadsPerBlock,
                  pack_matrices_kernel<T>, p, saved);
    launch_rows_kernel<T>(context, {.input = static_cast<const T*>(p.g),
                                    .output = static_cast<T*>(out),
                                    .row_count = p.row_count,
                                    .input_size = p.input_size,
                                    .output_size = p.output_size,
                                    .position_count = p.position_count,
                                    .first_matrix = saved.weight,
                                    .second_matrix = saved.table_transposed,
                                    .bias = static_cast<const T*>(p.bias),
                                    .probabilities = saved.probabilities});
  });
}

void position_backward(const LaunchContext& context, const PositionParams& p,
                       const PositionGradients& grad) {
  dispatch_dtype(context.dtype, [&](auto type) {
    using T = decltype(type);
    const SavedTensors<T> saved(p);
    const WorkspaceLayout layout(p);
    const T* d_out = static_cast<const T*>(grad.out);
    T* d_logits = reinterpret_cast<T*>(grad.workspace + layout.d_logits);
    launch_rows_kernel<T>(context, {.input = d_out,
                                    .output = static_cast<T*>(grad.g),
                                    .row_count = p.row_count,
                                    .input_size = p.output_size,
                                    .output_size = p.input_size,
                                    .position_count = p.position_count,
                                    .first_matrix = saved.table,
                                    .second_matrix = saved.weight_transposed,
                                    .probabilities = saved.probabilities,
                                    .d_logits = d_logits});
    const SplitKParams<T> params{.g = static_cast<const T*>(p.g),
                                 .d_out = d_out,
                                 .d_logits = d_logits,
                                 .probabilities = saved.probabilities,
                                 .row_count = p.row_count,
                                 .input_size = p.input_size,
                                 .output_size = p.output_size,
                                 .position_count = p.position_count,
                                 .padded_position_count = pad_dimension(p.position_count),
                                 .split_k_count = layout.split_k_count,
                                 .partial_sums = grad.workspace,
                                 .d_weight = static_cast<T*>(grad.weight),
                                 .d_bias = static_cast<T*>(grad.bias),
                                 .d_table = static_cast<T*>(grad.table)};
    launch_kernel(context,
                  params.split_k_count * (params.padded_position_count / kPositionsPerBlock) *
                      params.strip_count(),
                  kThreadsPerBlock, split_k_gemm<T>, params);
    launch_kernel(context,
                  ceil_div(p.position_count * (p.input_size + p.output_size + 1), kThreadsPerBlock),
                  kThreadsPerBlock, split_k_reduce<T>, params);
  });
}

}  // namespace rgfast::cuda
