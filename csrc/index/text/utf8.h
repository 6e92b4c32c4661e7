// UTF-8, one code point at a time.
#pragma once

#include <bit>
#include <cstdint>
#include <string>
#include <string_view>

namespace rgfast {

inline constexpr char32_t kInvalidCodePoint = 0x110000;

// A byte that never occurs in UTF-8, so it can separate texts.
inline constexpr char kFieldSeparator = '\xff';

constexpr bool is_surrogate(char32_t code) { return code >= 0xD800 && code <= 0xDFFF; }

// Decodes the code point at `offset` and advances it. Malformed bytes give kInvalidCodePoint.
inline char32_t decode_code_point(std::string_view text, size_t& offset) {
  const auto lead = static_cast<uint8_t>(text[offset++]);
  if (lead < 0x80) return lead;
  const int length = std::countl_one(lead);
  if (length < 2 || length > 4) return kInvalidCodePoint;
  char32_t code = lead & (0x7F >> length);
  for (int i = 1; i < length; ++i, ++offset) {
    if (offset == text.size() || (text[offset] & 0xC0) != 0x80) return kInvalidCodePoint;
    code = code << 6 | (text[offset] & 0x3F);
  }
  constexpr char32_t kMinCodePoints[] = {0, 0, 0x80, 0x800, 0x10000};
  return code < kMinCodePoints[length] || code > 0x10FFFF || is_surrogate(code) ? kInvalidCodePoint
                                                                                : code;
}

inline void append_code_point(std::string& text, char32_t code) {
  if (code < 0x80) return text.push_back(static_cast<char>(code));
  const int tail = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  text.push_back(static_cast<char>(0xFF80 >> tail | code >> 6 * tail));
  for (int i = tail - 1; i >= 0; --i)
    text.push_back(static_cast<char>(0x80 | (code >> 6 * i & 63)));
}

}  // namespace rgfast
