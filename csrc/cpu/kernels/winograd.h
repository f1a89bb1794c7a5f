// The two ends of Winograd's F(4 x 4, 3 x 3). encoder/winograd.cpp has the method and the weights' part.
#pragma once

#include "cpu/kernels/staging.h"

namespace ordfast::cpu {
namespace {

constexpr float kA = kWinogradPoints[0], kB = kWinogradPoints[1];

// Six pixels in a line to their six places, for the points 0, a, -a, b, -b and infinity.
ORDFAST_INLINE void to_places(Floats (&d)[6]) {
  constexpr float kSum = kA * kA + kB * kB, kProduct = kA * kA * kB * kB;
  const Floats even_a = d[4] - kB * kB * d[2], odd_a = d[3] - kB * kB * d[1];
  const Floats even_b = d[4] - kA * kA * d[2], odd_b = d[3] - kA * kA * d[1];
  d[0] = d[4] - kSum * d[2] + kProduct * d[0];
  d[5] = d[5] - kSum * d[3] + kProduct * d[1];
  d[1] = even_a + kA * odd_a;
  d[2] = even_a - kA * odd_a;
  d[3] = even_b + kB * odd_b;
  d[4] = even_b - kB * odd_b;
}

// The sums of six places to four pixels, which take the first four.
ORDFAST_INLINE void to_pixels(Floats (&m)[6]) {
  const Floats even_a = m[1] + m[2], odd_a = m[1] - m[2], even_b = m[3] + m[4], odd_b = m[3] - m[4];
  m[0] += even_a + even_b;
  m[1] = kA * odd_a + kB * odd_b;
  m[2] = kA * kA * even_a + kB * kB * even_b;
  m[3] = m[5] + kA * kA * kA * odd_a + kB * kB * kB * odd_b;
}

template <Precision kPrecision>
void winograd_input_in(const WinogradInput& tile, const Staging& to) {
  alignas(64) static constexpr float kOutside[kMostSliceInputs] = {};
  const int inputs = to.inputs;
  const float *const gain = to.gain, *const shift = to.shift;
  float* const spare = tile.spare;  // (vectors of channels, 6, 6, lanes)
  for (int x = 0; x < 6; ++x) {
    const float* column[6];
    each<6>([&](int y) ORDFAST_FUSED {
      const bool inside = tile.lines[y] && tile.first <= x && x < tile.end;
      column[y] = inside ? tile.lines[y] + (x - tile.first) * tile.stride : kOutside;
    });
    each_vector(inputs, [&](int i, int lanes) ORDFAST_FUSED {
      Floats values[6];
      each<6>([&](int y) ORDFAST_FUSED { values[y] = load_first(column[y] + i, lanes); });
      if (kPrecision == Precision::kInt8 && gain) {
        const Floats factor = load_first(gain + i, lanes), term = load_first(shift + i, lanes);
        each<6>([&](int y) ORDFAST_FUSED { values[y] = values[y] * factor + term; });
      }
      to_places(values);
      each<6>([&](int y) ORDFAST_FUSED { store(spare + 36 * i + (6 * y + x) * kLanes, values[y]); });
    });
  }
  const Staging places{to.out, inputs, kPrecision};
  for (int first = 0; first < 36; first += 6) {
    stage_rows<kPrecision, 6>(places, first, first + 6, [&](int i, int, Floats(&values)[6]) ORDFAST_FUSED {
      each<6>([&](int x) ORDFAST_FUSED { values[x] = load(spare + 36 * i + (first + x) * kLanes); });
      to_places(values);
    });
  }
}

void winograd_input(const WinogradInput& tile, const Staging& to) {
  ORDFAST_FOR_PRECISION(to.precision, winograd_input_in, tile, to);
}

void winograd_output(const WinogradOutput& given) {
  const WinogradOutput tile = given;  // Which no store can change.
  each_vector(tile.outputs, [&](int i, int lanes) ORDFAST_FUSED {
    Floats lines[4][6];
    const float* sums = tile.sums.data + i;
    each<6>([&](int x) ORDFAST_FUSED {
      Floats values[6];
      each<6>([&](int y) ORDFAST_FUSED { values[y] = load(sums + (6 * y + x) * tile.sums.stride); });
      to_pixels(values);
      each<4>([&](int y) ORDFAST_FUSED { lines[y][x] = values[y]; });
    });
    const Floats bias = load_first(tile.bias + i, lanes);
    for (int y = 0; y < tile.height; ++y) {
      Floats values[6];
      each<6>([&](int x) ORDFAST_FUSED { values[x] = lines[y][x]; });
      to_pixels(values);
      each<4>([&](int x) ORDFAST_FUSED {
        if (x >= tile.width) return;
        float* const at = tile.out.data + y * tile.line_stride + x * tile.out.stride + i;
        Floats value = values[x] + bias;
        if (tile.finish.add) value += load_first(at, lanes);
        store_first(at, tile.finish.relu ? larger(Floats{}, value) : value, lanes);
      });
    }
  });
}

}  // namespace
}  // namespace ordfast::cpu
