// An immutable state of an index. Any number of threads may read it.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "storage/segment.h"

namespace rgfast {

class Snapshot {
 public:
  // `segment` starts at id 0.
  explicit Snapshot(std::shared_ptr<const Segment> segment);

  // Appends `segment`, or replaces the segments from its first id on. That id must be at a segment
  // boundary.
  Snapshot with_segment(std::shared_ptr<const Segment> segment) const;

  // Every id must be present.
  Snapshot without_ids(std::span<const int64_t> ids) const;

  uint32_t id_count() const { return segments_.back()->first_id() + segments_.back()->id_count(); }
  uint32_t pair_count() const;
  bool has_history() const;
  std::optional<Record> get_record(int64_t id) const;
  Record require_record(int64_t id) const;  // throws std::invalid_argument if it is absent

  const std::vector<std::shared_ptr<const Segment>>& segments() const { return segments_; }

  size_t find_segment_index(uint32_t id) const;

  struct PairLocation {
    const Segment& segment;
    uint32_t local_id;  // counts from the segment's first id
  };

  PairLocation locate_pair(uint32_t id) const {
    const Segment& segment = *segments_[find_segment_index(id)];
    return {segment, id - segment.first_id()};
  }

  // Calls `visit(id, record)` for each pair that is present, in ascending id order.
  template <class Visit>
  void for_each_record(Heartbeat& heartbeat, Visit visit) const {
    for (uint32_t id = 0, count = id_count(); id < count; ++id) {
      if (const std::optional<Record> record = get_record(id)) visit(id, *record);
      if (id % 16 == 0) heartbeat.poll();
    }
  }

  // Tombstones: pairs that are removed but still stored in their segment.
  bool is_removed(uint32_t id) const { return id < removed_->size() && (*removed_)[id]; }
  const std::vector<bool>& removed() const { return *removed_; }

 private:
  struct RemovedCounts {
    uint32_t pair_count = 0, history_count = 0;
  };

  std::vector<std::shared_ptr<const Segment>> segments_;
  std::vector<RemovedCounts> removed_counts_;  // by segment
  std::shared_ptr<const std::vector<bool>> removed_ = std::make_shared<std::vector<bool>>();
};

}  // namespace rgfast
