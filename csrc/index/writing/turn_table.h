// Interns the turns of histories as a prefix tree, so that a dialogue stores each turn once,
// in whatever order its pairs arrive.
#pragma once

#include <string_view>
#include <vector>

#include "storage/file_writer.h"
#include "storage/pages.h"
#include "storage/turn.h"

namespace rgfast {

class TurnTable {
 public:
  explicit TurnTable(Heartbeat& heartbeat) : heartbeat_(heartbeat) {}

  // The id of the turn `bytes` that follows `parent`. With kNoTurn as `parent`, it is the root for
  // the dialogue id `bytes`.
  uint32_t intern(uint32_t parent, std::string_view bytes);

  // Appends a turn to the history that ends at `last_turn`, which is kNoTurn if it is empty.
  uint32_t append(std::string_view dialogue, uint32_t last_turn, std::string_view bytes) {
    return intern(last_turn == kNoTurn ? intern(kNoTurn, dialogue) : last_turn, bytes);
  }

  // Whether `turn_id` is a turn of a history, and neither a root nor kNoTurn.
  bool is_history_turn(uint32_t turn_id) const { return parents_.at(turn_id) != kNoTurn; }

  Turn get_turn(uint32_t turn_id) const {
    return {{text_.data() + offsets_[turn_id], offsets_[turn_id + 1] - offsets_[turn_id]}};
  }

  // Writes the turn sections, and frees the table's memory. It must not be used afterwards.
  void finish(FileWriter& writer);

 private:
  struct Slot {
    uint32_t hash;
    uint32_t turn_id;  // kNoTurn: empty
  };

  void grow_slots();

  Heartbeat& heartbeat_;
  std::vector<char> text_;
  std::vector<uint64_t> offsets_{0, 0};
  std::vector<uint32_t> parents_{kNoTurn};
  LargeVector<Slot> slots_{16};
};

}  // namespace rgfast
