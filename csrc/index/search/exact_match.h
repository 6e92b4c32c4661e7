// Finds pairs by equality, through the lookup tables.
#pragma once

#include <optional>
#include <vector>

#include "parallel.h"
#include "search/id_filter.h"
#include "snapshot.h"

namespace rgfast {

// A pair that is curated or has no history, and whose utterance equals `query` after
// normalize_text or, failing that, after fold_text. Curated pairs come first, then higher ids.
// `filter` may be null.
std::optional<uint32_t> find_exact(const Snapshot& snapshot, std::string_view query,
                                   const IdFilter* filter, Heartbeat heartbeat);

// The ids in the last segment whose pair equals, in all fields, a present pair with a lower id.
std::vector<int64_t> find_duplicate_ids(const Snapshot& snapshot, Heartbeat heartbeat);

}  // namespace rgfast
