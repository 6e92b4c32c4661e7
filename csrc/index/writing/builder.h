// Builds a segment from a stream of pairs. Their records go straight to the file.
#pragma once

#include <string>
#include <vector>

#include "storage/file_writer.h"
#include "storage/lookup_tables.h"
#include "storage/record.h"
#include "writing/set_index_builder.h"
#include "writing/turn_table.h"

namespace rgfast {

// After an exception, the builder and its file must be discarded.
class Builder {
 public:
  Builder(Destination destination, uint32_t first_id, Heartbeat heartbeat);

  // `words` are the utterance's. `last_turn` is the id in turns() that ends the pair's history; a
  // root or kNoTurn means no history.
  void add(const Record& record, std::span<const Word> words, uint32_t last_turn);

  // Takes the words from `text`, in either form that WordSplitter reads.
  void add(const Record& record, std::string_view text, uint32_t last_turn) {
    add(record, splitter_.split(text), last_turn);
  }

  // Consumes an id for a removed pair.
  void skip_id();

  // `settings` is stored unchanged.
  void finish(std::string_view settings, size_t threads);

  TurnTable& turns() { return turns_; }
  uint32_t id_count() const { return static_cast<uint32_t>(record_offsets_.size() - 1); }

 private:
  void add_set(SetIndexKind kind, uint32_t id, std::span<const Word> words);
  void end_record(uint32_t last_turn);
  void derive_history_sets();

  Heartbeat heartbeat_;
  FileWriter writer_;
  uint32_t first_id_;
  uint32_t pair_count_ = 0;
  uint32_t history_count_ = 0;
  std::vector<uint64_t> record_offsets_{0};
  std::vector<uint32_t> last_turns_;  // by id
  TurnTable turns_{heartbeat_};
  LookupTableBuilder lookup_tables_;
  std::array<SetIndexBuilder, kSetIndexCount> set_indexes_;
  WordSplitter splitter_;
};

}  // namespace rgfast
