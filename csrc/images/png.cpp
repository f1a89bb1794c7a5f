// Three of the filters need the pixel before, so a vector holds one pixel's bytes.
#include "images/png.h"

#include <algorithm>
#include <cstring>
#include <stdexcept>
#include <vector>

#include "images/vectorised.h"

namespace ordfast::images {
namespace {

using Bytes = uint8_t __attribute__((vector_size(8)));
using Pixel = int16_t __attribute__((vector_size(16)));

enum Filter { kNone, kSub, kUp, kAverage, kPaeth };

#define ORDFAST_INLINE inline __attribute__((always_inline))

ORDFAST_INLINE Pixel load(const uint8_t* from) {
  Bytes bytes;
  std::memcpy(&bytes, from, sizeof bytes);
  return __builtin_convertvector(bytes, Pixel);
}

ORDFAST_INLINE Pixel size_of(Pixel value) { return value < 0 ? -value : value; }

// All three rows have a vector to spare at their ends. Each store's spare bytes are written over by the next.
template <Filter kFilter>
ORDFAST_INLINE void add_predictions(const uint8_t* in, const uint8_t* above, size_t length, size_t pixel,
                                    uint8_t* out) {
  Pixel left{}, corner{};
  for (size_t at = 0; at < length; at += pixel) {
    const Pixel up = load(above + at);
    Pixel predicted = kFilter == kSub ? left : (left + up) >> 1;
    if (kFilter == kPaeth) {
      const Pixel to_left = size_of(up - corner), to_up = size_of(left - corner);
      const Pixel to_corner = size_of(left + (up - corner - corner));
      const Pixel nearest = to_up < to_corner ? to_up : to_corner;
      predicted = to_left > nearest ? (to_up > to_corner ? corner : up) : left;
    }
    left = (load(in + at) + predicted) & 255;
    corner = up;
    const Bytes bytes = __builtin_convertvector(left, Bytes);
    std::memcpy(out + at, &bytes, sizeof bytes);
  }
}

ORDFAST_VECTORISED void unfilter_row(int filter, const uint8_t* __restrict in, const uint8_t* __restrict above,
                                     size_t length, size_t pixel, uint8_t* __restrict out) {
  if (filter == kSub) return add_predictions<kSub>(in, above, length, pixel, out);
  if (filter == kAverage) return add_predictions<kAverage>(in, above, length, pixel, out);
  if (filter == kPaeth) return add_predictions<kPaeth>(in, above, length, pixel, out);
  const uint8_t kept = filter == kUp ? 255 : 0;
  for (size_t at = 0; at < length; ++at) out[at] = in[at] + (above[at] & kept);
}

}  // namespace

void unfilter(const uint8_t* lines, size_t rows, size_t length, size_t pixel, const uint8_t* above, uint8_t* out) {
  std::vector<uint8_t> in(length + sizeof(Bytes)), last(in), next(in);
  std::copy_n(above, length, last.data());
  for (size_t row = 0; row < rows; ++row, lines += 1 + length, out += length) {
    if (lines[0] > kPaeth) throw std::invalid_argument("a row has an unknown filter");
    std::memcpy(in.data(), lines + 1, length);
    unfilter_row(lines[0], in.data(), last.data(), length, pixel, next.data());
    std::memcpy(out, next.data(), length);
    last.swap(next);
  }
}

}  // namespace ordfast::images
