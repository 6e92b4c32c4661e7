// Prevents label leakage: a training pair must not retrieve its own response.
#pragma once

#include <optional>
#include <unordered_map>

#include "storage/segment.h"

namespace rgfast {

// A stored pair leaks to the query pair if it
//   - is in the same dialogue,
//   - has the same words in its utterance and in its response, as the pair itself does, or
//   - has the query pair's response as its utterance, and either lacks a dialogue id.
class LeakFilter {
 public:
  // The skip cache is valid within one job, which searches one snapshot.
  static uint64_t create_job_id();
  void set_query_pair(const Record& pair, uint64_t job_id);

  bool leaks(const Record& stored, bool same_words) {
    return find_leak(stored, same_words) != kNone;
  }

  struct SetLocation {
    const Segment& segment;
    const SetIndex& set_index;
    const StoredSet& set;
  };

  // The first id of the set, from `id` on, that does not leak. `same_words` says that its
  // utterances have the same words as the query pair's.
  std::optional<uint32_t> find_first_non_leaking(const SetLocation& location, uint32_t id,
                                                 bool same_words);

 private:
  enum LeakReason { kSameDialogue, kDuplicate, kNextTurn, kNone };

  LeakReason find_leak(const Record& stored, bool same_words);
  bool leaks_by(LeakReason reason, const Record& stored);
  bool has_response_words(std::string_view text);
  uint32_t skip_leaks(const SetLocation& location, uint32_t id, LeakReason reason);

  uint64_t job_id_ = 0;
  Record query_pair_;
  std::optional<uint64_t> response_fingerprint_;
  WordSplitter splitter_;
  // Indexed by set index, reason, and whether the query pair has a dialogue id. Maps the first
  // skipped id to the next id.
  std::unordered_map<uint32_t, uint32_t> skip_cache_[kSetIndexCount][kNone][2];
};

}  // namespace rgfast
