// The matrix product in bf16 and int8 on Intel's matrix units, AMX.
//
// A tile register holds 16 rows of 16 words. Sixteen steps of a panel are one as they lie, and so are
// staged rows that are evenly spaced. Others, such as a convolution's taps, are first gathered into a
// block. Four tiles then sum 32 rows by 32 outputs.
//
// The units multiply far faster than weights come from memory. So a group of outputs goes through all
// the rows while the next group's weights are fetched.
#pragma once

#include "cpu/kernels/product.h"

namespace ordfast::cpu {
namespace {

constexpr int kBlockRows = 32, kBlockOutputs = 32, kBlockSteps = 192, kGroupOutputs = 128;
static_assert(kMostSliceInputs / 4 <= kBlockSteps && kGroupOutputs % kPanel == 0);

struct alignas(64) TileConfiguration {
  uint8_t palette = 1, start_row = 0, reserved[14] = {};
  uint16_t bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
  uint8_t rows[16] = {16, 16, 16, 16, 16, 16, 16, 16};
};
constexpr TileConfiguration kWholeTiles;

// GCC's tile loads don't tell it that they read memory, so it could move or drop the stores before one.
ORDFAST_INLINE void publish(const void* memory) { asm volatile("" : : "r"(memory) : "memory"); }

// Tiles 0 and 1 += tile 4 x tiles 6 and 7. Below them, tiles 2 and 3 += tile 5 x the same.
template <Precision kPrecision, bool kBelow>
ORDFAST_INLINE void add_tiles() {
  if constexpr (kPrecision == Precision::kInt8 && kBelow) {
    _tile_dpbusd(2, 5, 6);
    _tile_dpbusd(3, 5, 7);
  } else if constexpr (kPrecision == Precision::kInt8) {
    _tile_dpbusd(0, 4, 6);
    _tile_dpbusd(1, 4, 7);
  } else if constexpr (kBelow) {
    _tile_dpbf16ps(2, 5, 6);
    _tile_dpbf16ps(3, 5, 7);
  } else {
    _tile_dpbf16ps(0, 4, 6);
    _tile_dpbf16ps(1, 4, 7);
  }
}

struct Prefetcher {
  ORDFAST_INLINE void fetch_some() {
    for (int line = 0; line < lines_at_once && next < end; ++line, next += 64) __builtin_prefetch(reinterpret_cast<const void*>(next), 0, 2);
  }

  uintptr_t next, end;
  int lines_at_once;
};

struct alignas(64) Sums {
  uint32_t at[kBlockRows][kBlockOutputs];
};

// Some steps of up to kBlockRows rows. The steps of each place fill whole tiles, and the next place's follow.
class RowBlock {
 public:
  RowBlock(const Product& product, int place, int first_row, int first_step, int steps)
      : rows_(smaller(kBlockRows, product.rows - first_row)), steps_(steps) {
    const int own = steps_of(product.matrix.inputs, product.matrix.precision), whole = in_whole_tiles(own);
    if (!product.starts && rows_ % 16 == 0 && first_step + steps <= own) {
      first_ = Place(product, place).row(first_row) + sizeof(float) * first_step;
      stride_ = sizeof(float) * product.staged.stride;
      return;
    }
    for (int done = 0, count; done < steps; done += count) {
      const Place from(product, place + (first_step + done) / whole);
      const int skipped = (first_step + done) % whole;
      count = smaller(whole - skipped, steps - done);
      const int full = smaller(count, (own - skipped) / kLanes * kLanes);
      for (int r = 0; r < rows_; ++r) {
        const float* row = reinterpret_cast<const float*>(from.row(first_row + r)) + skipped;
        for (int k = 0; k < full; k += kLanes) {
          Floats value = load(row + k);
          keep_in_register(value);  // Or the loop becomes a call to memcpy.
          store(gathered_[r] + done + k, value);
        }
        if (full < count) store(gathered_[r] + done + full, load_first(row + full, own - skipped - full));
      }
    }
    publish(gathered_);  // The rows past the last hold anything, and their sums are never read.
  }

  template <Precision kPrecision>
  ORDFAST_INLINE void multiply(const uint32_t* weights, bool adds, Sums& sums, Prefetcher& ahead) const {
    constexpr size_t kStride = sizeof sums.at[0];
    const bool tall = rows_ > 16;
    if (adds) {
      _tile_loadd(0, sums.at[0], kStride);
      _tile_loadd(1, sums.at[0] + 16, kStride);
      _tile_loadd(2, sums.at[16], kStride);
      _tile_loadd(3, sums.at[16] + 16, kStride);
    } else {
      _tile_zero(0);
      _tile_zero(1);
      _tile_zero(2);
      _tile_zero(3);
    }
    for (int k = 0; k < steps_; k += kAmxSteps) {
      _tile_loadd(4, first_ + sizeof(float) * k, stride_);
      // Streamed, so that they leave the rows in the first level of cache.
      _tile_stream_loadd(6, weights + k * kPanel, sizeof(uint32_t) * kPanel);
      _tile_stream_loadd(7, weights + k * kPanel + 16, sizeof(uint32_t) * kPanel);
      add_tiles<kPrecision, false>();
      if (tall) {
        _tile_loadd(5, first_ + 16 * stride_ + sizeof(float) * k, stride_);
        add_tiles<kPrecision, true>();
      }
      ahead.fetch_some();
    }
    _tile_stored(0, sums.at[0], kStride);
    _tile_stored(1, sums.at[0] + 16, kStride);
    _tile_stored(2, sums.at[16], kStride);
    _tile_stored(3, sums.at[16] + 16, kStride);
    publish(&sums);
  }

