#include "search/exact_match.h"

#include <algorithm>

#include "text/json_object.h"

namespace rgfast {
namespace {

// The highest id in the buckets of `hash` for which `is_match(id)` holds, among
// the first `segment_count` segments.
template <class IsMatch>
std::optional<uint32_t> find_newest(const Snapshot& snapshot, size_t segment_count, LookupKind kind,
                                    uint32_t hash, const IdFilter* filter, Heartbeat& heartbeat,
                                    IsMatch is_match) {
  while (segment_count-- > 0) {
    const Segment& segment = *snapshot.segments()[segment_count];
    const LookupTable table = segment.get_lookup_table(kind, heartbeat);
    for (auto local_id = table.get_first_id(hash); local_id;
         local_id = table.get_next_id(*local_id)) {
      const uint32_t id = segment.first_id() + *local_id;
      if ((!filter || filter->contains(id)) && is_match(id)) return id;
    }
  }
  return std::nullopt;
}

bool has_equal_metadata(std::string_view first, std::string_view second) {
  const auto get_sorted_members = [](std::string_view metadata) {
    std::vector<std::string_view> members;
    for_each_json_member(metadata, [&](std::string_view member) { members.push_back(member); });
    std::ranges::sort(members);
    return members;
  };
  return first == second || get_sorted_members(first) == get_sorted_members(second);
}

// Remembers the last pair of equal histories, so that a dialogue's pairs compare in linear time.
class HistoryComparator {
 public:
  bool are_equal(Snapshot::PairLocation first, Snapshot::PairLocation second) {
    const Position start{&first.segment, &second.segment,
                         first.segment.get_last_turn(first.local_id),
                         second.segment.get_last_turn(second.local_id)};
    for (Position position = start; position != last_equal_;) {
      const bool has_first_turn = first.segment.is_history_turn(position.first_turn);
      if (has_first_turn != second.segment.is_history_turn(position.second_turn)) return false;
      if (!has_first_turn) break;
      if (first.segment.get_turn(position.first_turn).text() !=
          second.segment.get_turn(position.second_turn).text()) {
        return false;
      }
      position.first_turn = first.segment.get_parent_turn(position.first_turn);
      position.second_turn = second.segment.get_parent_turn(position.second_turn);
    }
    last_equal_ = start;
    return true;
  }

 private:
  struct Position {
    const Segment *first_segment, *second_segment;
    uint32_t first_turn, second_turn;

    bool operator==(const Position&) const = default;
  };

  Position last_equal_{};
};

}  // namespace

std::optional<uint32_t> find_exact(const Snapshot& snapshot, std::string_view query,
                                   const IdFilter* filter, Heartbeat heartbeat) {
  std::string query_buffer, stored_buffer;
  for (const LookupKind kind : {kUtteranceLookup, kFoldedUtteranceLookup}) {
    const std::string_view key = get_utterance_key(kind, query, query_buffer);
    for (const bool curated : {true, false}) {
      const auto is_match = [&](uint32_t id) {
        const std::optional<Record> record = snapshot.get_record(id);
        return record && record->curated == curated &&
               get_utterance_key(kind, record->utterance, stored_buffer) == key;
      };
      const auto id = find_newest(snapshot, snapshot.segments().size(), kind,
                                  hash_utterance_key(key, curated), filter, heartbeat, is_match);
      if (id) return id;
    }
  }
  return std::nullopt;
}

std::vector<int64_t> find_duplicate_ids(const Snapshot& snapshot, Heartbeat heartbeat) {
  const Segment& segment = *snapshot.segments().back();
  const LookupTable table = segment.get_lookup_table(kPairLookup, heartbeat);
  HistoryComparator histories;
  std::vector<int64_t> duplicate_ids;
  for (uint32_t local_id = 0; local_id < segment.id_count(); ++local_id) {
    heartbeat.poll();
    const std::optional<Record> record = snapshot.get_record(segment.first_id() + local_id);
    if (!record) continue;
    const auto is_equal = [&](uint32_t other_id) {
      const std::optional<Record> other = snapshot.get_record(other_id);
      return other && other->utterance == record->utterance &&
             other->response == record->response && other->dialogue == record->dialogue &&
             other->curated == record->curated &&
             has_equal_metadata(other->metadata, record->metadata) &&
             histories.are_equal(snapshot.locate_pair(other_id), {segment, local_id});
    };

    // In its own segment, the chain from this pair onwards holds the lower ids.
    std::optional<uint32_t> earlier_id = table.get_next_id(local_id);
    while (earlier_id && !is_equal(segment.first_id() + *earlier_id)) {
      earlier_id = table.get_next_id(*earlier_id);
    }
    const uint32_t last_turn = segment.get_last_turn(local_id);
    const uint32_t hash =
        hash_pair(*record, last_turn == kNoTurn ? "" : segment.get_turn(last_turn).text());
    if (earlier_id || find_newest(snapshot, snapshot.segments().size() - 1, kPairLookup, hash,
                                  nullptr, heartbeat, is_equal)) {
      duplicate_ids.push_back(segment.first_id() + local_id);
    }
  }
  return duplicate_ids;
}

}  // namespace rgfast
