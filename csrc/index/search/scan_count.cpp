#include "search/scan_count.h"

#include <algorithm>

namespace rgfast {

template <class Visit>
void ScanCount::for_each_candidate(const SearchContext& context, uint32_t remaining_words,
                                   Visit visit) const {
  for (const SizeClass& sizes : classes_) {
    const auto groups = context.set_index.size_groups.slice(0, sizes.end_size + 1);
    for (uint32_t size = sizes.begin_size; size < sizes.end_size; ++size) {
      for (uint64_t offset = groups[size].offset; offset < groups[size + 1].offset;
           offset += kSetHeaderSize + size) {
        const size_t index = sizes.get_counter_index(offset);
        if (index >= counters_.size())
          context.set_index.file().throw_damaged("sets are out of order");
        const uint32_t overlap = counters_[index];
        if (overlap != 0 && overlap + remaining_words >= context.get_required_overlap(size))
          visit(offset, size, overlap);
      }
    }
  }
}

void ScanCount::run(const SearchContext& context) {
  select_size_classes(context);
  if (counters_.empty()) return;
  const Query& query = context.query;
  const uint32_t min_overlap = context.top_k.get_min_set_size(query.size());

  auto remaining_words = static_cast<uint32_t>(query.ranks().size());
  for (size_t postings = 0; remaining_words > 0;) {
    context.heartbeat.poll();
    postings += count_postings(context, --remaining_words);
    if (remaining_words >= min_overlap || postings < 16 * counters_.size()) continue;
    // Lists only get longer, so the postings since the last check are a lower bound on the rest.
    size_t words_to_read = 0;
    for_each_candidate(context, remaining_words,
                       [&](uint64_t, uint32_t size, uint32_t) { words_to_read += size; });
    if (words_to_read <= 4 * postings) break;
    postings = 0;
  }
  for_each_candidate(
      context, remaining_words, [&](uint64_t offset, uint32_t size, uint32_t overlap) {
        const StoredSet set = context.set_index.get_set(offset);
        context.collect_hits(
            set, query.compute_score(
                     remaining_words == 0 ? overlap : query.count_overlap(set.ranks), size));
      });
}

// The length filter.
void ScanCount::select_size_classes(const SearchContext& context) {
  const SetIndex& set_index = context.set_index;
  const Query& query = context.query;
  const auto end =
      std::min<uint64_t>(context.top_k.get_set_size_limit(query.size(), query.ranks().size()),
                         set_index.size_groups.size() - 1);
  classes_.clear();
  size_t counter_count = 0;
  for (uint32_t size = context.top_k.get_min_set_size(query.size()); size < end;) {
    const int shift = std::bit_width(kSetHeaderSize + size) - 1;
    const uint32_t next = std::min<uint64_t>(end, (2u << shift) - kSetHeaderSize);
    const uint32_t first = set_index.size_groups[size].offset,
                   last = set_index.size_groups[next].offset;
    if (first > last || last > set_index.sets.size())
      set_index.file().throw_damaged("sets are out of order");
    if (first < last) {
      classes_.push_back({size, next, first, shift, counter_count});
      counter_count = classes_.back().get_counter_index(last);
    }
    size = next;
  }
  counters_.assign(counter_count, 0);
}

// Returns the number of postings read.
size_t ScanCount::count_postings(const SearchContext& context, uint32_t word) {
  const SetIndex& set_index = context.set_index;
  const Runs runs = set_index.get_runs(context.query.ranks()[word]);
  size_t read_count = 0;
  for (const SizeClass sizes : classes_) {
    const auto postings =
        set_index.postings.slice(runs.get_begin(sizes.begin_size), runs.get_begin(sizes.end_size));
    for (const uint32_t offset : postings) {
      const size_t index = sizes.get_counter_index(offset);
      if (index >= counters_.size()) set_index.file().throw_damaged("a posting is out of range");
      ++counters_[index];
    }
    read_count += postings.size();
  }
  return read_count;
}

}  // namespace rgfast
