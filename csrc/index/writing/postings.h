// Inverts a table of sets.
#pragma once

#include "writing/set_table.h"

namespace rgfast {

// Writes the runs, postings and planes of `sets`, whose ranks are below `word_count`.
void write_postings(const SetTable& sets, uint32_t word_count, FileWriter& writer,
                    SetIndexKind kind, size_t threads, Heartbeat& heartbeat);

}  // namespace rgfast
