#include "storage/segment.h"

#include <memory>
#include <utility>

namespace rgfast {

Segment::Segment(int descriptor, std::string name) : file_(descriptor, std::move(name)) {
  const Header& header = file_.header();
  const bool is_consistent = records_.size() >= 0 && first_id() + records_.size() <= kMaxIds &&
                             header.pair_count <= id_count() &&
                             header.history_count <= header.pair_count &&
                             turn_parents_.size() <= UINT32_MAX;
  if (!is_consistent) file_.throw_damaged("section sizes are inconsistent");

  const auto open = [&](SetIndexKind kind) { set_indexes_[kind].emplace(file_, kind, id_count()); };
  open(kUtteranceSets);
  if (has_history()) open(kTwoTurnSets);
  if (has_history() && header.history_count < header.pair_count) open(kFirstTurnSets);
}

LookupTable Segment::get_lookup_table(LookupKind kind, Heartbeat& heartbeat) const {
  if (file_.header().version != 1) return {file_, kind, id_count(), nullptr};
  return {file_, kind, id_count(), &get_version1_lookup_tables(heartbeat)[kind]};
}

// Racing threads each build the tables and one wins: a fork could leave a mutex locked.
const LookupTableArrays& Segment::get_version1_lookup_tables(Heartbeat& heartbeat) const {
  const LookupTableArrays* published = version1_lookup_tables_.load();
  if (published) return *published;
  LookupTableBuilder builder;
  for (uint32_t id = 0; id < id_count(); ++id) {
    const std::string_view bytes = get_record(id);
    bytes.empty() ? builder.skip_id() : builder.add(Record::parse(bytes), std::nullopt);
    heartbeat.poll();
  }
  auto tables = std::make_unique<LookupTableArrays>(builder.finish(heartbeat));
  if (!version1_lookup_tables_.compare_exchange_strong(published, tables.get())) return *published;
  return *tables.release();
}

}  // namespace rgfast
