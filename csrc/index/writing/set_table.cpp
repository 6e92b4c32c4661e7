#include "writing/set_table.h"

#include <algorithm>
#include <stdexcept>

#include "sort_distinct.h"

namespace rgfast {

void SetTable::add(uint32_t id, std::span<const uint32_t> word_ids) {
  if (word_ids.empty()) return;
  if (word_ids.size() >= groups_.size()) groups_.resize(word_ids.size() + 1);
  LargeVector<uint32_t>& group = groups_[word_ids.size()];
  group.push_back(id);
  group.push_back(static_cast<uint32_t>(word_ids.size()));
  group.insert(group.end(), word_ids.begin(), word_ids.end());
}

void SetTable::write(std::span<const uint32_t> ranks, uint32_t id_count, FileWriter& writer,
                     SetIndexKind kind, size_t threads, Heartbeat& heartbeat) {
  std::vector<uint32_t> next_in_set(id_count);
  SizeGroup next_group{};
  writer.begin(get_section(kind, kSets));
  for (uint32_t size = 0; size < get_size_limit(); ++size) {
    LargeVector<uint32_t>& group = groups_[size];
    const size_t sets = count(size);
    parallel_for(sets, 1 + 1024 / (size + 1), threads, heartbeat,
                 [&](size_t begin, size_t end, Heartbeat&) {
                   for (size_t index = begin; index < end; ++index) {
                     const std::span<uint32_t> words(
                         &group[index * (kSetHeaderSize + size) + kSetHeaderSize], size);
                     for (uint32_t& word : words) word = ranks[word];
                     sort_distinct(words);
                   }
                 });
    if (sets > 1) merge_duplicates(size, next_in_set, heartbeat);
    writer.append(as_byte_view(group.data(), group.size()));
    if (next_group.offset + group.size() > UINT32_MAX - kStripePostings) {
      throw std::length_error("the distinct utterances exceed 2^32 words: split the corpus");
    }
    size_groups_.push_back(next_group);
    next_group.offset += group.size();
    next_group.first_set += count(size);
  }
  size_groups_.push_back(next_group);
  writer.write(get_section(kind, kSizeGroups), size_groups_);
  writer.write(get_section(kind, kNextInSet), next_in_set);
}

// Compacts a group in place. The first of equal sets stays, and the others' ids are chained to it.
void SetTable::merge_duplicates(uint32_t size, std::span<uint32_t> next_in_set,
                                Heartbeat& heartbeat) {
  struct Slot {
    uint32_t hash;  // never 0 once used
    uint32_t index;
    uint32_t last_id;
  };
  LargeVector<uint32_t>& group = groups_[size];
  const size_t sets = count(size), stride = kSetHeaderSize + size;
  LargeVector<Slot> slots(std::bit_ceil(sets + sets / 2));
  uint32_t unique_count = 0;

  // Hashes are computed a batch ahead, to prefetch their slots.
  constexpr size_t kBatchSize = 64;
  for (size_t first = 0; first < sets; first += kBatchSize) {
    const size_t batch = std::min(kBatchSize, sets - first);
    uint64_t hashes[kBatchSize] = {};
    for (size_t i = 0; i < batch; ++i) {
      for (size_t j = 0; j < size; ++j)
        hashes[i] = mix_bits(hashes[i] + 1 + ranks(size, first + i)[j]);
      __builtin_prefetch(&slots[get_first_slot(hashes[i], slots.size())]);
    }
    for (size_t i = 0; i < batch; ++i) {
      const uint32_t* set = &group[(first + i) * stride];
      const uint32_t id = set[0], hash = static_cast<uint32_t>(hashes[i]) | 1;
      const auto matches_set = [&](const Slot& slot) {
        return slot.hash == hash &&
               std::equal(set + kSetHeaderSize, set + stride, ranks(size, slot.index));
      };
      size_t slot_index = get_first_slot(hashes[i], slots.size());
      while (slots[slot_index].hash != 0 && !matches_set(slots[slot_index]))
        slot_index = (slot_index + 1) & (slots.size() - 1);
      if (Slot& slot = slots[slot_index]; slot.hash != 0) {
        group[slot.index * stride] |= kHasMoreIds;
        slot.last_id = next_in_set[slot.last_id] = id;
      } else {
        if (unique_count != first + i) std::copy_n(set, stride, &group[unique_count * stride]);
        slot = {hash, unique_count++, id};
      }
    }
    heartbeat.poll();
  }
  group.resize(unique_count * stride);
}

}  // namespace rgfast
