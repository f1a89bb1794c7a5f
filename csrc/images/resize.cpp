// Both passes are weighted sums of rows, which the compiler vectorises. For the pass across, a few
// rows are first interleaved, so that a column of them lies together.
#include "images/resize.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <vector>

#if defined(__x86_64__) && defined(__GLIBC__)
#define ORDFAST_VECTORISED __attribute__((target_clones("avx2", "default")))
#else
#define ORDFAST_VECTORISED
#endif

namespace ordfast::images {
namespace {

constexpr int kFractionBits = 22;  // Of a weight. A sum of bytes then fits 31 bits.
constexpr int kRows = 16;          // Interleaved at a time.

// For each wanted pixel of an axis, the source pixels under its triangle and their weights.
struct Taps {
  std::vector<int> first, count;
  std::vector<int32_t> weights;  // (wanted, most)
  size_t most;

  explicit Taps(const Axis& axis) : first(axis.count), count(axis.count) {
    const double step = static_cast<double>(axis.high - axis.low) / axis.resized;
    const double reach = std::max(step, 1.0), slope = 1 / reach;
    most = 2 * static_cast<size_t>(std::ceil(reach)) + 1;
    weights.resize(axis.count * most);
    std::vector<double> heights(most);
    for (int i = 0; i < axis.count; ++i) {
      const double centre = axis.low + (axis.first + i + 0.5) * step;
      first[i] = std::max(0, static_cast<int>(centre - reach + 0.5));
      count[i] = std::min(axis.source, static_cast<int>(centre + reach + 0.5)) - first[i];
      double total = 0;
      for (int tap = 0; tap < count[i]; ++tap) {
        heights[tap] = std::max(0.0, 1 - std::abs((first[i] + tap - centre + 0.5) * slope));
        total += heights[tap];
      }
      for (int tap = 0; tap < count[i] && total > 0; ++tap) {
        weights[i * most + tap] =
            static_cast<int32_t>(0.5 + heights[tap] / total * (1 << kFractionBits));
      }
    }
  }

