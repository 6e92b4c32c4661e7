// The fast path for JSON Lines.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "storage/record.h"

namespace rgfast {

// Parses a line with the keys utterance, response and optionally dialogue. It rejects every other
// line, valid or not: the general reader parses those and reports the errors.
class JsonLineParser {
 public:
  // The record is valid until the next call.
  std::optional<Record> parse(std::string_view line);

 private:
  void skip_whitespace();
  bool consume(std::string_view expected);
  bool consume_string(std::string& out);
  bool consume_escape(std::string& out);
  bool consume_code_unit(char32_t& unit);
  bool consume_dialogue(std::string& out);

  std::string_view remaining_;
  std::array<std::string, 3> fields_;
};

}  // namespace rgfast
