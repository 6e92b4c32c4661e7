#include "text/folding.h"

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "text/utf8.h"

namespace rgfast {
namespace {

enum Role : uint8_t { kSeparator, kWordPart, kStandaloneWord };

struct Expansion {
  uint16_t begin;   // in kExpansions
  uint16_t length;  // 0: the character stays as it is
};

struct Character {
  uint8_t role;
  uint8_t combining_class;
  uint8_t composes_with_previous;
  uint8_t is_whitespace;
  Expansion canonical_decomposition;
  Expansion compatibility_decomposition;
  Expansion case_fold;
};

struct Composition {
  char32_t first, second, result;
};

#include "unicode_tables.inc"

const Character& get_character(char32_t code) {
  if (code == kInvalidCodePoint) return kCharacters[0];
  return kCharacters[kPages[kPageOf[code / kPageSize] * kPageSize + code % kPageSize]];
}

int combining_class(char32_t code) { return get_character(code).combining_class; }

std::span<const char32_t> expand(const char32_t& code, Expansion expansion) {
  if (expansion.length == 0) return {&code, 1};
  return {kExpansions + expansion.begin, expansion.length};
}

// The character that the two compose to, or 0.
char32_t find_composition(char32_t first, char32_t second) {
  const auto parts = [](const Composition& entry) { return std::pair(entry.first, entry.second); };
  const auto* match = std::ranges::lower_bound(kCompositions, std::pair(first, second), {}, parts);
  const bool exists = match != std::end(kCompositions) && parts(*match) == std::pair(first, second);
  return exists ? match->result : 0;
}

void reorder_combining_marks(std::vector<char32_t>& codes) {
  const auto is_mark = [](char32_t code) { return combining_class(code) != 0; };
  for (auto end = codes.begin(); end != codes.end();) {
    const auto begin = std::find_if(end, codes.end(), is_mark);
    end = std::find_if_not(begin, codes.end(), is_mark);
    if (end - begin > 1) std::ranges::stable_sort(begin, end, {}, combining_class);
  }
}

void compose(std::vector<char32_t>& codes) {
  size_t output_size = 0;
  char32_t* starter = nullptr;
  int blocking_class = -1;  // of the last mark kept since the starter
  for (const char32_t code : codes) {
    const Character& entry = get_character(code);
    if (starter && entry.composes_with_previous && blocking_class < entry.combining_class) {
      if (const char32_t composed = find_composition(*starter, code)) {
        *starter = composed;
        continue;
      }
    }
    if (entry.combining_class == 0) starter = &codes[output_size];
    blocking_class = entry.combining_class == 0 ? -1 : entry.combining_class;
    codes[output_size++] = code;
  }
  codes.resize(output_size);
}

// NFC or NFKC, depending on `decomposition`. The result is valid until the thread's next call.
std::span<const char32_t> normalize(std::string_view text, Expansion Character::* decomposition) {
  thread_local std::vector<char32_t> storage;
  std::vector<char32_t>& codes = storage;
  codes.clear();
  bool may_combine = false;
  for (size_t offset = 0; offset < text.size();) {
    const char32_t code = decode_code_point(text, offset);
    for (const char32_t part : expand(code, get_character(code).*decomposition)) {
      may_combine |=
          get_character(part).combining_class || get_character(part).composes_with_previous;
      codes.push_back(part);
    }
  }
  if (may_combine) {
    reorder_combining_marks(codes);
    compose(codes);
  }
  return codes;
}

std::string_view fold_unicode(std::string_view text, std::string& buffer) {
  buffer.clear();
  for (const char32_t& code : normalize(text, &Character::compatibility_decomposition)) {
    for (const char32_t lower : expand(code, get_character(code).case_fold)) {
      const uint8_t role = get_character(lower).role;
      if (role != kWordPart) buffer.push_back(0);
      if (role != kSeparator) append_code_point(buffer, lower);
      if (role == kStandaloneWord) buffer.push_back(0);
    }
  }
  buffer.append(kFoldPadding, 0);
  return {buffer.data(), buffer.size() - kFoldPadding};
}

// Folds padded text in place, 64 bytes a step. Returns false if it was not ASCII.
bool fold_ascii(char* text, size_t length) {
  using Bytes = uint8_t __attribute__((vector_size(16), aligned(1), may_alias));
  Bytes seen{};
  for (size_t offset = 0; offset < length; offset += kFoldPadding) {
    for (size_t i = 0; i < kFoldPadding; i += sizeof(Bytes)) {
      Bytes& bytes = *reinterpret_cast<Bytes*>(text + offset + i);
      const Bytes lower = bytes | ('a' - 'A');
      seen |= bytes;
      bytes = lower & Bytes((lower - 'a' < 26) | (bytes - '0' < 10));
    }
  }
  const auto halves = std::bit_cast<std::array<uint64_t, 2>>(seen);
  return ((halves[0] | halves[1]) & 0x8080808080808080) == 0;
}

// `text` with each run of whitespace as one space, if it is ASCII. The result may point into
// `buffer`. The loops are branch-free, and the first two vectorize.
std::optional<std::string_view> collapse_ascii(std::string_view text, std::string& buffer) {
  uint8_t all_bits = 0, needs_collapsing = 0;
  for (const uint8_t byte : text) {
    all_bits |= byte;
    needs_collapsing |= byte < ' ';
  }
  if (all_bits & 0x80) return std::nullopt;
  for (size_t i = 1; i < text.size(); ++i)
    needs_collapsing |= (text[i] == ' ') & (text[i - 1] == ' ');
  if (!needs_collapsing) return text;

  buffer.resize(text.size());
  char* output = buffer.data();
  bool follows_space = false;
  for (const char byte : text) {
    const bool is_space = get_character(byte).is_whitespace;
    *output = is_space ? ' ' : byte;
    output += !(is_space & follows_space);
    follows_space = is_space;
  }
  return std::string_view(buffer.data(), output);
}

// Appends `code`, or a single space for a run of whitespace.
void append_collapsed(std::string& text, char32_t code) {
  if (!get_character(code).is_whitespace) return append_code_point(text, code);
  if (!text.ends_with(' ')) text.push_back(' ');
}

}  // namespace

std::string_view normalize_text(std::string_view text, std::string& buffer) {
  if (const auto ascii = collapse_ascii(text, buffer)) return *ascii;
  buffer.clear();
  for (const char32_t code : normalize(text, &Character::canonical_decomposition)) {
    append_collapsed(buffer, code);
  }
  return buffer;
}

std::string_view fold_text(std::string_view text, std::string& buffer) {
  if (const auto ascii = collapse_ascii(text, buffer)) {
    buffer = *ascii;
    for (char& byte : buffer) byte += (static_cast<uint8_t>(byte - 'A') < 26) * ('a' - 'A');
    return buffer;
  }
  buffer.clear();
  for (const char32_t& code : normalize(text, &Character::compatibility_decomposition)) {
    for (const char32_t lower : expand(code, get_character(code).case_fold)) {
      append_collapsed(buffer, lower);
    }
  }
  return buffer;
}

bool is_blank(std::string_view text) {
  for (size_t offset = 0; offset < text.size();) {
    if (!get_character(decode_code_point(text, offset)).is_whitespace) return false;
  }
  return true;
}

std::string_view fold_words(std::string_view text, std::string& buffer) {
  if (buffer.size() < text.size() + kFoldPadding) buffer.resize(text.size() + kFoldPadding);
  std::fill_n(buffer.data() + text.size(), kFoldPadding, 0);
  text.copy(buffer.data(), text.size());
  if (fold_ascii(buffer.data(), text.size())) return {buffer.data(), text.size()};
  return fold_unicode(text, buffer);
}

const char* get_unicode_version() { return kUnicodeVersion; }

}  // namespace rgfast
