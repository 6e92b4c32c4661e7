// A bounded heap of the best hits, and the filter bounds that its threshold implies.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "text/words.h"

namespace rgfast {

// Both ends are included. A score is the correctly rounded quotient of two integers below 2^18,
// so comparing doubles is exact: equal fractions give one double, and 9/10 is the double 0.9.
struct Band {
  double low, high;
};

struct Hit {
  double score;
  uint32_t id;

  // Better hits sort first.
  bool operator<(const Hit& other) const {
    return score > other.score || (score == other.score && id < other.id);
  }
};

class TopK {
 public:
  void reset(size_t k, Band band) {
    k_ = k;
    high_ = band.high;
    heap_.clear();
    set_threshold({band.low, UINT32_MAX});
  }

  bool beats_threshold(const Hit& hit) const { return hit < threshold_hit_; }
  bool accepts(const Hit& hit) const { return beats_threshold(hit) && hit.score <= high_; }

  // The minimum overlap with which sets of these sizes can reach the threshold.
  uint32_t get_required_overlap(uint32_t query_size, uint32_t set_size) const {
    return static_cast<uint32_t>(overlap_per_word_ * (query_size + set_size) / kFixedPointOne) + 1;
  }

  // The smallest set that might reach the threshold.
  uint32_t get_min_set_size(uint32_t query_size) const {
    return static_cast<uint32_t>(threshold_ * query_size / kFixedPointOne) + 1;
  }

  // The smallest set that cannot reach the threshold with `overlap` shared words.
  uint32_t get_set_size_limit(uint32_t query_size, uint32_t overlap) const {
    const auto size_sum = static_cast<int64_t>(overlap * words_per_overlap_ / kFixedPointOne);
    return static_cast<uint32_t>(
        std::clamp<int64_t>(size_sum - query_size + 1, 0, kMaxSetSize + 1));
  }

  // Requires accepts(hit).
  void push(const Hit& hit) {
    if (heap_.size() == k_) {
      std::pop_heap(heap_.begin(), heap_.end());
      heap_.pop_back();
    }
    heap_.push_back(hit);
    std::push_heap(heap_.begin(), heap_.end());
    if (heap_.size() == k_) set_threshold(heap_.front());
  }

  // Ends the search, and puts the best hit first.
  void sort() { std::sort_heap(heap_.begin(), heap_.end()); }
  const std::vector<Hit>& hits() const { return heap_; }

 private:
  // The filters use fixed point, each factor rounded the way that only admits more candidates.
  static constexpr uint64_t kFixedPointOne = 1 << 29;

  // Strictly below, so that truncating a product and adding one rounds it up.
  static uint64_t to_fixed_point_below(double value) {
    return static_cast<uint64_t>(std::max(0.0, value * kFixedPointOne - 1));
  }

  // o / (n + m - o) >= t exactly when o >= (n + m) t / (1 + t).
  void set_threshold(const Hit& threshold_hit) {
    constexpr double kMinScore = 0x1p-17;
    threshold_hit_ = threshold_hit;
    threshold_ = to_fixed_point_below(threshold_hit.score);
    overlap_per_word_ = to_fixed_point_below(threshold_hit.score / (1 + threshold_hit.score));
    words_per_overlap_ = static_cast<uint64_t>(
        (1 + 1 / std::max(threshold_hit.score, kMinScore)) * kFixedPointOne + 2);
  }

  size_t k_ = 0;
  double high_ = 0;
  Hit threshold_hit_{};
  uint64_t threshold_ = 0, overlap_per_word_ = 0, words_per_overlap_ = 0;
  std::vector<Hit> heap_;  // the worst hit is on top
};

}  // namespace rgfast
