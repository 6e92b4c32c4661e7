#include "writing/vocabulary.h"

#include <algorithm>
#include <numeric>
#include <stdexcept>

namespace rgfast {
namespace {

template <class Slot>
void insert(std::vector<Slot>& slots, const Slot& slot) {
  size_t slot_index = get_first_slot(slot.key, slots.size());
  while (slots[slot_index].key != 0) slot_index = (slot_index + 1) & (slots.size() - 1);
  slots[slot_index] = slot;
}

}  // namespace

std::string_view Vocabulary::get_text(uint32_t word_id) const {
  return std::string_view(text_).substr(offsets_[word_id],
                                        offsets_[word_id + 1] - offsets_[word_id]);
}

Vocabulary::Slot& Vocabulary::find_or_add(const Word& word) {
  for (size_t slot_index = get_first_slot(word.key, slots_.size());;
       slot_index = (slot_index + 1) & (slots_.size() - 1)) {
    Slot& slot = slots_[slot_index];
    if (slot.key == word.key && (!word.key_is_hash() || get_text(slot.word_id) == word.text))
      return slot;
    if (slot.key != 0) continue;
    if (size() == kMaxIds) throw std::length_error("an index holds at most 2,147,483,647 words");
    slot = {word.key, static_cast<uint32_t>(size())};
    text_.append(word.text);
    offsets_.push_back(text_.size());
    counts_.push_back(0);
    return slot;
  }
}

void Vocabulary::add_set(std::span<const Word> words, std::vector<uint32_t>& word_ids) {
  ++set_count_;
  for (const Word& word : words) {
    if (2 * size() >= slots_.size()) {
      std::vector<Slot> resized_slots(2 * slots_.size());
      for (const Slot& slot : slots_) {
        if (slot.key != 0) insert(resized_slots, slot);
      }
      slots_.swap(resized_slots);
    }
    Slot& slot = find_or_add(word);
    if (slot.last_set == set_count_) continue;
    slot.last_set = set_count_;
    ++counts_[slot.word_id];
    word_ids.push_back(slot.word_id);
  }
}

std::vector<uint32_t> Vocabulary::write(FileWriter& writer, SetIndexKind kind,
                                        Heartbeat& heartbeat) const {
  std::vector<uint32_t> by_rank(size());
  std::iota(by_rank.begin(), by_rank.end(), 0);
  std::ranges::stable_sort(by_rank, std::greater{}, [&](uint32_t word) { return counts_[word]; });

  std::vector<uint32_t> ranks(size());
  std::vector<uint64_t> offsets{0};
  // Common words go in first, so they are found at the first probe.
  std::vector<WordSlot> slots(std::bit_ceil(2 * size() + 1));
  writer.begin(get_section(kind, kWordText));
  for (uint32_t rank = 0; rank < size(); ++rank) {
    const std::string_view word = get_text(by_rank[rank]);
    ranks[by_rank[rank]] = rank;
    writer.append(word);
    offsets.push_back(writer.section_bytes());
    insert(slots, WordSlot{make_word(word).key, rank});
    if (rank % 1024 == 0) heartbeat.poll();
  }
  writer.write(get_section(kind, kWordOffsets), offsets);
  writer.write(get_section(kind, kWordSlots), slots);
  return ranks;
}

}  // namespace rgfast
