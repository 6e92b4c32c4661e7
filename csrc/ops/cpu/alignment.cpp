// Equation 2 on the CPU. Sources are distributed over threads and their outputs are summed in a
// fixed order, so results do not depend on the thread count.
#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdlib>
#include <memory>
#include <string>
#include <vector>

#include "cpu/attention.h"
#include "operators.h"

namespace rgfast::cpu {
namespace {

// Selects the widest instruction set that the CPU supports. RGFAST_CPU_VECTORS selects a narrower
// one, so that one machine can test all of them.
const AttentionKernels& get_attention_kernels() {
  static const AttentionKernels& selected = []() -> const AttentionKernels& {
    std::vector<const AttentionKernels*> supported{&kAttention_baseline};
#ifdef RGFAST_X86
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
      supported.push_back(&kAttention_avx2);
      if (__builtin_cpu_supports("avx512f")) supported.push_back(&kAttention_avx512);
    }
#endif
    const char* requested = std::getenv("RGFAST_CPU_VECTORS");
    for (const AttentionKernels* candidate : supported) {
      if (requested && std::string(requested) == candidate->instruction_set) return *candidate;
    }
    return *supported.back();
  }();
  return selected;
}

// Calls task(b N + n, workspace) for every source. OpenMP reuses torch's thread pool, whose threads
// spin after each operator and would compete with a second pool. DataLoader workers have a thread
// count of 1, so no parallel region starts in a forked process.
template <class Task>
void for_each_source(const LaunchContext& context, const AlignmentParams& a, Task task) {
  constexpr double kMinOperationsPerThread = 2e5;  // about ten times the cost of waking a thread
  const int64_t task_count = a.batch_size * a.source_count;
  const double operation_count = double(a.row_count()) * a.key_count * (a.hidden_size + 8);
  const int thread_count = std::clamp<double>(operation_count / kMinOperationsPerThread, 1,
                                              std::min<int64_t>(context.thread_count, task_count));
  const int64_t chunk_size = std::max<int64_t>(1, task_count / (8 * thread_count));

  struct alignas(64) CacheLine {
    float values[16];
  };
  const int64_t line_count =
      ceil_div(get_thread_workspace_size(a.query_count, a.key_count, a.hidden_size), 16);
  const std::unique_ptr<CacheLine[]> workspaces(new CacheLine[thread_count * line_count]);
  std::atomic<int64_t> next_index = 0, started_count = 0;
#pragma omp parallel if (thread_count > 1) num_threads(context.thread_count)
  if (const int64_t thread_index = started_count++; thread_index < thread_count) {
    for (int64_t first; (first = next_index.fetch_add(chunk_size)) < task_count;) {
      for (int64_t i = first; i < std::min(first + chunk_size, task_count); ++i) {
        task(i, reinterpret_cast<float*>(&workspaces[thread_index * line_count]));
      }
    }
  }
}

const float* as_floats(const void* tensor) { return static_cast<const float*>(tensor); }
float* as_floats(void* tensor) { return static_cast<float*>(tensor); }

SourceParams get_source_params(const AlignmentParams& a, int64_t source) {
  const int64_t query_row = source / a.source_count * a.query_count, key_row = source * a.key_count;
  return {.query_count = a.query_count,
          .key_count = a.key_count,
          .hidden_size = a.hidden_size,
          .q = as_floats(a.q) + query_row * a.hidden_size,
          .k = as_floats(a.k) + key_row * a.hidden_size,
          .v = as_floats(a.v) + key_row * a.hidden_size,
          .key_mask = a.source_mask + key_row,
          .query_mask = a.query_mask ? a.query_mask + query_row : nullptr,
          .output = a.source_outputs + source * a.query_count * a.hidden_size,
          .logsumexp = a.logsumexp + source * a.query_count};
}

// out [B, size] = the sum over N of partials [B, N, size].
void sum_sources(const AlignmentParams& a, const float* partials, int64_t size, float* out) {
  for (int64_t b = 0; b < a.batch_size; ++b, out += size) {
    std::fill_n(out, size, 0.f);
    for (int64_t n = 0; n < a.source_count; ++n, partials += size) {
      for (int64_t i = 0; i < size; ++i) out[i] += partials[i];
    }
  }
}

void masked_softmax(float* scores, const uint8_t* mask, int size) {
  float row_max = -INFINITY, row_sum = 0.f;
  for (int i = 0; i < size; ++i) row_max = mask[i] ? std::max(row_max, scores[i]) : row_max;
  for (int i = 0; i < size; ++i)
    row_sum += scores[i] = mask[i] ? std::exp(scores[i] - row_max) : 0.f;
  for (int i = 0; i < size; ++i) scores[i] = mask[i] ? scores[i] / row_sum : 0.f;
}

// Backpropagates dM through the softmax and w_s to dY [B, L, H], and writes the gradient of w_s.
void keyword_softmax_backward(const AlignmentParams& a, const AlignmentGradients& grad, float* dy) {
  double dw[AlignmentParams::kMaxHiddenSize] = {};
  for (int64_t b = 0; b < a.batch_size; ++b) {
    const float *m = a.weights + b * a.query_count, *dm = as_floats(grad.out) + b * a.query_count;
    float mean = 0.f;
    for (int l = 0; l < a.query_count; ++l) mean += m[l] == 0.f ? 0.f : m[l] * dm[l];
    for (int l = 0; l < a.query_count; ++l, dy += a.hidden_size) {
      const float d_score = m[l] == 0.f ? 0.f : m[l] * (dm[l] - mean);
      for (int h = 0; h < a.hidden_size; ++h) dy[h] = d_score * as_floats(a.w_s)[h];
      for (int64_t n = 0; n < a.source_count && d_score != 0.f; ++n) {
        const float* output =
            a.source_outputs + ((b * a.source_count + n) * a.query_count + l) * a.hidden_size;
        for (int h = 0; h < a.hidden_size; ++h) dw[h] += d_score * output[h];
      }
    }
  }
  std::copy_n(dw, a.hidden_size, as_floats(grad.w_s));
}

}  // namespace

