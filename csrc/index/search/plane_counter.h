// Counts, for all 512 postings of a stripe at once, the query's planes in which their bit is set.
#pragma once

#include <span>

#include "storage/format.h"

namespace rgfast {

inline constexpr uint32_t kMaxCountedPlanes = 255;

// The byte offset of a word's plane from the first plane of a stripe.
constexpr uint16_t get_plane_offset(uint32_t rank) {
  return get_plane_index(rank) * sizeof(BitPlane);
}

inline const char* get_plane(const BitPlane* stripe, uint16_t offset) {
  return reinterpret_cast<const char*>(stripe) + offset;
}

// Postings of one stripe, counted from its start. `end` may be 512.
struct LaneRange {
  uint32_t begin, end;
};

// Sets `hits` to the postings among `lanes` whose bit is set in at least `min_count` of the planes
// at `plane_offsets` (at most kMaxCountedPlanes). Returns a mask of the nonzero words of `hits`.
using PlaneCounter = uint32_t (*)(const BitPlane* stripe, std::span<const uint16_t> plane_offsets,
                                  uint32_t min_count, LaneRange lanes, BitPlane& hits);

// One for each instruction set that this processor has, the fastest first.
std::span<const PlaneCounter> get_plane_counters();

}  // namespace rgfast
