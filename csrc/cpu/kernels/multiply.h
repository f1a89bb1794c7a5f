// The matrix product of the encoder and the decoder. A panel of weights stays in the first levels of
// cache while tiles of rows pass over it, and a tile's sums stay in registers.
#pragma once

#include "cpu/kernels/pack.h"
#include "cpu/kernels/staging.h"

namespace ordfast::cpu {
namespace {

// Some rows against one panel, or against one vector of a panel that the matrix doesn't fill.
struct Tile {
  const float* staged;
  size_t stride;
  const uint32_t* words;
  const float* bias;
  float* out;
  int lanes;  // Of a lone vector, that are outputs.
  // The tiles of a panel each fetch a share of the next one, or memory would idle after the first.
  const uint32_t* next;
  int share;  // Words for each group of steps.
};

template <Precision kPrecision>
constexpr int kStepsInAGroup = kPrecision == Precision::kInt8 ? kGroupSteps : 4;

ORDFAST_INLINE void fetch_share(const uint32_t*& next, int share) {
  const uint32_t* const end = next + share;
  do {
    __builtin_prefetch(next, 0, 2);  // To the second level of cache.
    next += 16;
  } while (next != end);
}

template <int kRows, int kVectors, Precision kPrecision>
ORDFAST_INLINE void sum_floats(const Tile& tile, int inputs, Floats (&sums)[kRows][kVectors]) {
  constexpr bool kBf16 = kPrecision == Precision::kBf16;
  constexpr int kGroupOf = kStepsInAGroup<kPrecision>;
  const uint32_t *words = tile.words, *next = tile.next;
  const float* in = tile.staged;
  const size_t stride = tile.stride;
  const auto step = [&](int) ORDFAST_FUSED {
    Words weights[kVectors];
    each<kVectors>([&](int v) ORDFAST_FUSED {
      weights[v] = load<Words>(words + v * kLanes);
      keep_in_register(weights[v]);
      if (v * kLanes % 16 == 0) __builtin_prefetch(words + v * kLanes + 8 * kPanel);
    });
    each<kRows * kVectors>([&](int i) ORDFAST_FUSED {
      const int r = i / kVectors, v = i % kVectors;
      if constexpr (kBf16) {
        sums[r][v] = add_pairs(sums[r][v], in + r * stride, weights[v]);
      } else {
        sums[r][v] += in[r * stride] * bits_as<Floats>(weights[v]);
      }
      keep_in_register(sums[r][v]);
    });
    in += kBf16 && !ORDFAST_BF16 ? 2 : 1;
    words += kPanel;
  };
  each<kRows * kVectors>([&](int i) ORDFAST_FUSED { sums[i / kVectors][i % kVectors] = Floats{}; });
  const unsigned steps = kBf16 ? (inputs + 1) / 2 : inputs;
  for (unsigned groups = steps / kGroupOf; groups > 0; --groups) {
    fetch_share(next, tile.share);
    each<kGroupOf>(step);
  }
  _Pragma("GCC unroll 1") for (unsigned left = steps % kGroupOf; left > 0; --left) step(0);
}

template <int kRows, int kVectors>
ORDFAST_INLINE void sum_bytes(const Tile& tile, int inputs, Floats (&sums)[kRows][kVectors]) {
  constexpr int kSums = kRows * kVectors;
  const uint32_t *words = tile.words + kPanel, *next = tile.next;
  const float* in = tile.staged;
  const size_t stride = tile.stride;
  const float* const end = in + groups_of(inputs) * kGroupSteps;
  Words running[kSums];
  // In memory, which has time to spare, since `running` fills the registers.
  [[maybe_unused]] volatile Words totals[kSums];
  const auto start = [&]() ORDFAST_FUSED {
    each<kSums>([&](int i) ORDFAST_FUSED { running[i] = load<Words>(words + i % kVectors * kLanes); });
    words += kPanel;
  };
  if constexpr (!kSumsIn16Bits) start();
  do {
    const bool first = in == tile.staged;
    if constexpr (kSumsIn16Bits) start();
    fetch_share(next, tile.share);
    each<kGroupSteps>([&](int) ORDFAST_FUSED {
      Words weights[kVectors];
      each<kVectors>([&](int v) ORDFAST_FUSED {
        weights[v] = load<Words>(words + v * kLanes);
        keep_in_register(weights[v]);
      });
      each<kRows>([&](int r) ORDFAST_FUSED {
        const Words four = broadcast(in + r * stride);
        each<kVectors>([&](int v) ORDFAST_FUSED {
          Words& total = running[r * kVectors + v];
          total = add_bytes(total, four, weights[v]);
          keep_in_register(total);
        });
      });
      ++in;
      words += kPanel;
    });
    if constexpr (kSumsIn16Bits) {
      if (first) {
        each<kSums>([&](int i) ORDFAST_FUSED { totals[i] = widen(running[i]); });
      } else {
        each<kSums>([&](int i) ORDFAST_FUSED { totals[i] = totals[i] + widen(running[i]); });
      }
    }
  } while (in != end);
  const float* const steps = tile.staged + whole_runs(inputs) / 4;
  each<kSums>([&](int i) ORDFAST_FUSED {
    const int r = i / kVectors, v = i % kVectors;
    if constexpr (kSumsIn16Bits) running[i] = totals[i];
    sums[r][v] = __builtin_convertvector(bits_as<Ints>(running[i]), Floats) * steps[r * stride];
  });
}

template <int kRows, int kVectors, Precision kPrecision>
__attribute__((noinline)) void multiply_tile(const Product& product, const Tile& tile) {
  {
    const float* row = tile.out;
    _Pragma("GCC unroll 1") for (int r = 0; r < kRows; ++r, row += product.out.stride) {
      each<(kVectors * kLanes + 15) / 16>([&](int line)
                                              ORDFAST_FUSED { __builtin_prefetch(row + 16 * line, 1); });
    }
  }
  Floats sums[kRows][kVectors];
  if constexpr (kPrecision == Precision::kInt8) {
    sum_bytes(tile, product.matrix.inputs, sums);
  } else {
    sum_floats<kRows, kVectors, kPrecision>(tile, product.matrix.inputs, sums);
  }
  const int lanes = kVectors == 1 ? tile.lanes : kLanes;
  each<kVectors>([&](int v) ORDFAST_FUSED {
    const Floats bias = load_first(tile.bias + v * kLanes, lanes);
    each<kRows>([&](int r) ORDFAST_FUSED {
      if constexpr (kPrecision == Precision::kInt8) {
        sums[r][v] = sums[r][v] * load(tile.words + v * kLanes) + bias;
      } else {
        sums[r][v] += bias;
      }
    });
  });
  const Finish finish = product.finish;
  const size_t stride = product.out.stride;
  float* const out = tile.out;
  const auto each_sum = [&](auto visit) ORDFAST_FUSED {
    each<kRows * kVectors>([&](int i) ORDFAST_FUSED {
      visit(sums[i / kVectors][i % kVectors], out + i / kVectors * stride + i % kVectors * kLanes);
    });
  };
  if (finish.add)
    each_sum([&](Floats& value, const float* at) ORDFAST_FUSED { value += load_first(at, lanes); });
  if (finish.relu)
    each_sum([](Floats& value, const float*) ORDFAST_FUSED { value = larger(Floats{}, value); });
  each_sum([&](Floats value, float* at) ORDFAST_FUSED { store_first(at, value, lanes); });
}

template <int kRows, int kVectors, Precision kPrecision>
ORDFAST_INLINE void multiply_rows(const Product& product, const Tile& tile, int rows) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return multiply_rows<kRows - 1, kVectors, kPrecision>(product, tile, rows);
  }
  multiply_tile<kRows, kVectors, kPrecision>(product, tile);
}

