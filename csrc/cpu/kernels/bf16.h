// Pairs of bf16 in a word, the even input in its low half.
#pragma once

#include "cpu/kernels/vector.h"

namespace ordfast::cpu {
namespace {

// The nearest bf16, ties to even, in the high half of a word. A NaN stays one.
template <class Bits, class Value>
ORDFAST_INLINE Bits round_to_bf16(Value value) {
  const Bits bits = bits_as<Bits>(value);
  return value != value ? 0x7fc00000u + Bits{} : (bits + 0x7fffu + (bits >> 16 & 1)) & 0xffff0000u;
}

template <class Bits = uint32_t, class Value = float>
ORDFAST_INLINE Bits bf16_pair(Value even, Value odd) {
  return round_to_bf16<Bits>(even) >> 16 | round_to_bf16<Bits>(odd);
}

// The inputs from `i` on of a staged row. The lanes after the first `lanes` are zeros.
ORDFAST_INLINE void store_staged_bf16(void* row, int i, Floats values, [[maybe_unused]] int lanes) {
#if ORDFAST_BF16
  store(static_cast<uint32_t*>(row) + i / 2, _mm512_cvtneps_pbh(values));
#else
  store_first(static_cast<float*>(row) + i, values, lanes + lanes % 2);
#endif
}

// A row as pairs, with a zero after an odd count. `words` has room for whole vectors.
void to_bf16(const float* row, int count, uint32_t* words) {
#if ORDFAST_BF16
  each_vector(count,
              [&](int i, int lanes) { store_staged_bf16(words, i, load_first(row + i, lanes), lanes); });
#else
  for (int i = 0; i + 1 < count; i += 2) words[i / 2] = bf16_pair(row[i], row[i + 1]);
  if (count % 2 == 1) words[count / 2] = bf16_pair(row[count - 1], 0.0f);
#endif
}

// `in` is one staged pair: a word with the instruction for it, and otherwise two floats.
ORDFAST_INLINE Floats add_pairs(Floats sums, const float* in, Words weights) {
#if ORDFAST_BF16
  const auto pair = bits_as<__m512bh>(load<uint32_t>(in) + Words{});
  return _mm512_dpbf16_ps(sums, pair, bits_as<__m512bh>(weights));
#else
  sums += in[0] * bits_as<Floats>(weights << 16);
  return sums + in[1] * bits_as<Floats>(weights & 0xffff0000u);
#endif
}

}  // namespace
}  // namespace ordfast::cpu
