#include "storage/file_writer.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

namespace rgfast {
namespace {

// Writes of one aligned huge page let the kernel cache and map the file in huge pages.
constexpr size_t kBufferBytes = 2 << 20;

[[noreturn]] void throw_write_error() { throw std::system_error(errno, std::generic_category()); }

// Starts writeback of the buffer at `offset`, and waits for the one kMaxInFlightBytes earlier.
void write_back([[maybe_unused]] int descriptor, [[maybe_unused]] uint64_t offset) {
#if defined(__linux__)
  constexpr uint64_t kMaxInFlightBytes = 32 * kBufferBytes;
  sync_file_range(descriptor, offset, kBufferBytes, SYNC_FILE_RANGE_WRITE);
  if (offset < kMaxInFlightBytes) return;
  // A failed write is reported once, so the final fsync would not repeat it.
  if (sync_file_range(descriptor, offset - kMaxInFlightBytes, kBufferBytes,
                      SYNC_FILE_RANGE_WAIT_BEFORE) &&
      (errno == EIO || errno == ENOSPC || errno == EDQUOT)) {
    throw_write_error();
  }
#endif
}

}  // namespace

FileWriter::FileWriter(Destination destination, Heartbeat& heartbeat)
    : destination_(destination), heartbeat_(heartbeat), buffer_(sizeof(Header), 0) {}

void FileWriter::begin(Section section) {
  end_section();
  section_ = section;
  header_.sections[section].offset = position();
}

void FileWriter::end_section() {
  if (section_ != kSectionCount) header_.sections[section_].bytes = section_bytes();
  append(std::string(-position() % alignof(BitPlane), 0));
}

void FileWriter::append(std::string_view bytes) {
  while (buffer_.size() + bytes.size() >= kBufferBytes) {
    const size_t free_bytes = kBufferBytes - buffer_.size();
    buffer_.append(bytes.substr(0, free_bytes));
    bytes.remove_prefix(free_bytes);
    flush();
  }
  buffer_.append(bytes);
}

void FileWriter::flush() {
  for (size_t index = 0; index < buffer_.size(); index += kChecksumBlockBytes) {
    const std::string_view block = std::string_view(buffer_).substr(index, kChecksumBlockBytes);
    checksums_.push_back(crc32c(block.substr(checksums_.empty() ? sizeof(Header) : 0)));
  }
  write_at(flushed_, buffer_);
  if (destination_.durable) write_back(destination_.descriptor, flushed_);
  flushed_ += buffer_.size();
  buffer_.clear();
  heartbeat_.poll();
}

void FileWriter::finish(uint32_t first_id, uint32_t pair_count, uint64_t history_count) {
  end_section();
  flush();
  write_at(flushed_, as_byte_view(checksums_.data(), checksums_.size()));
  header_.magic = kMagic;
  header_.version = kFormatVersion;
  header_.body_end = flushed_;
  header_.first_id = first_id;
  header_.pair_count = pair_count;
  header_.history_count = history_count;
  header_.checksum = compute_header_checksum(header_);
  write_at(0, as_byte_view(&header_));
}

void FileWriter::write_at(uint64_t offset, std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = pwrite(destination_.descriptor, bytes.data(), bytes.size(), offset);
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) throw_write_error();
    bytes.remove_prefix(written);
    offset += written;
  }
}

}  // namespace rgfast
