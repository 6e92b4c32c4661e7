// The word sets of a corpus while it is being indexed, grouped by size.
#pragma once

#include <span>
#include <vector>

#include "parallel.h"
#include "storage/file_writer.h"
#include "storage/pages.h"

namespace rgfast {

class SetTable {
 public:
  // Ids must be ascending across calls.
  void add(uint32_t id, std::span<const uint32_t> word_ids);

  // Maps word ids to sorted ranks, deduplicates the sets, and writes the sections.
  void write(std::span<const uint32_t> ranks, uint32_t id_count, FileWriter& writer,
             SetIndexKind kind, size_t threads, Heartbeat& heartbeat);

  uint32_t get_size_limit() const { return static_cast<uint32_t>(groups_.size()); }
  size_t count(uint32_t size) const { return groups_[size].size() / (kSetHeaderSize + size); }

  uint32_t get_id(uint32_t size, size_t index) const {
    return groups_[size][index * (kSetHeaderSize + size)] & ~kHasMoreIds;
  }

  // After `write`: the offset in kSets of the set at `index` among those of `size`.
  uint32_t offset(uint32_t size, size_t index) const {
    return static_cast<uint32_t>(size_groups_[size].offset + index * (kSetHeaderSize + size));
  }

  const uint32_t* ranks(uint32_t size, size_t index) const {
    return groups_[size].data() + index * (kSetHeaderSize + size) + kSetHeaderSize;
  }

  const uint32_t* get_ranks_at_offset(uint32_t size, uint32_t offset) const {
    return ranks(size, 0) + (offset - size_groups_[size].offset);
  }

 private:
  void merge_duplicates(uint32_t size, std::span<uint32_t> next_in_set, Heartbeat& heartbeat);

  std::vector<LargeVector<uint32_t>> groups_{1};  // by size; laid out as in the file
  std::vector<SizeGroup> size_groups_;
};

}  // namespace rgfast
