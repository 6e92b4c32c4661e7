#include "search/searcher.h"

namespace rgfast {
namespace {

std::span<const Word> get_words(const Request& request, const SetIndex& set_index) {
  return set_index.kind() == kTwoTurnSets ? *request.two_turn_words : request.words;
}

// Exhaustive search over the few pairs of a selective filter.
void score_members(const SearchContext& context, std::span<const SetMember> members) {
  for (const auto [set_offset, id] : members) {
    const auto ranks = context.set_index.get_set(set_offset).ranks;
    const uint32_t overlap = context.query.count_overlap(ranks);
    const Hit hit{context.query.compute_score(overlap, ranks.size()),
                  context.segment.first_id() + id};
    if (overlap != 0 && context.top_k.accepts(hit)) context.top_k.push(hit);
  }
}

}  // namespace

Searcher::Searcher(Scan scan, PlaneCounter counter) : scan_(scan) {
  for (RequestState& state : states_) state.plane_scan = PlaneScan(counter);
}

// The leak filter reads a pair's text, and few hits leak. The first pass therefore applies it only
// to exact matches and the final hits, and a search is repeated if one of those leaks.
void Searcher::search(const Snapshot& snapshot, std::span<const Request> requests,
                      const Options& options) {
  scan_segments(snapshot, requests, states_.data(), options, 1);
  if (std::ranges::none_of(requests, &Request::leaks)) return;
  const auto for_each_filtered_hit = [&](auto visit) {
    for (size_t i = 0; i < requests.size(); ++i) {
      if (!requests[i].leaks) continue;
      for (const Hit& hit : hits(i)) {
        const auto [segment, local_id] = snapshot.locate_pair(hit.id);
        if (hit.score < 1) visit(i, segment, local_id);
      }
    }
  };
  std::array<bool, kGroupSize> leaked{};
  for_each_filtered_hit(
      [](size_t, const Segment& segment, uint32_t id) { segment.prefetch_record_offset(id); });
  for_each_filtered_hit(
      [](size_t, const Segment& segment, uint32_t id) { segment.prefetch_record(id); });
  for_each_filtered_hit([&](size_t i, const Segment& segment, uint32_t id) {
    leaked[i] = leaked[i] || requests[i].leaks->leaks(Record::parse(segment.get_record(id)), false);
  });
  for (size_t i = 0; i < requests.size(); ++i) {
    if (leaked[i]) scan_segments(snapshot, requests.subspan(i, 1), &states_[i], options, 0);
  }
}

void Searcher::scan_segments(const Snapshot& snapshot, std::span<const Request> requests,
                             RequestState* states, const Options& options,
                             double leak_check_min_score) {
  for (size_t i = 0; i < requests.size(); ++i) states[i].top_k.reset(options.k, options.band);
  for (size_t index = 0; index < snapshot.segments().size(); ++index) {
    const Segment& segment = *snapshot.segments()[index];
    bool has_two_turn_request = false;
    for (size_t i = 0; i < requests.size(); ++i) {
      const bool has_history = requests[i].two_turn_words.has_value();
      states[i].set_index = segment.get_set_index(has_history ? kFirstTurnSets : kUtteranceSets);
      has_two_turn_request |= has_history;
    }
    scan_set_indexes(snapshot, index, requests, states, options, leak_check_min_score);
    if (!has_two_turn_request) continue;

    for (size_t i = 0; i < requests.size(); ++i) {
      states[i].set_index =
          requests[i].two_turn_words ? segment.get_set_index(kTwoTurnSets) : nullptr;
    }
    // A duplicate of the query pair can have any two-turn score, so every hit is checked.
    scan_set_indexes(snapshot, index, requests, states, options, 0);
  }
  for (size_t i = 0; i < requests.size(); ++i) states[i].top_k.sort();
}

// Scans each request's `set_index` into its `top_k`.
void Searcher::scan_set_indexes(const Snapshot& snapshot, size_t segment_index,
                                std::span<const Request> requests, RequestState* states,
                                const Options& options, double leak_check_min_score) {
  const bool scores_members = options.filter && options.filter->is_selective();
  for (size_t i = 0; i < requests.size(); ++i) {
    if (const SetIndex* set_index = states[i].set_index) {
      for (const Word& word : get_words(requests[i], *set_index)) set_index->prefetch(word);
    }
  }
  for (size_t i = 0; i < requests.size(); ++i) {
    RequestState& state = states[i];
    if (state.set_index) prepare_query(requests[i], state);
    state.uses_planes =
        state.set_index && !scores_members && should_use_planes(*state.set_index, state.query);
  }

  const Segment& segment = *snapshot.segments()[segment_index];
  const auto make_context = [&](size_t i) {
    RequestState& state = states[i];
    return SearchContext{snapshot,
                         segment,
                         *state.set_index,
                         state.query,
                         state.top_k,
                         options.filter,
                         requests[i].leaks,
                         leak_check_min_score,
                         state.utterance_word_count,
                         options.heartbeat};
  };
  for (const auto step : {&PlaneScan::load_posting_lists, &PlaneScan::plan, &PlaneScan::scan,
                          &PlaneScan::resolve_set_offsets, &PlaneScan::finish}) {
    for (size_t i = 0; i < requests.size(); ++i) {
      if (states[i].uses_planes) (states[i].plane_scan.*step)(make_context(i));
    }
  }
  for (size_t i = 0; i < requests.size(); ++i) {
    if (!states[i].set_index || states[i].uses_planes) continue;
    if (scores_members) {
      score_members(make_context(i),
                    options.filter->get_members(segment_index, states[i].set_index->kind()));
    } else {
      scan_count_.run(make_context(i));
    }
  }
}

void Searcher::prepare_query(const Request& request, RequestState& state) {
  const SetIndex& set_index = *state.set_index;
  if (!request.ranks.empty()) return state.query.assign(set_index, request.ranks);
  state.query.assign(set_index, get_words(request, set_index));
  if (request.leaks && set_index.kind() == kTwoTurnSets) {
    word_buffer_.assign(request.words.begin(), request.words.end());
    state.utterance_word_count = static_cast<uint32_t>(deduplicate_words(word_buffer_).size());
  }
}

bool Searcher::should_use_planes(const SetIndex& set_index, const Query& query) const {
  constexpr uint64_t kDocumentWords = 64;
  const size_t words = query.ranks().size();
  if (scan_ == Scan::kScanCount || words > kMaxCountedPlanes) return false;
  return words <= kDocumentWords ||
         set_index.postings.size() <= kDocumentWords * set_index.set_count();
}

}  // namespace rgfast
