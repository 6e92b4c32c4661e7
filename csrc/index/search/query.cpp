#include "search/query.h"

#include <algorithm>
#include <stdexcept>

#include "sort_distinct.h"

namespace rgfast {

void Query::clear(const SetIndex& set_index) {
  for (const uint32_t rank : ranks_) rank_bitset_[rank / 64] = 0;
  ranks_.clear();
  const size_t required_size = set_index.word_count() / 64 + 1;
  if (rank_bitset_.size() < required_size) rank_bitset_.resize(std::bit_ceil(required_size));
}

inline void Query::add(const SetIndex& set_index, uint32_t rank) {
  if (contains(rank)) return;
  set_index.lists.prefetch(rank);
  ranks_.push_back(rank);
  rank_bitset_[rank / 64] |= uint64_t{1} << rank % 64;
}

void Query::assign(const SetIndex& set_index, std::span<const uint32_t> ranks) {
  clear(set_index);
  for (const uint32_t rank : ranks) {
    if (rank >= set_index.word_count() || (!ranks_.empty() && rank <= ranks_.back())) {
      set_index.file().throw_damaged("a set is out of order");
    }
    add(set_index, rank);
  }
  size_ = static_cast<uint32_t>(ranks.size());
}

void Query::assign(const SetIndex& set_index, std::span<const Word> words) {
  clear(set_index);
  unknown_words_.clear();
  for (const Word& word : words) {
    const uint32_t rank = set_index.find_rank(word);
    rank == SetIndex::kNoRank ? unknown_words_.push_back(word) : add(set_index, rank);
  }
  if (unknown_words_.size() > 1) unknown_words_.resize(deduplicate_words(unknown_words_).size());
  if (ranks_.size() + unknown_words_.size() > kMaxSetSize) {
    throw std::length_error("a query has more than 65,535 distinct words: shorten it");
  }
  size_ = static_cast<uint32_t>(ranks_.size() + unknown_words_.size());
  sort_distinct(ranks_);
}

uint32_t Query::count_overlap_by_search(std::span<const uint32_t> set_ranks) const {
  return std::ranges::count_if(
      ranks_, [set_ranks](uint32_t rank) { return std::ranges::binary_search(set_ranks, rank); });
}

}  // namespace rgfast
