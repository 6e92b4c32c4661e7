#include "search/batch.h"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "search/searcher.h"

namespace rgfast {
namespace {

void write_row(const Batch& batch, size_t row, std::span<const Hit> hits) {
  for (size_t i = 0; i < batch.k; ++i) {
    batch.ids[row * batch.k + i] = i < hits.size() ? int64_t{hits[i].id} : -1;
    batch.scores[row * batch.k + i] = i < hits.size() ? hits[i].score : 0;
  }
}

// Backing storage for one Request.
struct RequestBuffers {
  WordSplitter splitter;
  TwoTurnSplitter two_turn_splitter;
  std::vector<Word> words;
  LeakFilter leaks;
};

struct Workspace {
  Searcher searcher;
  std::array<RequestBuffers, Searcher::kGroupSize> buffers;
};

// `prepare(item, buffers)` returns an item's request and the output row for its hits.
template <class Prepare>
void search_each(const Snapshot& snapshot, size_t count, const Batch& batch, const IdFilter* filter,
                 Heartbeat& heartbeat, Prepare prepare) {
  const auto search_group = [&](size_t begin, size_t end, Heartbeat& thread_heartbeat) {
    // Cached per thread, so that a single query allocates nothing. It is moved out while in use,
    // because a heartbeat can run a signal handler that also searches.
    thread_local std::unique_ptr<Workspace> cached_workspace;
    auto workspace = cached_workspace ? std::move(cached_workspace) : std::make_unique<Workspace>();
    std::array<Request, Searcher::kGroupSize> requests;
    std::array<size_t, Searcher::kGroupSize> rows;
    for (size_t i = 0; i < end - begin; ++i) {
      std::tie(requests[i], rows[i]) = prepare(begin + i, workspace->buffers[i]);
    }
    workspace->searcher.search(snapshot, {requests.data(), end - begin},
                               {batch.k, batch.band, thread_heartbeat, filter});
    for (size_t i = 0; i < end - begin; ++i) write_row(batch, rows[i], workspace->searcher.hits(i));
    cached_workspace = std::move(workspace);
  };
  parallel_for(count, Searcher::kGroupSize, batch.threads, heartbeat, search_group);
}

// Returns the dialogue id if all stored pairs have the same one. Its pairs have no neighbours,
// which a search would only establish by scanning the whole index.
std::optional<std::string_view> find_only_dialogue(const Snapshot& snapshot, Heartbeat& heartbeat) {
  std::optional<std::string_view> dialogue;
  for (uint32_t id = 0; id < snapshot.id_count(); ++id) {
    const std::optional<Record> pair = snapshot.get_record(id);
    if (!pair) continue;
    if (pair->dialogue.empty() || pair->dialogue != dialogue.value_or(pair->dialogue)) return {};
    dialogue = pair->dialogue;
    heartbeat.poll();
  }
  return dialogue;
}

// Groups the pairs of a set index by the longest posting list that their search is expected to
// read, so that this list stays in the CPU cache between searches.
std::vector<SetMember> group_members_by_posting_list(const SetIndex& set_index,
                                                     const Snapshot& snapshot, Band band,
                                                     Heartbeat& heartbeat) {
  const double expected_threshold = std::max(band.low, 0.4);
  std::vector<uint32_t> bucket_offsets(size_t{set_index.word_count()} + 1);
  const auto for_each_present = [&](auto visit) {
    set_index.for_each_member([&](uint32_t set_offset, uint32_t id) {
      const auto ranks = set_index.get_set(set_offset).ranks;
      const uint32_t rank =
          ranks[static_cast<size_t>(expected_threshold * (ranks.size() - 1) + 0.5)];
      if (rank >= set_index.word_count()) set_index.file().throw_damaged("a word is out of range");
      if (!snapshot.is_removed(set_index.first_id() + id)) {
        visit(bucket_offsets[rank], SetMember{set_offset, id});
      }
      if (id % 64 == 0) heartbeat.poll();
    });
  };
  for_each_present([](uint32_t& count, SetMember) { ++count; });
  std::exclusive_scan(bucket_offsets.begin(), bucket_offsets.end(), bucket_offsets.begin(), 0u);
  std::vector<SetMember> members(bucket_offsets.back());
  for_each_present([&](uint32_t& index, SetMember member) { members[index++] = member; });
  return members;
}

void prefetch_members(const Segment& segment, const SetIndex& set_index,
                      std::span<const SetMember> members, size_t item) {
  if (item + 8 >= members.size()) return;
  set_index.sets.prefetch(members[item + 8].set_offset);
  segment.prefetch_record_offset(members[item + 8].id);
  segment.prefetch_record(members[item + 4].id);
}

Request make_text_request(const QueryText& query, LeakFilter* leaks, RequestBuffers& buffers) {
  Request request{buffers.splitter.split(query.utterance), leaks};
  if (query.previous_turn) {
    request.two_turn_words = buffers.two_turn_splitter.split(request.words, *query.previous_turn);
  }
  return request;
}

// The request whose query is a stored set.
Request make_set_request(const Snapshot& snapshot, const SetIndex& set_index, const StoredSet& set,
                         RequestBuffers& buffers) {
  if (set_index.kind() == kUtteranceSets && snapshot.segments().size() == 1) {
    return {{}, &buffers.leaks, set.ranks};
  }
  std::vector<Word>& words = buffers.words;
  set_index.read_words(set, words);
  if (set_index.kind() != kTwoTurnSets) return {words, &buffers.leaks};
  const auto utterance_end = std::partition(words.begin(), words.end(), [](const Word& word) {
    return !is_previous_turn_word(word.text);
  });
  return {{words.begin(), utterance_end}, &buffers.leaks, {}, words};
}

}  // namespace

void search(const Snapshot& snapshot, std::span<const QueryText> queries, const IdFilter* filter,
            Batch batch) {
  const auto prepare = [&](size_t row, RequestBuffers& buffers) {
    return std::pair(make_text_request(queries[row], nullptr, buffers), row);
  };
  search_each(snapshot, queries.size(), batch, filter, batch.heartbeat, prepare);
}

void find_neighbours(const Snapshot& snapshot, std::span<const Record> pairs,
                     std::span<const QueryText> queries, Batch batch) {
  const uint64_t job_id = LeakFilter::create_job_id();
  const auto only_dialogue = find_only_dialogue(snapshot, batch.heartbeat);
  const auto prepare = [&](size_t row, RequestBuffers& buffers) {
    if (pairs[row].dialogue == only_dialogue) return std::pair(Request{}, row);
    buffers.leaks.set_query_pair(pairs[row], job_id);
    return std::pair(make_text_request(queries[row], &buffers.leaks, buffers), row);
  };
  search_each(snapshot, pairs.size(), batch, nullptr, batch.heartbeat, prepare);
}

void find_all_neighbours(const Snapshot& snapshot, bool use_history, Batch batch) {
  for (size_t row = 0; row < snapshot.id_count(); ++row) {
    write_row(batch, row, {});
    if (row % 256 == 0) batch.heartbeat.poll();
  }
  if (find_only_dialogue(snapshot, batch.heartbeat)) return;
  const uint64_t job_id = LeakFilter::create_job_id();
  size_t completed_count = 0;
  const auto search_members = [&](const Segment& segment, SetIndexKind kind) {
    const SetIndex* set_index = segment.get_set_index(kind);
    if (!set_index) return;
    Heartbeat heartbeat([&](size_t count) { batch.heartbeat.poll(completed_count + count); });
    const auto members = group_members_by_posting_list(*set_index, snapshot, batch.band, heartbeat);
    const auto prepare = [&](size_t item, RequestBuffers& buffers) {
      prefetch_members(segment, *set_index, members, item);
      const auto [set_offset, id] = members[item];
      buffers.leaks.set_query_pair(Record::parse(segment.get_record(id)), job_id);
      return std::pair(
          make_set_request(snapshot, *set_index, set_index->get_set(set_offset), buffers),
          size_t{segment.first_id()} + id);
    };
    search_each(snapshot, members.size(), batch, nullptr, heartbeat, prepare);
    completed_count += members.size();
  };
  for (const auto& segment : snapshot.segments()) {
    search_members(*segment, use_history ? kFirstTurnSets : kUtteranceSets);
    if (use_history) search_members(*segment, kTwoTurnSets);
  }
}

}  // namespace rgfast
