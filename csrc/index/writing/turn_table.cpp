#include "writing/turn_table.h"

#include <stdexcept>
#include <utility>

namespace rgfast {

uint32_t TurnTable::intern(uint32_t parent, std::string_view bytes) {
  if (parent >= parents_.size()) throw std::out_of_range("parent is not the id of a turn");
  if (4 * parents_.size() >= 3 * slots_.size()) grow_slots();
  const auto hash = static_cast<uint32_t>(mix_bits(mix_bits(make_word(bytes).key) + parent));
  const size_t mask = slots_.size() - 1;
  size_t index = hash & mask;
  for (; slots_[index].turn_id != kNoTurn; index = (index + 1) & mask) {
    const auto [slot_hash, turn_id] = slots_[index];
    if (slot_hash == hash && parents_[turn_id] == parent && get_turn(turn_id).bytes == bytes) {
      return turn_id;
    }
  }
  if (parents_.size() == kMaxIds) {
    throw std::length_error("an index holds at most 2,147,483,647 history turns");
  }
  slots_[index] = {hash, static_cast<uint32_t>(parents_.size())};
  parents_.push_back(parent);
  text_.insert(text_.end(), bytes.begin(), bytes.end());
  offsets_.push_back(text_.size());
  return slots_[index].turn_id;
}

void TurnTable::grow_slots() {
  LargeVector<Slot> resized_slots(2 * slots_.size());
  const size_t mask = resized_slots.size() - 1;
  for (const Slot& slot : slots_) {
    if (slot.turn_id == kNoTurn) continue;
    size_t index = slot.hash & mask;
    while (resized_slots[index].turn_id != kNoTurn) index = (index + 1) & mask;
    resized_slots[index] = slot;
    if (slot.turn_id % 4096 == 0) heartbeat_.poll();
  }
  slots_.swap(resized_slots);
}

void TurnTable::finish(FileWriter& writer) {
  slots_ = LargeVector<Slot>();
  writer.write(kTurnText, std::exchange(text_, {}));
  writer.write(kTurnOffsets, std::exchange(offsets_, {}));
  writer.write(kTurnParents, std::exchange(parents_, {}));
}

}  // namespace rgfast
