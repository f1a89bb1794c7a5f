// int8, with the same weights on every instruction set.
//
// A word holds four inputs: signed weights, or activations plus 128. Without VNNI, x86 multiplies
// bytes into 16-bit sums of two, and widening those costs as much again. So a group of 32 inputs is
// summed in 16 bits, 16 inputs to each half of a word, and scales are chosen so that this is exact:
//  - Two neighbouring weights add up to at most 128, so their two products don't saturate.
//  - Over those 16 inputs, the activations' norm is at most 200 and the weights' at most 163. By
//    Cauchy and Schwarz their dot product fits 16 bits, whatever wraps around on the way.
// For values with a normal distribution, that costs half a bit of the weights' precision, and a
// quarter of the activations'. With VNNI the activations keep theirs.
#pragma once

#include "cpu/kernels/vector.h"

namespace ordfast::cpu {
namespace {

constexpr int kGroupSteps = 8, kGroup = 4 * kGroupSteps, kGroupVectors = kGroup / kLanes;
constexpr float kActivationNorm = 200 - 2, kWeightNorm = 163 - 2;  // Rounding adds up to 2.
constexpr uint32_t kZeros = 0x80808080u;                           // Four activations of 0.
constexpr bool kSumsIn16Bits = ORDFAST_BITS > 128 && !ORDFAST_VNNI;

inline int groups_of(int inputs) { return (inputs + kGroup - 1) / kGroup; }

// Adds the products of unsigned `in` and signed `weights`: a word's four to its 32 bits, or if
// kSumsIn16Bits, two to each half.
ORDFAST_INLINE Words add_bytes(Words sums, Words in, Words weights) {
#if ORDFAST_BITS == 512
  const auto total = bits_as<__m512i>(sums), a = bits_as<__m512i>(in), b = bits_as<__m512i>(weights);
#if ORDFAST_VNNI
  return bits_as<Words>(_mm512_dpbusd_epi32(total, a, b));
#else
  return bits_as<Words>(_mm512_add_epi16(total, _mm512_maddubs_epi16(a, b)));
#endif
#elif ORDFAST_BITS == 256
  const auto total = bits_as<__m256i>(sums), a = bits_as<__m256i>(in), b = bits_as<__m256i>(weights);
#if ORDFAST_VNNI
  return bits_as<Words>(_mm256_dpbusd_avx_epi32(total, a, b));
#else
  return bits_as<Words>(_mm256_add_epi16(total, _mm256_maddubs_epi16(a, b)));
#endif
#else
  ORDFAST_UNROLL
  for (int low = 0; low < 32; low += 8) {
    sums += (in >> low & 255) * bits_as<Words>(bits_as<Ints>(weights << (24 - low)) >> 24);
  }
  return sums;
#endif
}

// What `add_bytes` summed, as 32-bit integers.
ORDFAST_INLINE Words widen(Words sums) {
#if ORDFAST_VNNI || ORDFAST_BITS == 128
  return sums;
#elif ORDFAST_BITS == 512
  const auto ones = bits_as<__m512i>(0x10001u + Words{});
  return bits_as<Words>(_mm512_madd_epi16(bits_as<__m512i>(sums), ones));
#else
  const auto ones = bits_as<__m256i>(0x10001u + Words{});
  return bits_as<Words>(_mm256_madd_epi16(bits_as<__m256i>(sums), ones));
#endif
}

// The start from which `add_bytes` reaches 0 after adding `sums`.
inline Words negate(Words sums) {
  if (kSumsIn16Bits) return (-sums & 0xffffu) | -(sums & 0xffff0000u);
  return -sums;
}

// Rows are quantised in runs of this many values, so they are followed by zeros up to a whole run.
constexpr int kRun = 64;
inline int whole_runs(int inputs) { return (inputs + kRun - 1) / kRun * kRun; }

// Its largest lane is the largest squared norm of 16 inputs that share a 16-bit sum.
ORDFAST_INLINE Ints squared_norms(const float* values, int inputs) {
  Ints most{};
  for (int first = 0; first < inputs; first += kGroup) {
    Floats norms{};
    each<kGroupVectors>([&](int v) ORDFAST_FUSED {
      const Floats value = load(values + first + v * kLanes);
      norms += value * value;
    });
    ORDFAST_UNROLL
    for (int half = kLanes / 2; half >= 4; half /= 2) norms += swap_lanes(norms, half);
    most = larger(most, size_of(norms + swap_lanes(norms, 1)));
  }
  return most;
}

// For four rows. The step of a row that isn't finite is NaN or infinite, and so is its product.
ORDFAST_INLINE FourFloats steps_for(const Ints (&sizes)[4]) {
  return largest_of(sizes) * (1.0f / 127) + 1e-18f;
}

ORDFAST_INLINE FourFloats within_norm(FourFloats steps, const Ints (&squares)[4], float most_norm) {
  FourFloats needed = largest_of(squares);
  each<4>([&](int r) ORDFAST_FUSED { needed[r] = __builtin_sqrtf(needed[r]); });
  needed *= 1 / most_norm;
  return needed > steps ? needed : steps;
}

// Whole runs of values * scale, rounded, as bytes xor `flip`.
ORDFAST_INLINE void to_bytes(const float* values, int inputs, float scale, uint32_t flip, void* to) {
  auto* bytes = static_cast<uint8_t*>(to);
  for (int i = 0; i < whole_runs(inputs); i += 4 * kLanes) {
    const auto part = [&](int v) ORDFAST_FUSED { return load(values + i + v * kLanes) * scale; };
#if ORDFAST_BITS == 512
    const __m512i mixed =
        _mm512_packs_epi16(_mm512_packs_epi32(_mm512_cvtps_epi32(part(0)), _mm512_cvtps_epi32(part(1))),
                           _mm512_packs_epi32(_mm512_cvtps_epi32(part(2)), _mm512_cvtps_epi32(part(3))));
    const auto order = bits_as<__m512i>(Ints{0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15});
    store(bytes + i, bits_as<Words>(_mm512_permutexvar_epi32(order, mixed)) ^ flip);
#elif ORDFAST_BITS == 256
    const __m256i mixed =
        _mm256_packs_epi16(_mm256_packs_epi32(_mm256_cvtps_epi32(part(0)), _mm256_cvtps_epi32(part(1))),
                           _mm256_packs_epi32(_mm256_cvtps_epi32(part(2)), _mm256_cvtps_epi32(part(3))));
    const auto order = bits_as<__m256i>(Ints{0, 4, 1, 5, 2, 6, 3, 7});
    store(bytes + i, bits_as<Words>(_mm256_permutevar8x32_epi32(mixed, order)) ^ flip);
#else
    using Bytes = uint8_t __attribute__((vector_size(kLanes)));
    each<4>([&](int v) ORDFAST_FUSED {
      store(bytes + i + v * kLanes,
            __builtin_convertvector(bits_as<Words>(part(v) + kRounder) ^ flip, Bytes));
    });
#endif
  }
}

}  // namespace
}  // namespace ordfast::cpu
