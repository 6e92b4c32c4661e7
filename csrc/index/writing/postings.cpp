#include "writing/postings.h"

#include <algorithm>
#include <array>

#include "storage/pages.h"

namespace rgfast {
namespace {

// A posting with more remaining words has its bit set in every plane: its planes would filter
// little, and setting them would be quadratic in the set size.
constexpr uint32_t kMaxWordsInPlanes = 192;

class Inverter {
 public:
  Inverter(const SetTable& sets, uint32_t word_count, Heartbeat& heartbeat)
      : sets_(sets), heartbeat_(heartbeat), lists_(word_count), list_begins_(word_count + 1) {
    count_postings();
    scatter_postings();
  }

  void write(FileWriter& writer, SetIndexKind kind, size_t threads) const {
    writer.write(get_section(kind, kPostingLists), lists_);
    writer.write(get_section(kind, kRunBegins), run_begins_);
    writer.write(get_section(kind, kRunSizes), run_sizes_);
    writer.write(get_section(kind, kPostings), postings_);
    write_stripes(writer, kind, threads);
  }

 private:
  void count_postings() {
    struct Count {
      uint32_t postings, runs, last_size;
    };
    std::vector<Count> counts(lists_.size());
    for (uint32_t size = 1; size < sets_.get_size_limit(); ++size) {
      for (size_t index = 0, count = sets_.count(size); index < count; ++index) {
        for (const uint32_t rank : std::span(sets_.ranks(size, index), size)) {
          Count& word = counts[rank];
          word = {word.postings + 1, word.runs + (word.last_size != size), size};
        }
        if (index % 256 == 0) heartbeat_.poll();
      }
    }
    uint32_t runs = 0;
    for (size_t rank = 0; rank < lists_.size(); ++rank) {
      list_begins_[rank + 1] = list_begins_[rank] + counts[rank].postings;
      lists_[rank].first_run = runs;
      runs += counts[rank].runs;
    }
    run_sizes_.resize(runs);
    run_begins_.resize(runs + 1, list_begins_.back());
  }

  // Iterating by size, then by position from the rarest word, fills each list in sorted order.
  void scatter_postings() {
    struct Cursor {
      uint32_t posting, size;
    };
    std::vector<Cursor> cursors(lists_.size());
    for (size_t rank = 0; rank < cursors.size(); ++rank) cursors[rank] = {list_begins_[rank], 0};
    // Resized in steps to stay interruptible: faulting in this much memory can take a second.
    const size_t total = list_begins_.back();
    for (postings_.reserve(total); postings_.size() < total; heartbeat_.poll()) {
      postings_.resize(std::min(total, postings_.size() + (1 << 20)));
    }

    for (uint32_t size = 1; size < sets_.get_size_limit(); ++size) {
      const size_t count = sets_.count(size);
      for (uint32_t remaining_count = size; count != 0 && remaining_count-- > 0;) {
        for (size_t index = 0; index < count; ++index) {
          const uint32_t rank = sets_.ranks(size, index)[remaining_count];
          Cursor& cursor = cursors[rank];
          if (cursor.size != size) start_run(lists_[rank], cursor.size = size, cursor.posting);
          postings_[cursor.posting++] = sets_.offset(size, index);
          if (index % 4096 == 0) heartbeat_.poll();
        }
      }
    }
  }

  void start_run(PostingList& list, uint32_t size, uint32_t begin) {
    const uint32_t run = list.first_run + list.run_count++;
    run_begins_[run] = begin;
    run_sizes_[run] = static_cast<uint16_t>(size);
    if (size < 64) list.small_sizes |= uint64_t{1} << size;
  }

  static uint32_t find_range_index(const std::vector<uint32_t>& begins, size_t posting) {
    return static_cast<uint32_t>(std::ranges::upper_bound(begins, posting) - begins.begin() - 1);
  }

  // An odd count keeps one plane of successive stripes from falling into the same cache sets.
  uint32_t get_plane_count(size_t stripe) const {
    return count_planes_below(find_range_index(list_begins_, get_stripe_end(stripe) - 1)) | 1;
  }

  size_t get_stripe_end(size_t stripe) const {
    return std::min<size_t>((stripe + 1) * kStripePostings, postings_.size());
  }

