// The vectors of the instruction set being compiled, which CMakeLists.txt describes with
// ORDFAST_BITS, ORDFAST_VNNI, ORDFAST_BF16 and ORDFAST_AMX. Everything in this folder has internal
// linkage and uses no standard template, so that the linker can't hand one instruction set's code to
// another.
#pragma once

#include <stdint.h>

#if ORDFAST_BITS > 128
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"  // GCC 12 warns of its own header.
#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop
#endif

#if defined(ORDFAST_SANITIZE)  // Checks on every unrolled access would take minutes to compile.
#define ORDFAST_FUSED
#define ORDFAST_UNROLL
#else
#define ORDFAST_FUSED __attribute__((always_inline))
#define ORDFAST_UNROLL _Pragma("GCC unroll 32")
#endif
#define ORDFAST_INLINE inline ORDFAST_FUSED

namespace ordfast::cpu {
namespace {

constexpr int kLanes = ORDFAST_BITS / 32;
// A tile of sums, kTileRows x kTileVectors, fills the registers but for those that feed it.
constexpr int kTileVectors = ORDFAST_BITS == 512 ? 4 : 2;
constexpr int kTileRows = ORDFAST_BITS == 128 ? 4 : 6;
constexpr int kPanel = kLanes * kTileVectors;

using Floats = float __attribute__((vector_size(4 * kLanes)));
using Words = uint32_t __attribute__((vector_size(4 * kLanes)));
using Ints = int32_t __attribute__((vector_size(4 * kLanes)));
using FourFloats = float __attribute__((vector_size(16)));
using FourInts = int32_t __attribute__((vector_size(16)));

inline int smaller(int a, int b) { return a < b ? a : b; }

template <class To, class From>
inline To bits_as(From from) {
  static_assert(sizeof(To) == sizeof(From));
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

// One word, of any alignment, in every lane. As a float, it takes no more than a load on AMD's cores.
ORDFAST_INLINE Words broadcast(const void* word) {
#if ORDFAST_BITS == 256
  return bits_as<Words>(_mm256_broadcast_ss(static_cast<const float*>(word)));
#else
  return load<uint32_t>(word) + Words{};
#endif
}

// Both give `b` if either is NaN.
inline Floats larger(Floats a, Floats b) {
#if ORDFAST_BITS == 512
  return _mm512_max_ps(a, b);
#elif ORDFAST_BITS == 256
  return _mm256_max_ps(a, b);
#else
  return a > b ? a : b;
#endif
}

inline Floats smaller(Floats a, Floats b) {
#if ORDFAST_BITS == 512
  return _mm512_min_ps(a, b);
#elif ORDFAST_BITS == 256
  return _mm256_min_ps(a, b);
#else
  return a < b ? a : b;
#endif
}

inline Ints lane_numbers() {
  Ints numbers{};
  ORDFAST_UNROLL
  for (int i = 0; i < kLanes; ++i) numbers[i] = i;
  return numbers;
}

// The first `count` lanes, which may be fewer or more than a vector has.
inline Floats load_first(const float* from, int count, float rest = 0) {
  if (count >= kLanes) return load(from);
#if ORDFAST_BITS == 512
  return _mm512_mask_loadu_ps(splat(rest), (1u << count) - 1, from);
#elif ORDFAST_BITS == 256
  const Ints wanted = lane_numbers() < count;
  return wanted ? Floats(_mm256_maskload_ps(from, bits_as<__m256i>(wanted))) : splat(rest);
#else
  Floats value = splat(rest);
  for (int i = 0; i < count; ++i) value[i] = from[i];
  return value;
#endif
}

inline void store_first(float* to, Floats value, int count) {
  if (count >= kLanes) return store(to, value);
#if ORDFAST_BITS == 512
  _mm512_mask_storeu_ps(to, (1u << count) - 1, value);
#else
  for (int i = 0; i < count; ++i) to[i] = value[i];
#endif
}

// Calls `visit(first, lanes)` along a row. Only the last call's `lanes` isn't a constant.
template <class Visit>
ORDFAST_INLINE void each_vector(int count, Visit visit) {
  int i = 0;
  for (; i + kLanes <= count; i += kLanes) visit(i, kLanes);
  if (i < count) visit(i, count - i);
}

// Lane i of the result is lane i ^ distance of `value`.
ORDFAST_INLINE Floats swap_lanes(Floats value, int distance) {
#if defined(__clang__)
  Floats swapped;
  for (int i = 0; i < kLanes; ++i) swapped[i] = value[i ^ distance];
  return swapped;
#else
  return __builtin_shuffle(value, lane_numbers() ^ distance);
#endif
}

inline float sum(Floats value) {
  ORDFAST_UNROLL
  for (int half = kLanes / 2; half > 0; half /= 2) value += swap_lanes(value, half);
  return value[0];
}

// Calls `visit(0)` to `visit(kCount - 1)`, unrolled, so that arrays of vectors stay in registers.
template <int kCount, class Visit>
ORDFAST_INLINE void each(Visit visit) {
  ORDFAST_UNROLL
  for (int i = 0; i < kCount; ++i) visit(i);
}

// Lane i of the result joins all lanes of `vectors[i]`, in the same order for every i.
template <class Four, class V, class Join>
ORDFAST_INLINE Four across(const V (&vectors)[4], Join join) {
  Four fours[4];
  each<4>([&](int i) ORDFAST_FUSED {
    const auto quarter = [&](int at) ORDFAST_FUSED {
      return load<Four>(reinterpret_cast<const char*>(&vectors[i]) + sizeof(Four) * at);
    };
    fours[i] = quarter(0);
    if constexpr (kLanes >= 8) fours[i] = join(fours[i], quarter(1));
    if constexpr (kLanes == 16) fours[i] = join(fours[i], join(quarter(2), quarter(3)));
  });
  const auto pairs = [&](Four a, Four b) ORDFAST_FUSED {
    return join(Four{a[0], a[2], b[0], b[2]}, Four{a[1], a[3], b[1], b[3]});
  };
  return pairs(pairs(fours[0], fours[1]), pairs(fours[2], fours[3]));
}

ORDFAST_INLINE FourFloats sums_of(const Floats (&vectors)[4]) {
  return across<FourFloats>(vectors, [](FourFloats a, FourFloats b) { return a + b; });
}

// Sizes are kept as their bits, which order as they do, with NaN above all.
inline Ints size_of(Floats value) { return bits_as<Ints>(value) & 0x7fffffff; }
inline Ints larger(Ints a, Ints b) { return a > b ? a : b; }

ORDFAST_INLINE FourFloats largest_of(const Ints (&sizes)[4]) {
  return bits_as<FourFloats>(across<FourInts>(sizes, [](FourInts a, FourInts b) { return a > b ? a : b; }));
}

// Adding this to a small float rounds it, and leaves that integer in the low bits.
constexpr float kRounder = 12582912.0f;  // 1.5 * 2^23

// sums + a * b, where `sums` is. GCC would move a tile's sums from register to register, and spill some.
ORDFAST_INLINE Floats add_product(Floats sums, Floats a, Floats b) {
#if (ORDFAST_BITS == 256 && defined(__FMA__)) || (ORDFAST_BITS == 512 && defined(__AVX512F__))
  asm("vfmadd231ps %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
  return sums;
#else
  return sums + a * b;
#endif
}

// Stops the compiler from deriving more counters from a loop's, for which there are no registers.
template <class T>
ORDFAST_INLINE void keep_as_it_is(T& counter) {
  asm("" : "+r"(counter));
}

// Stops the compiler from reordering a tile's sums, which would need more registers than there are.
template <class V>
ORDFAST_INLINE void keep_in_register([[maybe_unused]] V& value) {
#if (ORDFAST_BITS == 256 && defined(__AVX2__)) || (ORDFAST_BITS == 512 && defined(__AVX512F__))
  asm volatile("" : "+v"(value));
#elif ORDFAST_BITS == 128 && defined(__x86_64__)
  asm volatile("" : "+x"(value));
#elif defined(__aarch64__) && ORDFAST_BITS == 128
  asm volatile("" : "+w"(value));
#endif
}

}  // namespace
}  // namespace ordfast::cpu
