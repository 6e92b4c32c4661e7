// An immutable range of ids: its pairs, their histories, and the indexes over them.
#pragma once

#include <array>
#include <atomic>
#include <optional>

#include "parallel.h"
#include "storage/lookup_tables.h"
#include "storage/record.h"
#include "storage/set_index.h"
#include "storage/turn.h"

namespace rgfast {

// The ids that its methods take count from the segment's first.
class Segment {
  MappedFile file_;

 public:
  Segment(int descriptor, std::string name);
  ~Segment() { delete version1_lookup_tables_.load(); }

  const MappedFile& file() const { return file_; }
  uint32_t first_id() const { return file_.header().first_id; }
  uint32_t id_count() const { return static_cast<uint32_t>(records_.size()); }
  bool has_history() const { return file_.header().history_count != 0; }
  std::string_view settings() const {
    return {settings_.slice(0, settings_.size()).data(), settings_.size()};
  }

  // Empty for a removed pair.
  std::string_view get_record(uint32_t id) const { return records_[id]; }
  void prefetch_record_offset(uint32_t id) const { records_.prefetch_offset(id); }
  void prefetch_record(uint32_t id) const { records_.prefetch(id); }

  // Null if no pair belongs in it. Without any history, kFirstTurnSets is kUtteranceSets.
  const SetIndex* get_set_index(SetIndexKind kind) const {
    if (kind == kFirstTurnSets && !has_history()) kind = kUtteranceSets;
    return set_indexes_[kind] ? &*set_indexes_[kind] : nullptr;
  }

  uint32_t turn_count() const { return static_cast<uint32_t>(turn_parents_.size()); }
  Turn get_turn(uint32_t turn_id) const { return {turns_[turn_id]}; }

  // The last turn of the pair's history, or kNoTurn.
  uint32_t get_last_turn(uint32_t id) const { return has_history() ? last_turns_[id] : kNoTurn; }

  // Lower than `turn_id`; kNoTurn for a root.
  uint32_t get_parent_turn(uint32_t turn_id) const {
    const uint32_t parent = turn_parents_[turn_id];
    if (parent >= turn_id) file_.throw_damaged("a turn is out of order");
    return parent;
  }

  // Whether `turn_id` is a turn of a history, and neither a root nor kNoTurn.
  bool is_history_turn(uint32_t turn_id) const {
    return turn_id != kNoTurn && get_parent_turn(turn_id) != kNoTurn;
  }

  // A version 1 file has no lookup tables, so the first call builds them in memory.
  LookupTable get_lookup_table(LookupKind kind, Heartbeat& heartbeat) const;

 private:
  const LookupTableArrays& get_version1_lookup_tables(Heartbeat& heartbeat) const;

  const StringArray records_{file_, kRecords, kRecordOffsets};
  const SectionArray<char> settings_{file_, kSettings};
  const StringArray turns_{file_, kTurnText, kTurnOffsets};
  const SectionArray<uint32_t> turn_parents_{file_, kTurnParents};
  const SectionArray<uint32_t> last_turns_{file_, kLastTurns};
  std::array<std::optional<SetIndex>, kSetIndexCount> set_indexes_;
  mutable std::atomic<const LookupTableArrays*> version1_lookup_tables_ = nullptr;
};

}  // namespace rgfast
