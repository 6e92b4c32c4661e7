// Sorts the word ranks of a sentence.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <span>

namespace rgfast {

// Sorts distinct values below 2^31. A short list uses rank sort (each value's index is the count of
// smaller values), which is branch-free and several times faster than std::sort.
inline void sort_distinct(std::span<uint32_t> values) {
  using Int32x4 = int32_t __attribute__((vector_size(16)));
  constexpr size_t kMaxRankSortSize = 64;
  if (values.size() > kMaxRankSortSize) return std::sort(values.begin(), values.end());
  constexpr size_t kStep = 16;
  int32_t original[kMaxRankSortSize + kStep], sorted_indices[kMaxRankSortSize];
  std::fill_n(original + values.size(), kStep, 0);
  std::ranges::copy(values, original);
  for (size_t offset = 0; offset < values.size(); offset += kStep) {
    Int32x4 current[4], smaller_counts[4] = {};
    std::memcpy(current, original + offset, sizeof current);
    for (const int32_t other : values) {
      for (int i = 0; i < 4; ++i) smaller_counts[i] -= other < current[i];
    }
    std::memcpy(sorted_indices + offset, smaller_counts, sizeof smaller_counts);
  }
  for (size_t i = 0; i < values.size(); ++i) values[sorted_indices[i]] = original[i];
}

}  // namespace rgfast
