// Compares every search path with exhaustive search, and tests threading, checksums and parsing.
#include <algorithm>
#include <set>
#include <thread>

#include "search/searcher.h"
#include "support.h"
#include "text/folding.h"
#include "text/json_line_parser.h"
#include "text/json_object.h"

namespace rgfast {
namespace {

std::vector<Hit> search_exhaustively(const std::vector<std::set<int>>& sets,
                                     const std::set<int>& query) {
  std::vector<Hit> hits;
  for (uint32_t id = 0; id < sets.size(); ++id) {
    const size_t shared =
        std::ranges::count_if(query, [&](int word) { return sets[id].count(word); });
    if (shared) hits.push_back({double(shared) / (query.size() + sets[id].size() - shared), id});
  }
  std::sort(hits.begin(), hits.end());
  return hits;
}

void test_all_scans_match_exhaustive_search(size_t count, int vocabulary_size, int max_length) {
  Random random(count);
  auto corpus = generate_sentences(random, count + 24, vocabulary_size, max_length);
  auto queries = generate_sentences(random, 8, 2 * vocabulary_size, 6);
  queries.insert(queries.end(), corpus.begin() + count, corpus.end());
  corpus.resize(count);

  // Two segments with removals, and the same content written as one.
  std::vector<std::set<int>> sets;
  for (const auto& words : corpus) sets.emplace_back(words.begin(), words.end());
  std::vector<int64_t> removed(count / 10);
  for (int64_t& id : removed) sets[id = random() % count].clear();
  const size_t split = count * 3 / 4;
  const Snapshot edited =
      Snapshot(build_segment(std::span(corpus).first(split)).open())
          .with_segment(build_segment(std::span(corpus).subspan(split), split).open())
          .without_ids(removed);
  const TemporaryFile file;
  rewrite_segments(edited, {file.descriptor(), false}, {.threads = 2}, Heartbeat());
  const Snapshot rewritten(file.open());

  std::vector<Searcher> searchers{Searcher(Searcher::Scan::kScanCount)};
  for (const PlaneCounter counter : get_plane_counters()) {
    searchers.emplace_back(Searcher::Scan::kAuto, counter);
  }
  Heartbeat heartbeat;
  WordSplitter splitter;
  size_t hits_compared = 0;
  for (const auto& query : queries) {
    const std::vector<Hit> ranking = search_exhaustively(sets, {query.begin(), query.end()});
    const Request request{splitter.split(to_text(query))};
    for (const Band band : {Band{0.5, 0.9}, {0, 1}, {0.1, 0.3}, {0.75, 1}, {1. / 3, 1. / 3}}) {
      const size_t k = std::array{1, 2, 7, 100}[random() % 4];
      std::vector<Hit> expected = ranking;
      std::erase_if(expected,
                    [&](Hit hit) { return hit.score < band.low || hit.score > band.high; });
      expected.resize(std::min(k, expected.size()));
      hits_compared += expected.size();
      for (Searcher& searcher : searchers) {
        for (const Snapshot* snapshot : {&edited, &rewritten}) {
          searcher.search(*snapshot, {&request, 1}, {k, band, heartbeat});
          CHECK(std::ranges::equal(searcher.hits(0), expected, [](Hit a, Hit b) {
            return a.id == b.id && a.score == b.score;
          }));
        }
      }
    }
  }
  CHECK(hits_compared > queries.size());
}

void test_two_turn_search_matches_exhaustive_search(size_t count, int vocabulary_size,
                                                    int max_length) {
  Random random(count);
  const auto corpus = generate_sentences(random, count + 12, vocabulary_size, max_length);
  const Snapshot snapshot(build_segment(std::span(corpus).first(count)).open());
  const auto get_words = [&](size_t id, bool has_history) {
    std::set<int> words(corpus[id].begin(), corpus[id].end());
    if (has_history) {
      for (const int word : corpus[id - 1]) words.insert(-1 - word);
    }
    return words;
  };
  std::vector<std::set<int>> first_turn_sets(count), two_turn_sets(count);
  for (size_t id = 0; id < count; ++id) {
    const bool has_history = id % kDialogueLength != 0;
    (has_history ? two_turn_sets : first_turn_sets)[id] = get_words(id, has_history);
  }
  for (size_t id = count; id < corpus.size(); ++id) {
    constexpr size_t kHitCount = 10;
    std::vector<Hit> expected = search_exhaustively(first_turn_sets, get_words(id, false));
    std::ranges::copy(search_exhaustively(two_turn_sets, get_words(id, true)),
                      std::back_inserter(expected));
    std::sort(expected.begin(), expected.end());
    const std::string utterance = to_text(corpus[id]), previous_turn = to_text(corpus[id - 1]);
    const QueryText query{utterance, previous_turn};
    HitRows actual;
    search(snapshot, {&query, 1}, nullptr, actual.make_batch(1, kHitCount, {0, 1}, 1));
    for (size_t i = 0; i < kHitCount; ++i) {
      CHECK(actual.ids[i] == (i < expected.size() ? int64_t{expected[i].id} : -1));
      CHECK(actual.scores[i] == (i < expected.size() ? expected[i].score : 0));
    }
  }
}

// The threads also race to check the file's blocks for the first time.
void test_concurrent_search() {
  Random random(1);
  const auto corpus = generate_sentences(random, 4000, 500, 12);
  std::vector<std::string> texts;
  for (const auto& words : generate_sentences(random, 1000, 500, 12))
    texts.push_back(to_text(words));
  const std::vector<QueryText> queries = make_queries(texts);
  const TemporaryFile file = build_segment(corpus);

  const auto run = [&](const Snapshot& snapshot, size_t threads) {
    std::pair<HitRows, HitRows> rows;
    search(snapshot, queries, nullptr, rows.first.make_batch(queries.size(), 3, {0, 1}, threads));
    find_all_neighbours(snapshot, true,
                        rows.second.make_batch(corpus.size(), 2, {0.5, 1}, threads));
    return rows;
  };
  const auto expected = run(Snapshot(file.open()), 1);
  const Snapshot shared(file.open());
  std::vector<std::jthread> callers;
  for (int i = 0; i < 3; ++i) callers.emplace_back([&] { CHECK(run(shared, 3) == expected); });
}

void test_exception_cancels_all_threads(bool from_heartbeat) {
  struct Stop {};
  Heartbeat heartbeat([&](size_t) {
    if (from_heartbeat) throw Stop{};
  });
  const auto caller = std::this_thread::get_id();
  try {
    parallel_for(SIZE_MAX / 2, 1, 3, heartbeat, [&](size_t, size_t, Heartbeat& thread_heartbeat) {
      // Only its heartbeat can end a range that is not on the calling thread.
      while (from_heartbeat && std::this_thread::get_id() != caller) thread_heartbeat.poll();
      if (!from_heartbeat && std::this_thread::get_id() != caller) throw Stop{};
    });
    CHECK(!"the exception was lost");
  } catch (const Stop&) {
  }
}

void test_poll_reports_last_progress() {
  size_t reported = 0;
  Heartbeat heartbeat([&](size_t done) { reported = done; });
  heartbeat.poll(7);
  std::this_thread::sleep_for(2 * Heartbeat::kInterval);
  heartbeat.poll();
  CHECK(reported == 7);
}

void test_crc32c() {
  CHECK(crc32c("123456789") == 0xE3069283);
  Random random(2);
  for (std::string bytes; bytes.size() < 100; bytes.push_back(random())) {
    CHECK(crc32c(bytes) == crc32c_portable(bytes));
  }
}

// Each line is in a buffer of its exact size, so that a sanitizer sees any read past it.
void test_corrupt_text_is_read_within_bounds() {
  const std::string line =
      R"({"utterance": "é\u00e9\ud83d\ude00 ｶﾞ한\n", "response": "b", "dialogue": 12})";
  Random random(3);
  JsonLineParser parser;
  WordSplitter splitter;
  CHECK(parser.parse(line)->utterance == "éé😀 ｶﾞ한\n");
  for (int round = 0; round < 20000; ++round) {
    const size_t length = 1 + random() % line.size();
    std::vector<char> bytes(line.begin(), line.begin() + length);
    bytes[random() % length] = static_cast<char>(random());
    const std::string_view text(bytes.data(), length);
    CHECK(!parser.parse(text) || text.find('}') != text.npos);
    std::string buffer;
    for_each_json_member(text, [&](std::string_view member) { CHECK(member.size() < length); });
    CHECK(unescape_json(text, buffer).size() <= length);
    CHECK(fold_text(text, buffer).find("  ") == text.npos);
    for (const Word& word : splitter.split(text)) CHECK(word == make_word(word.text));
  }
}

}  // namespace
}  // namespace rgfast

int main() {
  using namespace rgfast;
  test_all_scans_match_exhaustive_search(6000, 14, 7);
  test_all_scans_match_exhaustive_search(5000, 4000, 30);
  test_all_scans_match_exhaustive_search(500, 600, 110);
  test_all_scans_match_exhaustive_search(200, 3000, 400);
  test_all_scans_match_exhaustive_search(60, 30000, 2500);
  test_two_turn_search_matches_exhaustive_search(3000, 30, 9);
  test_two_turn_search_matches_exhaustive_search(200, 3000, 400);
  test_concurrent_search();
  test_exception_cancels_all_threads(true);
  test_exception_cancels_all_threads(false);
  test_poll_reports_last_progress();
  test_crc32c();
  test_corrupt_text_is_read_within_bounds();
  std::printf("search_test passed with %zu instruction sets\n", get_plane_counters().size());
}