const char* get_instruction_set() { return get_attention_kernels().instruction_set; }

// The per-source dQ [B, N, L, H], then dY [B, L, H] for keyword_weights.
int64_t get_alignment_workspace_size(const AlignmentParams& a) {
  return (a.row_count() + (a.w_s ? a.batch_size * a.query_count : 0)) * a.hidden_size;
}

void alignment_forward(const LaunchContext& context, const AlignmentParams& a, void* out) {
  for_each_source(context, a, [&](int64_t index, float* workspace) {
    const SourceParams source = get_source_params(a, index);
    get_attention_kernels().forward(source, workspace);
    for (int64_t l = 0; a.w_s && l < a.query_count; ++l) {
      float score = 0.f;
      for (int h = 0; h < a.hidden_size; ++h)
        score += source.output[l * a.hidden_size + h] * as_floats(a.w_s)[h];
      a.source_scores[index * a.query_count + l] = score;
    }
  });
  if (!a.w_s)
    return sum_sources(a, a.source_outputs, int64_t{a.query_count} * a.hidden_size, as_floats(out));
  sum_sources(a, a.source_scores, a.query_count, a.weights);
  for (int64_t b = 0; b < a.batch_size; ++b) {
    masked_softmax(a.weights + b * a.query_count, a.query_mask + b * a.query_count, a.query_count);
  }
  std::copy_n(a.weights, a.batch_size * a.query_count, as_floats(out));
}

void alignment_backward(const LaunchContext& context, const AlignmentParams& a,
                        const AlignmentGradients& grad) {
  const int64_t query_size = int64_t{a.query_count} * a.hidden_size,
                key_size = int64_t{a.key_count} * a.hidden_size;
  float* keyword_dy = grad.workspace + a.row_count() * a.hidden_size;
  if (a.w_s) keyword_softmax_backward(a, grad, keyword_dy);
  const float* dy = a.w_s ? keyword_dy : as_floats(grad.out);
  for_each_source(context, a, [&](int64_t index, float* workspace) {
    get_attention_kernels().backward(get_source_params(a, index),
                                     {.y = dy + index / a.source_count * query_size,
                                      .q = grad.workspace + index * query_size,
                                      .k = as_floats(grad.k) + index * key_size,
                                      .v = as_floats(grad.v) + index * key_size},
                                     workspace);
  });
  sum_sources(a, grad.workspace, query_size, as_floats(grad.q));
}

}  // namespace rgfast::cpu
