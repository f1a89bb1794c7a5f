// Kernels along rows: the layer norm, softmax, and plain staging.
#pragma once

#include "cpu/kernels/staging.h"

namespace ordfast::cpu {
namespace {

void measure(Rows in, int rows, int count, float epsilon, Standard* standards) {
  const float share = 1.0f / count;
  for (int first = 0; first < rows; first += 4) {
    const RowGroup<4> four(in, first, rows);
    Floats totals[4] = {}, squares[4] = {};
    each_vector(count, [&](int i, int lanes) ORDFAST_FUSED {
      each<4>([&](int r) ORDFAST_FUSED {
        totals[r] += load_first(four.at[r] + i, lanes);
        __builtin_prefetch(four.at[r] + i + 8 * in.stride);  // A large grid has left the core's caches.
      });
    });
    const FourFloats means = sums_of(totals) * share;
    each_vector(count, [&](int i, int lanes) ORDFAST_FUSED {
      each<4>([&](int r) ORDFAST_FUSED {
        const Floats centred = load_first(four.at[r] + i, lanes, means[r]) - means[r];
        squares[r] += centred * centred;
      });
    });
    FourFloats deviations = sums_of(squares) * share + epsilon;
    each<4>([&](int r) ORDFAST_FUSED { deviations[r] = __builtin_sqrtf(deviations[r]); });
    const FourFloats scales = 1 / deviations;
    each<4>([&](int r) ORDFAST_FUSED { standards[smaller(first + r, rows - 1)] = {means[r], scales[r]}; });
  }
}

template <Precision kPrecision>
void stage_in(Rows in, int rows, const Standard* standards, const Staging& to) {
  for (int first = 0; first < rows; first += 4) {
    const RowGroup<4> four(in, first, rows);
    if (kPrecision == Precision::kInt16 && !standards && !to.gain) {  // Such rows may be long.
      Floats squares[4] = {};
      add_squares<4>(four.at, to.inputs, squares);
      stage_int16<4>(four.at, squares, to.inputs, RowGroup<4>(to.out, first, rows).at);
      continue;
    }
    Standard own[4] = {};
    if (standards) each<4>([&](int r) ORDFAST_FUSED { own[r] = standards[smaller(first + r, rows - 1)]; });
    stage_rows<kPrecision, 4>(to, first, rows, [&](int i, int lanes, Floats(&values)[4]) ORDFAST_FUSED {
      four.read(i, lanes, values);
      if (standards)
        each<4>([&](int r) ORDFAST_FUSED { values[r] = (values[r] - own[r].mean) * own[r].scale; });
    });
  }
}

void stage(Rows in, int rows, const Standard* standards, const Staging& to) {
  ORDFAST_FOR_PRECISION(to.precision, stage_in, in, rows, standards, to);
}

// e^x for x <= 0, as 2^k times a polynomial in the rest, |rest| <= 1 / 2. It stops at e^-60, which
// adds nothing to a sum with e^0, and keeps slow subnormal numbers out of the next product.
// The relative error is about 2e-7 (1 - x) if kExact, and otherwise 1e-4, which bf16 rounds away.
template <bool kExact>
ORDFAST_INLINE Floats exp_of_negative(Floats x) {
  constexpr float kLog2OfE = 1.44269504f;
  x = larger(splat(-60.0f), x) * kLog2OfE;
  keep_in_register(x);
  const Floats shifted = x + (kRounder + 127), rest = x - (shifted - (kRounder + 127));
  Floats series;
  if constexpr (kExact) {
    constexpr float kTerms[] = {0.0096754694f, 0.0555074268f, 0.240221216f, 0.693146949f, 1.00000007f};
    series = splat(0.00132669799f);
    each<5>([&](int term) ORDFAST_FUSED { series = series * rest + kTerms[term]; });
  } else {
    series = ((0.055088767f * rest + 0.242604656f) * rest + 0.693276283f) * rest + 0.999928905f;
  }
  return bits_as<Floats>(bits_as<Words>(shifted) << 23) * series;
}

template <Precision kPrecision>
void softmax_in(Rows in, int rows, const Staging& to) {
  constexpr float kLowest = -__builtin_inff();
  for (int first = 0; first < rows; first += 4) {
    const RowGroup<4> four(in, first, rows);
    Floats values[4], most[4], totals[4] = {}, squares[4];
    each<4>([&](int r) ORDFAST_FUSED {
      most[r] = splat(kLowest);
      squares[r] = splat(1e-30f);  // So that none is ever subnormal.
    });
    each_vector(to.inputs, [&](int i, int lanes) ORDFAST_FUSED {
      four.read(i, lanes, values, kLowest);
      each<4>([&](int r) ORDFAST_FUSED { most[r] = larger(most[r], values[r]); });
    });
    const auto shifts = across<FourFloats>(most, [](FourFloats a, FourFloats b) { return a > b ? a : b; });
    each_vector(to.inputs, [&](int i, int lanes) ORDFAST_FUSED {
      four.read(i, lanes, values, kLowest);
      each<4>([&](int r) ORDFAST_FUSED {
        Floats power = exp_of_negative<kPrecision != Precision::kBf16>(values[r] - shifts[r]);
        keep_in_register(power);
        totals[r] += power;
        if constexpr (kPrecision == Precision::kInt16) squares[r] += power * power;
        store_first(four.at[r] + i, power, lanes);
      });
    });
    const FourFloats scales = 1 / sums_of(totals);
    if constexpr (kPrecision == Precision::kInt16) {  // The step takes the division.
      const RowGroup<4> out(to.out, first, rows);
      stage_int16<4>(four.at, squares, to.inputs, out.at);
      for (int r = 0; r < smaller(4, rows - first); ++r) out.at[r][int16_words(to.inputs)] *= scales[r];
    } else {
      stage_rows<kPrecision, 4>(to, first, rows, [&](int i, int lanes, Floats(&shares)[4]) ORDFAST_FUSED {
        four.read(i, lanes, shares);
        each<4>([&](int r) ORDFAST_FUSED { shares[r] *= scales[r]; });
      });
    }
  }
}

void softmax(Rows in, int rows, const Staging& to) {
  if (to.precision == Precision::kInt16) return softmax_in<Precision::kInt16>(in, rows, to);
  if (to.precision == Precision::kBf16) return softmax_in<Precision::kBf16>(in, rows, to);
  softmax_in<Precision::kFp32>(in, rows, to);
}

float dot(const float* a, const float* b, int count) {
  Floats totals{};
  each_vector(count,
              [&](int i, int lanes) { totals += load_first(a + i, lanes) * load_first(b + i, lanes); });
  return sum(totals);
}

void add_scaled(float* total, const float* row, float scale, int count) {
  each_vector(count, [&](int i, int lanes) {
    store_first(total + i, load_first(total + i, lanes) + scale * load_first(row + i, lanes), lanes);
  });
}

}  // namespace
}  // namespace ordfast::cpu
