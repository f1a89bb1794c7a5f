// GELU, alone and after a depthwise convolution.
#pragma once

#include "cpu/kernels/staging.h"

namespace ordfast::cpu {
namespace {

// GELU(x) = max(x, 0) - |x| Q(|x|), where Q is the normal distribution's tail. The eighth root of Q
// is nearly a polynomial, so this takes no exponential and no division. The coefficients are a
// minimax fit of GELU itself.
template <bool kExact>
struct Tail;

template <>
struct Tail<true> {
  static constexpr float kEnd = 5;
  static constexpr float kRoot[] = {-0.000190955596f, 0.00194014855f, -0.0011111372f,
                                    -0.0317151849f,   -0.0914966968f, 0.917005152f};
};

template <>
struct Tail<false> {
  static constexpr float kEnd = 4;
  static constexpr float kRoot[] = {0.00497187853f, -0.039007977f, -0.088501228f, 0.916821146f};
};

template <Precision kPrecision>
constexpr bool kIsFine = kPrecision == Precision::kFp32 || kPrecision == Precision::kInt16;

// Several vectors in step, since each is one long chain.
template <bool kExact, int kCount>
ORDFAST_INLINE void apply_gelu(Floats (&x)[kCount]) {
  using Fit = Tail<kExact>;
  constexpr int kTerms = sizeof Fit::kRoot / sizeof(float);
  Floats size[kCount], tail[kCount];
  ORDFAST_UNROLL
  for (int i = 0; i < kCount; ++i) {
    size[i] = smaller(bits_as<Floats>(bits_as<Words>(x[i]) & 0x7fffffffu), splat(Fit::kEnd));
    tail[i] = splat(Fit::kRoot[0]);
  }
  ORDFAST_UNROLL
  for (int term = 1; term < kTerms + 3; ++term) {
    ORDFAST_UNROLL
    for (int i = 0; i < kCount; ++i) {
      tail[i] = term < kTerms ? tail[i] * size[i] + Fit::kRoot[term] : tail[i] * tail[i];
      keep_in_register(tail[i]);
    }
  }
  ORDFAST_UNROLL
  for (int i = 0; i < kCount; ++i) x[i] = larger(Floats{}, x[i]) - size[i] * tail[i];
}

template <Precision kPrecision>
void gelu_in(Rows in, int rows, const Staging& to) {
  for (int first = 0; first < rows; first += 4) {
    const RowGroup<4> four(in, first, rows);
    stage_rows<kPrecision, 4>(to, first, rows, [&](int i, int lanes, Floats(&values)[4]) ORDFAST_FUSED {
      four.read(i, lanes, values);
      apply_gelu<kIsFine<kPrecision>>(values);
    });
  }
}

void gelu(Rows in, int rows, const Staging& to) { ORDFAST_FOR_PRECISION(to.precision, gelu_in, in, rows, to); }

// The places [x, x + kCount) of a line, which share their loads.
template <Precision kPrecision, int kCount>
void depthwise_places(const Depthwise line, int x, const Staging& to) {
  const bool has_left = x > 0, has_right = x + kCount < line.width;
  stage_rows<kPrecision, kCount>(
      to, x, x + kCount, [&](int channel, int, Floats(&sums)[kCount]) ORDFAST_FUSED {
        const float* weights = line.weights.data + channel;
        each<kCount>([&](int i) ORDFAST_FUSED { sums[i] = load(weights + 9 * line.weights.stride); });
        each<3>([&](int dy) ORDFAST_FUSED {
          if (!line.lines[dy]) return;
          const float* in = line.lines[dy] + x * line.stride + channel;
          Floats taps[3];
          each<3>([&](int dx)
                      ORDFAST_FUSED { taps[dx] = load(weights + (3 * dy + dx) * line.weights.stride); });
          if (has_left) sums[0] += load(in - line.stride) * taps[0];
          each<kCount>([&](int i) ORDFAST_FUSED {
            Floats value = load(in + i * line.stride);
            keep_in_register(value);
            if (i + 1 < kCount) sums[i + 1] += value * taps[0];
            sums[i] += value * taps[1];
            if (i > 0) sums[i - 1] += value * taps[2];
          });
          if (has_right) sums[kCount - 1] += load(in + kCount * line.stride) * taps[2];
        });
        apply_gelu<kIsFine<kPrecision>>(sums);
      });
}

template <Precision kPrecision>
void depthwise_line(const Depthwise& line, const Staging& to) {
  constexpr int kPlaces = ORDFAST_BITS == 512 ? 7 : 4;  // GELU takes three registers for each.
  if (line.width < kPlaces) {
    for (int x = 0; x < line.width; ++x) depthwise_places<kPrecision, 1>(line, x, to);
    return;
  }
  for (int x = 0; x < line.width; x += kPlaces) {  // The last may overlap those before them.
    depthwise_places<kPrecision, kPlaces>(line, smaller(x, line.width - kPlaces), to);
  }
}

void depthwise_gelu(const Depthwise& line, const Staging& to) {
  ORDFAST_FOR_PRECISION(to.precision, depthwise_line, line, to);
}

}  // namespace
}  // namespace ordfast::cpu
