#include "text/words.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <stdexcept>
#include <tuple>

#if defined(__SSE2__)
#include <emmintrin.h>
#endif

#include "text/folding.h"
#include "text/utf8.h"

namespace rgfast {
namespace {

uint64_t load_uint64(const char* bytes, size_t count = 8) {
  uint64_t value = 0;
  if (count != 0) std::memcpy(&value, bytes, count);
  return value;
}

uint64_t make_short_key(uint64_t bytes, size_t length) {
  return (bytes & ((uint64_t{1} << 8 * length) - 1)) | uint64_t{length + 1} << 56;
}

uint64_t make_long_key(std::string_view text) {
  uint64_t hash = text.size();
  for (size_t offset = 0; offset + 8 < text.size(); offset += 8)
    hash = mix_bits(mix_bits(hash) ^ load_uint64(&text[offset]));
  return mix_bits(mix_bits(hash) ^ load_uint64(&text[text.size() - 8])) | uint64_t{1} << 63;
}

// One bit for each of 64 bytes, set where the byte is not zero.
uint64_t get_nonzero_byte_mask(const char* bytes) {
  uint64_t mask = 0;
#if defined(__SSE2__)
  for (int i = 0; i < 4; ++i) {
    const __m128i chunk = _mm_loadu_si128(reinterpret_cast<const __m128i*>(bytes) + i);
    mask |= uint64_t(0xFFFF ^ _mm_movemask_epi8(_mm_cmpeq_epi8(chunk, __m128i{}))) << 16 * i;
  }
#else
  for (int i = 0; i < 64; ++i) mask |= uint64_t{bytes[i] != 0} << i;
#endif
  return mask;
}

}  // namespace

Word make_word(std::string_view text) {
  const size_t length = text.size();
  return {
      length < 8 ? make_short_key(load_uint64(text.data(), length), length) : make_long_key(text),
      text};
}

std::span<Word> deduplicate_words(std::span<Word> words) {
  std::ranges::sort(words, {}, [](const Word& word) { return std::tie(word.key, word.text); });
  return {words.begin(), std::unique(words.begin(), words.end())};
}

std::span<Word> WordSplitter::split(std::string_view text) {
  if (text.starts_with(kFieldSeparator)) return split_tokens(text);
  return split_folded(fold_words(text, buffer_));
}

// Finds the ends of words from bit masks: a branch on each byte would be mispredicted once a word.
std::span<Word> WordSplitter::split_folded(std::string_view folded) {
  if (folded.size() >= UINT32_MAX) throw std::length_error("a text is longer than 4 GB");
  size_t count = 0;
  uint64_t inside_word = 0;
  for (size_t offset = 0; offset <= folded.size(); offset += 64) {
    if (boundaries_.size() < count + 64) boundaries_.resize(2 * (count + 64));
    const uint64_t letters = get_nonzero_byte_mask(folded.data() + offset);
    for (uint64_t boundaries = letters ^ (letters << 1 | inside_word); boundaries;
         boundaries &= boundaries - 1) {
      boundaries_[count++] = static_cast<uint32_t>(offset + std::countr_zero(boundaries));
    }
    inside_word = letters >> 63;
  }
  if (words_.size() < count / 2) words_.resize(count / 2);
  for (size_t i = 0; i < count / 2; ++i) {
    const std::string_view text(folded.data() + boundaries_[2 * i],
                                boundaries_[2 * i + 1] - boundaries_[2 * i]);
    words_[i] = {text.size() < 8 ? make_short_key(load_uint64(text.data()), text.size())
                                 : make_long_key(text),
                 text};
  }
  return {words_.data(), count / 2};
}

std::span<Word> WordSplitter::split_tokens(std::string_view text) {
  words_.clear();
  while (!text.empty()) {
    const std::string_view token = text.substr(1, text.find(kFieldSeparator, 1) - 1);
    words_.push_back(make_word(token));
    text.remove_prefix(1 + token.size());
  }
  return words_;
}

uint64_t WordSplitter::compute_fingerprint(std::string_view text) {
  uint64_t hash = 0;
  for (const Word& word : deduplicate_words(split(text)))
    hash = mix_bits(mix_bits(hash ^ word.key));
  return hash;
}

}  // namespace rgfast