template <Precision kPrecision>
void multiply_in(const Product& product) {
  alignas(64) static constexpr float kNoBias[kPanel] = {};
  constexpr int kGroupLines =
      ((kStepsInAGroup<kPrecision> + (kPrecision == Precision::kInt8 && kSumsIn16Bits)) * kPanel + 15) / 16;
  const size_t words = panel_words(product.matrix.inputs, kPrecision);
  // Tiles of even height: a last one of one or two rows would wait on its own sums.
  const int tiles = (product.rows + kTileRows - 1) / kTileRows;
  const int height = product.rows / tiles, taller = product.rows % tiles;
  const size_t fetched = words / tiles;
  Tile tile;
  tile.stride = product.staged.stride;
  tile.share = (kGroupLines + tiles - 1) / tiles * 16;
  for (int column = 0; column < product.matrix.outputs;) {
    const bool whole = column / kPanel < product.matrix.outputs / kPanel;
    tile.words =
        static_cast<const uint32_t*>(product.matrix.words) + column / kPanel * words + column % kPanel;
    tile.next = tile.words + (tiles > 1 ? words : 1024);
    tile.bias = product.bias ? product.bias + column : kNoBias;
    tile.lanes = product.matrix.outputs - column;
    tile.staged = product.staged.data;
    tile.out = product.out.data + column;
    for (int index = 0; index < tiles; ++index) {
      const int rows = height + (index < taller);
      if (whole) {
        multiply_rows<kTileRows, kTileVectors, kPrecision>(product, tile, rows);
      } else {
        multiply_rows<kTileRows, 1, kPrecision>(product, tile, rows);
      }
      tile.staged += rows * tile.stride;
      tile.out += rows * product.out.stride;
      tile.next += fetched;
    }
    column += whole ? kPanel : kLanes;
  }
}

void multiply(const Product& product) {
  if (product.rows > 0) ORDFAST_FOR_PRECISION(product.matrix, multiply_in, product);
}

template <Precision kPrecision>
double spin_in(int rounds) {
  constexpr int kSums = kTileRows * kTileVectors;
  constexpr int kInputs = kPrecision == Precision::kInt8 ? 4 : kPrecision == Precision::kBf16 ? 2 : 1;
  const float in[2] = {1, 1};
  Words sums[kSums] = {}, weights{};
  for (int round = 0; round < rounds; ++round) {
    ORDFAST_UNROLL
    for (Words& total : sums) {
      keep_in_register(weights);
      const Floats floats = bits_as<Floats>(total), factors = bits_as<Floats>(weights);
      if (kPrecision == Precision::kInt8) total = add_bytes(total, weights, weights);
      if (kPrecision == Precision::kBf16) total = bits_as<Words>(add_pairs(floats, in, weights));
      if (kPrecision == Precision::kFp32) total = bits_as<Words>(floats + factors * factors);
      keep_in_register(total);
    }
  }
  return 2.0 * rounds * kSums * kLanes * kInputs;
}

double spin(Precision precision, int rounds) {
  if (precision == Precision::kInt8) return spin_in<Precision::kInt8>(rounds);
  if (precision == Precision::kBf16 && ORDFAST_BF16) return spin_in<Precision::kBf16>(rounds);
  return spin_in<Precision::kFp32>(rounds);
}

}  // namespace
}  // namespace ordfast::cpu
