#include "search/removal.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "text/folding.h"
#include "text/json_object.h"

namespace rgfast {
namespace {

using TextSet = std::unordered_set<std::string_view>;
using TextsByDialogue = std::unordered_map<std::string_view, TextSet>;

// Substring search that ignores letter case, normalization form and the length of whitespace runs.
class SubstringMatcher {
 public:
  // Without a pattern, nothing matches.
  explicit SubstringMatcher(const std::optional<std::string>& pattern) : pattern_(pattern) {
    if (pattern_) folded_pattern_ = fold_text(*pattern_, folded_text_);
  }

  // Normalization can compose the pattern's last character with a mark, so raw bytes count too.
  bool matches_text(std::string_view text) {
    return pattern_ && (text.find(*pattern_) != text.npos ||
                        fold_text(text, folded_text_).find(folded_pattern_) != text.npos);
  }

  bool matches_record(const Record& record) {
    return pattern_ && (matches_text(record.utterance) || matches_text(record.response) ||
                        matches_text(Record::get_dialogue_key(record.dialogue)) ||
                        matches_text(unescape_json(record.metadata, unescaped_metadata_)));
  }

 private:
  const std::optional<std::string>& pattern_;
  std::string folded_pattern_, folded_text_, unescaped_metadata_;
};

std::vector<int64_t> find_removed_ids(const Snapshot& snapshot, const RemovalCriteria& criteria,
                                      SubstringMatcher& matcher, Heartbeat& heartbeat) {
  std::vector<int64_t> ids = criteria.ids;
  for (const int64_t id : ids) snapshot.require_record(id);
  if (criteria.dialogue || criteria.containing) {
    snapshot.for_each_record(heartbeat, [&](uint32_t id, const Record& record) {
      const bool is_in_dialogue = !record.dialogue.empty() &&
                                  Record::get_dialogue_key(record.dialogue) == criteria.dialogue;
      if (is_in_dialogue || matcher.matches_record(record)) ids.push_back(id);
    });
  }
  std::ranges::sort(ids);
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
  return ids;
}

std::vector<bool> find_erased_turns(const Segment& segment, const TextsByDialogue& removed_texts,
                                    SubstringMatcher& matcher, Heartbeat& heartbeat) {
  std::vector<bool> is_erased(segment.turn_count());
  std::vector<const TextSet*> dialogue_texts(segment.turn_count());  // null if there are none
  for (uint32_t turn_id = 1; turn_id < segment.turn_count(); ++turn_id) {
    const std::string_view text = segment.get_turn(turn_id).text();
    if (const uint32_t parent = segment.get_parent_turn(turn_id); parent != kNoTurn) {
      const TextSet* texts = dialogue_texts[turn_id] = dialogue_texts[parent];
      is_erased[turn_id] = (texts && texts->contains(text)) || matcher.matches_text(text);
    } else if (const auto match = removed_texts.find(Record::get_dialogue_key(text));
               match != removed_texts.end()) {
      dialogue_texts[turn_id] = &match->second;
    }
    if (turn_id % 16 == 0) heartbeat.poll();
  }
  return is_erased;
}

// `is_affected` starts as the erased turns, and is extended to their descendants.
void append_edited_ids(const Snapshot& snapshot, const Segment& segment,
                       std::vector<bool> is_affected, RemovalPlan& plan) {
  for (uint32_t turn_id = 1; turn_id < segment.turn_count(); ++turn_id) {
    if (is_affected[segment.get_parent_turn(turn_id)]) is_affected[turn_id] = true;
  }
  for (uint32_t local_id = 0; local_id < segment.id_count(); ++local_id) {
    const uint32_t id = segment.first_id() + local_id, last_turn = segment.get_last_turn(local_id);
    if (segment.is_history_turn(last_turn) && is_affected[last_turn] && !snapshot.is_removed(id) &&
        !std::ranges::binary_search(plan.removed_ids, id)) {
      plan.edited_ids.push_back(id);
    }
  }
}

}  // namespace

RemovalPlan plan_removal(const Snapshot& snapshot, const RemovalCriteria& criteria,
                         Heartbeat heartbeat) {
  SubstringMatcher matcher(criteria.containing);
  RemovalPlan plan;
  plan.removed_ids = find_removed_ids(snapshot, criteria, matcher, heartbeat);
  plan.is_erased_turn.resize(snapshot.segments().size());
  if (!snapshot.has_history()) return plan;

  TextsByDialogue removed_texts;
  for (const int64_t id : plan.removed_ids) {
    const Record record = snapshot.require_record(id);
    removed_texts[Record::get_dialogue_key(record.dialogue)].insert(
        {record.utterance, record.response});
    heartbeat.poll();
  }
  for (size_t index = 0; index < snapshot.segments().size(); ++index) {
    const Segment& segment = *snapshot.segments()[index];
    if (!segment.has_history()) continue;
    plan.is_erased_turn[index] = find_erased_turns(segment, removed_texts, matcher, heartbeat);
    append_edited_ids(snapshot, segment, plan.is_erased_turn[index], plan);
  }
  return plan;
}

}  // namespace rgfast
