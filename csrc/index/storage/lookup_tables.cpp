#include "storage/lookup_tables.h"

#include <algorithm>
#include <utility>

#include "storage/checksum.h"
#include "text/folding.h"
#include "text/json_object.h"

namespace rgfast {
namespace {

uint64_t combine_hash(uint64_t hash, std::string_view text) {
  return mix_bits(mix_bits(hash ^ crc32c(text)));
}

// Never 0.
uint32_t truncate_hash(uint64_t hash) { return static_cast<uint32_t>(hash >> 32) | 1; }

uint64_t get_bucket(uint32_t hash, uint64_t bucket_count) { return hash * bucket_count >> 32; }

// Converts the hashes to links in place, and appends the heads.
void link_chains(std::vector<uint32_t>& table, Heartbeat& heartbeat) {
  constexpr size_t kPrefetchDepth = 16;
  const size_t id_count = table.size();
  const size_t bucket_count = std::max<size_t>(1, id_count - std::ranges::count(table, 0u));
  table.reserve(id_count + bucket_count);
  table.resize(id_count + bucket_count);
  const auto get_head = [&](size_t id) {
    return &table[id_count + get_bucket(table[id], bucket_count)];
  };
  for (uint32_t id = 0; id < id_count; ++id) {
    if (id + kPrefetchDepth < id_count) __builtin_prefetch(get_head(id + kPrefetchDepth));
    if (table[id] != 0) table[id] = std::exchange(*get_head(id), id + 1);
    if (id % 4096 == 0) heartbeat.poll();
  }
}

}  // namespace

uint32_t hash_pair(const Record& record, std::string_view previous_turn) {
  uint64_t hash = record.curated;
  for_each_json_member(record.metadata,
                       [&](std::string_view member) { hash += combine_hash(0, member); });
  for (const auto text : {record.utterance, record.response, record.dialogue, previous_turn}) {
    hash = combine_hash(hash, text);
  }
  return truncate_hash(hash);
}

std::string_view get_utterance_key(LookupKind kind, std::string_view utterance,
                                   std::string& buffer) {
  std::string_view key =
      kind == kUtteranceLookup ? normalize_text(utterance, buffer) : fold_text(utterance, buffer);
  key.remove_prefix(key.starts_with(' '));
  key.remove_suffix(key.ends_with(' '));
  return key;
}

uint32_t hash_utterance_key(std::string_view key, bool curated) {
  return truncate_hash(combine_hash(curated, key));
}

LookupTable::LookupTable(const MappedFile& file, LookupKind kind, uint32_t id_count,
                         const std::vector<uint32_t>* array)
    : file_(file), section_(file, get_section(kind)), array_(array), id_count_(id_count) {
  if (!array_ && section_.size() <= id_count_) file_.throw_damaged("a lookup table is too short");
}

std::optional<uint32_t> LookupTable::get_first_id(uint32_t hash) const {
  const uint64_t bucket_count = (array_ ? array_->size() : section_.size()) - id_count_;
  return read_link(id_count_ + get_bucket(hash, bucket_count), id_count_);
}

std::optional<uint32_t> LookupTable::read_link(uint64_t index, uint32_t id_limit) const {
  const uint32_t link = array_ ? (*array_)[index] : section_[index];
  if (link > id_limit) file_.throw_damaged("a lookup chain is out of order");
  return link == 0 ? std::nullopt : std::optional(link - 1);
}

void LookupTableBuilder::add(const Record& record, std::optional<std::string_view> previous_turn) {
  hashes_[kPairLookup].push_back(hash_pair(record, previous_turn.value_or("")));
  const bool is_eligible = record.curated || !previous_turn;
  for (const LookupKind kind : {kUtteranceLookup, kFoldedUtteranceLookup}) {
    const auto key = is_eligible ? get_utterance_key(kind, record.utterance, buffer_) : "";
    hashes_[kind].push_back(key.empty() ? 0 : hash_utterance_key(key, record.curated));
  }
}

void LookupTableBuilder::skip_id() {
  for (auto& hashes : hashes_) hashes.push_back(0);
}

LookupTableArrays LookupTableBuilder::finish(Heartbeat& heartbeat) {
  for (auto& table : hashes_) link_chains(table, heartbeat);
  return std::move(hashes_);
}

}  // namespace rgfast