  int begin() const { return first.front(); }
  int end() const { return first.back() + count.back(); }
};

// `lines` holds the source's lines from `taps.begin()` on, `stride` apart. Each line of `out` is a
// weighted sum of `length` bytes of them.
ORDFAST_VECTORISED void blend(const uint8_t* __restrict lines, size_t stride, size_t length,
                              const Taps& taps, uint8_t* __restrict out) {
  for (size_t i = 0; i < taps.first.size(); ++i, out += length) {
    const uint8_t* from = lines + (taps.first[i] - taps.begin()) * stride;
    const int32_t* weights = &taps.weights[i * taps.most];
    const int count = taps.count[i];
    size_t at = 0;
    for (; at + kRows <= length; at += kRows) {
      int32_t sums[kRows];
      for (int lane = 0; lane < kRows; ++lane) sums[lane] = 1 << (kFractionBits - 1);
      for (int tap = 0; tap < count; ++tap) {
        const uint8_t* line = from + tap * stride + at;
#pragma GCC unroll 1  // Or GCC unrolls it before it can see a vector.
        for (int lane = 0; lane < kRows; ++lane) sums[lane] += line[lane] * weights[tap];
      }
#pragma GCC unroll 1
      for (int lane = 0; lane < kRows; ++lane) {
        out[at + lane] = static_cast<uint8_t>(std::min(sums[lane] >> kFractionBits, 255));
      }
    }
    for (; at < length; ++at) {
      int32_t sum = 1 << (kFractionBits - 1);
      for (int tap = 0; tap < count; ++tap) sum += from[tap * stride + at] * weights[tap];
      out[at] = static_cast<uint8_t>(std::min(sum >> kFractionBits, 255));
    }
  }
}

// `kRows` rows of `length` bytes, as (length, kRows).
ORDFAST_VECTORISED void interleave(const uint8_t* const* rows, size_t length,
                                   uint8_t* __restrict out) {
  const uint8_t* from[kRows];
  std::copy(rows, rows + kRows, from);
  for (size_t at = 0; at < length; ++at) {
    for (int row = 0; row < kRows; ++row) out[at * kRows + row] = from[row][at];
  }
}

ORDFAST_VECTORISED void deinterleave(const uint8_t* __restrict columns, size_t length,
                                     uint8_t* __restrict rows) {
#pragma GCC ivdep
  for (size_t at = 0; at < length; ++at) {
    for (int row = 0; row < kRows; ++row) rows[row * length + at] = columns[at * kRows + row];
  }
}

ORDFAST_VECTORISED void grey_to_rgb(const uint8_t* __restrict grey, size_t count,
                                    uint8_t* __restrict rgb) {
  for (size_t i = 0; i < count; ++i) rgb[3 * i] = rgb[3 * i + 1] = rgb[3 * i + 2] = grey[i];
}

// `count` rows that start at column `taps.begin()`, resized across. It has room for whole blocks.
std::vector<uint8_t> across(const uint8_t* rows, size_t stride, int count, int channels,
                            const Taps& taps) {
  const size_t given = static_cast<size_t>(taps.end() - taps.begin()) * channels;
  const size_t made = taps.first.size() * channels, pixel = kRows * channels;
  std::vector<uint8_t> columns(given * kRows), blended(made * kRows), out(made * (count + kRows));
  for (int top = 0; top < count; top += kRows) {
    const uint8_t* block[kRows];
    for (int row = 0; row < kRows; ++row) block[row] = rows + std::min(top + row, count - 1) * stride;
    interleave(block, given, columns.data());
    blend(columns.data(), pixel, pixel, taps, blended.data());
    deinterleave(blended.data(), made, &out[top * made]);
  }
  return out;
}

void check(const Axis& axis) {
  const bool inside = axis.low >= 0 && axis.low < axis.high && axis.high <= axis.source;
  const bool wanted = axis.first >= 0 && axis.count > 0 && axis.count <= axis.resized &&
                      axis.first <= axis.resized - axis.count;
  if (!inside || !wanted || axis.source > (1 << 29)) {
    throw std::invalid_argument("a resize reaches outside its pixels");
  }
}

bool keeps_its_pixels(const Axis& axis) {
  return axis.low == 0 && axis.high == axis.source && axis.resized == axis.source;
}

// Each pass rounds to bytes, so their order shows. Pillow goes down first for a tall picture.
bool goes_down_first(const Axis& x, const Axis& y) {
  const int64_t fewer_rows = y.source - y.resized, fewer_columns = x.source - x.resized;
  return fewer_rows > 0 && fewer_rows > 2 * fewer_columns;
}

void both_passes(const uint8_t* pixels, int channels, const Axis& x, const Axis& y, uint8_t* out) {
  const Taps down(y);
  const size_t stride = static_cast<size_t>(x.source) * channels;
  const size_t length = static_cast<size_t>(x.count) * channels;
  const uint8_t* rows = pixels + down.begin() * stride;
  if (keeps_its_pixels(x)) return blend(rows + x.first * channels, stride, length, down, out);
  const Taps taps(x);
  rows += taps.begin() * channels;
  if (goes_down_first(x, y)) {
    const size_t needed = static_cast<size_t>(taps.end() - taps.begin()) * channels;
    std::vector<uint8_t> lowered(needed * y.count);
    blend(rows, stride, needed, down, lowered.data());
    std::copy_n(across(lowered.data(), needed, y.count, channels, taps).data(), length * y.count, out);
  } else {
    const auto narrowed = across(rows, stride, down.end() - down.begin(), channels, taps);
    blend(narrowed.data(), length, length, down, out);
  }
}

}  // namespace

void resize(const uint8_t* pixels, int channels, const Axis& x, const Axis& y, uint8_t* out) {
  if (channels != 1 && channels != 3) throw std::invalid_argument("a resize takes 1 or 3 channels");
  check(x);
  check(y);
  if (channels == 3) return both_passes(pixels, 3, x, y, out);
  std::vector<uint8_t> grey(static_cast<size_t>(x.count) * y.count);  // A third of the work.
  both_passes(pixels, 1, x, y, grey.data());
  grey_to_rgb(grey.data(), grey.size(), out);
}

}  // namespace ordfast::images
