// Kernels that slide a window over each channel: max pooling, and ConvNeXt's depthwise convolution.
#pragma once

#include "cpu/kernels.h"
#include "cpu/kernels/vector.h"

namespace ordfast::cpu {
namespace {

// A window that leaves the line repeats the pixel at its end, which changes no maximum.
template <int kSide>
void max_pool_of(const Window line, Rows out) {
  constexpr int kPadding = kSide - 2;
  for (int x = 0; 2 * x + 2 - kPadding <= line.width; ++x) {
    size_t columns[kSide];
    each<kSide>([&](int dx) ORDFAST_FUSED {
      const int column = 2 * x + dx - kPadding;
      columns[dx] = (column < 0 ? 0 : smaller(column, line.width - 1)) * line.stride;
    });
    each_vector(line.channels, [&](int i, int lanes) ORDFAST_FUSED {
      Floats most = splat(-__builtin_inff());
      each<kSide * kSide>([&](int at) ORDFAST_FUSED {
        most = larger(most, load_first(line.lines[at / kSide] + columns[at % kSide] + i, lanes));
      });
      store_first(out.data + x * out.stride + i, most, lanes);
    });
  }
}

void max_pool(const Window& line, int side, Rows out) {
  (side == 2 ? max_pool_of<2> : max_pool_of<3>)(line, out);
}

// The places [x, x + kCount) of a line, which share their loads.
template <int kCount>
void depthwise_7_places(const Window line, int x, Rows weights, Rows out) {
  each_vector(line.channels, [&](int i, int lanes) ORDFAST_FUSED {
    Floats sums[kCount];
    each<kCount>([&](int at)
                     ORDFAST_FUSED { sums[at] = load_first(weights.data + 49 * weights.stride + i, lanes); });
    _Pragma("GCC unroll 1") for (int dy = 0; dy < 7; ++dy) {
      if (!line.lines[dy]) continue;
      Floats taps[7];
      each<7>([&](int dx) ORDFAST_FUSED {
        taps[dx] = load_first(weights.data + (7 * dy + dx) * weights.stride + i, lanes);
      });
      each<kCount + 6>([&](int offset) ORDFAST_FUSED {
        const int column = x + offset - 3;
        if ((offset < 3 && column < 0) || (offset >= kCount + 3 && column >= line.width)) return;
        Floats value = load_first(line.lines[dy] + column * line.stride + i, lanes);
        keep_in_register(value);
        each<7>([&](int dx) ORDFAST_FUSED {
          if (0 <= offset - dx && offset - dx < kCount) sums[offset - dx] += value * taps[dx];
        });
      });
    }
    each<kCount>([&](int at)
                     ORDFAST_FUSED { store_first(out.data + (x + at) * out.stride + i, sums[at], lanes); });
  });
}

void depthwise_7(const Window& line, Rows weights, Rows out) {
  constexpr int kPlaces = 7;
  if (line.width < kPlaces) {
    for (int x = 0; x < line.width; ++x) depthwise_7_places<1>(line, x, weights, out);
    return;
  }
  for (int x = 0; x < line.width; x += kPlaces) {  // The last may overlap those before them.
    depthwise_7_places<kPlaces>(line, smaller(x, line.width - kPlaces), weights, out);
  }
}

}  // namespace
}  // namespace ordfast::cpu
