// Helpers shared by the test programs.
#pragma once

#include <unistd.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <string>
#include <vector>

#include "search/batch.h"
#include "writing/builder.h"
#include "writing/rewrite.h"

#define CHECK(condition)                                                           \
  do {                                                                             \
    if (!(condition)) {                                                            \
      std::fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition); \
      std::exit(1);                                                                \
    }                                                                              \
  } while (false)

namespace rgfast {

using Random = std::mt19937;

class TemporaryFile {
 public:
  TemporaryFile() { CHECK(file_ != nullptr); }
  int descriptor() const { return fileno(file_.get()); }
  auto open() const { return std::make_shared<const Segment>(descriptor(), "test"); }

 private:
  std::unique_ptr<FILE, int (*)(FILE*)> file_{std::tmpfile(), std::fclose};
};

// Word ids with skewed frequencies. Half the sentences are near-duplicates of earlier ones.
inline std::vector<std::vector<int>> generate_sentences(Random& random, size_t count,
                                                        int vocabulary_size, int max_length) {
  const auto word = [&] { return static_cast<int>(std::pow(vocabulary_size, random() / 0x1p32)); };
  std::vector<std::vector<int>> sentences;
  while (sentences.size() < count) {
    const bool is_copy = !sentences.empty() && random() % 2;
    auto words = is_copy ? sentences[random() % sentences.size()]
                         : std::vector<int>(random() % (max_length + 1));
    const auto changed_percent = is_copy ? random() % 40 : 100;
    for (int& old : words) old = random() % 100 < changed_percent ? word() : old;
    sentences.push_back(words);
  }
  return sentences;
}

inline std::string to_text(const std::vector<int>& words) {
  std::string text;
  for (const int word : words) text += (word % 5 ? " w" : " alongerword") + std::to_string(word);
  return text;
}

// Each four pairs are a dialogue, in which a pair's history is the earlier utterances.
inline constexpr uint32_t kDialogueLength = 4;

inline TemporaryFile build_segment(std::span<const std::vector<int>> utterances,
                                   uint32_t first_id = 0) {
  TemporaryFile file;
  Builder builder({file.descriptor(), true}, first_id, Heartbeat());
  uint32_t last_turn = kNoTurn;
  for (const auto& words : utterances) {
    const uint32_t id = builder.id_count();
    const std::string text = to_text(words), dialogue = 'i' + std::to_string(id / kDialogueLength);
    const std::string metadata =
        R"({"note":"a\u0001\"","shard":)" + std::to_string(id % 50 ? id % 2 : 2) + "}";
    builder.add({text, "an answer", dialogue, metadata, id % 5 == 0}, text, last_turn);
    last_turn =
        (id + 1) % kDialogueLength ? builder.turns().append(dialogue, last_turn, text) : kNoTurn;
  }
  builder.finish("{}", 3);
  return file;
}

inline IdFilter create_shard_filter(const Snapshot& snapshot, int shard) {
  const IdFilter::Condition condition{"\"shard\":" + std::to_string(shard)};
  return IdFilter(snapshot, {&condition, 1}, Heartbeat());
}

// Every other query has the preceding text as its previous turn.
inline std::vector<QueryText> make_queries(std::span<const std::string> texts) {
  std::vector<QueryText> queries;
  for (size_t i = 0; i < texts.size(); ++i) {
    queries.push_back({texts[i]});
    if (i % 2) queries.back().previous_turn = texts[i - 1];
  }
  return queries;
}

struct HitRows {
  std::vector<int64_t> ids;
  std::vector<double> scores;

  bool operator==(const HitRows&) const = default;

  Batch make_batch(size_t rows, size_t k, Band band, size_t threads) {
    ids.resize(rows * k);
    scores.resize(rows * k);
    return {k, band, threads, Heartbeat(), ids.data(), scores.data()};
  }
};

}  // namespace rgfast
