// A turn of a history, as it is stored.
#pragma once

#include <string_view>

#include "text/utf8.h"

namespace rgfast {

// With a custom tokenizer, the text is followed by kFieldSeparator and its encoded tokens. An
// index can therefore be rewritten without that tokenizer.
struct Turn {
  std::string_view bytes;

  std::string_view text() const { return bytes.substr(0, bytes.find(kFieldSeparator)); }

  // The input for WordSplitter: the tokens if there are any, and otherwise the text.
  std::string_view splitter_input() const { return bytes.substr(bytes.find(kFieldSeparator) + 1); }
};

}  // namespace rgfast
