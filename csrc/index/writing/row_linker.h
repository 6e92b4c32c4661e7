// Derives a row's history from the earlier rows of its dialogue, for the JSON Lines fast path.
// RowLinker in rgfast/corpus/linking.py is the specification, and numbers the rules.
#pragma once

#include <list>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "storage/record.h"
#include "writing/turn_table.h"

namespace rgfast {

class RowLinker {
 public:
  RowLinker(TurnTable& turns, size_t max_open_dialogues)
      : turns_(turns), max_open_dialogues_(max_open_dialogues) {}

  // Records a row, and returns the last turn of its history. `explicit_last_turn` overrides the
  // rules.
  uint32_t link_row(const Record& record, std::optional<uint32_t> explicit_last_turn);

 private:
  struct Row {
    size_t utterance_offset, response_offset, end_offset;  // in Dialogue::text
    uint32_t last_turn;
  };

  struct Dialogue {
    std::string id;
    std::string text;
    std::vector<Row> rows;
    std::unordered_map<std::string, size_t> row_indices_by_response;  // filled on demand
    size_t indexed_row_count = 0;
    bool is_tree = false, is_chained = false;

    std::string_view get_utterance(const Row& row) const;
    std::string_view get_response(const Row& row) const;
    const Row* find_row_by_response(std::string_view response);
  };

  // A history: that of `row`, then the first `turn_count` of its utterance and its response.
  struct Parent {
    const Row* row = nullptr;  // null: the history is empty
    size_t turn_count = 0;
  };

  Dialogue& open_dialogue(std::string_view id);
  static Parent apply_rules(Dialogue& dialogue, std::string_view utterance);
  uint32_t build_history(const Dialogue& dialogue, Parent parent);

  TurnTable& turns_;
  size_t max_open_dialogues_;
  std::list<Dialogue> dialogues_;  // an LRU cache, most recent first
  std::unordered_map<std::string_view, std::list<Dialogue>::iterator> dialogues_by_id_;
};

}  // namespace rgfast
