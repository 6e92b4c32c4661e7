// Writes an index file front to back, with a checksum for each block.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "parallel.h"
#include "storage/checksum.h"
#include "storage/format.h"

namespace rgfast {

// The output file. The caller owns the descriptor and performs the final fsync.
struct Destination {
  int descriptor;
  bool durable;  // start writeback while writing, so that the fsync is short
};

class FileWriter {
 public:
  FileWriter(Destination destination, Heartbeat& heartbeat);

  // Ends the current section. What is appended next belongs to `section`.
  void begin(Section section);
  void append(std::string_view bytes);
  uint64_t section_bytes() const { return position() - header_.sections[section_].offset; }

  template <class Items>
  void write(Section section, const Items& items) {
    begin(section);
    append(as_byte_view(items.data(), items.size()));
  }

  // Writes the checksums and then the header: until then the file is not an index.
  void finish(uint32_t first_id, uint32_t pair_count, uint64_t history_count);

 private:
  uint64_t position() const { return flushed_ + buffer_.size(); }
  void end_section();
  void flush();
  void write_at(uint64_t offset, std::string_view bytes) const;

  Destination destination_;
  Heartbeat& heartbeat_;
  Header header_{};
  Section section_ = kSectionCount;
  std::string buffer_;
  uint64_t flushed_ = 0;
  std::vector<uint32_t> checksums_;
};

}  // namespace rgfast
