// The widest vector of the instruction set being compiled. For kernels.cpp alone: everything here
// has internal linkage, so that the linker can't hand one instruction set's code to another.
#pragma once

#include <stdint.h>

#if defined(__AVX512F__)
#include <immintrin.h>
#endif

namespace ordfast::cpu {
namespace {

// A tile of sums, kTileRows x kTileVectors, fills the registers but for those that feed it.
#if defined(__AVX512F__)
constexpr int kLanes = 16, kTileVectors = 4, kTileRows = 6;
#elif defined(__AVX2__)
constexpr int kLanes = 8, kTileVectors = 2, kTileRows = 6;
#else
constexpr int kLanes = 4, kTileVectors = 2, kTileRows = 4;
#endif

using Floats = float __attribute__((vector_size(4 * kLanes)));
using Words = uint32_t __attribute__((vector_size(4 * kLanes)));

template <class To, class From>
inline To bits_as(From from) {
  To to;
  __builtin_memcpy(&to, &from, sizeof to);
  return to;
}

template <class V = Floats>
inline V load(const void* from) {
  V value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

template <class V>
inline void store(void* to, V value) {
  __builtin_memcpy(to, &value, sizeof value);
}

inline Floats splat(float value) { return value - Floats{}; }

// The first `count` lanes, which may be fewer or more than a vector has.
inline Floats load_first(const float* from, int count, float rest = 0) {
  if (count >= kLanes) return load(from);
#if defined(__AVX512F__)
  return _mm512_mask_loadu_ps(splat(rest), (1u << count) - 1, from);
#else
  Floats value = splat(rest);
  for (int i = 0; i < count; ++i) value[i] = from[i];
  return value;
#endif
}

inline void store_first(float* to, Floats value, int count) {
  if (count >= kLanes) return store(to, value);
#if defined(__AVX512F__)
  _mm512_mask_storeu_ps(to, (1u << count) - 1, value);
#else
  for (int i = 0; i < count; ++i) to[i] = value[i];
#endif
}

template <class Combine>
inline float reduce(Floats value, Combine combine) {
  float lanes[kLanes];
  store(lanes, value);
#pragma GCC unroll 4
  for (int half = kLanes / 2; half > 0; half /= 2) {
    for (int i = 0; i < half; ++i) lanes[i] = combine(lanes[i], lanes[i + half]);
  }
  return lanes[0];
}

inline float sum(Floats value) {
  return reduce(value, [](float a, float b) { return a + b; });
}

// The nearest bf16, ties to even, in the high half of a word. A NaN stays one.
inline uint32_t round_to_bf16(float value) {
  const uint32_t bits = bits_as<uint32_t>(value);
  return value != value ? 0x7fc00000u : (bits + 0x7fffu + (bits >> 16 & 1)) & 0xffff0000u;
}

// e^x for x <= 0, as 2^k times a Taylor series in the rest, |rest| <= ln(2) / 2.
inline Floats exp_of_negative(Floats x) {
  const auto underflows = x < -87.0f;
  x = underflows ? splat(-87.0f) : x;
  constexpr float kRound = 12582912.0f;  // 1.5 * 2^23: adding it leaves k in the low bits.
  const Floats shifted = x * 1.44269504f + kRound;
  const Floats k = shifted - kRound;
  const Floats rest = x - k * 0.693359375f + k * 2.12194440e-4f;
  Floats series = splat(1.0f);
#pragma GCC unroll 7
  for (int term = 7; term > 0; --term) series = series * (rest * (1.0f / term)) + 1.0f;
  const Floats power = bits_as<Floats>((bits_as<Words>(shifted) + 127) << 23);
  return underflows ? Floats{} : series * power;
}

}  // namespace
}  // namespace ordfast::cpu
