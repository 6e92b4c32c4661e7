#include "search/plane_scan.h"

#include <algorithm>

namespace rgfast {
namespace {

// Planning several posting lists at once overlaps their cache misses. Planning too many wastes
// work, because the threshold rises as hits are found.
constexpr size_t kRangesPerRound = 12;

}  // namespace

void PlaneScan::load_posting_lists(const SearchContext& context) {
  const auto ranks = context.query.ranks();
  std::ranges::transform(ranks, plane_offsets(), get_plane_offset);
  std::fill_n(padded_offsets_.begin(), kPrefetchStep, plane_offsets()[0]);
  unplanned_word_count_ = static_cast<uint32_t>(ranks.size());
  candidate_count_ = 0;
  const uint32_t min_overlap = context.top_k.get_min_set_size(context.query.size());
  for (size_t word = min_overlap - 1; word < ranks.size(); ++word) {
    pruned_from_offset_[word] = UINT32_MAX;
    runs_[word] = context.set_index.get_runs(ranks[word]);
    __builtin_prefetch(runs_[word].begins.data());
    __builtin_prefetch(runs_[word].begins.data() +
                       std::min(ranks.size(), runs_[word].begins.size()));
  }
}

void PlaneScan::scan(const SearchContext& context) {
  for (size_t i = 0; i < ranges_.size(); ++i) {
    if (i + kRangesPerRound < ranges_.size()) prefetch(ranges_[i + kRangesPerRound]);
    scan_range(context, ranges_[i]);
  }
}

void PlaneScan::finish(const SearchContext& context) {
  verify_sets(context);
  while (unplanned_word_count_ >= context.top_k.get_min_set_size(context.query.size())) {
    context.heartbeat.poll();
    plan(context);
    scan(context);
    resolve_set_offsets(context);
    verify_sets(context);
  }
}

void PlaneScan::plan(const SearchContext& context) {
  ranges_.clear();
  // Prefix filter: a hit shares at least this many words, so the most frequent lists are never
  // read.
  const uint32_t min_overlap = context.top_k.get_min_set_size(context.query.size());
  while (unplanned_word_count_ >= min_overlap && ranges_.size() < kRangesPerRound) {
    plan_posting_list(context, --unplanned_word_count_, min_overlap);
  }
  for (size_t i = 0; i < std::min(ranges_.size(), kRangesPerRound); ++i) prefetch(ranges_[i]);
}

// `size` is that of the smallest set that might be a hit.
void PlaneScan::plan_posting_list(const SearchContext& context, uint32_t word, uint32_t size) {
  const SetIndex& set_index = context.set_index;
  const uint32_t rank = context.query.ranks()[word], query_size = context.query.size();
  const Runs& runs = runs_[word];

  // Length filter.
  const uint32_t end = runs.get_begin(context.top_k.get_set_size_limit(query_size, word + 1));
  for (uint32_t begin = runs.get_begin(size); begin < end;) {
    const Stripe& stripe = set_index.stripes[begin / kStripePostings];
    if (begin % kStripePostings == 0) {
      size = stripe.set_size;
      // Position filter: the rest of the run has even fewer remaining words.
      if (stripe.remaining_count + 1u < context.get_required_overlap(size)) {
        begin = std::max(begin + 1, runs.get_begin(++size));
        continue;
      }
    }
    const uint64_t first_plane = stripe.first_plane;
    const auto planes = set_index.planes.slice(first_plane, first_plane + count_planes_below(rank));
    const uint32_t stop = std::min(end - 1, begin | (kStripePostings - 1)) + 1;
    ranges_.emplace_back() = {planes.data(), begin, stop, size, word};
    begin = stop;
  }
}

// A redundant prefetch costs less than a mispredicted loop exit.
void PlaneScan::prefetch(const StripeRange& range) {
  for (int end = range.word; end > 0; end -= kPrefetchStep) {
    const uint16_t* offsets = plane_offsets() + end - kPrefetchStep;
    for (int i = 0; i < kPrefetchStep; ++i) __builtin_prefetch(get_plane(range.planes, offsets[i]));
  }
}

// Larger sets require a larger overlap. Each iteration counts with the requirement of the smallest
// remaining sets, and queues the hits among the sizes that share it. Most ranges return after one
// iteration with no hit.
void PlaneScan::scan_range(const SearchContext& context, StripeRange range) {
  const uint32_t query_size = context.query.size();
  const uint32_t base = range.begin / kStripePostings * kStripePostings;
  while (range.begin < range.end) {
    const uint32_t size = std::max(range.min_set_size, context.top_k.get_min_set_size(query_size));
    const uint32_t required_overlap = context.get_required_overlap(size);
    if (required_overlap > range.word + 1) return;
    BitPlane hits;
    const uint32_t words =
        counter_(range.planes, {plane_offsets(), range.word}, required_overlap - 1,
                 {range.begin - base, range.end - base}, hits);
    if (words == 0) return;

    const uint32_t next_size =
        std::max(size + 1, context.top_k.get_set_size_limit(query_size, required_overlap));
    const uint32_t end = std::clamp(runs_[range.word].get_begin(next_size), range.begin, range.end);
    range.begin = queue_candidates(context, range, hits, words, end);
    if (range.begin >= end) range.min_set_size = next_size;
    if (candidate_count_ == candidates_.size()) {
      resolve_set_offsets(context);
      verify_sets(context);
    }
  }
}

// Queues the hits before `end` until the queue is full. Returns the first unqueued hit, or
// range.end.
uint32_t PlaneScan::queue_candidates(const SearchContext& context, const StripeRange& range,
                                     const BitPlane& hits, uint32_t words, uint32_t end) {
  const uint32_t base = range.begin / kStripePostings * kStripePostings;
  for (; words; words &= words - 1) {
    const int word = std::countr_zero(words);
    for (uint64_t bits = hits.bits[word]; bits; bits &= bits - 1) {
      const uint32_t posting = base + 64 * word + std::countr_zero(bits);
      if (posting >= end || candidate_count_ == candidates_.size()) return posting;
      context.set_index.postings.prefetch(posting);
      candidates_[candidate_count_++] = {posting, range.word};
    }
  }
  return range.end;
}

void PlaneScan::resolve_set_offsets(const SearchContext& context) {
  const SetIndex& set_index = context.set_index;
  for (const auto [posting, word] : take_candidates()) {
    const uint32_t offset = set_index.postings[posting];
    if (offset >= pruned_from_offset_[word]) continue;
    set_index.sets.prefetch(offset);
    set_index.sets.prefetch(offset + kSetHeaderSize + context.query.size());
    candidates_[candidate_count_++] = {offset, word};
  }
}

void PlaneScan::verify_sets(const SearchContext& context) {
  const SetIndex& set_index = context.set_index;
  const Query& query = context.query;
  for (const auto [offset, word] : take_candidates()) {
    if (offset >= pruned_from_offset_[word]) continue;
    const StoredSet set = set_index.get_set(offset);
    const uint32_t id = set_index.first_id() + set.lowest_id(), size = set.ranks.size();
    // Later sets are larger or have higher ids, which prunes the many ties of a short query.
    if (!context.top_k.beats_threshold({query.compute_score(word + 1, size), id})) {
      pruned_from_offset_[word] = offset;
      continue;
    }
    const double score = query.compute_score(query.count_overlap(set.ranks), size);
    if (!context.top_k.accepts({score, id})) continue;
    // A set that shares a rarer word is collected from that word's posting list.
    const auto is_shared = [&](uint32_t rank) { return query.contains(rank); };
    const auto rarest = std::find_if(set.ranks.rbegin(), set.ranks.rend(), is_shared);
    if (rarest != set.ranks.rend() && *rarest == query.ranks()[word])
      context.collect_hits(set, score);
  }
}

}  // namespace rgfast
