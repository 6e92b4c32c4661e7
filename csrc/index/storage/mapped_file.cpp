#include "storage/mapped_file.h"

#include <sys/stat.h>

#include <cstring>
#include <utility>

#include "storage/checksum.h"

namespace rgfast {
namespace {

size_t get_file_size(int descriptor) {
  struct stat status;
  if (fstat(descriptor, &status) != 0) throw std::system_error(errno, std::generic_category());
  return status.st_size;
}

size_t get_header_size(const Header& header) {
  return header.version == 1 ? sizeof(Version1Header) : sizeof(Header);
}

uint64_t get_block_count(const Header& header) {
  return (header.body_end + kChecksumBlockBytes - 1) / kChecksumBlockBytes;
}

}  // namespace

MappedFile::MappedFile(int descriptor, std::string name)
    : name_(std::move(name)),
      bytes_(get_file_size(descriptor), descriptor),
      header_(read_header()),
      is_checked_(get_block_count(header_)) {
  prefer_huge_pages(bytes_.data(), bytes_.size());
}

template <class AnyHeader>
AnyHeader MappedFile::copy_header() const {
  AnyHeader header;
  if (bytes_.size() < sizeof header) throw_damaged("the file is truncated");
  std::memcpy(&header, bytes_.data(), sizeof header);
  return header;
}

template <class AnyHeader>
AnyHeader MappedFile::copy_verified_header() const {
  const auto header = copy_header<AnyHeader>();
  if (header.checksum != compute_header_checksum(header)) throw_damaged("header checksum mismatch");
  return header;
}

// A version 1 header is converted, with the sections that it lacks marked as absent.
Header MappedFile::read_header() const {
  const auto prefix = copy_header<HeaderPrefix>();
  if (prefix.magic != kMagic) throw_damaged("the magic number is not RGFINDEX");
  if (prefix.version > kFormatVersion) {
    throw DamagedIndex(name_ + " has format version " + std::to_string(prefix.version) +
                       " and this rgfast reads up to " + std::to_string(kFormatVersion) +
                       ": upgrade rgfast");
  }
  Header header{prefix, 0, 0, {}};
  if (prefix.version == 1) {
    std::ranges::copy(copy_verified_header<Version1Header>().sections, header.sections.begin());
  } else {
    header = copy_verified_header<Header>();
  }
  if (header.appended_bytes != 0) {
    throw DamagedIndex(name_ +
                       " has appended segments, which this rgfast cannot read: upgrade rgfast");
  }

  // Bytes after the checksums are an uncommitted append, and are ignored.
  const uint64_t size = header.body_end + get_block_count(header) * sizeof(uint32_t);
  if (header.body_end > bytes_.size() || size > bytes_.size()) {
    throw_damaged("the file is truncated");
  }
  for (const auto [offset, bytes] : header.sections) {
    if (offset == 0 && bytes == 0) continue;
    if (offset < get_header_size(header) || offset % alignof(BitPlane) != 0 ||
        offset > header.body_end || bytes > header.body_end - offset) {
      throw_damaged("a section is out of range");
    }
  }
  return header;
}

std::string_view MappedFile::checksums() const {
  return {bytes_.data() + header_.body_end, get_block_count(header_) * sizeof(uint32_t)};
}

void MappedFile::check(uint64_t offset, uint64_t bytes) const {
  for (uint64_t block = offset / kChecksumBlockBytes; block * kChecksumBlockBytes < offset + bytes;
       ++block) {
    if (!is_checked_[block].load(std::memory_order_relaxed)) check_block(block);
  }
}

void MappedFile::check_block(uint64_t block) const {
  const uint64_t begin = std::max<uint64_t>(block * kChecksumBlockBytes, get_header_size(header_));
  const uint64_t end = std::min<uint64_t>((block + 1) * kChecksumBlockBytes, header_.body_end);
  uint32_t expected;
  std::memcpy(&expected, checksums().data() + block * sizeof expected, sizeof expected);
  if (crc32c({bytes_.data() + begin, end - begin}) != expected)
    throw_damaged("block checksum mismatch");
  is_checked_[block].store(true, std::memory_order_relaxed);
}

void MappedFile::throw_damaged(const char* cause) const {
  throw DamagedIndex(name_ + " is damaged (" + cause + "): restore it or build it again");
}

}  // namespace rgfast
