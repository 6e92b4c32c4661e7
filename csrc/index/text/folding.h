// Character-level processing: Unicode normalization, case folding and word boundaries.
#pragma once

#include <string>
#include <string_view>

namespace rgfast {

inline constexpr size_t kFoldPadding = 64;

// The words of `text`, separated by one or more zero bytes. The result lies in `buffer`, where
// kFoldPadding zero bytes follow it.
std::string_view fold_words(std::string_view text, std::string& buffer);

// `text` in NFC, with each run of whitespace as one space. The result may point into `buffer`.
std::string_view normalize_text(std::string_view text, std::string& buffer);

// The same in NFKC and case-folded.
std::string_view fold_text(std::string_view text, std::string& buffer);

// Whether `text` is empty or all whitespace, as Python's str.isspace defines it.
bool is_blank(std::string_view text);

const char* get_unicode_version();

}  // namespace rgfast
