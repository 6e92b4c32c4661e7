#include "storage/set_index.h"

namespace rgfast {

SetIndex::SetIndex(const MappedFile& file, SetIndexKind kind, uint32_t id_count)
    : file_(file), kind_(kind), id_count_(id_count) {
  const bool is_consistent = words_.size() >= 0 && std::has_single_bit(slots_.size()) &&
                             size_groups.size() >= 2 && sets.size() <= UINT32_MAX;
  if (!is_consistent) file_.throw_damaged("section sizes are inconsistent");
}

void SetIndex::read_words(const StoredSet& set, std::vector<Word>& words) const {
  words.clear();
  for (const uint32_t rank : set.ranks) words.push_back(make_word(get_word(rank)));
}

uint32_t SetIndex::count_sets_with(const Word& word) const {
  const uint32_t rank = find_rank(word);
  if (rank == kNoRank) return 0;
  const auto run_begins = get_runs(rank).begins;
  return run_begins.back() - run_begins.front();
}

uint32_t SetIndex::probe_slots(const Word& query_word) const {
  size_t index = get_first_slot(query_word.key, slots_.size());
  for (size_t probes = 0; probes < slots_.size();
       ++probes, index = (index + 1) & (slots_.size() - 1)) {
    const WordSlot& slot = slots_[index];
    if (slot.key == 0) return kNoRank;
    if (slot.rank >= word_count()) break;
    if (slot.key == query_word.key &&
        (!query_word.key_is_hash() || get_word(slot.rank) == query_word.text)) {
      return slot.rank;
    }
  }
  file_.throw_damaged("the vocabulary is inconsistent");
}

}  // namespace rgfast
