// The end of every kernel that feeds a product: its results go from the registers into the form that
// the product reads, with no pass over memory in between.
#pragma once

#include "cpu/kernels.h"
#include "cpu/kernels/bf16.h"
#include "cpu/kernels/int16.h"
#include "cpu/kernels/int8.h"

namespace ordfast::cpu {
namespace {

// Without the instructions for bf16, its activations stay floats. A row of integers ends with its step.
size_t staged_words(int inputs, Precision precision) {
  if (precision == Precision::kInt8) return whole_runs(inputs) / 4 + 1;
  if (precision == Precision::kInt16) return int16_words(inputs) + 1;
  if (precision == Precision::kBf16) return ORDFAST_BF16 ? whole_runs(inputs) / 2 : inputs + inputs % 2;
  return inputs;
}

// Some rows that go through a kernel in step, so that their chains of arithmetic overlap. If fewer
// than kRows are left, the last one is repeated: so read a vector of them all before writing any.
template <int kRows>
struct RowGroup {
  ORDFAST_INLINE RowGroup(Rows rows, int first, int end) {
    each<kRows>([&](int r) ORDFAST_FUSED { at[r] = rows.data + smaller(first + r, end - 1) * rows.stride; });
  }

  ORDFAST_INLINE void read(int i, int lanes, Floats (&values)[kRows], float rest = 0) const {
    each<kRows>([&](int r) ORDFAST_FUSED { values[r] = load_first(at[r] + i, lanes, rest); });
  }

  float* at[kRows];
};

// Stages the rows [first, end), at most kRows. `make(i, lanes, values)` gives a vector of each.
template <Precision kPrecision, int kRows, class Make>
ORDFAST_INLINE void stage_rows(const Staging& to, int first, int end, Make make) {
  constexpr bool kInt8 = kPrecision == Precision::kInt8, kInt16 = kPrecision == Precision::kInt16;
  const RowGroup<kRows> out(to.out, first, end);
  const int inputs = to.inputs;
  const float *const gain = to.gain, *const shift = to.shift;
  alignas(64) float held[kRows][kInt8 || kInt16 ? kMostSliceInputs : kLanes];  // Until their steps are known.
  Ints sizes[kRows] = {};
  Floats squares[kRows] = {};
  each_vector(inputs, [&](int i, int lanes) ORDFAST_FUSED {
    Floats values[kRows];
    make(i, lanes, values);
    if (gain) {
      const Floats factor = load_first(gain + i, lanes), term = load_first(shift + i, lanes);
      each<kRows>([&](int r) ORDFAST_FUSED { values[r] = values[r] * factor + term; });
    }
    each<kRows>([&](int r) ORDFAST_FUSED {
      const Floats value = lanes == kLanes ? values[r] : lane_numbers() < lanes ? values[r] : Floats{};
      if constexpr (kInt8) {
        store(held[r] + i, value);
        sizes[r] = larger(sizes[r], size_of(value));
      } else if constexpr (kInt16) {
        store(held[r] + i, value);
        squares[r] += value * value;
      } else if constexpr (kPrecision == Precision::kBf16) {
        store_staged_bf16(out.at[r], i, value, lanes);
      } else {
        store_first(out.at[r] + i, value, lanes);
      }
    });
  });
  if constexpr (kInt16) {
    const float* rows[kRows];
    each<kRows>([&](int r) ORDFAST_FUSED { rows[r] = held[r]; });
    stage_int16(rows, squares, inputs, out.at);
  }
  if constexpr (kInt8) {
    for (int i = (inputs + kLanes - 1) / kLanes * kLanes; i < whole_runs(inputs); i += kLanes) {
      each<kRows>([&](int r) ORDFAST_FUSED { store(held[r] + i, Floats{}); });
    }
    float steps[kRows + 3], scales[kRows + 3];
    each<(kRows + 3) / 4>([&](int part) ORDFAST_FUSED {
      Ints four[4] = {};
      const auto each_row = [&](auto measure) ORDFAST_FUSED {
        each<4>([&](int r) ORDFAST_FUSED {
          if (4 * part + r < kRows) four[r] = measure(4 * part + r);
        });
      };
      each_row([&](int r) ORDFAST_FUSED { return sizes[r]; });
      FourFloats step = steps_for(four);
      if constexpr (kSumsIn16Bits) {
        each_row([&](int r) ORDFAST_FUSED { return squared_norms(held[r], inputs); });
        step = within_norm(step, four, kActivationNorm);
      }
      store(steps + 4 * part, step);
      store(scales + 4 * part, 1 / step);
    });
    for (int r = 0; r < smaller(kRows, end - first); ++r) {
      float* const row = to.out.data + (first + r) * to.out.stride;
      to_bytes(held[r], inputs, scales[r], kZeros, row);
      row[whole_runs(inputs) / 4] = steps[r];
    }
  }
}

// Calls `kernel<precision>(...)`.
#define ORDFAST_FOR_PRECISION(precision, kernel, ...)             \
  ((precision) == Precision::kInt8    ? kernel<Precision::kInt8>  \
   : (precision) == Precision::kInt16 ? kernel<Precision::kInt16> \
   : (precision) == Precision::kBf16  ? kernel<Precision::kBf16>  \
                                      : kernel<Precision::kFp32>)(__VA_ARGS__)

}  // namespace
}  // namespace ordfast::cpu
