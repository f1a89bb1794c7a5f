// A host model of the x86 intrinsics that the kernels use, in plain C++ after Intel's pseudocode.
// The sanitized build compiles the AVX-512, VNNI and AMX kernels against it, so any x86 CPU tests them.
#pragma once

#include <stdint.h>

using __m256 = float __attribute__((vector_size(32)));
using __m512 = float __attribute__((vector_size(64)));
using __m256i = int32_t __attribute__((vector_size(32)));
using __m512i = int32_t __attribute__((vector_size(64)));
using __m256bh = uint16_t __attribute__((vector_size(32)));
using __m512bh = uint16_t __attribute__((vector_size(64)));

// Only the loads and stores touch the kernels' memory, so only they need the sanitizers' checks.
#define X86_ARITHMETIC __attribute__((noinline, no_sanitize("address", "undefined"), optimize("O2"))) inline

namespace {
namespace x86 {

template <class V>
constexpr int kWords = sizeof(V) / 4;

template <class V, class T>
union Lanes {
  V whole;
  T at[sizeof(V) / sizeof(T)];
};

template <class T>
X86_ARITHMETIC T saturate(int value) {
  constexpr int kMost = (1 << (8 * sizeof(T) - 1)) - 1;
  return value > kMost ? kMost : value < -kMost - 1 ? -kMost - 1 : value;
}

template <class V>
X86_ARITHMETIC V dpbusd(V sums, V a, V b) {
  Lanes<V, uint32_t> out{sums};
  const Lanes<V, uint8_t> left{a};
  const Lanes<V, int8_t> right{b};
  for (int i = 0; i < 4 * kWords<V>; ++i) out.at[i / 4] += left.at[i] * right.at[i];
  return out.whole;
}

template <class V>
X86_ARITHMETIC V dpwssd(V sums, V a, V b) {
  Lanes<V, uint32_t> out{sums};
  const Lanes<V, int16_t> left{a}, right{b};
  for (int i = 0; i < 2 * kWords<V>; ++i) out.at[i / 2] += left.at[i] * right.at[i];
  return out.whole;
}

template <class V>
X86_ARITHMETIC V maddubs(V a, V b) {
  Lanes<V, int16_t> out{};
  const Lanes<V, uint8_t> left{a};
  const Lanes<V, int8_t> right{b};
  for (int i = 0; i < 4 * kWords<V>; i += 2) {
    out.at[i / 2] = saturate<int16_t>(left.at[i] * right.at[i] + left.at[i + 1] * right.at[i + 1]);
  }
  return out.whole;
}

template <class V>
X86_ARITHMETIC V add16(V a, V b) {
  Lanes<V, uint16_t> out{a}, right{b};
  for (int i = 0; i < 2 * kWords<V>; ++i) out.at[i] += right.at[i];
  return out.whole;
}

template <class V>
X86_ARITHMETIC V madd16(V a, V b) {
  Lanes<V, uint32_t> out{};
  const Lanes<V, int16_t> left{a}, right{b};
  for (int i = 0; i < 2 * kWords<V>; ++i) out.at[i / 2] += left.at[i] * right.at[i];
  return out.whole;
}

// Each 128 bits of the result hold those of `a`, narrowed, and then those of `b`.
template <class Wide, class Narrow, class V>
X86_ARITHMETIC V packs(V a, V b) {
  constexpr int kEach = 16 / sizeof(Wide);
  Lanes<V, Narrow> out{};
  const Lanes<V, Wide> left{a}, right{b};
  for (int i = 0; i < kEach * kWords<V> / 4; ++i) {
    const int at = i / kEach * 2 * kEach + i % kEach;
    out.at[at] = saturate<Narrow>(left.at[i]);
    out.at[at + kEach] = saturate<Narrow>(right.at[i]);
  }
  return out.whole;
}

template <class Ints, class V>
X86_ARITHMETIC Ints rounded(V values) {
  Ints out{};
  for (int i = 0; i < kWords<V>; ++i) {
    out[i] = __builtin_fabsf(values[i]) < 0x1p31f ? __builtin_rintf(values[i]) : -0x1p31f;
  }
  return out;
}

template <class V>
X86_ARITHMETIC V permute(V values, V places) {
  V out{};
  for (int i = 0; i < kWords<V>; ++i) out[i] = values[places[i] & (kWords<V> - 1)];
  return out;
}

X86_ARITHMETIC __m256i permute_quarters(__m256i values, int places) {
  __m256i out{};
  for (int i = 0; i < 8; ++i) out[i] = values[(places >> i / 2 * 2 & 3) * 2 + i % 2];
  return out;
}

X86_ARITHMETIC float widen_bf16(uint16_t half) {
  const uint32_t bits = half & 0x7f80 ? uint32_t{half} << 16 : 0;  // Subnormal numbers count as 0.
  float value;
  __builtin_memcpy(&value, &bits, sizeof value);
  return value;
}

}  // namespace x86

inline __m256 _mm256_max_ps(__m256 a, __m256 b) { return a > b ? a : b; }
inline __m256 _mm256_min_ps(__m256 a, __m256 b) { return a < b ? a : b; }
X86_ARITHMETIC __m512 _mm512_max_ps(__m512 a, __m512 b) { return a > b ? a : b; }
X86_ARITHMETIC __m512 _mm512_min_ps(__m512 a, __m512 b) { return a < b ? a : b; }

inline __m256 _mm256_broadcast_ss(const float* from) {
  uint32_t word;
  __builtin_memcpy(&word, from, sizeof word);
  return __m256(static_cast<int32_t>(word) + __m256i{});
}

inline __m256 _mm256_maskload_ps(const float* from, __m256i mask) {
  __m256 out{};
  for (int i = 0; i < 8; ++i) out[i] = mask[i] < 0 ? from[i] : 0;
  return out;
}

inline __m512 _mm512_mask_loadu_ps(__m512 rest, uint16_t mask, const float* from) {
  for (int i = 0; i < 16; ++i) rest[i] = mask >> i & 1 ? from[i] : rest[i];
  return rest;
}

inline void _mm512_mask_storeu_ps(float* to, uint16_t mask, __m512 values) {
  for (int i = 0; i < 16; ++i) {
    if (mask >> i & 1) to[i] = values[i];
  }
}

X86_ARITHMETIC __m256bh _mm512_cvtneps_pbh(__m512 values) {
  const x86::Lanes<__m512, uint32_t> bits{values};
  __m256bh out{};
  for (int i = 0; i < 16; ++i) {
    const uint32_t word = bits.at[i];
    out[i] = values[i] != values[i] ? word >> 16 | 0x40 : (word + 0x7fff + (word >> 16 & 1)) >> 16;
  }
  return out;
}

X86_ARITHMETIC __m512 _mm512_dpbf16_ps(__m512 sums, __m512bh a, __m512bh b) {
  for (int i = 31; i >= 0; --i) sums[i / 2] += x86::widen_bf16(a[i]) * x86::widen_bf16(b[i]);
  return sums;
}

}  // namespace

