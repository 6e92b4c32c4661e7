// The search for sentences: prefix, length and position filters, then a count over bit planes.
//
// A set is found in the list of the rarest word that it shares with the query. Its other shared
// words are then among the query's more frequent words, so counting those words' planes bounds the
// overlap. Only postings whose bound reaches the threshold have their set read.
//
// Throughout, `word` is an index into the query's ranks, and therefore also the number of more
// frequent query words.
#pragma once

#include <array>
#include <utility>
#include <vector>

#include "search/plane_counter.h"
#include "search/search_context.h"

namespace rgfast {

class PlaneScan {
 public:
  explicit PlaneScan(PlaneCounter counter = nullptr) : counter_(counter) {}

  // The pipeline stages of a search, in order. Each prefetches the memory that the next reads. The
  // query has at most kMaxCountedPlanes ranks.
  void load_posting_lists(const SearchContext& context);
  void plan(const SearchContext& context);
  void scan(const SearchContext& context);
  void resolve_set_offsets(const SearchContext& context);
  void finish(const SearchContext& context);

 private:
  // The part of a posting list that lies in one stripe.
  struct StripeRange {
    const BitPlane* planes;
    uint32_t begin, end;
    uint32_t min_set_size;
    uint32_t word;
  };

  struct Candidate {
    uint32_t offset;  // of the posting, and then of its set
    uint32_t word;
  };

  [[gnu::always_inline]] inline void plan_posting_list(const SearchContext& context, uint32_t word,
                                                       uint32_t size);
  [[gnu::always_inline]] inline void prefetch(const StripeRange& range);
  [[gnu::always_inline]] inline void scan_range(const SearchContext& context, StripeRange range);
  uint32_t queue_candidates(const SearchContext& context, const StripeRange& range,
                            const BitPlane& hits, uint32_t words, uint32_t end);
  void verify_sets(const SearchContext& context);

  std::span<const Candidate> take_candidates() {
    return {candidates_.data(), std::exchange(candidate_count_, 0)};
  }

  PlaneCounter counter_;
  // Padded at the front, so that prefetching can iterate backwards in whole steps.
  static constexpr int kPrefetchStep = 8;
  std::array<uint16_t, kPrefetchStep + kMaxCountedPlanes> padded_offsets_{};
  uint16_t* plane_offsets() { return &padded_offsets_[kPrefetchStep]; }

  // By word:
  std::array<Runs, kMaxCountedPlanes> runs_{};
  std::array<uint32_t, kMaxCountedPlanes> pruned_from_offset_{};  // an offset of a set

  uint32_t unplanned_word_count_ = 0;
  std::vector<StripeRange> ranges_;
  std::array<Candidate, 32> candidates_{};
  size_t candidate_count_ = 0;
};

}  // namespace rgfast
