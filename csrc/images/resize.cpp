// Both passes are weighted sums of rows, which the compiler vectorises. For the pass across, a few
// rows are first interleaved, so that a column of them lies together. A picture that is stored turned
// or mirrored is resized as it lies, with the weights and the order of passes of the upright one.
#include "images/resize.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <stdexcept>
#include <vector>

#include "images/vectorised.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace ordfast::images {
namespace {

constexpr int kFractionBits = 22;  // Of a weight. A sum of bytes then fits 31 bits.
constexpr int kHalf = 1 << (kFractionBits - 1);
constexpr int kRows = 16;          // Interleaved at a time.
constexpr int kStripPixels = 512;

// For each wanted pixel of an axis, the source pixels under its triangle and their weights.
struct Taps {
  std::vector<int> first, count;
  std::vector<int32_t> weights;  // (wanted, most)
  size_t most;
  bool copies;  // Each wanted pixel is one of the source's.

  explicit Taps(const Axis& axis) : first(axis.count), count(axis.count) {
    const double step = static_cast<double>(axis.high - axis.low) / axis.resized;
    const double reach = std::max(step, 1.0), slope = 1 / reach;
    most = 2 * static_cast<size_t>(std::ceil(reach)) + 1;
    copies = step == 1 && axis.low == std::floor(axis.low);
    weights.resize(axis.count * most);
    std::vector<double> heights(most);
    for (int i = 0; i < axis.count; ++i) {
      const double centre = axis.low + (axis.first + i + 0.5) * step;
      first[i] = std::max(0, static_cast<int>(centre - reach + 0.5));
      count[i] = copies ? 1 : std::min(axis.source, static_cast<int>(centre + reach + 0.5)) - first[i];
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

  // For pixels that are stored in the other order. The results come in the other order too.
  void mirror(int source) {
    for (size_t i = 0; i < first.size(); ++i) first[i] = source - first[i] - count[i];
    std::reverse(first.begin(), first.end());
    std::reverse(count.begin(), count.end());
    std::reverse(weights.begin(), weights.end());
    for (size_t i = 0; i < first.size(); ++i) {
      const auto own = weights.begin() + i * most;
      std::rotate(own, own + most - count[i], own + most);
    }
  }

  int begin() const { return first.front(); }
  int end() const { return first.back() + count.back(); }
};

// One wanted line: the sum of `count` lines from `from` on, which are `stride` apart.
struct Line {
  const uint8_t* from;
  ptrdiff_t stride;
  const int32_t* weights;
  int count;
};

// These two make its first bytes, in whole blocks of `kRows`.
void blend_blocks(const Line line, size_t length, uint8_t* __restrict out) {
  for (size_t at = 0; at + kRows <= length; at += kRows) {
    int32_t sums[kRows];
    for (int lane = 0; lane < kRows; ++lane) sums[lane] = kHalf;
    for (int tap = 0; tap < line.count; ++tap) {
      const uint8_t* bytes = line.from + tap * line.stride + at;
#pragma GCC unroll 1  // Or GCC unrolls it before it can see a vector.
      for (int lane = 0; lane < kRows; ++lane) sums[lane] += bytes[lane] * line.weights[tap];
    }
#pragma GCC unroll 1
    for (int lane = 0; lane < kRows; ++lane) {
      out[at + lane] = static_cast<uint8_t>(std::min(sums[lane] >> kFractionBits, 255));
    }
  }
}

#ifdef __x86_64__
// By hand, since compilers give 16 bytes vectors of half this width.
__attribute__((target("avx2"))) void blend_blocks_avx2(const Line line, size_t length, uint8_t* __restrict out) {
  for (size_t at = 0; at + kRows <= length; at += kRows) {
    __m256i sums[2] = {_mm256_set1_epi32(kHalf), _mm256_set1_epi32(kHalf)};
    for (int tap = 0; tap < line.count; ++tap) {
      const __m256i weight = _mm256_set1_epi32(line.weights[tap]);
      for (int half = 0; half < 2; ++half) {
        const auto* bytes = reinterpret_cast<const __m128i*>(line.from + tap * line.stride + at + 8 * half);
        sums[half] = _mm256_add_epi32(sums[half], _mm256_mullo_epi32(_mm256_cvtepu8_epi32(_mm_loadl_epi64(bytes)), weight));
      }
    }
    const __m256i packed = _mm256_packs_epi32(_mm256_srai_epi32(sums[0], kFractionBits), _mm256_srai_epi32(sums[1], kFractionBits));
    const __m256i words = _mm256_permute4x64_epi64(packed, 0b11011000);  // Packing mixes the halves.
    _mm_storeu_si128(reinterpret_cast<__m128i*>(out + at),
                     _mm_packus_epi16(_mm256_castsi256_si128(words), _mm256_extracti128_si256(words, 1)));
  }
}
#endif

// `lines` holds the source's lines from `taps.begin()` on, `stride` apart. Each line of `out` is a
// weighted sum of `length` bytes of them.
void blend(const uint8_t* lines, ptrdiff_t stride, size_t length, const Taps& taps, uint8_t* out) {
  auto* blocks = blend_blocks;
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) blocks = blend_blocks_avx2;
#endif
  for (size_t i = 0; i < taps.first.size(); ++i, out += length) {
    const Line line{lines + (taps.first[i] - taps.begin()) * stride, stride, &taps.weights[i * taps.most], taps.count[i]};
    blocks(line, length, out);
    for (size_t at = length - length % kRows; at < length; ++at) {
      int32_t sum = kHalf;
      for (int tap = 0; tap < line.count; ++tap) sum += line.from[tap * stride + at] * line.weights[tap];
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

// The first `count` rows, from column `taps.begin()` on, resized across. It has room for whole blocks.
std::vector<uint8_t> across(const Samples& samples, int count, const Taps& taps) {
  const int channels = samples.channels(), width = taps.end() - taps.begin();
  const size_t given = static_cast<size_t>(width) * channels;
  const size_t made = taps.first.size() * channels, pixel = kRows * channels;
  const bool is_plain = samples.is_plain();
  std::vector<uint8_t> developed(is_plain ? 0 : given * kRows);
  std::vector<uint8_t> columns(given * kRows), blended(made * kRows), out(made * (count + kRows));
  for (int top = 0; top < count; top += kRows) {
    const int rows = std::min(kRows, count - top);
    if (!is_plain) develop(samples.from(top, 0), rows, width, developed.data());
    const uint8_t* block[kRows];
    for (int row = 0; row < kRows; ++row) {
      const int inside = std::min(row, rows - 1);
      block[row] = is_plain ? samples.from(top + inside, 0).data : &developed[inside * given];
    }
    interleave(block, given, columns.data());
    blend(columns.data(), pixel, pixel, taps, blended.data());
    deinterleave(blended.data(), made, &out[top * made]);
  }
  return out;
}

// The first `width` columns, from row `taps.begin()` on, resized down. Others than plain samples are
// developed a strip at a time.
std::vector<uint8_t> down(const Samples& samples, int width, const Taps& taps) {
  const int channels = samples.channels(), rows = taps.end() - taps.begin();
  const size_t length = static_cast<size_t>(width) * channels, made = taps.first.size();
  std::vector<uint8_t> out(length * made);
  if (samples.is_plain()) {
    blend(samples.data, samples.row_stride, length, taps, out.data());
    return out;
  }
  const int most = std::min(width, kStripPixels);
  const std::unique_ptr<uint8_t[]> developed(new uint8_t[size_t{1} * rows * most * channels]);
  std::vector<uint8_t> blended(made * most * channels);
  for (int left = 0; left < width; left += most) {
    const int columns = std::min(most, width - left), bytes = columns * channels;
    develop(samples.from(0, left), rows, columns, developed.get());
    blend(developed.get(), bytes, bytes, taps, blended.data());
    for (size_t y = 0; y < made; ++y) std::copy_n(&blended[y * bytes], bytes, &out[y * length + left * channels]);
  }
  return out;
}

Samples plain(const std::vector<uint8_t>& pixels, int height, int width, int channels) {
  return {pixels.data(), height, width, channels, ptrdiff_t{width} * channels, channels, 1, 1, nullptr, nullptr, false};
}

void check(const Axis& axis) {
  const bool inside = axis.low >= 0 && axis.low < axis.high && axis.high <= axis.source;
  const bool wanted = axis.first >= 0 && axis.count > 0 && axis.count <= axis.resized &&
                      axis.first <= axis.resized - axis.count;
  if (!inside || !wanted || axis.source > (1 << 29)) {
    throw std::invalid_argument("a resize reaches outside its pixels");
  }
}

// Each pass rounds to bytes, so their order shows. Pillow goes down first for a tall picture.
bool goes_down_first(const Axis& x, const Axis& y) {
  const int64_t fewer_rows = y.source - y.resized, fewer_columns = x.source - x.resized;
  return fewer_rows > 0 && fewer_rows > 2 * fewer_columns;
}

// As (rows, columns, channels).
std::vector<uint8_t> both_passes(const Samples& whole, const Taps& x, const Taps& y, bool down_first) {
  const Samples samples = whole.from(y.begin(), x.begin());
  const int width = x.end() - x.begin(), height = y.end() - y.begin(), channels = samples.channels();
  const int columns = x.first.size(), rows = y.first.size();
  if (x.copies) return down(samples, width, y);
  if (down_first) return across(plain(down(samples, width, y), rows, width, channels), rows, x);
  return down(plain(across(samples, height, x), height, columns, channels), columns, y);
}

}  // namespace

void resize(Samples samples, const Axis& x, const Axis& y, uint8_t* out) {
  check(x);
  check(y);
  Taps columns(x), rows(y);
  bool down_first = goes_down_first(x, y);
  const bool mirrored = samples.pixel_stride < 0;
  const bool upside_down = samples.row_stride < 0;
  if (mirrored) {
    samples.data = samples.from(0, samples.width - 1).data;
    samples.pixel_stride = -samples.pixel_stride;
    columns.mirror(x.source);
  }
  if (upside_down) {
    samples.data = samples.from(samples.height - 1, 0).data;
    samples.row_stride = -samples.row_stride;
    rows.mirror(y.source);
  }
  const bool turned = samples.row_stride < samples.pixel_stride;
  if (turned) {
    std::swap(samples.height, samples.width);
    std::swap(samples.row_stride, samples.pixel_stride);
    std::swap(columns, rows);
    down_first = !down_first;
  }
  const int channels = samples.channels();
  const std::vector<uint8_t> stored = both_passes(samples, columns, rows, down_first);

  Samples upright = plain(stored, rows.first.size(), columns.first.size(), channels);
  if (turned) std::swap(upright.row_stride, upright.pixel_stride);
  upright.data = upright.from(upside_down ? y.count - 1 : 0, mirrored ? x.count - 1 : 0).data;
  if (upside_down) upright.row_stride = -upright.row_stride;
  if (mirrored) upright.pixel_stride = -upright.pixel_stride;
  const size_t count = static_cast<size_t>(x.count) * y.count;
  if (turned || mirrored || upside_down) {
    upright.bands = 3;
    upright.band_stride = channels == 3;
    develop(upright, y.count, x.count, out);
  } else if (channels == 1) {  // Grey has been a third of the work.
    grey_to_rgb(stored.data(), count, out);
  } else {
    std::copy_n(stored.data(), 3 * count, out);
  }
}

}  // namespace ordfast::images
