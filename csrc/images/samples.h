// A decoded picture where its codec left it, and how its samples become 8-bit grey or RGB.
#pragma once

#include <cstddef>
#include <cstdint>

namespace ordfast::images {

struct Samples {
  const uint8_t* data;
  int height, width;
  int bands;  // Grey, grey and alpha, RGB, or RGB and alpha.
  ptrdiff_t row_stride, pixel_stride, band_stride;  // In bytes.
  int bytes;                                        // Of a sample: 1 or 2.
  // By a sample's bits: its 8-bit level, and as alpha its opacity. Bytes need neither.
  const uint8_t *table, *opacity;
  bool palette;  // Of one band, whose table has three levels for each sample.

  int channels() const { return bands >= 3 || palette ? 3 : 1; }
  // Whether its rows are those that `develop` would give.
  bool is_plain() const {
    return !table && bands == channels() && pixel_stride == bands && (bands == 1 || band_stride == 1);
  }
  // The same pixels, from that one on.
  Samples from(int y, int x) const;
};

// The first `rows` x `columns` pixels, on white, as (rows, columns, channels).
void develop(const Samples& samples, int rows, int columns, uint8_t* out);

}  // namespace ordfast::images
