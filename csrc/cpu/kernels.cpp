// Compiled once for each instruction set, with ORDFAST_ISA as its name. It uses no standard
// templates, whose copies the linker would merge across instruction sets.
#include "cpu/kernels.h"

#include "cpu/vector.h"

namespace ordfast::cpu {
namespace {

constexpr int kPanel = kLanes * kTileVectors;

#if defined(__AVX512BF16__)
constexpr bool kHasBf16 = true;
#else
constexpr bool kHasBf16 = false;
#endif

int smaller(int a, int b) { return a < b ? a : b; }
int steps_of(const Packed& matrix) { return matrix.bf16 ? (matrix.inputs + 1) / 2 : matrix.inputs; }

uint32_t bf16_pair(float even, float odd) { return round_to_bf16(even) >> 16 | round_to_bf16(odd); }

// A row as pairs of bf16, with a zero after an odd count.
void to_bf16(const float* row, int count, uint32_t* pairs) {
  int i = 0;
#if defined(__AVX512BF16__)
  for (; i + 32 <= count; i += 32) {
    store(pairs + i / 2, _mm512_cvtne2ps_pbh(load(row + i + 16), load(row + i)));
  }
#endif
  for (; i + 1 < count; i += 2) pairs[i / 2] = bf16_pair(row[i], row[i + 1]);
  if (i < count) pairs[i / 2] = bf16_pair(row[i], 0);
}

void pack(const float* source, size_t output_stride, size_t input_stride, const Packed& to) {
  const int steps = steps_of(to);
  uint32_t* panel = static_cast<uint32_t*>(to.words);
  for (int start = 0; start < to.outputs; start += kPanel, panel += size_t{kPanel} * steps) {
    const int columns = smaller(kPanel, to.outputs - start);
    const float* from = source + start * output_stride;
    if (columns < kPanel) __builtin_memset(panel, 0, sizeof(uint32_t) * kPanel * steps);
    if (to.bf16 && input_stride == 1) {  // Convert along rows, in blocks that stay in the cache.
      for (int k = 0; k < to.inputs; k += 128) {
        const int count = smaller(128, to.inputs - k);
        uint32_t block[kPanel][64];
        for (int j = 0; j < columns; ++j) to_bf16(from + j * output_stride + k, count, block[j]);
        for (int step = 0; 2 * step < count; ++step) {
          for (int j = 0; j < columns; ++j) panel[(k / 2 + step) * kPanel + j] = block[j][step];
        }
      }
      continue;
    }
    for (int step = 0; step < steps; ++step) {
      uint32_t* words = panel + step * kPanel;
      const float* even = from + (to.bf16 ? 2 * step : step) * input_stride;
      if (!to.bf16) {
        for (int j = 0; j < columns; ++j) words[j] = bits_as<uint32_t>(even[j * output_stride]);
      } else if (2 * step + 1 == to.inputs) {
        for (int j = 0; j < columns; ++j) words[j] = bf16_pair(even[j * output_stride], 0);
      } else {
        const float* odd = even + input_stride;
        for (int j = 0; j < columns; ++j) {
          words[j] = bf16_pair(even[j * output_stride], odd[j * output_stride]);
        }
      }
    }
  }
}

// Staged rows against one panel: tile number `index` of the `count` that use that panel.
struct Tile {
  const float* staged;
  size_t stride;
  int row, panel, index, count;
};

// One register tile of `kRows` rows. Each staged word is broadcast.
template <int kRows, bool kBf16>
void multiply_tile(const Product& product, const Tile& at) {
  const int steps = steps_of(product.matrix);
  const size_t panel_words = size_t{kPanel} * steps;
  const auto* words = static_cast<const uint32_t*>(product.matrix.words) + panel_words * at.panel;
  // Several tiles each fetch a share of the next panel, or memory would idle after the first.
  const uint32_t* next = words;
  if (at.count > 1) next += panel_words + panel_words * at.index / at.count;
  const int share = (kPanel + at.count - 1) / at.count;
  Floats sums[kRows][kTileVectors] = {};
  for (int step = 0; step < steps; ++step, words += kPanel, next += share) {
    Words weights[kTileVectors];
#pragma GCC unroll 4
    for (int v = 0; v < kTileVectors; ++v) {
      weights[v] = load<Words>(words + v * kLanes);
      if (v * kLanes % 16 == 0) {
        __builtin_prefetch(words + v * kLanes + 512);
        __builtin_prefetch(next + v * kLanes, 0, 2);  // To the second level of cache.
      }
    }
#pragma GCC unroll 6
    for (int r = 0; r < kRows; ++r) {
      const float* in = at.staged + r * at.stride + (kBf16 && !kHasBf16 ? 2 * step : step);
#pragma GCC unroll 4
      for (int v = 0; v < kTileVectors; ++v) {
        if constexpr (kBf16) {
#if defined(__AVX512BF16__)
          const __m512bh pair = bits_as<__m512bh>(_mm512_set1_epi32(load<int>(in)));
          sums[r][v] = _mm512_dpbf16_ps(sums[r][v], pair, bits_as<__m512bh>(weights[v]));
#else
          sums[r][v] += in[0] * bits_as<Floats>(weights[v] << 16);
          sums[r][v] += in[1] * bits_as<Floats>(weights[v] & 0xffff0000u);
#endif
        } else {
          sums[r][v] += in[0] * bits_as<Floats>(weights[v]);
        }
      }
    }
  }
  // Spilled once, here, so that the loop above keeps every sum in a register.
  Floats tile[kRows][kTileVectors];
#pragma GCC unroll 24
  for (int i = 0; i < kRows * kTileVectors; ++i) {
    tile[i / kTileVectors][i % kTileVectors] = sums[i / kTileVectors][i % kTileVectors];
  }
  for (int v = 0; v < kTileVectors; ++v) {
    const int column = at.panel * kPanel + v * kLanes, count = product.matrix.outputs - column;
    if (count <= 0) break;
    const Floats bias = product.bias ? load_first(product.bias + column, count) : Floats{};
    for (int r = 0; r < kRows; ++r) {
      float* out = product.out + (at.row + r) * product.out_stride + column;
      Floats value = tile[r][v] + bias;
      if (product.finish == Finish::kRelu) value = value < 0 ? Floats{} : value;  // Keeps NaN.
      if (product.finish == Finish::kAdd) value += load_first(out, count);
      store_first(out, value, count);
    }
  }
}

template <int kRows>
void multiply_rows(const Product& product, const Tile& at, int rows) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return multiply_rows<kRows - 1>(product, at, rows);
  }
  if (product.matrix.bf16) return multiply_tile<kRows, true>(product, at);
  multiply_tile<kRows, false>(product, at);
}

