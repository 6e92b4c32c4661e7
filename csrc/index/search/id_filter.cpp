#include "search/id_filter.h"

#include <algorithm>
#include <cmath>

#include "text/json_object.h"

namespace rgfast {
namespace {

bool meets_condition(std::string_view metadata, const IdFilter::Condition& condition) {
  bool is_met = false;
  for_each_json_member(metadata, [&](std::string_view member) {
    is_met = is_met || std::ranges::find(condition, member) != condition.end();
  });
  return is_met;
}

}  // namespace

IdFilter::IdFilter(const Snapshot& snapshot, std::span<const Condition> conditions,
                   Heartbeat heartbeat)
    : is_match_(snapshot.id_count()) {
  size_t match_count = 0;
  snapshot.for_each_record(heartbeat, [&](uint32_t id, const Record& record) {
    const auto is_met = [&](const Condition& condition) {
      return meets_condition(record.metadata, condition);
    };
    match_count += is_match_[id] = std::ranges::all_of(conditions, is_met);
  });
  // Direct scoring costs O(m) for m matches among n pairs, and a scan grows with n / m.
  if (match_count > 4 * std::sqrt(snapshot.pair_count())) return;
  members_.resize(snapshot.segments().size());
  if (match_count != 0) collect_members(snapshot, heartbeat);
}

void IdFilter::collect_members(const Snapshot& snapshot, Heartbeat& heartbeat) {
  for (size_t index = 0; index < members_.size(); ++index) {
    for (const SetIndexKind kind : {kUtteranceSets, kTwoTurnSets, kFirstTurnSets}) {
      const SetIndex* set_index = snapshot.segments()[index]->get_set_index(kind);
      if (!set_index || set_index->kind() != kind) continue;
      set_index->for_each_member([&](uint32_t set_offset, uint32_t id) {
        if (contains(set_index->first_id() + id)) members_[index][kind].push_back({set_offset, id});
        if (id % 256 == 0) heartbeat.poll();
      });
    }
  }
}

}  // namespace rgfast
