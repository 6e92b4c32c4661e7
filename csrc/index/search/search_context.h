// The inputs and the result collector of one query's scan of one set index.
#pragma once

#include "search/id_filter.h"
#include "search/leak_filter.h"
#include "search/query.h"
#include "search/top_k.h"
#include "snapshot.h"
#include "text/two_turn_words.h"

namespace rgfast {

struct SearchContext {
  const Snapshot& snapshot;
  const Segment& segment;
  const SetIndex& set_index;
  const Query& query;
  TopK& top_k;
  const IdFilter* filter;         // may be null
  LeakFilter* leaks;              // may be null
  double leak_check_min_score;    // `leaks` is applied only to hits with at least this score
  uint32_t utterance_word_count;  // the query's; set only for `leaks` with kTwoTurnSets
  Heartbeat& heartbeat;

  uint32_t get_required_overlap(uint32_t set_size) const {
    return top_k.get_required_overlap(query.size(), set_size);
  }

  // Whether the utterances of `set` have the same words as the query's utterance.
  bool has_query_utterance(const StoredSet& set, double score) const {
    if (score == 1 || set_index.kind() != kTwoTurnSets) return score == 1;
    uint32_t word_count = 0;
    for (const uint32_t rank : set.ranks) {
      if (is_previous_turn_word(set_index.get_word(rank))) continue;
      if (!query.contains(rank)) return false;
      ++word_count;
    }
    return word_count == utterance_word_count;
  }

  // Pushes the accepted ids of `set` to `top_k`. Call at most once per set and search.
  void collect_hits(const StoredSet& set, double score) const {
    uint32_t id = set.lowest_id();
    const auto hit = [&] { return Hit{score, segment.first_id() + id}; };
    while (top_k.accepts(hit())) {
      if (leaks && score >= leak_check_min_score) {
        const std::optional<uint32_t> non_leaking_id = leaks->find_first_non_leaking(
            {segment, set_index, set}, id, has_query_utterance(set, score));
        if (!non_leaking_id) return;
        id = *non_leaking_id;
        if (!top_k.accepts(hit())) return;
      }
      if (!snapshot.is_removed(hit().id) && (!filter || filter->contains(hit().id))) {
        top_k.push(hit());
      }
      id = set_index.get_next_in_set(set, id);
      if (id == 0) return;
    }
  }
};

}  // namespace rgfast
