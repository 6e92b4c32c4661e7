// A text as a list of words, each with a key for hash tables.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace rgfast {

// The maximum number of distinct words in an utterance or a query.
inline constexpr size_t kMaxSetSize = 65535;

constexpr uint64_t mix_bits(uint64_t value) {
  value = (value ^ value >> 32) * 0x9E3779B97F4A7C15;
  return value ^ value >> 29;
}

struct Word {
  // Never 0. Up to seven bytes are their own key; a longer word's is a hash with the top bit set.
  uint64_t key;
  std::string_view text;

  bool key_is_hash() const { return key >> 63; }
  bool operator==(const Word& other) const {
    return key == other.key && (!key_is_hash() || text == other.text);
  }
};

Word make_word(std::string_view text);

// Sorts by key and moves one of each word to the front.
std::span<Word> deduplicate_words(std::span<Word> words);

// Reuses its buffers, so a result is valid until the next call.
class WordSplitter {
 public:
  // The words of `text` in order, with duplicates. A text that starts with kFieldSeparator is
  // pre-tokenized: each token is preceded by that byte, and is used unchanged.
  std::span<Word> split(std::string_view text);

  // Equal for texts with the same set of words.
  uint64_t compute_fingerprint(std::string_view text);

 private:
  std::span<Word> split_folded(std::string_view folded);
  std::span<Word> split_tokens(std::string_view text);

  std::string buffer_;
  std::vector<uint32_t> boundaries_;
  std::vector<Word> words_;
};

}  // namespace rgfast
