// A query's words, resolved to the ranks of one set index.
#pragma once

#include <span>
#include <vector>

#include "storage/set_index.h"

namespace rgfast {

class Query {
 public:
  void assign(const SetIndex& set_index, std::span<const Word> words);

  // For a set of `set_index` itself.
  void assign(const SetIndex& set_index, std::span<const uint32_t> ranks);

  // The number of distinct words, including those absent from the set index.
  uint32_t size() const { return size_; }

  // Ranks of the words present in the set index, most frequent first.
  std::span<const uint32_t> ranks() const { return ranks_; }

  // The size of the intersection with the sorted `set_ranks`.
  uint32_t count_overlap(std::span<const uint32_t> set_ranks) const {
    if (set_ranks.size() > 16 * ranks_.size()) [[unlikely]]
      return count_overlap_by_search(set_ranks);
    uint32_t overlap_count = 0;
    for (const uint32_t rank : set_ranks) overlap_count += contains(rank);
    return overlap_count;
  }

  // The mask keeps a rank from a damaged file inside the table.
  bool contains(uint32_t rank) const {
    return rank_bitset_[rank / 64 & (rank_bitset_.size() - 1)] >> rank % 64 & 1;
  }

  double compute_score(uint32_t overlap, uint32_t set_size) const {
    return static_cast<double>(overlap) / (size_ + set_size - overlap);
  }

 private:
  void clear(const SetIndex& set_index);
  void add(const SetIndex& set_index, uint32_t rank);
  uint32_t count_overlap_by_search(std::span<const uint32_t> set_ranks) const;

  uint32_t size_ = 0;
  std::vector<uint32_t> ranks_;
  std::vector<Word> unknown_words_;
  std::vector<uint64_t> rank_bitset_;  // a bit for each rank; a power of two long
};

}  // namespace rgfast