void multiply(const Product& product, float* stage) {
  if (product.first_panel == product.end_panel) return;
  const int inputs = product.matrix.inputs;
  const bool as_bf16 = product.matrix.bf16 && kHasBf16;
  const size_t stride = ((as_bf16 ? inputs / 2 : inputs) + kStagePadding) / 16 * 16;
  for (int start = 0; start < product.rows; start += kStagedRows) {
    const int rows = smaller(kStagedRows, product.rows - start);
    for (int r = 0; r < rows; ++r) {
      const float* in = product.in + (start + r) * product.in_stride;
      float* staged = stage + r * stride;
      if (as_bf16) {
        to_bf16(in, inputs, reinterpret_cast<uint32_t*>(staged));
      } else {
        __builtin_memcpy(staged, in, sizeof(float) * inputs);
        staged[inputs] = 0;  // The other half of an odd last bf16 pair.
      }
    }
    // Tiles of even height: a last one of one or two rows would wait on its own sums.
    const int tiles = (rows + kTileRows - 1) / kTileRows;
    for (int panel = product.first_panel; panel < product.end_panel; ++panel) {
      for (int tile = 0; tile < tiles; ++tile) {
        const int r = rows * tile / tiles, height = rows * (tile + 1) / tiles - r;
        const Tile at{stage + r * stride, stride, start + r, panel, tile, tiles};
        multiply_rows<kTileRows>(product, at, height);
      }
    }
  }
}

void softmax(float* row, int count) {
  constexpr float kLowest = -__builtin_inff();
  Floats largest = splat(kLowest), totals{};
  for (int i = 0; i < count; i += kLanes) {
    const Floats value = load_first(row + i, count - i, kLowest);
    largest = value > largest ? value : largest;
  }
  const float shift = reduce(largest, [](float a, float b) { return a > b ? a : b; });
  for (int i = 0; i < count; i += kLanes) {
    const Floats value = exp_of_negative(load_first(row + i, count - i, kLowest) - shift);
    totals += value;
    store_first(row + i, value, count - i);
  }
  const float scale = 1 / sum(totals);
  for (int i = 0; i < count; i += kLanes) {
    store_first(row + i, load_first(row + i, count - i) * scale, count - i);
  }
}

void normalise(float* row, const float* weight, const float* bias, int count, float epsilon) {
  Floats totals{}, squares{};
  for (int i = 0; i < count; i += kLanes) totals += load_first(row + i, count - i);
  const float mean = sum(totals) / count;
  for (int i = 0; i < count; i += kLanes) {
    const Floats centred = load_first(row + i, count - i, mean) - mean;
    squares += centred * centred;
  }
  const float scale = 1 / __builtin_sqrtf(sum(squares) / count + epsilon);
  for (int i = 0; i < count; i += kLanes) {
    const int left = count - i;
    const Floats unit = (load_first(row + i, left) - mean) * scale;
    store_first(row + i, unit * load_first(weight + i, left) + load_first(bias + i, left), left);
  }
}

float dot(const float* a, const float* b, int count) {
  Floats totals{};
  for (int i = 0; i < count; i += kLanes) {
    totals += load_first(a + i, count - i) * load_first(b + i, count - i);
  }
  return sum(totals);
}

void add_scaled(float* total, const float* row, float scale, int count) {
  for (int i = 0; i < count; i += kLanes) {
    const int left = count - i;
    store_first(total + i, load_first(total + i, left) + scale * load_first(row + i, left), left);
  }
}

}  // namespace

#define ORDFAST_QUOTE(name) #name
#define ORDFAST_NAME(name) ORDFAST_QUOTE(name)

extern const Kernels ORDFAST_ISA;
const Kernels ORDFAST_ISA{
    ORDFAST_NAME(ORDFAST_ISA), kPanel, kHasBf16, pack, multiply, softmax, normalise, dot, add_scaled};

}  // namespace ordfast::cpu
