#include "writing/rewrite.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "writing/builder.h"

namespace rgfast {
namespace {

// Verifies every block while copying, so that corrupt data never gets a valid checksum. Sections
// keep their order, so the copy is byte-identical.
void copy_sections(const MappedFile& file, FileWriter& writer) {
  const Header& header = file.header();
  std::array<int, kSectionCount> sections;
  std::iota(sections.begin(), sections.end(), 0);
  std::ranges::stable_sort(sections, {}, [&](int section) {
    return std::pair(header.sections[section].offset, header.sections[section].bytes);
  });
  for (const int section : sections) {
    if (header.sections[section].offset == 0) continue;
    const SectionArray<char> bytes(file, static_cast<Section>(section));
    writer.begin(static_cast<Section>(section));
    for (uint64_t offset = 0; offset < bytes.size(); offset += kChecksumBlockBytes) {
      const auto block = bytes.slice(offset, std::min(bytes.size(), offset + kChecksumBlockBytes));
      writer.append({block.data(), block.size()});
    }
  }
  writer.finish(header.first_id, header.pair_count, header.history_count);
}

// Copies histories from a segment to a turn table, visiting each turn once.
class HistoryCopier {
 public:
  // `is_erased` is by turn id, and may be empty.
  HistoryCopier(const Segment& segment, const std::vector<bool>& is_erased, TurnTable& turns)
      : segment_(segment), is_erased_(is_erased), turns_(turns), new_ids_(segment.turn_count()) {}

  // The new id of the last turn that is not erased, up to and including `last_turn`.
  uint32_t copy_history(uint32_t last_turn) {
    uint32_t new_id = kNoTurn;
    for (uint32_t turn_id = last_turn; turn_id != kNoTurn;) {
      const uint32_t parent = segment_.get_parent_turn(turn_id);  // also validates turn_id
      if ((new_id = new_ids_[turn_id]) != kNoTurn) break;
      pending_.push_back(std::exchange(turn_id, parent));
    }
    for (; !pending_.empty(); pending_.pop_back()) {
      const uint32_t turn_id = pending_.back();
      const bool is_erased = turn_id < is_erased_.size() && is_erased_[turn_id];
      if (!is_erased) new_id = turns_.intern(new_id, segment_.get_turn(turn_id).bytes);
      new_ids_[turn_id] = new_id;
    }
    return new_id;
  }

 private:
  const Segment& segment_;
  const std::vector<bool>& is_erased_;
  TurnTable& turns_;
  std::vector<uint32_t> new_ids_;  // by old turn id; kNoTurn if not copied yet
  std::vector<uint32_t> pending_;
};

// The words come from the stored sets and turns, so this needs no tokenizer.
void reindex_segment(const Snapshot& snapshot, size_t segment_index, const RewriteOptions& options,
                     Builder& builder, Heartbeat& heartbeat) {
  const Segment& segment = *snapshot.segments()[segment_index];
  const SetIndex& set_index = *segment.get_set_index(kUtteranceSets);
  constexpr uint32_t kNoSet = UINT32_MAX;
  std::vector<uint32_t> set_offsets(segment.id_count(), kNoSet);
  set_index.for_each_member([&](uint32_t set_offset, uint32_t id) {
    set_offsets[id] = set_offset;
    heartbeat.poll();
  });

  const std::vector<bool> no_turns;
  HistoryCopier copier(
      segment, options.removal ? options.removal->is_erased_turn.at(segment_index) : no_turns,
      builder.turns());
  std::vector<Word> words;
  for (uint32_t id = 0; id < segment.id_count(); ++id) {
    if (const std::optional<Record> record = snapshot.get_record(segment.first_id() + id)) {
      words.clear();
      if (set_offsets[id] != kNoSet)
        set_index.read_words(set_index.get_set(set_offsets[id]), words);
      builder.add(*record, words, copier.copy_history(segment.get_last_turn(id)));
    } else if (!options.renumber) {
      builder.skip_id();
    }
    heartbeat.poll();
  }
}

}  // namespace

void rewrite_segments(const Snapshot& snapshot, Destination destination,
                      const RewriteOptions& options, Heartbeat heartbeat) {
  const size_t segment_count = snapshot.segments().size();
  const Segment& first = *snapshot.segments().at(options.first_segment);
  const bool has_tombstones = snapshot.removed().size() > first.first_id();
  if (options.first_segment + 1 == segment_count && !has_tombstones && !options.removal &&
      first.file().header().version == kFormatVersion) {
    FileWriter writer(destination, heartbeat);
    return copy_sections(first.file(), writer);
  }
  Builder builder(destination, first.first_id(), heartbeat);
  for (size_t index = options.first_segment; index < segment_count; ++index) {
    reindex_segment(snapshot, index, options, builder, heartbeat);
  }
  builder.finish(first.settings(), options.threads);
}

}  // namespace rgfast
