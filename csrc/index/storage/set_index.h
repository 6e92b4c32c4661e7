// An inverted index over the distinct word sets of a segment, with its own vocabulary.
#pragma once

#include <algorithm>
#include <vector>

#include "storage/mapped_file.h"

namespace rgfast {

// A distinct set of words. Its ids count from the segment's first.
struct StoredSet {
  uint32_t head;
  std::span<const uint32_t> ranks;

  uint32_t lowest_id() const { return head & ~kHasMoreIds; }
};

// The runs of one word.
struct Runs {
  uint64_t small_sizes;
  std::span<const uint32_t> begins;  // in the postings; one more than there are runs
  const SectionArray<uint16_t>* all_sizes;
  uint32_t first_run;

  std::span<const uint16_t> sizes() const {
    return all_sizes->slice(first_run, first_run + begins.size() - 1);
  }

  // Where the postings of sets with at least `size` words begin.
  uint32_t get_begin(uint32_t size) const {
    size_t run = std::popcount(size < 64 ? small_sizes & ((uint64_t{1} << size) - 1) : small_sizes);
    if (size > 64 && run + 1 < begins.size()) [[unlikely]] {
      run = std::ranges::lower_bound(sizes(), size) - sizes().begin();
    }
    return begins[std::min(run, begins.size() - 1)];
  }
};

// A stored pair and the offset of its set. The file has no mapping from ids to sets.
struct SetMember {
  uint32_t set_offset, id;
};

class SetIndex {
  const MappedFile& file_;
  const SetIndexKind kind_;
  const uint32_t id_count_;

 public:
  SetIndex(const MappedFile& file, SetIndexKind kind, uint32_t id_count);

  const MappedFile& file() const { return file_; }
  SetIndexKind kind() const { return kind_; }
  uint32_t first_id() const { return file_.header().first_id; }
  uint32_t id_count() const { return id_count_; }
  uint32_t word_count() const { return static_cast<uint32_t>(words_.size()); }
  uint32_t set_count() const { return size_groups[size_groups.size() - 1].first_set; }

  std::string_view get_word(uint32_t rank) const { return words_[rank]; }

  // Replaces `words` with those of `set`, as views into the file.
  void read_words(const StoredSet& set, std::vector<Word>& words) const;

  // The number of sets that contain `word`.
  uint32_t count_sets_with(const Word& word) const;

  void prefetch(const Word& word) const {
    slots_.prefetch(get_first_slot(word.key, slots_.size()));
  }

  static constexpr uint32_t kNoRank = UINT32_MAX;

  uint32_t find_rank(const Word& query_word) const {
    const WordSlot& slot = slots_[get_first_slot(query_word.key, slots_.size())];
    const bool is_found =
        slot.key == query_word.key && !query_word.key_is_hash() && slot.rank < word_count();
    return is_found ? slot.rank : probe_slots(query_word);
  }

  Runs get_runs(uint32_t rank) const {
    const PostingList& list = lists[rank];
    const uint64_t end = uint64_t{list.first_run} + list.run_count + 1;
    return {list.small_sizes, run_begins_.slice(list.first_run, end), &run_sizes_, list.first_run};
  }

  StoredSet get_set(uint64_t offset) const {
    const auto values = sets.slice(offset, offset + kSetHeaderSize + sets[offset + 1]);
    const StoredSet set{values[0], values.subspan(kSetHeaderSize)};
    if (set.lowest_id() >= id_count() || set.ranks.empty())
      file_.throw_damaged("a set is malformed");
    return set;
  }

  // Calls `visit(offset of its set, id)` for each pair that has words.
  template <class Visit>
  void for_each_member(Visit visit) const {
    uint64_t members = 0;
    for (uint64_t offset = 0; offset < sets.size();) {
      const StoredSet set = get_set(offset);
      uint32_t id = set.lowest_id();
      do {
        if (++members > id_count()) file_.throw_damaged("a pair is in two sets");
        visit(static_cast<uint32_t>(offset), id);
      } while ((id = get_next_in_set(set, id)) != 0);
      offset += kSetHeaderSize + set.ranks.size();
    }
  }

  // The next higher id with the same words as `id`, or 0.
  uint32_t get_next_in_set(const StoredSet& set, uint32_t id) const {
    const uint32_t next = set.head & kHasMoreIds ? next_in_set_[id] : 0;
    if (next != 0 && (next <= id || next >= id_count()))
      file_.throw_damaged("an id is out of order");
    return next;
  }

  const SectionArray<SizeGroup> size_groups{file_, get_section(kind_, kSizeGroups)};
  const SectionArray<uint32_t> sets{file_, get_section(kind_, kSets)};
  const SectionArray<PostingList> lists{file_, get_section(kind_, kPostingLists)};
  const SectionArray<uint32_t> postings{file_, get_section(kind_, kPostings)};
  const SectionArray<BitPlane> planes{file_, get_section(kind_, kPlanes)};
  const SectionArray<Stripe> stripes{file_, get_section(kind_, kStripes)};

 private:
  uint32_t probe_slots(const Word& query_word) const;

  const StringArray words_{file_, get_section(kind_, kWordText), get_section(kind_, kWordOffsets)};
  const SectionArray<WordSlot> slots_{file_, get_section(kind_, kWordSlots)};
  const SectionArray<uint32_t> next_in_set_{file_, get_section(kind_, kNextInSet)};
  const SectionArray<uint32_t> run_begins_{file_, get_section(kind_, kRunBegins)};
  const SectionArray<uint16_t> run_sizes_{file_, get_section(kind_, kRunSizes)};
};

}  // namespace rgfast
