// A product's weights, laid out as its inner loop reads them.
#pragma once

#include "cpu/kernels.h"
#include "cpu/kernels/bf16.h"
#include "cpu/kernels/int16.h"
#include "cpu/kernels/int8.h"

namespace ordfast::cpu {
namespace {

constexpr int kAmxSteps = 16;  // That it multiplies at once.

constexpr bool on_amx(Precision precision) {
  return ORDFAST_AMX && (precision == Precision::kBf16 || precision == Precision::kInt8);
}

constexpr int in_whole_tiles(int steps) { return (steps + kAmxSteps - 1) / kAmxSteps * kAmxSteps; }

// That hold those inputs' weights.
inline int steps_of(int inputs, Precision precision) {
  if (precision == Precision::kInt8) return groups_of(inputs) * kGroupSteps;
  return precision == Precision::kFp32 ? inputs : (inputs + 1) / 2;
}

// A panel of integers starts with a step of scales. In int8, a step of starting sums, which cancel
// the activations' 128, comes next, and again before every group if the sums are in 16 bits.
size_t panel_words(int inputs, Precision precision) {
  size_t steps = steps_of(inputs, precision);
  if (on_amx(precision)) steps = in_whole_tiles(steps);
  if (precision == Precision::kInt16) steps += 1;
  if (precision == Precision::kInt8) steps += 1 + (kSumsIn16Bits ? groups_of(inputs) : 1);
  return kPanel * steps;
}

// to[step * kPanel + column] = from[column * stride + step], for words of any type.
void transpose(const void* words, size_t stride, int columns, int steps, uint32_t* to) {
  const auto* from = static_cast<const float*>(words);
  const int whole_columns = columns / 4 * 4, whole_steps = steps / 4 * 4;
  for (int column = 0; column < whole_columns; column += 4) {
    for (int step = 0; step < whole_steps; step += 4) {
      FourInts rows[4];
      each<4>([&](int r) ORDFAST_FUSED { rows[r] = load<FourInts>(from + (column + r) * stride + step); });
      const auto evens = [](FourInts a, FourInts b) { return FourInts{a[0], a[2], b[0], b[2]}; };
      const auto odds = [](FourInts a, FourInts b) { return FourInts{a[1], a[3], b[1], b[3]}; };
      const FourInts a = evens(rows[0], rows[1]), b = evens(rows[2], rows[3]);
      const FourInts c = odds(rows[0], rows[1]), d = odds(rows[2], rows[3]);
      const FourInts turned[4] = {evens(a, b), evens(c, d), odds(a, b), odds(c, d)};
      each<4>([&](int r) ORDFAST_FUSED { store(to + (step + r) * kPanel + column, turned[r]); });
    }
  }
  for (int column = 0; column < columns; ++column) {
    for (int step = column < whole_columns ? whole_steps : 0; step < steps; ++step) {
      to[step * kPanel + column] = load<uint32_t>(from + column * stride + step);
    }
  }
}

// Returns the step.
float quantise_weights(const float* row, int inputs, uint32_t* words) {
  alignas(64) float values[kMostSliceInputs];
  Ints sizes{};
  for (int i = 0; i < whole_runs(inputs); i += kLanes) {
    const Floats value = i < inputs ? load_first(row + i, inputs - i) : Floats{};
    store(values + i, value);
    sizes = larger(sizes, larger(size_of(value), size_of(value + swap_lanes(value, 1))));
  }
  const float step = within_norm(steps_for({sizes}), {squared_norms(values, inputs)}, kWeightNorm)[0];
  to_bytes(values, inputs, 1 / step, 0, words);
  return step;
}

void pack_int8(const float* from, size_t stride, int columns, int inputs, uint32_t* panel) {
  constexpr int kMostSteps = kMostSliceInputs / 4;
  const int groups = groups_of(inputs);
  const auto group_at = [&](int group) {
    return panel + kPanel * (2 + group * (kGroupSteps + kSumsIn16Bits));
  };
  uint32_t block[kPanel][kMostSteps];
  for (int j = 0; j < columns; ++j) store(panel + j, quantise_weights(from + j * stride, inputs, block[j]));
  for (int group = 0; group < groups; ++group) {
    transpose(&block[0][group * kGroupSteps], kMostSteps, columns, kGroupSteps, group_at(group));
  }
  for (int column = 0; column < kPanel; column += kLanes) {
    Words offset{};
    for (int group = 0; group < groups; ++group) {
      if (kSumsIn16Bits) offset = Words{};
      for (int k = 0; k < kGroupSteps; ++k) {
        offset = add_bytes(offset, kZeros + Words{}, load<Words>(group_at(group) + k * kPanel + column));
      }
      store(group_at(kSumsIn16Bits ? group : 0) - kPanel + column, negate(offset));
    }
  }
}

void pack_bf16(const float* from, size_t output_stride, size_t input_stride, int columns, int inputs,
               uint32_t* panel) {
  if (input_stride == 1) {  // In blocks that stay in the cache.
    for (int k = 0; k < inputs; k += 128) {
      const int count = smaller(128, inputs - k);
      uint32_t block[kPanel][64];
      for (int j = 0; j < columns; ++j) to_bf16(from + j * output_stride + k, count, block[j]);
      transpose(block, 64, columns, (count + 1) / 2, panel + k / 2 * kPanel);
    }
    return;
  }
  for (int k = 0; k < inputs; k += 2, panel += kPanel) {
    const float* even = from + k * input_stride;
    each_vector(columns, [&](int j, int lanes) {
      const Floats odd = k + 1 < inputs ? load_first(even + input_stride + j, lanes) : Floats{};
      store(panel + j, bf16_pair<Words>(load_first(even + j, lanes), odd));
    });
  }
}

void pack_int16_of_rows(const float* from, size_t stride, int columns, int inputs, uint32_t* panel) {
  float scales[kPanel];
  for (int j = 0; j < columns; j += 4) {
    const float* rows[4];
    each<4>([&](int r) ORDFAST_FUSED { rows[r] = from + smaller(j + r, columns - 1) * stride; });
    Floats squares[4] = {};
    add_squares(rows, inputs, squares);
    const FourFloats steps = int16_steps(sums_of(squares));
    store(panel + j, steps);
    store(scales + j, 1 / steps);
  }
  for (int k = 0; k < inputs; k += 128) {  // In blocks that stay in the cache.
    const int count = smaller(128, inputs - k);
    float block[kPanel][64];
    for (int j = 0; j < columns; ++j) round_rows<1>({from + j * stride + k}, count, scales + j, {block[j]});
    transpose(block, 64, columns, (count + 1) / 2, panel + (1 + k / 2) * kPanel);
  }
}

void pack_int16_of_columns(const float* from, size_t stride, int columns, int inputs, uint32_t* panel) {
  each_vector(columns, [&](int j, int lanes) ORDFAST_FUSED {
    const auto input = [&](int k) ORDFAST_FUSED {
      return k < inputs ? load_first(from + k * stride + j, lanes) : Floats{};
    };
    Floats squares[4] = {};
    for (int k = 0; k < inputs; k += 4) {
      each<4>([&](int r) ORDFAST_FUSED { squares[r] += input(k + r) * input(k + r); });
    }
    const Floats steps = int16_steps(squares[0] + squares[1] + squares[2] + squares[3]), scales = 1 / steps;
    store(panel + j, steps);
    for (int k = 0; k < inputs; k += 2) {
      store(panel + (1 + k / 2) * kPanel + j, int16_pairs(input(k) * scales, input(k + 1) * scales));
    }
  });
}

void pack_fp32(const float* from, size_t output_stride, size_t input_stride, int columns, int inputs,
               uint32_t* panel) {
  if (input_stride == 1) return transpose(from, output_stride, columns, inputs, panel);
  for (int k = 0; k < inputs; ++k, from += input_stride, panel += kPanel) {
    each_vector(columns, [&](int j, int lanes) { store(panel + j, load_first(from + j, lanes)); });
  }
}

void pack(const float* source, size_t output_stride, size_t input_stride, const Packed& to) {
  const size_t words = panel_words(to.inputs, to.precision);
  uint32_t* panel = static_cast<uint32_t*>(to.words);
  for (int start = 0; start < to.outputs; start += kPanel, panel += to.places * words) {
    const int columns = smaller(kPanel, to.outputs - start);
    const float* from = source + start * output_stride;
    if (columns < kPanel || on_amx(to.precision)) __builtin_memset(panel, 0, sizeof(uint32_t) * words);
    if (to.precision == Precision::kInt8) {
      pack_int8(from, output_stride, columns, to.inputs, panel);
    } else if (to.precision == Precision::kInt16 && input_stride == 1) {
      pack_int16_of_rows(from, output_stride, columns, to.inputs, panel);
    } else if (to.precision == Precision::kInt16) {
      pack_int16_of_columns(from, input_stride, columns, to.inputs, panel);
    } else if (to.precision == Precision::kBf16) {
      pack_bf16(from, output_stride, input_stride, columns, to.inputs, panel);
    } else {
      pack_fp32(from, output_stride, input_stride, columns, to.inputs, panel);
    }
  }
}

}  // namespace
}  // namespace ordfast::cpu
