// Hash tables, with separate chaining, from a pair or from its utterance to ids.
//
// A table is one array: a link for each id, then the head of each bucket. A head or a link is an
// id plus one, or 0 at the end of a chain. Chains are in descending id order.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "parallel.h"
#include "storage/mapped_file.h"
#include "storage/record.h"

namespace rgfast {

using LookupTableArrays = std::array<std::vector<uint32_t>, kLookupCount>;

// Independent of the order of the metadata's keys. Of the history it covers the last turn only.
uint32_t hash_pair(const Record& record, std::string_view previous_turn);

// The text that kUtteranceLookup or kFoldedUtteranceLookup compares. It may point into `buffer`.
std::string_view get_utterance_key(LookupKind kind, std::string_view utterance,
                                   std::string& buffer);

uint32_t hash_utterance_key(std::string_view key, bool curated);

class LookupTable {
 public:
  // Reads `array` if it is not null, and otherwise the section of `file`.
  LookupTable(const MappedFile& file, LookupKind kind, uint32_t id_count,
              const std::vector<uint32_t>* array);

  // The highest id in the bucket of `hash`. Pairs with other hashes may share the bucket.
  std::optional<uint32_t> get_first_id(uint32_t hash) const;

  // The next lower id in the bucket of `id`.
  std::optional<uint32_t> get_next_id(uint32_t id) const { return read_link(id, id); }

 private:
  std::optional<uint32_t> read_link(uint64_t index, uint32_t id_limit) const;

  const MappedFile& file_;
  const SectionArray<uint32_t> section_;
  const std::vector<uint32_t>* array_;
  uint32_t id_count_;
};

class LookupTableBuilder {
 public:
  // Adds the next id. The utterance tables take only pairs that are curated or have no history.
  void add(const Record& record, std::optional<std::string_view> previous_turn);
  void skip_id();

  // Leaves the builder empty.
  LookupTableArrays finish(Heartbeat& heartbeat);

 private:
  LookupTableArrays hashes_;  // by id; 0 for an id that is not in the table
  std::string buffer_;
};

}  // namespace rgfast
