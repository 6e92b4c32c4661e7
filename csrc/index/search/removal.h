// Finds the pairs and the history turns that a removal erases.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "parallel.h"
#include "snapshot.h"

namespace rgfast {

// A pair is removed if it meets any one of these.
struct RemovalCriteria {
  std::vector<int64_t> ids;
  std::optional<std::string> dialogue;    // without a type tag
  std::optional<std::string> containing;  // in the utterance, response, dialogue id or metadata
};

struct RemovalPlan {
  std::vector<int64_t> removed_ids;  // ascending
  std::vector<int64_t> edited_ids;   // pairs that stay and lose history turns; ascending
  std::vector<std::vector<bool>> is_erased_turn;  // by segment and turn id
};

// A turn is erased if it contains `criteria.containing`, or if it equals the utterance or the
// response of a removed pair with the same dialogue id. Pairs with no id count as one dialogue.
RemovalPlan plan_removal(const Snapshot& snapshot, const RemovalCriteria& criteria,
                         Heartbeat heartbeat);

}  // namespace rgfast
