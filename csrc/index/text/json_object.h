// Reads the compact JSON in which metadata is stored. Malformed input is safe, with any result.
#pragma once

#include <charconv>
#include <string>
#include <string_view>

#include "text/utf8.h"

namespace rgfast {

// Calls `visit(member)` with the text `"key":value` of each top-level member of `object`.
template <class Visit>
void for_each_json_member(std::string_view object, Visit visit) {
  size_t depth = 0, begin = 1;
  bool in_string = false;
  for (size_t offset = 0; offset < object.size(); ++offset) {
    const char byte = object[offset];
    if (in_string) {
      offset += byte == '\\';
      in_string = byte != '"';
      continue;
    }
    if (depth == 1 && (byte == ',' || byte == '}')) {
      visit(object.substr(begin, offset - begin));
      begin = offset + 1;
    }
    in_string = byte == '"';
    depth += (byte == '{' || byte == '[') - (byte == '}' || byte == ']');
  }
}

// The character that a backslash followed by `letter` denotes, or 0 if it is not a short escape.
inline char decode_json_escape(char letter) {
  const size_t index = std::string_view("\"\\/bfnrt").find(letter);
  return index == std::string_view::npos ? 0 : "\"\\/\b\f\n\r\t"[index];
}

// `json` with its escape sequences decoded. The result may point into `buffer`.
inline std::string_view unescape_json(std::string_view json, std::string& buffer) {
  if (json.find('\\') == json.npos) return json;
  buffer.clear();
  for (size_t offset = 0; offset < json.size(); ++offset) {
    if (json[offset] != '\\' || ++offset == json.size()) {
      if (offset < json.size()) buffer.push_back(json[offset]);
    } else if (const char decoded = decode_json_escape(json[offset])) {
      buffer.push_back(decoded);
    } else {  // \uXXXX, which the encoder writes only for control characters
      const std::string_view digits = json.substr(offset + 1, 4);
      uint16_t code = 0;
      std::from_chars(digits.data(), digits.data() + digits.size(), code, 16);
      append_code_point(buffer, code);
      offset += digits.size();
    }
  }
  return buffer;
}

}  // namespace rgfast