#define _mm256_dpbusd_avx_epi32 x86::dpbusd<__m256i>
#define _mm512_dpbusd_epi32 x86::dpbusd<__m512i>
#define _mm256_dpwssd_avx_epi32 x86::dpwssd<__m256i>
#define _mm512_dpwssd_epi32 x86::dpwssd<__m512i>
#define _mm256_permute4x64_epi64 x86::permute_quarters
#define _mm512_maddubs_epi16 x86::maddubs<__m512i>
#define _mm512_add_epi16 x86::add16<__m512i>
#define _mm512_madd_epi16 x86::madd16<__m512i>
#define _mm256_packs_epi32 x86::packs<int32_t, int16_t, __m256i>
#define _mm512_packs_epi32 x86::packs<int32_t, int16_t, __m512i>
#define _mm256_packs_epi16 x86::packs<int16_t, int8_t, __m256i>
#define _mm512_packs_epi16 x86::packs<int16_t, int8_t, __m512i>
#define _mm256_cvtps_epi32 x86::rounded<__m256i, __m256>
#define _mm512_cvtps_epi32 x86::rounded<__m512i, __m512>
#define _mm256_permutevar8x32_epi32(values, places) x86::permute<__m256i>(values, places)
#define _mm512_permutexvar_epi32(places, values) x86::permute<__m512i>(values, places)

#include "tiles.h"
