// The pairs of a snapshot whose metadata meets some conditions.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "parallel.h"
#include "snapshot.h"

namespace rgfast {

class IdFilter {
 public:
  // Holds if the metadata has any of these top-level members, each as compact `"key":value`.
  using Condition = std::vector<std::string>;

  // Scans the snapshot for the pairs that meet every condition. Valid only with that snapshot.
  IdFilter(const Snapshot& snapshot, std::span<const Condition> conditions, Heartbeat heartbeat);

  bool contains(uint32_t id) const { return id < is_match_.size() && is_match_[id]; }

  // A selective filter keeps the top k from filling, so a scan would prune nothing. Such a filter
  // lists the sets of its pairs, and a search scores those directly.
  bool is_selective() const { return !members_.empty(); }

  // Requires is_selective().
  std::span<const SetMember> get_members(size_t segment_index, SetIndexKind kind) const {
    return members_.at(segment_index)[kind];
  }

 private:
  void collect_members(const Snapshot& snapshot, Heartbeat& heartbeat);

  std::vector<bool> is_match_;                                               // by id
  std::vector<std::array<std::vector<SetMember>, kSetIndexCount>> members_;  // by segment and kind
};

}  // namespace rgfast
