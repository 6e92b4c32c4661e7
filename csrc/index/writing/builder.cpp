#include "writing/builder.h"

#include <stdexcept>
#include <utility>

#include "text/two_turn_words.h"

namespace rgfast {

Builder::Builder(Destination destination, uint32_t first_id, Heartbeat heartbeat)
    : heartbeat_(std::move(heartbeat)), writer_(destination, heartbeat_), first_id_(first_id) {
  writer_.begin(kRecords);
}

void Builder::add(const Record& record, std::span<const Word> words, uint32_t last_turn) {
  add_set(kUtteranceSets, id_count(), words);
  for (const std::string_view field : {record.utterance, record.response, record.dialogue}) {
    writer_.append(field);
    writer_.append({&kFieldSeparator, 1});
  }
  writer_.append(record.metadata);
  if (record.curated) writer_.append(std::string{kFieldSeparator, 'c'});

  const bool has_history = turns_.is_history_turn(last_turn);
  lookup_tables_.add(record,
                     has_history ? std::optional(turns_.get_turn(last_turn).text()) : std::nullopt);
  ++pair_count_;
  history_count_ += has_history;
  end_record(has_history ? last_turn : kNoTurn);
}

void Builder::add_set(SetIndexKind kind, uint32_t id, std::span<const Word> words) {
  if (set_indexes_[kind].add(id, words)) return;
  throw std::length_error("the utterance of pair " + std::to_string(first_id_ + id) +
                          (kind == kTwoTurnSets ? ", with its previous turn," : "") +
                          " has more than 65,535 distinct words: shorten it");
}

void Builder::skip_id() {
  lookup_tables_.skip_id();
  end_record(kNoTurn);
}

void Builder::end_record(uint32_t last_turn) {
  if (first_id_ + id_count() == kMaxIds) {
    throw std::length_error("an index holds at most 2,147,483,647 pairs");
  }
  record_offsets_.push_back(writer_.section_bytes());
  last_turns_.push_back(last_turn);
}

// Deferred until the end, so that a corpus without history pays for one set index only.
void Builder::derive_history_sets() {
  TwoTurnSplitter splitter;
  set_indexes_[kUtteranceSets].for_each_set(id_count(), [&](uint32_t id,
                                                            std::span<const Word> words) {
    if (const uint32_t last_turn = last_turns_[id]; last_turn == kNoTurn) {
      add_set(kFirstTurnSets, id, words);
    } else {
      add_set(kTwoTurnSets, id, splitter.split(words, turns_.get_turn(last_turn).splitter_input()));
    }
    heartbeat_.poll();
  });
}

void Builder::finish(std::string_view settings, size_t threads) {
  writer_.write(kRecordOffsets, record_offsets_);
  writer_.write(kSettings, settings);
  for (int kind = 0; const auto& table : lookup_tables_.finish(heartbeat_)) {
    writer_.write(get_section(static_cast<LookupKind>(kind++)), table);
  }
  const auto write_set_index = [&](SetIndexKind kind) {
    set_indexes_[kind].finish(writer_, kind, id_count(), threads, heartbeat_);
  };
  if (history_count_ != 0) {
    derive_history_sets();
    turns_.finish(writer_);
    writer_.write(kLastTurns, last_turns_);
  }
  write_set_index(kUtteranceSets);
  if (history_count_ != 0 && history_count_ < pair_count_) write_set_index(kFirstTurnSets);
  if (history_count_ != 0) write_set_index(kTwoTurnSets);
  writer_.finish(first_id_, pair_count_, history_count_);
}

}  // namespace rgfast
