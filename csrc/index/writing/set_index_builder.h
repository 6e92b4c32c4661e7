// Builds one set index from the words of its pairs.
#pragma once

#include <vector>

#include "writing/postings.h"
#include "writing/set_table.h"
#include "writing/vocabulary.h"

namespace rgfast {

class SetIndexBuilder {
 public:
  // Ids must be ascending across calls. Returns false if there are over kMaxSetSize distinct words.
  [[nodiscard]] bool add(uint32_t id, std::span<const Word> words) {
    word_ids_.clear();
    vocabulary_.add_set(words, word_ids_);
    if (word_ids_.size() > kMaxSetSize) return false;
    sets_.add(id, word_ids_);
    return true;
  }

  // Calls `visit(id, words)` for each id in [0, id_count), with the distinct words added for it.
  template <class Visit>
  void for_each_set(uint32_t id_count, Visit visit) const {
    std::vector<uint16_t> sizes(id_count);
    for (uint32_t size = 1; size < sets_.get_size_limit(); ++size) {
      for (size_t i = 0, count = sets_.count(size); i < count; ++i)
        sizes[sets_.get_id(size, i)] = size;
    }
    std::vector<size_t> cursors(sets_.get_size_limit());
    std::vector<Word> words;
    for (uint32_t id = 0; id < id_count; ++id) {
      words.clear();
      if (const uint32_t size = sizes[id]) {
        for (const uint32_t word_id : std::span(sets_.ranks(size, cursors[size]++), size)) {
          words.push_back(make_word(vocabulary_.get_text(word_id)));
        }
      }
      visit(id, words);
    }
  }

  // Writes the sections of `kind`, and frees the builder's memory.
  void finish(FileWriter& writer, SetIndexKind kind, uint32_t id_count, size_t threads,
              Heartbeat& heartbeat) {
    const std::vector<uint32_t> ranks = vocabulary_.write(writer, kind, heartbeat);
    vocabulary_ = {};
    sets_.write(ranks, id_count, writer, kind, threads, heartbeat);
    write_postings(sets_, static_cast<uint32_t>(ranks.size()), writer, kind, threads, heartbeat);
    sets_ = {};
  }

 private:
  Vocabulary vocabulary_;
  SetTable sets_;
  std::vector<uint32_t> word_ids_;
};

}  // namespace rgfast
