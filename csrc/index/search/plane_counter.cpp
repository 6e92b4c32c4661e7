#include "search/plane_counter.h"

#include <array>
#include <vector>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace rgfast {
namespace {

using Bits128 = uint64_t __attribute__((vector_size(16), may_alias));
using Bits256 = uint64_t __attribute__((vector_size(32), may_alias));
using Bits512 = uint64_t __attribute__((vector_size(64), may_alias));

// Sets `mask` to the lanes below `lane`, in the given part of a plane.
template <class Bits>
[[gnu::always_inline]] inline void mask_lanes_below(uint32_t lane, size_t part, Bits& mask) {
  static constexpr BitPlane kWordIndices{0, 1, 2, 3, 4, 5, 6, 7};
  const Bits word = reinterpret_cast<const Bits*>(&kWordIndices)[part];
  mask = Bits(word < lane / 64) | (Bits(word == lane / 64) & ((uint64_t{1} << lane % 64) - 1));
}

// kInitialDigits[min_count][d] is binary digit d of -min_count, broadcast to all bits.
constexpr auto kInitialDigits = [] {
  std::array<std::array<uint64_t, 8>, kMaxCountedPlanes + 1> digits{};
  for (uint64_t min_count = 0; min_count < digits.size(); ++min_count) {
    for (int d = 0; d < 8; ++d) digits[min_count][d] = -(-min_count >> d & 1);
  }
  return digits;
}();

// Bit-sliced counters, one per bit of `Bits`; digits[d] holds their binary digit d. They start at
// -min_count, so the carry out of the last digit marks the hits.
template <class Bits, int kDigits>
struct Counters {
  Bits digits[kDigits];
  Bits overflowed;

  [[gnu::always_inline]] explicit Counters(uint32_t min_count)
      : overflowed(Bits{} - uint64_t{min_count == 0}) {
    for (int d = 0; d < kDigits; ++d) digits[d] = Bits{} + kInitialDigits[min_count][d];
  }

  [[gnu::always_inline]] void add(const Bits& a, const Bits& b, const Bits& c, const Bits& d) {
    Bits first_twos, second_twos, carry;
    full_add(digits[0], a, b, first_twos);
    full_add(digits[0], c, d, second_twos);
    full_add(digits[1], first_twos, second_twos, carry);
    for (int digit = 2; digit < kDigits; ++digit) {
      digits[digit] ^= carry;
      carry &= ~digits[digit];
    }
    overflowed |= carry;
  }

  [[gnu::always_inline]] static void full_add(Bits& digit, const Bits& a, const Bits& b,
                                              Bits& carry) {
    carry = (a & b) | (digit & (a ^ b));
    digit ^= a ^ b;
  }
};

template <class Bits, int kDigits>
[[gnu::always_inline]] inline void count_bit_sliced(const BitPlane* stripe,
                                                    std::span<const uint16_t> plane_offsets,
                                                    uint32_t min_count, LaneRange lanes,
                                                    BitPlane& hits) {
  static constexpr uint64_t kPrefixMasks[] = {~0ull, ~0ull, ~0ull, 0, 0, 0};
  for (size_t part = 0; part < sizeof(BitPlane) / sizeof(Bits); ++part) {
    const auto plane = [&](size_t i) {
      return reinterpret_cast<const Bits*>(get_plane(stripe, plane_offsets[i])) + part;
    };
    Counters<Bits, kDigits> counters(min_count);
    if (!plane_offsets.empty()) {
      // The first step takes one to four planes without a branch, and the others four each.
      const size_t extra = (plane_offsets.size() - 1) % 4;
      const uint64_t* used = kPrefixMasks + 3 - extra;
      counters.add(*plane(0), *plane(1 & used[0]) & used[0], *plane(2 & used[1]) & used[1],
                   *plane(3 & used[2]) & used[2]);
      for (size_t i = extra + 1; i < plane_offsets.size(); i += 4) {
        counters.add(*plane(i), *plane(i + 1), *plane(i + 2), *plane(i + 3));
      }
    }
    Bits before_begin, before_end;
    mask_lanes_below(lanes.begin, part, before_begin);
    mask_lanes_below(lanes.end, part, before_end);
    reinterpret_cast<Bits*>(&hits)[part] = counters.overflowed & before_end & ~before_begin;
  }
}

template <class Bits>
[[gnu::always_inline]] inline void dispatch_by_digit_count(const BitPlane* stripe,
                                                           std::span<const uint16_t> plane_offsets,
                                                           uint32_t min_count, LaneRange lanes,
                                                           BitPlane& hits) {
  if (min_count <= 16)
    return count_bit_sliced<Bits, 4>(stripe, plane_offsets, min_count, lanes, hits);
  count_bit_sliced<Bits, 8>(stripe, plane_offsets, min_count, lanes, hits);
}

[[gnu::always_inline]] inline uint32_t get_nonzero_word_mask(const BitPlane& hits) {
  uint32_t words = 0;
  for (size_t i = 0; i < std::size(hits.bits); ++i) words |= uint32_t{hits.bits[i] != 0} << i;
  return words;
}

uint32_t count_portable(const BitPlane* stripe, std::span<const uint16_t> plane_offsets,
                        uint32_t min_count, LaneRange lanes, BitPlane& hits) {
  dispatch_by_digit_count<Bits128>(stripe, plane_offsets, min_count, lanes, hits);
  return get_nonzero_word_mask(hits);
}

#if defined(__x86_64__)
[[gnu::target("avx2")]] uint32_t count_avx2(const BitPlane* stripe,
                                            std::span<const uint16_t> plane_offsets,
                                            uint32_t min_count, LaneRange lanes, BitPlane& hits) {
  dispatch_by_digit_count<Bits256>(stripe, plane_offsets, min_count, lanes, hits);
  const auto* halves = reinterpret_cast<const __m256i*>(&hits);
  const __m256i any = halves[0] | halves[1];
  return _mm256_testz_si256(any, any) ? 0 : get_nonzero_word_mask(hits);
}

[[gnu::target("avx512f")]] uint32_t count_avx512(const BitPlane* stripe,
                                                 std::span<const uint16_t> plane_offsets,
                                                 uint32_t min_count, LaneRange lanes,
                                                 BitPlane& hits) {
  dispatch_by_digit_count<Bits512>(stripe, plane_offsets, min_count, lanes, hits);
  const __m512i all = _mm512_load_si512(&hits);
  return _mm512_test_epi64_mask(all, all);
}
#endif

// Initialized at load time: a fork could leave a function-local static's guard locked.
const std::vector<PlaneCounter> kCounters = [] {
  std::vector<PlaneCounter> counters;
#if defined(__x86_64__)
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx512f")) counters.push_back(count_avx512);
  if (__builtin_cpu_supports("avx2")) counters.push_back(count_avx2);
#endif
  counters.push_back(count_portable);
  return counters;
}();

}  // namespace

std::span<const PlaneCounter> get_plane_counters() { return kCounters; }

}  // namespace rgfast
