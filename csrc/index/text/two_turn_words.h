// The word set of two turns, in which each word is tagged with the age of its turn.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "text/words.h"

namespace rgfast {

// Prefixes each word of the previous turn. It never occurs in UTF-8.
inline constexpr char kPreviousTurnTag = '\xfe';

inline bool is_previous_turn_word(std::string_view word) {
  return word.starts_with(kPreviousTurnTag);
}

class TwoTurnSplitter {
 public:
  // `utterance_words`, then the tagged words of `previous_turn`, which is in either form that
  // WordSplitter reads. The result is valid until the next call.
  std::span<const Word> split(std::span<const Word> utterance_words,
                              std::string_view previous_turn) {
    const std::span<const Word> previous_words = splitter_.split(previous_turn);
    tagged_text_.clear();
    for (const Word& word : previous_words) (tagged_text_ += kPreviousTurnTag) += word.text;
    words_.assign(utterance_words.begin(), utterance_words.end());
    std::string_view remaining = tagged_text_;
    for (const Word& word : previous_words) {
      words_.push_back(make_word(remaining.substr(0, 1 + word.text.size())));
      remaining.remove_prefix(1 + word.text.size());
    }
    return words_;
  }

 private:
  WordSplitter splitter_;
  std::string tagged_text_;
  std::vector<Word> words_;
};

}  // namespace rgfast
