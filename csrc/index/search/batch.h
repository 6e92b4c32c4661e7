// Batched, multithreaded search.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "parallel.h"
#include "search/id_filter.h"
#include "search/top_k.h"
#include "snapshot.h"

namespace rgfast {

struct Batch {
  size_t k;
  Band band;
  size_t threads;
  Heartbeat heartbeat;

  // [rows, k]. Every cell is written: -1 and 0 where there is no hit.
  int64_t* ids;
  double* scores;
};

// Each text is in either form that WordSplitter reads.
struct QueryText {
  std::string_view utterance;
  std::optional<std::string_view> previous_turn = {};  // set for a query with history
};

// A row for each query. `filter` may be null.
void search(const Snapshot& snapshot, std::span<const QueryText> queries, const IdFilter* filter,
            Batch batch);

// A row for each pair and its query, excluding hits that leak the pair's response.
void find_neighbours(const Snapshot& snapshot, std::span<const Record> pairs,
                     std::span<const QueryText> queries, Batch batch);

// The same with a row for each id of the snapshot. `use_history` includes the previous turn in the
// query.
void find_all_neighbours(const Snapshot& snapshot, bool use_history, Batch batch);

}  // namespace rgfast
