// int16. A word holds two inputs, the even one in its low half.
//
// Each row of activations, and each output's weights, is scaled to a Euclidean norm of kInt16Norm and
// rounded. So no value outgrows 16 bits. Rounding n values adds at most sqrt(n) / 2 to their norm,
// which is 512 for the most inputs that a layer can have. By Cauchy and Schwarz, no sum of products is
// then above 33,212 squared, about half of what 32 bits hold. Nothing needs calibrating.
#pragma once

#include "cpu/kernels.h"
#include "cpu/kernels/vector.h"

namespace ordfast::cpu {
namespace {

// Of a staged row, before its step. Zeros follow its values.
inline int int16_words(int inputs) { return (inputs + 31) / 32 * 16; }

// Adds to each word of `sums` the two products of that word of `in` and of `weights`.
ORDFAST_INLINE Words add_shorts(Words sums, Words in, Words weights) {
#if ORDFAST_BITS == 512
  const auto a = bits_as<__m512i>(in), b = bits_as<__m512i>(weights);
#if ORDFAST_VNNI
  return bits_as<Words>(_mm512_dpwssd_epi32(bits_as<__m512i>(sums), a, b));
#else
  return sums + bits_as<Words>(_mm512_madd_epi16(a, b));
#endif
#elif ORDFAST_BITS == 256
  const auto a = bits_as<__m256i>(in), b = bits_as<__m256i>(weights);
#if ORDFAST_VNNI
  return bits_as<Words>(_mm256_dpwssd_avx_epi32(bits_as<__m256i>(sums), a, b));
#else
  // A tile leaves one register for the products. Given the intrinsics, GCC spills some of its sums.
  __m256i products;
  asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+x"(sums), "=x"(products) : "x"(a), "x"(b));
  return sums;
#endif
#else
  const auto high = [](Words pairs) { return bits_as<Words>(bits_as<Ints>(pairs) >> 16); };
  return sums + high(in << 16) * high(weights << 16) + high(in) * high(weights);
#endif
}

// Each word is the rounded lanes of `even` and `odd`.
ORDFAST_INLINE Words int16_pairs(Floats even, Floats odd) {
  return (bits_as<Words>(even + kRounder) & 0xffffu) | bits_as<Words>(odd + kRounder) << 16;
}

// The lanes of `first` and then those of `second`, rounded.
ORDFAST_INLINE Words to_shorts(Floats first, Floats second) {
#if ORDFAST_BITS == 512
  const auto order = bits_as<__m512i>(Ints{0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15});
  const __m512i mixed = _mm512_packs_epi32(_mm512_cvtps_epi32(first), _mm512_cvtps_epi32(second));
  return bits_as<Words>(_mm512_permutexvar_epi32(order, mixed));
#elif ORDFAST_BITS == 256
  const __m256i mixed = _mm256_packs_epi32(_mm256_cvtps_epi32(first), _mm256_cvtps_epi32(second));
  return bits_as<Words>(_mm256_permute4x64_epi64(mixed, 0xd8));
#else
  return int16_pairs(Floats{first[0], first[2], second[0], second[2]},
                     Floats{first[1], first[3], second[1], second[3]});
#endif
}

// The value of one unit, from the rows' sums of squares. The floor covers values whose squares
// underflow. The step of a row that isn't finite is NaN or infinite, and so is its product.
template <class V>
ORDFAST_INLINE V int16_steps(V squares) {
  each<sizeof(V) / sizeof(float)>([&](int i) ORDFAST_FUSED { squares[i] = __builtin_sqrtf(squares[i]); });
  return squares * (1 / kInt16Norm) + 1e-18f;
}

// out[r] = rows[r] * scales[r], rounded, in whole vectors of words.
template <int kRows>
ORDFAST_INLINE void round_rows(const float* const (&rows)[kRows], int inputs, const float* scales,
                               float* const (&out)[kRows]) {
  Floats scale[kRows];
  each<kRows>([&](int r) ORDFAST_FUSED { scale[r] = splat(scales[r]); });
  const auto two_vectors = [&](int i, int lanes) ORDFAST_FUSED {
    each<kRows>([&](int r) ORDFAST_FUSED {
      const Floats second = lanes > kLanes ? load_first(rows[r] + i + kLanes, lanes - kLanes) : Floats{};
      store(out[r] + i / 2, to_shorts(load_first(rows[r] + i, lanes) * scale[r], second * scale[r]));
    });
  };
  int i = 0;
  for (; i + 2 * kLanes <= inputs; i += 2 * kLanes) two_vectors(i, 2 * kLanes);
  if (i < inputs) two_vectors(i, inputs - i);
}

// Stages `rows`, whose squares add up to the lanes of `squares`. They may be of any length.
template <int kRows>
ORDFAST_INLINE void stage_int16(const float* const (&rows)[kRows], const Floats (&squares)[kRows], int inputs,
                                float* const (&out)[kRows]) {
  float scales[kRows + 3];
  each<(kRows + 3) / 4>([&](int part) ORDFAST_FUSED {
    Floats four[4];
    each<4>([&](int r) ORDFAST_FUSED { four[r] = squares[smaller(4 * part + r, kRows - 1)]; });
    const FourFloats steps = int16_steps(sums_of(four));
    store(scales + 4 * part, 1 / steps);
    each<4>([&](int r) ORDFAST_FUSED {
      if (4 * part + r < kRows) out[4 * part + r][int16_words(inputs)] = steps[r];
    });
  });
  round_rows(rows, inputs, scales, out);
}

template <int kRows>
ORDFAST_INLINE void add_squares(const float* const (&rows)[kRows], int inputs, Floats (&squares)[kRows]) {
  each_vector(inputs, [&](int i, int lanes) ORDFAST_FUSED {
    each<kRows>([&](int r) ORDFAST_FUSED {
      const Floats value = load_first(rows[r] + i, lanes);
      squares[r] += value * value;
    });
  });
}

}  // namespace
}  // namespace ordfast::cpu
