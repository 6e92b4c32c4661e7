#include "search/leak_filter.h"

namespace rgfast {

uint64_t LeakFilter::create_job_id() {
  static constinit std::atomic<uint64_t> last_job_id = 0;
  return ++last_job_id;
}

void LeakFilter::set_query_pair(const Record& pair, uint64_t job_id) {
  if (job_id != job_id_) *this = {};
  job_id_ = job_id;
  query_pair_ = pair;
  response_fingerprint_.reset();
}

bool LeakFilter::has_response_words(std::string_view text) {
  if (text == query_pair_.response) return true;
  if (!response_fingerprint_)
    response_fingerprint_ = splitter_.compute_fingerprint(query_pair_.response);
  return splitter_.compute_fingerprint(text) == *response_fingerprint_;
}

bool LeakFilter::leaks_by(LeakReason reason, const Record& stored) {
  if (reason == kDuplicate) return has_response_words(stored.response);
  const bool both_have_ids = !query_pair_.dialogue.empty() && !stored.dialogue.empty();
  if (reason == kNextTurn) return !both_have_ids && has_response_words(stored.utterance);
  return both_have_ids && Record::get_dialogue_key(query_pair_.dialogue) ==
                              Record::get_dialogue_key(stored.dialogue);
}

LeakFilter::LeakReason LeakFilter::find_leak(const Record& stored, bool same_words) {
  if (same_words && leaks_by(kDuplicate, stored)) return kDuplicate;
  if (leaks_by(kSameDialogue, stored)) return kSameDialogue;
  return leaks_by(kNextTurn, stored) ? kNextTurn : kNone;
}

std::optional<uint32_t> LeakFilter::find_first_non_leaking(const SetLocation& location, uint32_t id,
                                                           bool same_words) {
  for (LeakReason reason;
       (reason = find_leak(Record::parse(location.segment.get_record(id)), same_words)) != kNone;) {
    id = skip_leaks(location, id, reason);
    if (id == 0) return std::nullopt;
  }
  return id;
}

// Skips the ids that leak for the same reason as `id`. The result depends only on stored pairs, so
// long skips are cached: n duplicates would otherwise cost O(n^2).
uint32_t LeakFilter::skip_leaks(const SetLocation& location, uint32_t id, LeakReason reason) {
  constexpr size_t kMinCachedSkipLength = 16;
  const auto& [segment, set_index, set] = location;
  auto& skips = skip_cache_[set_index.kind()][reason][!query_pair_.dialogue.empty()];
  if (const auto cached = skips.find(segment.first_id() + id); cached != skips.end()) {
    return cached->second;
  }
  uint32_t next = id;
  size_t skipped_count = 0;
  do {
    next = set_index.get_next_in_set(set, next);
    ++skipped_count;
  } while (next != 0 && leaks_by(reason, Record::parse(segment.get_record(next))));
  if (skipped_count >= kMinCachedSkipLength) skips[segment.first_id() + id] = next;
  return next;
}

}  // namespace rgfast
