// Reads an index file through a memory map, checking each block when it is first touched.
#pragma once

#include <atomic>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

#include "storage/format.h"
#include "storage/pages.h"

namespace rgfast {

class DamagedIndex : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

class MappedFile {
 public:
  // Checks only the header. `name` appears in errors. The descriptor may be closed afterwards.
  MappedFile(int descriptor, std::string name);

  const Header& header() const { return header_; }
  std::string_view checksums() const;

  // Checks the blocks of a range that lies inside a section, unless that has been done.
  void check(uint64_t offset, uint64_t bytes) const;

  [[noreturn]] void throw_damaged(const char* cause) const;

 private:
  template <class T>
  friend class SectionArray;

  template <class AnyHeader>
  AnyHeader copy_header() const;
  template <class AnyHeader>
  AnyHeader copy_verified_header() const;
  Header read_header() const;
  void check_block(uint64_t block) const;

  std::string name_;
  MappedArray<char> bytes_;
  Header header_;
  MappedArray<std::atomic<bool>> is_checked_;
};

// A section as an array. Every read is validated against its bounds and checksums, so the file may
// be untrusted.
template <class T>
class SectionArray {
  static_assert(alignof(BitPlane) % sizeof(T) == 0, "an item must never span two blocks");

 public:
  SectionArray(const MappedFile& file, Section section)
      : file_(file),
        is_checked_(file.is_checked_.data()),
        offset_(file.header().sections[section].offset),
        size_(file.header().sections[section].bytes / sizeof(T)),
        items_(reinterpret_cast<const T*>(file.bytes_.data() + offset_)) {}

  uint64_t size() const { return size_; }

  const T& operator[](uint64_t index) const {
    if (index >= size_ || !is_checked(get_block_index(index))) [[unlikely]]
      check(index, index + 1);
    return items_[index];
  }

  std::span<const T> slice(uint64_t begin, uint64_t end) const {
    const uint64_t first = get_block_index(begin), last = get_block_index(end - 1);
    if (begin >= end || end > size_ || last - first > 1 || !is_checked(first) || !is_checked(last))
        [[unlikely]] {
      check(begin, end);
    }
    return {items_ + begin, end - begin};
  }

  void prefetch(uint64_t index) const {
    __builtin_prefetch(
        reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(items_) + index * sizeof(T)));
  }

 private:
  uint64_t get_block_index(uint64_t index) const {
    return (offset_ + index * sizeof(T)) / kChecksumBlockBytes;
  }
  bool is_checked(uint64_t block) const {
    return is_checked_[block].load(std::memory_order_relaxed);
  }

  [[gnu::noinline]] void check(uint64_t begin, uint64_t end) const {
    if (begin > end || end > size_) file_.throw_damaged("an offset is out of range");
    file_.check(offset_ + begin * sizeof(T), (end - begin) * sizeof(T));
  }

  const MappedFile& file_;
  const std::atomic<bool>* is_checked_;
  uint64_t offset_;
  uint64_t size_;
  const T* items_;
};

// Variable-length strings: a section of bytes, and a section of their offsets and the end.
class StringArray {
 public:
  StringArray(const MappedFile& file, Section bytes, Section offsets)
      : bytes_(file, bytes), offsets_(file, offsets) {}

  // -1 if the section of offsets is empty.
  int64_t size() const { return static_cast<int64_t>(offsets_.size()) - 1; }

  std::string_view operator[](uint64_t index) const {
    const auto bounds = offsets_.slice(index, index + 2);
    return {bytes_.slice(bounds[0], bounds[1]).data(), bounds[1] - bounds[0]};
  }

  void prefetch_offset(uint64_t index) const { offsets_.prefetch(index); }
  void prefetch(uint64_t index) const {
    bytes_.prefetch(offsets_[index]);
    bytes_.prefetch(offsets_[index] + 64);
  }

 private:
  const SectionArray<char> bytes_;
  const SectionArray<uint64_t> offsets_;
};

}  // namespace rgfast
