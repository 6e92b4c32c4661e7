#include "storage/checksum.h"

#include <array>
#include <cstring>

#if defined(__x86_64__)
#include <nmmintrin.h>
#endif

namespace rgfast {
namespace {

// kCrcTables[n][b] is the remainder of byte b followed by n zero bytes.
constexpr auto kCrcTables = [] {
  std::array<std::array<uint32_t, 256>, 8> tables{};
  for (uint32_t byte = 0; byte < 256; ++byte) {
    uint32_t crc = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1 ? 0x82F63B78 : 0);
      table[byte] = crc;
    }
  }
  return tables;
}();

uint64_t consume_uint64(std::string_view& bytes) {
  uint64_t chunk;
  std::memcpy(&chunk, bytes.data(), 8);
  bytes.remove_prefix(8);
  return chunk;
}

uint32_t finish_crc(uint32_t crc, std::string_view tail) {
  for (const char byte : tail) crc = crc >> 8 ^ kCrcTables[0][(crc ^ byte) & 255];
  return ~crc;
}

#if defined(__x86_64__)
[[gnu::target("sse4.2")]] uint32_t crc32c_sse42(std::string_view bytes) {
  uint64_t crc = 0xFFFFFFFF;
  while (bytes.size() >= 8) crc = _mm_crc32_u64(crc, consume_uint64(bytes));
  return finish_crc(static_cast<uint32_t>(crc), bytes);
}
#endif

}  // namespace

uint32_t crc32c_portable(std::string_view bytes) {
  uint32_t crc = 0xFFFFFFFF;
  while (bytes.size() >= 8) {
    const uint64_t chunk = consume_uint64(bytes) ^ crc;
    crc = 0;
    for (int i = 0; i < 8; ++i) crc ^= kCrcTables[7 - i][chunk >> 8 * i & 255];
  }
  return finish_crc(crc, bytes);
}

uint32_t crc32c(std::string_view bytes) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("sse4.2")) return crc32c_sse42(bytes);
#endif
  return crc32c_portable(bytes);
}

}  // namespace rgfast