  // The planes are the largest section, so only a batch of them is in memory at a time.
  void write_stripes(FileWriter& writer, SetIndexKind kind, size_t threads) const {
    constexpr size_t kBatchSize = 256;
    std::vector<Stripe> stripes((postings_.size() + kStripePostings - 1) / kStripePostings);
    std::vector<BitPlane> planes;
    writer.begin(get_section(kind, kPlanes));
    for (size_t first = 0; first < stripes.size(); first += kBatchSize) {
      const size_t count = std::min(kBatchSize, stripes.size() - first);
      const size_t written = writer.section_bytes() / sizeof(BitPlane);
      size_t end = written;
      for (size_t stripe = first; stripe < first + count; ++stripe) {
        stripes[stripe].first_plane = static_cast<uint32_t>(end);
        end += get_plane_count(stripe);
      }
      planes.resize(end - written);
      parallel_for(count, 1, threads, heartbeat_, [&](size_t item, size_t, Heartbeat&) {
        Stripe& stripe = stripes[first + item];
        fill_stripe(first + item, stripe,
                    {&planes[stripe.first_plane - written], get_plane_count(first + item)});
      });
      writer.append(as_byte_view(planes.data(), planes.size()));
    }
    writer.write(get_section(kind, kStripes), stripes);
  }

  void fill_stripe(size_t stripe_index, Stripe& stripe, std::span<BitPlane> planes) const {
    struct Posting {
      const uint32_t* ranks;
      uint32_t size, rank;
    };
    std::array<Posting, kStripePostings> postings;
    const size_t begin = stripe_index * kStripePostings,
                 lanes = get_stripe_end(stripe_index) - begin;
    uint32_t run = find_range_index(run_begins_, begin),
             rank = find_range_index(list_begins_, begin);
    for (size_t lane = 0; lane < lanes; ++lane) {
      run += run_begins_[run + 1] == begin + lane;
      rank += list_begins_[rank + 1] == begin + lane;
      const uint32_t size = run_sizes_[run];
      postings[lane] = {sets_.get_ranks_at_offset(size, postings_[begin + lane]), size, rank};
    }

    std::ranges::fill(planes, BitPlane{});
    BitPlane saturated_lanes{};
    for (size_t lane = 0; lane < lanes; ++lane) {
      if (constexpr size_t kPrefetchDepth = 24; lane + kPrefetchDepth < lanes) {
        __builtin_prefetch(postings[lane + kPrefetchDepth].ranks);
        __builtin_prefetch(postings[lane + kPrefetchDepth].ranks +
                           postings[lane + kPrefetchDepth].size - 1);
      }
      const auto [ranks, size, posting_rank] = postings[lane];
      const uint64_t bit = uint64_t{1} << lane % 64;
      if (size > kMaxWordsInPlanes && ranks[kMaxWordsInPlanes] < posting_rank) {
        saturated_lanes.bits[lane / 64] |= bit;
        continue;
      }
      for (const uint32_t* word = ranks; *word != posting_rank; ++word) {
        planes[get_plane_index(*word)].bits[lane / 64] |= bit;
      }
    }
    for (BitPlane& plane : planes) {
      for (size_t i = 0; i < std::size(plane.bits); ++i) plane.bits[i] |= saturated_lanes.bits[i];
    }

    const auto [ranks, size, posting_rank] = postings[0];
    stripe.set_size = static_cast<uint16_t>(size);
    stripe.remaining_count =
        static_cast<uint16_t>(std::lower_bound(ranks, ranks + size, posting_rank) - ranks);
  }

  const SetTable& sets_;
  Heartbeat& heartbeat_;
  std::vector<PostingList> lists_;     // by rank
  std::vector<uint32_t> list_begins_;  // by rank
  std::vector<uint32_t> run_begins_;
  std::vector<uint16_t> run_sizes_;
  LargeVector<uint32_t> postings_;
};

}  // namespace

void write_postings(const SetTable& sets, uint32_t word_count, FileWriter& writer,
                    SetIndexKind kind, size_t threads, Heartbeat& heartbeat) {
  Inverter(sets, word_count, heartbeat).write(writer, kind, threads);
}

}  // namespace rgfast
