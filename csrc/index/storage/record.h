// A pair as it is stored: its fields joined by kFieldSeparator. Its history is stored apart.
#pragma once

#include <algorithm>
#include <string_view>

#include "text/utf8.h"

namespace rgfast {

struct Record {
  std::string_view utterance;
  std::string_view response;
  std::string_view dialogue;  // empty, or 's' and a string, or 'i' and an integer's digits
  std::string_view metadata;  // empty, or a JSON object
  bool curated = false;       // stored as a fifth field, which is absent if false

  // The dialogue id without its type tag, so that 7 and "7" are equal. Empty for no id.
  static std::string_view get_dialogue_key(std::string_view dialogue) {
    return dialogue.substr(!dialogue.empty());
  }

  static Record parse(std::string_view bytes) {
    const auto consume_field = [&bytes] {
      const std::string_view field = bytes.substr(0, bytes.find(kFieldSeparator));
      bytes.remove_prefix(std::min(bytes.size(), field.size() + 1));
      return field;
    };
    return {consume_field(), consume_field(), consume_field(), consume_field(), !bytes.empty()};
  }
};

}  // namespace rgfast
