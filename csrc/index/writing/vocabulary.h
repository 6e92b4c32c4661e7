// The vocabulary during a build. Word ids are assigned in order of first appearance.
#pragma once

#include <string>
#include <vector>

#include "storage/file_writer.h"
#include "text/words.h"

namespace rgfast {

class Vocabulary {
 public:
  // Appends the id of each distinct word to `word_ids`, and increments its frequency.
  void add_set(std::span<const Word> words, std::vector<uint32_t>& word_ids);

  std::string_view get_text(uint32_t word_id) const;

  // Writes the word sections, and returns the rank of each word id.
  std::vector<uint32_t> write(FileWriter& writer, SetIndexKind kind, Heartbeat& heartbeat) const;

 private:
  struct Slot {
    uint64_t key = 0;
    uint32_t word_id = 0;
    uint32_t last_set = 0;  // detects a duplicate within one set
  };

  size_t size() const { return counts_.size(); }

  Slot& find_or_add(const Word& word);

  std::vector<Slot> slots_{16};
  std::string text_;
  std::vector<uint64_t> offsets_{0};
  std::vector<uint32_t> counts_;
  uint32_t set_count_ = 0;
};

}  // namespace rgfast