 private:
  alignas(64) float gathered_[kBlockRows][kBlockSteps + 16];  // An odd number of cache lines each.
  const char* first_ = reinterpret_cast<const char*>(gathered_);
  size_t stride_ = sizeof gathered_[0];
  const int rows_, steps_;
};

template <Precision kPrecision>
ORDFAST_INLINE void finish_sums(const Product& product, const Place place, int first_row, int column,
                                const uint32_t* panel, const Sums& sums) {
  const int rows = smaller(kBlockRows, product.rows - first_row), inputs = product.matrix.inputs;
  each_vector(smaller(kBlockOutputs, product.matrix.outputs - column), [&](int i, int lanes) ORDFAST_FUSED {
    const Floats bias = place.bias ? load_first(place.bias + column + i, lanes) : Floats{};
    float* at = place.out.data + first_row * place.out.stride + column + i;
    for (int r = 0; r < rows; ++r, at += place.out.stride) {
      Floats value = load(sums.at[r] + i);
      if constexpr (kPrecision == Precision::kInt8) {
        const Words whole = load<Words>(sums.at[r] + i) + load<Words>(panel + kPanel + i);
        const float step = load<float>(place.row(first_row + r) + whole_runs(inputs));
        value = __builtin_convertvector(bits_as<Ints>(whole), Floats) * step * load(panel + i) + bias;
      } else {
        value += bias;
      }
      if (place.finish.add) value += load_first(at, lanes);
      store_first(at, place.finish.relu ? larger(Floats{}, value) : value, lanes);
    }
  });
}

// A block of rows by a group of outputs, summed over `places` places from `index` on.
template <Precision kPrecision>
void multiply_block(const Product& product, int index, int places, int first_row, int group, Prefetcher& ahead) {
  const Packed& matrix = product.matrix;
  const int steps = places * in_whole_tiles(steps_of(matrix.inputs, kPrecision));
  const int blocks = (steps - 1) / kBlockSteps + 1, at_once = in_whole_tiles((steps - 1) / blocks + 1);
  const int end = smaller(matrix.outputs, group + kGroupOutputs);
  Place place(product, index);
  if (places > 1) place.finish = product.finish;
  Sums sums[kGroupOutputs / kBlockOutputs];
  for (int step = 0; step < steps; step += at_once) {
    const RowBlock block(product, index, first_row, step, smaller(at_once, steps - step));
    for (int column = group; column < end; column += kBlockOutputs) {
      const uint32_t* panel = weights_at(matrix, panel_words(matrix.inputs, kPrecision), index, column);
      Sums& own = sums[blocks == 1 ? 0 : (column - group) / kBlockOutputs];
      block.multiply<kPrecision>(panel + (step + 2 * (kPrecision == Precision::kInt8)) * kPanel, step > 0, own, ahead);
      if (step + at_once >= steps) finish_sums<kPrecision>(product, place, first_row, column, panel, own);
    }
  }
}

// Other code on this thread may use the tiles too, so each product configures and releases them.
template <Precision kPrecision>
void multiply_on_amx(const Product& product) {
  const Packed& matrix = product.matrix;
  // In int8 each place's row has a step of its own, so their sums can't be added as integers.
  const int together = kPrecision == Precision::kBf16 && product.places.out == 0 ? matrix.places : 1;
  const size_t output_bytes = sizeof(uint32_t) * matrix.places * panel_words(matrix.inputs, kPrecision) / kPanel;
  // Each turn of the inner loop reads 32 lines of weights, and every block of rows reads them again.
  const int lines = (32 * kBlockRows - 1) / product.rows + 1;
  publish(&kWholeTiles);
  _tile_loadconfig(&kWholeTiles);
  for (int group = 0; group < matrix.outputs; group += kGroupOutputs) {
    // What follows the last group is the layer's next slice, if it has one.
    const int outputs = smaller(kGroupOutputs, matrix.outputs - group);
    const uintptr_t next = reinterpret_cast<uintptr_t>(matrix.words) + (group + outputs) * output_bytes;
    Prefetcher ahead{next, next + outputs * output_bytes, lines};
    for (int first = 0; first < product.rows; first += kBlockRows) {
      for (int place = 0; place < matrix.places; place += together) {
        multiply_block<kPrecision>(product, place, together, first, group, ahead);
      }
    }
  }
  _tile_release();
}

template <Precision kPrecision>
double spin_on_amx(int rounds) {
  publish(&kWholeTiles);
  _tile_loadconfig(&kWholeTiles);
  for (int round = 0; round < rounds; ++round) {
    add_tiles<kPrecision, false>();
    add_tiles<kPrecision, true>();
  }
  _tile_release();
  return 2.0 * rounds * kBlockRows * kBlockOutputs * kAmxSteps * (kPrecision == Precision::kInt8 ? 4 : 2);
}

}  // namespace
}  // namespace ordfast::cpu
