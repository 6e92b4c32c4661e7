// Corrupts an index file at random, then runs every operation on it.
//
// Corruption must give DamagedIndex or correct results. With recomputed checksums it may give any
// results, but no crash, hang or other exception.
//
// Usage: fuzz_loader [ROUNDS [SEED]]
#include <cstring>
#include <optional>

#include "search/exact_match.h"
#include "support.h"

namespace rgfast {
namespace {

enum Operation {
  kSearch,
  kFilteredSearch,
  kNeighbours,
  kTwoTurnNeighbours,
  kLookUp,
  kErase,
  kCopy,
  kOperationCount
};

struct Results {
  HitRows banded, nearest, neighbours;
  std::vector<int64_t> ids;
  std::string text;

  bool operator==(const Results&) const = default;
};

std::string read_all(const TemporaryFile& file) {
  std::string bytes(lseek(file.descriptor(), 0, SEEK_END), 0);
  CHECK(pread(file.descriptor(), bytes.data(), bytes.size(), 0) == std::ssize(bytes));
  return bytes;
}

// Each operation reopens the file, so that one error does not mask the others.
std::optional<Results> run_operation(const TemporaryFile& file, int operation,
                                     std::span<const QueryText> queries) {
  try {
    const Snapshot snapshot(file.open());
    Results results;
    const auto rewrite = [&](const Snapshot& source, const RemovalPlan* removal) {
      const TemporaryFile copy;
      rewrite_segments(source, {copy.descriptor(), false}, {.removal = removal}, Heartbeat());
      results.text = read_all(copy);
    };
    if (operation == kSearch) {
      search(snapshot, queries, nullptr,
             results.banded.make_batch(queries.size(), 2, {0.5, 0.9}, 1));
      search(snapshot, queries, nullptr, results.nearest.make_batch(queries.size(), 20, {0, 1}, 1));
    } else if (operation == kFilteredSearch) {
      const IdFilter broad = create_shard_filter(snapshot, 1),
                     selective = create_shard_filter(snapshot, 2);
      search(snapshot, queries, &broad,
             results.banded.make_batch(queries.size(), 2, {0.5, 0.9}, 1));
      search(snapshot, queries, &selective,
             results.nearest.make_batch(queries.size(), 2, {0, 1}, 1));
    } else if (operation == kNeighbours || operation == kTwoTurnNeighbours) {
      find_all_neighbours(snapshot, operation == kTwoTurnNeighbours,
                          results.neighbours.make_batch(snapshot.id_count(), 2, {0.7, 1}, 1));
    } else if (operation == kLookUp) {
      results.ids = find_duplicate_ids(snapshot, Heartbeat());
      for (const QueryText& query : queries) {
        const std::string text(query.utterance);
        for (const std::string& variant :
             {text, " W" + text.substr(std::min<size_t>(2, text.size()))}) {
          results.ids.push_back(
              find_exact(snapshot, variant, nullptr, Heartbeat()).value_or(kMaxIds));
        }
      }
    } else if (operation == kErase) {
      const RemovalPlan plan = plan_removal(snapshot, {{}, "3", "W17"}, Heartbeat());
      results.ids = plan.edited_ids;
      rewrite(snapshot.without_ids(plan.removed_ids), &plan);
    } else {
      rewrite(snapshot, nullptr);
    }
    return results;
  } catch (const DamagedIndex&) {
    return std::nullopt;
  }
}

// Selects a section first, so that small sections are corrupted as often as large ones.
void corrupt_bytes(std::string& bytes, const Header& header, Random& random) {
  const size_t section = random() % (kSectionCount + 2);
  const Extent extent = section < kSectionCount ? header.sections[section]
                        : section == kSectionCount
                            ? Extent{0, sizeof header}
                            : Extent{header.body_end, bytes.size() - header.body_end};
  const size_t offset = (extent.offset + random() % extent.bytes) / 4 * 4;
  uint32_t value;
  std::memcpy(&value, &bytes[offset], 4);
  const auto random_value = static_cast<uint32_t>(random());
  value = std::array{value ^ 1u << random_value % 32,
                     value + random_value % 9 - 4,
                     random_value % 300,
                     0u,
                     ~0u,
                     random_value}[random() % 6];
  std::memcpy(&bytes[offset], &value, 4);
}

void recompute_checksums(std::string& bytes, uint64_t body_end) {
  for (size_t block = 0; block * kChecksumBlockBytes < body_end; ++block) {
    const size_t begin = std::max(block * kChecksumBlockBytes, sizeof(Header));
    const size_t end = std::min<size_t>((block + 1) * kChecksumBlockBytes, body_end);
    const uint32_t checksum = crc32c({&bytes[begin], end - begin});
    std::memcpy(&bytes[body_end + 4 * block], &checksum, 4);
  }
  Header header;
  std::memcpy(&header, bytes.data(), sizeof header);
  header.checksum = compute_header_checksum(header);
  std::memcpy(bytes.data(), &header, sizeof header);
}

void fuzz(long rounds, Random random) {
  auto corpus = generate_sentences(random, 150, 700, 14);
  for (const auto& document : generate_sentences(random, 3, 30000, 900)) corpus.push_back(document);
  corpus.emplace_back();
  for (int word = 1; word < 400; ++word) corpus.back().push_back(word);
  std::vector<std::string> texts{to_text(corpus.back())};
  for (size_t id = 0; id < corpus.size(); id += 5) texts.push_back(to_text(corpus[id]));
  const std::vector<QueryText> queries = make_queries(texts);

  const TemporaryFile original = build_segment(corpus);
  const std::string original_bytes = read_all(original);
  const Header header = original.open()->file().header();
  for (const Extent extent : header.sections)
    CHECK(extent.bytes != 0);  // so every section is fuzzed
  std::vector<Results> expected;
  for (int operation = 0; operation < kOperationCount; ++operation)
    expected.push_back(run_operation(original, operation, queries).value());

  long rejected_counts[2] = {};
  for (long round = 0; round < rounds; ++round) {
    const bool has_valid_checksums = round % 4 != 0;
    std::string bytes = original_bytes;
    for (int changes = 1 + random() % 6; changes > 0; --changes)
      corrupt_bytes(bytes, header, random);
    if (has_valid_checksums) recompute_checksums(bytes, header.body_end);
    if (random() % 50 == 0) bytes.resize(random() % (bytes.size() + 100));
    const TemporaryFile file;
    CHECK(write(file.descriptor(), bytes.data(), bytes.size()) == std::ssize(bytes));
    for (int operation = 0; operation < kOperationCount; ++operation) {
      const std::optional<Results> results = run_operation(file, operation, queries);
      CHECK(has_valid_checksums || !results || *results == expected[operation]);
      rejected_counts[has_valid_checksums] += !results;
    }
  }
  CHECK(rejected_counts[0] > 0 && rejected_counts[1] > 0);
  std::printf(
      "fuzz_loader passed %ld files: rejected %ld operations on corrupt and %ld on forged files\n",
      rounds, rejected_counts[0], rejected_counts[1]);
}

}  // namespace
}  // namespace rgfast

int main(int count, char** arguments) {
  rgfast::fuzz(count > 1 ? std::atol(arguments[1]) : 500,
               rgfast::Random(count > 2 ? std::atol(arguments[2]) : 0));
}
