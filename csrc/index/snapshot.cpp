#include "snapshot.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace rgfast {

Snapshot::Snapshot(std::shared_ptr<const Segment> segment) : removed_counts_(1) {
  if (segment->first_id() != 0) segment->file().throw_damaged("the first id is not 0");
  segments_.push_back(std::move(segment));
}

Snapshot Snapshot::with_segment(std::shared_ptr<const Segment> segment) const {
  const uint32_t first_id = segment->first_id();
  Snapshot result = *this;
  std::erase_if(result.segments_, [&](const auto& old) { return old->first_id() >= first_id; });
  if (first_id != (result.segments_.empty() ? 0 : result.id_count())) {
    throw std::invalid_argument("a segment must start where another ends");
  }
  result.removed_counts_.resize(result.segments_.size());
  result.removed_counts_.emplace_back();
  result.segments_.push_back(std::move(segment));
  if (removed_->size() > first_id) {
    auto removed = std::make_shared<std::vector<bool>>(*removed_);
    removed->resize(first_id);
    result.removed_ = std::move(removed);
  }
  return result;
}

Snapshot Snapshot::without_ids(std::span<const int64_t> ids) const {
  Snapshot result = *this;
  auto removed = std::make_shared<std::vector<bool>>(*removed_);
  for (const int64_t id : ids) {
    require_record(id);
    if (removed->size() <= static_cast<size_t>(id)) removed->resize(id + 1);
    if ((*removed)[id]) continue;
    (*removed)[id] = true;
    const auto [segment, local_id] = locate_pair(id);
    RemovedCounts& counts = result.removed_counts_[find_segment_index(id)];
    ++counts.pair_count;
    counts.history_count += segment.get_last_turn(local_id) != kNoTurn;
  }
  result.removed_ = std::move(removed);
  return result;
}

uint32_t Snapshot::pair_count() const {
  uint32_t count = 0;
  for (size_t i = 0; i < segments_.size(); ++i) {
    count += segments_[i]->file().header().pair_count - removed_counts_[i].pair_count;
  }
  return count;
}

bool Snapshot::has_history() const {
  for (size_t i = 0; i < segments_.size(); ++i) {
    if (segments_[i]->file().header().history_count > removed_counts_[i].history_count) return true;
  }
  return false;
}

size_t Snapshot::find_segment_index(uint32_t id) const {
  size_t index = 0;
  while (index + 1 < segments_.size() && segments_[index + 1]->first_id() <= id) ++index;
  return index;
}

Record Snapshot::require_record(int64_t id) const {
  if (const std::optional<Record> record = get_record(id)) return *record;
  throw std::invalid_argument("there is no pair with id " + std::to_string(id));
}

std::optional<Record> Snapshot::get_record(int64_t id) const {
  if (id < 0 || id >= id_count() || is_removed(id)) return std::nullopt;
  const auto [segment, local_id] = locate_pair(id);
  const std::string_view bytes = segment.get_record(local_id);
  if (bytes.empty()) return std::nullopt;
  return Record::parse(bytes);
}

}  // namespace rgfast
