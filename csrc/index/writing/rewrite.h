// Writes the segments of a snapshot as one segment, in the current format.
#pragma once

#include "search/removal.h"
#include "snapshot.h"
#include "storage/file_writer.h"

namespace rgfast {

struct RewriteOptions {
  size_t first_segment = 0;  // earlier segments are left out
  size_t threads = 1;
  const RemovalPlan* removal = nullptr;  // its erased turns are dropped from histories
  bool renumber = false;                 // later pairs take over the ids of removed pairs
};

// The output has nothing of removed pairs, nor any turn that no remaining history contains.
void rewrite_segments(const Snapshot& snapshot, Destination destination,
                      const RewriteOptions& options, Heartbeat heartbeat);

}  // namespace rgfast
