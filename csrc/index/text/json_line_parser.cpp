#include "text/json_line_parser.h"

#include <charconv>
#include <cstring>

#include "text/json_object.h"
#include "text/utf8.h"

namespace rgfast {
namespace {

// How many leading bytes are printable ASCII other than the quote and the backslash.
size_t count_unescaped_ascii(std::string_view text) {
  constexpr uint64_t kOnes = 0x0101010101010101;
  size_t offset = 0;
  for (; offset + 8 <= text.size(); offset += 8) {
    uint64_t chunk;
    std::memcpy(&chunk, &text[offset], 8);
    // A subtraction sets the top bit of the first byte that is too small.
    const uint64_t special = (chunk | (chunk - kOnes * ' ') | ((chunk ^ kOnes * '"') - kOnes) |
                              ((chunk ^ kOnes * '\\') - kOnes)) &
                             kOnes * 0x80;
    if (special) return offset + std::countr_zero(special) / 8;
  }
  const auto is_unescaped_ascii = [](uint8_t c) {
    return c >= ' ' && c < 0x80 && c != '"' && c != '\\';
  };
  while (offset < text.size() && is_unescaped_ascii(text[offset])) ++offset;
  return offset;
}

}  // namespace

void JsonLineParser::skip_whitespace() {
  while (remaining_.starts_with(' ') || remaining_.starts_with('\r')) remaining_.remove_prefix(1);
}

[[gnu::always_inline]] inline bool JsonLineParser::consume(std::string_view expected) {
  skip_whitespace();
  if (!remaining_.starts_with(expected)) return false;
  remaining_.remove_prefix(expected.size());
  return true;
}

std::optional<Record> JsonLineParser::parse(std::string_view line) {
  enum { kUtterance, kResponse, kDialogue };
  remaining_ = line;
  for (std::string& field : fields_) field.clear();
  bool seen[3] = {};
  if (!consume("{")) return std::nullopt;
  do {
    const int key = consume("\"utterance\"")  ? kUtterance
                    : consume("\"response\"") ? kResponse
                    : consume("\"dialogue\"") ? kDialogue
                                              : -1;
    if (key < 0 || seen[key] || !consume(":")) return std::nullopt;
    seen[key] = true;
    if (!(key == kDialogue ? consume_dialogue(fields_[key]) : consume_string(fields_[key]))) {
      return std::nullopt;
    }
  } while (consume(","));
  if (!consume("}") || !seen[kUtterance] || !seen[kResponse]) return std::nullopt;
  skip_whitespace();
  if (!remaining_.empty()) return std::nullopt;
  return Record{fields_[kUtterance], fields_[kResponse], fields_[kDialogue], {}};
}

bool JsonLineParser::consume_dialogue(std::string& out) {
  if (consume("null") || consume("\"\"")) return true;
  out.push_back(remaining_.starts_with('"') ? 's' : 'i');
  if (remaining_.starts_with('"')) return consume_string(out);
  const std::string_view digits = remaining_.substr(0, remaining_.find_first_not_of("0123456789"));
  if (digits.empty() || digits.size() > 20 || (digits.size() > 1 && digits[0] == '0')) return false;
  out.append(digits);
  remaining_.remove_prefix(digits.size());
  return true;
}

bool JsonLineParser::consume_string(std::string& out) {
  if (!consume("\"")) return false;
  while (true) {
    size_t length = 0;
    while ((length += count_unescaped_ascii(remaining_.substr(length))) < remaining_.size() &&
           remaining_[length] & 0x80) {
      if (decode_code_point(remaining_, length) == kInvalidCodePoint) return false;
    }
    if (length == remaining_.size()) return false;
    const char special = remaining_[length];
    out.append(remaining_.substr(0, length));
    remaining_.remove_prefix(length + 1);
    if (special == '"') return true;
    if (special != '\\' || !consume_escape(out)) return false;
  }
}

bool JsonLineParser::consume_escape(std::string& out) {
  if (remaining_.empty()) return false;
  if (const char decoded = decode_json_escape(remaining_[0])) {
    out.push_back(decoded);
    remaining_.remove_prefix(1);
    return true;
  }
  char32_t code, low;
  if (!consume_code_unit(code)) return false;
  if (is_surrogate(code)) {
    if (code >= 0xDC00 || !remaining_.starts_with('\\')) return false;
    remaining_.remove_prefix(1);
    if (!consume_code_unit(low) || low < 0xDC00 || low > 0xDFFF) return false;
    code = 0x10000 + ((code - 0xD800) << 10) + (low - 0xDC00);
  }
  append_code_point(out, code);
  return true;
}

// Consumes "u" and four hexadecimal digits.
bool JsonLineParser::consume_code_unit(char32_t& unit) {
  if (remaining_.size() < 5 || remaining_[0] != 'u') return false;
  uint32_t value = 0;
  const char* end = remaining_.data() + 5;
  if (std::from_chars(remaining_.data() + 1, end, value, 16).ptr != end) return false;
  unit = value;
  remaining_.remove_prefix(5);
  return true;
}

}  // namespace rgfast
