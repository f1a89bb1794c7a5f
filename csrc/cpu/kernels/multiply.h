// The matrix product of the encoder and the decoder. A panel of weights stays in the first levels of
// cache while tiles of rows pass over it, and a tile's sums stay in registers.
#pragma once

#include "cpu/kernels/product.h"
#if ORDFAST_AMX
#include "cpu/kernels/amx.h"
#endif

namespace ordfast::cpu {
namespace {

// One place of one panel, or of one vector of a panel that the matrix doesn't fill. It holds all that
// its tiles share, since with few inputs a tile lasts only some hundred cycles.
struct Panel {
  const uint32_t* words;
  const float* bias;
  int column;
  int lanes;          // Of a lone vector, that are outputs.
  int groups, left;   // A run's whole groups of steps, and the steps after those.
  int runs;
  size_t gap;         // The bytes from the end of a run to the start of the next.
  const float* step;  // Of every row, or null.
  size_t step_at;     // The bytes before a row's own.
  // The tiles of a panel each fetch a share of the next one, or memory would idle after the first.
  const uint32_t* next;
  size_t fetched;  // Words for each tile.
  int share;       // Words for each group of steps.
};

template <Precision kPrecision>
constexpr size_t kStepBytes = kPrecision == Precision::kBf16 && !ORDFAST_BF16 ? 8 : 4;  // Of a row.

template <Precision kPrecision>
constexpr int kStepsInAGroup = kPrecision == Precision::kInt8 ? kGroupSteps : 4;

ORDFAST_INLINE void fetch_share(const uint32_t*& next, int share) {
  const uint32_t* const end = next + share;
  do {
    __builtin_prefetch(next, 0, 2);  // To the second level of cache.
    next += 16;
  } while (next != end);
}

// `sums` are Words in int16, and otherwise Floats.
template <Precision kPrecision, int kRows, int kVectors, class Sum>
ORDFAST_INLINE void sum_words(const Panel& panel, const char* const (&rows)[kRows], Sum (&sums)[kRows][kVectors]) {
  constexpr int kGroupOf = kStepsInAGroup<kPrecision>;
  const uint32_t *words = panel.words + (kPrecision == Precision::kInt16 ? kPanel : 0), *next = panel.next;
  size_t at = 0;
  const auto step = [&](int ahead) ORDFAST_FUSED {
    Words weights[kVectors];
    each<kVectors>([&](int v) ORDFAST_FUSED {
      weights[v] = load<Words>(words + ahead * kPanel + v * kLanes);
      keep_in_register(weights[v]);
      if (v * kLanes % 16 == 0) __builtin_prefetch(words + v * kLanes + (ahead + 8) * kPanel);
    });
    each<kRows>([&](int r) ORDFAST_FUSED {
      const char* const in = rows[r] + at + ahead * kStepBytes<kPrecision>;
      [[maybe_unused]] const Words word = broadcast(in);
      each<kVectors>([&](int v) ORDFAST_FUSED {
        if constexpr (kPrecision == Precision::kInt16) {
          sums[r][v] = add_shorts(sums[r][v], word, weights[v]);
        } else if constexpr (kPrecision == Precision::kBf16) {
          sums[r][v] = add_pairs(sums[r][v], reinterpret_cast<const float*>(in), weights[v]);
        } else {
          sums[r][v] = add_product(sums[r][v], bits_as<Floats>(word), bits_as<Floats>(weights[v]));
        }
        keep_in_register(sums[r][v]);
      });
    });
  };
  const auto advance = [&](int steps) ORDFAST_FUSED {
    at += steps * kStepBytes<kPrecision>;
    words += steps * kPanel;
    keep_as_it_is(at);
    keep_as_it_is(words);
  };
  each<kRows * kVectors>([&](int i) ORDFAST_FUSED { sums[i / kVectors][i % kVectors] = Sum{}; });
  int runs = panel.runs;
  do {
    for (int groups = panel.groups; groups > 0; --groups, advance(kGroupOf)) {
      fetch_share(next, panel.share);
      each<kGroupOf>(step);
    }
    _Pragma("GCC unroll 1") for (int left = panel.left; left > 0; --left, advance(1)) step(0);
    at += panel.gap;
  } while (--runs > 0);
}

template <int kRows, int kVectors>
ORDFAST_INLINE void sum_bytes(const Panel& panel, const char* const (&rows)[kRows], Words (&sums)[kRows][kVectors]) {
  constexpr int kSums = kRows * kVectors;
  const uint32_t *words = panel.words + kPanel, *next = panel.next;
  const size_t end = panel.groups * kGroup;
  size_t at = 0;
  Words running[kSums];
  // In memory, which has time to spare, since `running` fills the registers.
  [[maybe_unused]] volatile Words totals[kSums];
  const auto start = [&]() ORDFAST_FUSED {
    each<kSums>([&](int i) ORDFAST_FUSED { running[i] = load<Words>(words + i % kVectors * kLanes); });
    words += kPanel;
  };
  if constexpr (!kSumsIn16Bits) start();
  do {
    const bool first = at == 0;
    if constexpr (kSumsIn16Bits) start();
    fetch_share(next, panel.share);
    each<kGroupSteps>([&](int) ORDFAST_FUSED {
      Words weights[kVectors];
      each<kVectors>([&](int v) ORDFAST_FUSED {
        weights[v] = load<Words>(words + v * kLanes);
        keep_in_register(weights[v]);
      });
      each<kRows>([&](int r) ORDFAST_FUSED {
        const Words four = broadcast(rows[r] + at);
        each<kVectors>([&](int v) ORDFAST_FUSED {
          Words& total = running[r * kVectors + v];
          total = add_bytes(total, four, weights[v]);
          keep_in_register(total);
        });
      });
      at += 4;
      words += kPanel;
    });
    keep_as_it_is(at);
    if constexpr (kSumsIn16Bits) {
      if (first) {
        each<kSums>([&](int i) ORDFAST_FUSED { totals[i] = widen(running[i]); });
      } else {
        each<kSums>([&](int i) ORDFAST_FUSED { totals[i] = totals[i] + widen(running[i]); });
      }
    }
  } while (at != end);
  each<kSums>([&](int i) ORDFAST_FUSED {
    if constexpr (kSumsIn16Bits) running[i] = totals[i];
    sums[i / kVectors][i % kVectors] = running[i];
  });
}

// The rows from `first` on.
template <int kRows, int kVectors, Precision kPrecision>
ORDFAST_INLINE void multiply_tile(const Place& place, const Panel& panel, int first) {
  constexpr bool kIntegers = kPrecision == Precision::kInt8 || kPrecision == Precision::kInt16;
  const size_t stride = place.out.stride;
  float* const out = place.out.data + first * stride + panel.column;
  const char* rows[kRows];
  place.find_rows(first, rows);
  const float* row = out;
  each<kRows>([&](int) ORDFAST_FUSED {
    each<(kVectors * kLanes + 15) / 16>([&](int line) ORDFAST_FUSED { __builtin_prefetch(row + 16 * line, 1); });
    row += stride;
    keep_as_it_is(row);
  });
  Floats sums[kRows][kVectors];
  if constexpr (kIntegers) {
    Words whole[kRows][kVectors];
    if constexpr (kPrecision == Precision::kInt8) {
      sum_bytes(panel, rows, whole);
    } else {
      sum_words<kPrecision>(panel, rows, whole);
    }
    each<kRows>([&](int r) ORDFAST_FUSED {
      const Floats step = splat(panel.step ? *panel.step : load<float>(rows[r] + panel.step_at));
      each<kVectors>([&](int v) ORDFAST_FUSED {
        sums[r][v] = __builtin_convertvector(bits_as<Ints>(whole[r][v]), Floats) * step;
      });
    });
  } else {
    sum_words<kPrecision>(panel, rows, sums);
  }
  const int lanes = kVectors == 1 ? panel.lanes : kLanes;
  each<kVectors>([&](int v) ORDFAST_FUSED {
    const Floats bias = load_first(panel.bias + v * kLanes, lanes);
    each<kRows>([&](int r) ORDFAST_FUSED {
      if constexpr (kIntegers) {
        sums[r][v] = sums[r][v] * load(panel.words + v * kLanes) + bias;
      } else {
        sums[r][v] += bias;
      }
    });
  });
  const Finish finish = place.finish;
  const auto each_sum = [&](auto visit) ORDFAST_FUSED {
    float* at = out;
    each<kRows>([&](int r) ORDFAST_FUSED {
      keep_as_it_is(at);
      each<kVectors>([&](int v) ORDFAST_FUSED { visit(sums[r][v], at + v * kLanes); });
      at += stride;
    });
  };
  if (finish.add)
    each_sum([&](Floats& value, const float* at) ORDFAST_FUSED { value += load_first(at, lanes); });
  if (finish.relu)
    each_sum([](Floats& value, const float*) ORDFAST_FUSED { value = larger(Floats{}, value); });
  each_sum([&](Floats value, float* at) ORDFAST_FUSED { store_first(at, value, lanes); });
}

template <int kRows, int kVectors, Precision kPrecision>
__attribute__((noinline)) void multiply_tiles(const Place& place, Panel& panel, int first, int end) {
  for (; first < end; first += kRows, panel.next += panel.fetched) {
    multiply_tile<kRows, kVectors, kPrecision>(place, panel, first);
  }
}

// The rows [first, end), in tiles of that height.
template <int kVectors, Precision kPrecision, int kRows = kTileRows>
void multiply_rows(const Place& place, Panel& panel, int first, int end, int height) {
  if constexpr (kRows > 1) {
    if (height < kRows) return multiply_rows<kVectors, kPrecision, kRows - 1>(place, panel, first, end, height);
  }
  if (first < end) multiply_tiles<kRows, kVectors, kPrecision>(place, panel, first, end);
}

template <Precision kPrecision>
void multiply_on_vectors(const Product& product) {
  alignas(64) static constexpr float kNoBias[kPanel] = {};
  constexpr int kGroupOf = kStepsInAGroup<kPrecision>;
  constexpr int kGroupLines = ((kGroupOf + (kPrecision == Precision::kInt8 && kSumsIn16Bits)) * kPanel + 15) / 16;
  const Packed& matrix = product.matrix;
  const size_t words = panel_words(matrix.inputs, kPrecision);
  const int steps = steps_of(matrix.inputs / product.runs.count, kPrecision);
  // Tiles of even height: a last one of one or two rows would wait on its own sums.
  const int tiles = (product.rows + kTileRows - 1) / kTileRows;
  const int height = product.rows / tiles, in_taller = product.rows % tiles * (height + 1);
  Panel panel;
  panel.groups = steps / kGroupOf;
  panel.left = steps % kGroupOf;
  panel.runs = product.runs.count;
  panel.gap = product.runs.stride - steps * kStepBytes<kPrecision>;
  panel.step = product.step > 0 ? &product.step : nullptr;
  panel.step_at = sizeof(float) * (staged_words(matrix.inputs, kPrecision) - 1);
  panel.fetched = words / tiles;
  panel.share = (kGroupLines + tiles - 1) / tiles * 16;
  for (int column = 0; column < matrix.outputs;) {
    const bool whole = column / kPanel < matrix.outputs / kPanel;
    panel.column = column;
    panel.lanes = matrix.outputs - column;
    for (int index = 0; index < matrix.places; ++index) {
      const Place place(product, index);
      panel.words = weights_at(matrix, words, index, column);
      panel.next = panel.words + (tiles > 1 ? words : 1024);
      panel.bias = place.bias ? place.bias + column : kNoBias;
      const auto rows = whole ? multiply_rows<kTileVectors, kPrecision> : multiply_rows<1, kPrecision>;
      rows(place, panel, 0, in_taller, height + 1);
      rows(place, panel, in_taller, product.rows, height);
    }
    column += whole ? kPanel : kLanes;
  }
}

template <Precision kPrecision>
double spin_on_vectors(int rounds) {
  constexpr int kSums = kTileRows * kTileVectors;
  constexpr int kInputs = kPrecision == Precision::kInt8 ? 4 : kPrecision == Precision::kFp32 ? 1 : 2;
  const float in[2] = {1, 1};
  Words sums[kSums] = {}, weights{};
  for (int round = 0; round < rounds; ++round) {
    ORDFAST_UNROLL
    for (Words& total : sums) {
      keep_in_register(weights);
      const Floats floats = bits_as<Floats>(total), factors = bits_as<Floats>(weights);
      if (kPrecision == Precision::kInt8) total = add_bytes(total, weights, weights);
      if (kPrecision == Precision::kInt16) total = add_shorts(total, weights, weights);
      if (kPrecision == Precision::kBf16) total = bits_as<Words>(add_pairs(floats, in, weights));
      if (kPrecision == Precision::kFp32) total = bits_as<Words>(floats + factors * factors);
      keep_in_register(total);
    }
  }
  return 2.0 * rounds * kSums * kLanes * kInputs;
}

template <Precision kPrecision>
void multiply_in(const Product& product) {
#if ORDFAST_AMX
  if constexpr (on_amx(kPrecision)) return multiply_on_amx<kPrecision>(product);
#endif
  if constexpr (!on_amx(kPrecision)) multiply_on_vectors<kPrecision>(product);
}

template <Precision kPrecision>
double spin_in(int rounds) {
#if ORDFAST_AMX
  if constexpr (on_amx(kPrecision)) return spin_on_amx<kPrecision>(rounds);
#endif
  constexpr bool kAsFloats = kPrecision == Precision::kBf16 && !ORDFAST_BF16;
  return spin_on_vectors<kAsFloats ? Precision::kFp32 : kPrecision>(rounds);
}

void multiply(const Product& product) {
  if (product.rows > 0) ORDFAST_FOR_PRECISION(product.matrix.precision, multiply_in, product);
}

double spin(Precision precision, int rounds) { return ORDFAST_FOR_PRECISION(precision, spin_in, rounds); }

}  // namespace
}  // namespace ordfast::cpu
