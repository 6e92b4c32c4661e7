// The ScanCount algorithm, for documents, whose bit planes are too dense to filter.
//
// It counts each set's postings in the query's lists, rarest word first. Once the remaining words
// cannot raise an unseen set to the threshold, and their lists would cost more than verifying the
// candidate sets, it verifies those sets instead.
#pragma once

#include <vector>

#include "search/search_context.h"

namespace rgfast {

class ScanCount {
 public:
  void run(const SearchContext& context);

 private:
  // Sets whose stored lengths lie between two powers of two. Their shifted offsets are distinct,
  // which gives each set a counter without a lookup.
  struct SizeClass {
    uint32_t begin_size, end_size;
    uint32_t first_offset;
    int shift;
    size_t first_counter;

    size_t get_counter_index(uint32_t offset) const {
      return first_counter + ((offset - first_offset) >> shift);
    }
  };

  void select_size_classes(const SearchContext& context);
  size_t count_postings(const SearchContext& context, uint32_t word);

  // Calls `visit(offset, size, overlap)` for each set that might still reach the threshold.
  template <class Visit>
  void for_each_candidate(const SearchContext& context, uint32_t remaining_words,
                          Visit visit) const;

  std::vector<SizeClass> classes_;
  std::vector<uint16_t> counters_;
};

}  // namespace rgfast
