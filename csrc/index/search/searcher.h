// Per-thread search state.
#pragma once

#include <array>
#include <optional>

#include "search/plane_scan.h"
#include "search/scan_count.h"
#include "snapshot.h"

namespace rgfast {

struct Request {
  std::span<const Word> words;
  LeakFilter* leaks = nullptr;

  // If not empty, replaces `words`: an utterance set of the snapshot's only segment needs no
  // lookup.
  std::span<const uint32_t> ranks = {};

  // Set for a query with history. Pairs with history are then scored against these words, from
  // TwoTurnSplitter, and the other pairs against `words`.
  std::optional<std::span<const Word>> two_turn_words = {};
};

class Searcher {
 public:
  // A search is a chain of dependent cache misses. Interleaving a group of requests overlaps them.
  static constexpr size_t kGroupSize = 8;

  enum class Scan { kAuto, kScanCount };

  struct Options {
    size_t k;
    Band band;
    Heartbeat& heartbeat;
    const IdFilter* filter = nullptr;  // not for requests with a leak filter
  };

  explicit Searcher(Scan scan = Scan::kAuto, PlaneCounter counter = get_plane_counters().front());

  // For up to kGroupSize requests, finds the top k >= 1 pairs in the band that share a word.
  void search(const Snapshot& snapshot, std::span<const Request> requests, const Options& options);

  // Best first. Valid until the next search.
  const std::vector<Hit>& hits(size_t request) const { return states_[request].top_k.hits(); }

 private:
  struct RequestState {
    Query query;
    TopK top_k;
    const SetIndex* set_index = nullptr;  // of the current pass; null if it skips the request
    uint32_t utterance_word_count = 0;
    bool uses_planes = false;
    PlaneScan plane_scan;
  };

  void scan_segments(const Snapshot& snapshot, std::span<const Request> requests,
                     RequestState* states, const Options& options, double leak_check_min_score);
  void scan_set_indexes(const Snapshot& snapshot, size_t segment_index,
                        std::span<const Request> requests, RequestState* states,
                        const Options& options, double leak_check_min_score);
  void prepare_query(const Request& request, RequestState& state);
  bool should_use_planes(const SetIndex& set_index, const Query& query) const;

  Scan scan_;
  std::array<RequestState, kGroupSize> states_;
  ScanCount scan_count_;
  std::vector<Word> word_buffer_;
};

}  // namespace rgfast
