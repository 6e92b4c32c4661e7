// CRC-32C.
#pragma once

#include <cstdint>
#include <string_view>

#include "storage/format.h"

namespace rgfast {

uint32_t crc32c(std::string_view bytes);

// The same without the processor's CRC instruction.
uint32_t crc32c_portable(std::string_view bytes);

template <class T>
std::string_view as_byte_view(const T* items, size_t count = 1) {
  return {reinterpret_cast<const char*>(items), count * sizeof(T)};
}

template <class AnyHeader>
uint32_t compute_header_checksum(AnyHeader header) {
  header.checksum = 0;
  return crc32c(as_byte_view(&header));
}

}  // namespace rgfast
