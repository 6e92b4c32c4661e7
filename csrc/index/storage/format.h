// The layout of an index file. docs/index-format.md describes it in full.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "text/words.h"

namespace rgfast {

static_assert(std::endian::native == std::endian::little, "index files are little-endian");

inline constexpr std::array<char, 8> kMagic = {'R', 'G', 'F', 'I', 'N', 'D', 'E', 'X'};
inline constexpr uint32_t kFormatVersion = 2;
inline constexpr size_t kChecksumBlockBytes = 64 * 1024;  // one checksum covers this much
inline constexpr uint32_t kMaxIds = 0x7FFFFFFF;

// A set index is an inverted index over word sets. A segment has up to one of each kind.
enum SetIndexKind {
  kUtteranceSets,  // the utterance of every pair
  kTwoTurnSets,    // the utterance and the previous turn of every pair with history
  kFirstTurnSets,  // the utterance of every pair without history
  kSetIndexCount
};

// A lookup table maps a hash to the ids that have it.
enum LookupKind { kPairLookup, kUtteranceLookup, kFoldedUtteranceLookup, kLookupCount };

inline constexpr int kSectionsPerSetIndex = 12;

enum Section {
  kRecords,
  kRecordOffsets,
  kSettings,

  // The sections of the first set index. Those of the others follow in the same order.
  kWordText,
  kWordOffsets,
  kWordSlots,
  kSizeGroups,
  kSets,
  kNextInSet,
  kPostingLists,
  kRunBegins,
  kRunSizes,
  kPostings,
  kPlanes,
  kStripes,

  kTurnText = kWordText + kSetIndexCount * kSectionsPerSetIndex,
  kTurnOffsets,
  kTurnParents,
  kLastTurns,
  kLookupTables,  // one section for each LookupKind
  kSectionCount = kLookupTables + int{kLookupCount}
};

constexpr Section get_section(SetIndexKind kind, Section section) {
  return static_cast<Section>(section + kind * kSectionsPerSetIndex);
}

constexpr Section get_section(LookupKind kind) {
  return static_cast<Section>(kLookupTables + int{kind});
}

// Relative to the start of the segment. An absent section is {0, 0}.
struct Extent {
  uint64_t offset, bytes;
};

// The fields that start the header in every version.
struct HeaderPrefix {
  std::array<char, 8> magic;
  uint32_t version;
  uint32_t checksum;    // of the whole header, with this field zero
  uint64_t body_end;    // where the table of checksums starts
  uint32_t first_id;    // 0 in a saved index
  uint32_t pair_count;  // the id count minus removed ids
};

struct Header : HeaderPrefix {
  uint64_t appended_bytes;  // reserved for segments that follow this one in the file; always 0
  uint64_t history_count;   // the number of pairs with history
  std::array<Extent, kSectionCount> sections;
};

struct Version1Header : HeaderPrefix {
  std::array<Extent, kStripes + 1> sections;
};

static_assert(sizeof(Header) == 784 && sizeof(Version1Header) == 272);

// Turns form a forest, in which a turn's parent is the turn before it. A root holds a dialogue id,
// is part of no history, and has the parent kNoTurn. Entry 0 of the turn sections is unused.
inline constexpr uint32_t kNoTurn = 0;

// A word's rank is its index when words are sorted by descending frequency.
struct WordSlot {
  uint64_t key;  // 0: empty
  uint64_t rank;
};

// The sets of one size. A set is stored as its head, its size, and its ranks in ascending order.
struct SizeGroup {
  uint32_t offset;  // in kSets
  uint32_t first_set;
};
inline constexpr uint32_t kSetHeaderSize = 2;

// A set's head is its lowest id, with this bit set if kNextInSet leads to more.
inline constexpr uint32_t kHasMoreIds = 0x80000000;

// A word's postings, each the offset of a set. They form one run per set size, in ascending size. A
// posting's "remaining" words are those of its set that are more frequent than the posting's word;
// a run is sorted by descending remaining count.
struct PostingList {
  uint64_t small_sizes;  // bit s is set if there is a run of size s
  uint32_t first_run;
  uint32_t run_count;
};

// Postings are partitioned into stripes, across lists. A plane has one bit per posting of a stripe,
// set if a remaining word of the posting maps to that plane.
inline constexpr uint32_t kStripePostings = 512;
struct alignas(64) BitPlane {
  uint64_t bits[kStripePostings / 64];
};

struct Stripe {
  uint32_t first_plane;
  uint16_t set_size;         // of its first posting
  uint16_t remaining_count;  // of its first posting
};

// The 128 most frequent words have a plane each; the others share the remaining 128 planes.
inline constexpr uint32_t kPlaneCount = 256;
constexpr uint32_t get_plane_index(uint32_t rank) {
  constexpr uint32_t kHalf = kPlaneCount / 2;
  return rank < kHalf ? rank : kHalf + rank % kHalf;
}

// A stripe stores only the planes that its rarest word's postings can have a bit in.
constexpr uint32_t count_planes_below(uint32_t rank) {
  return rank < kPlaneCount ? rank : kPlaneCount;
}

// Where linear probing starts in a table of `slots` entries, a power of two.
constexpr size_t get_first_slot(uint64_t key, size_t slots) {
  return mix_bits(key) >> 20 & (slots - 1);
}

}  // namespace rgfast
