#include "images/samples.h"

#include <cstring>

#include "images/vectorised.h"

namespace ordfast::images {
namespace {

// As Pillow pastes through a mask.
inline uint8_t on_white(unsigned level, unsigned opacity) {
  const uint16_t sum = level * opacity + 255 * (255 - opacity) + 128;
  return (sum + (sum >> 8)) >> 8;
}

// Four bytes a pixel, of which the last is alpha or means nothing.
template <bool kAlpha>
ORDFAST_VECTORISED void develop_quads(const uint8_t* __restrict in, int count, uint8_t* __restrict out) {
  for (int x = 0; x < count; ++x, in += 4, out += 3) {
    for (int band = 0; band < 3; ++band) out[band] = kAlpha ? on_white(in[band], in[3]) : in[band];
  }
}

template <class Sample, int kColours, bool kAlpha>
void develop_line(const Samples samples, int count, uint8_t* __restrict out) {
  const uint8_t* in = samples.data;
  const auto level = [&](const uint8_t* table, int band) -> unsigned {
    Sample sample;
    std::memcpy(&sample, in + band * samples.band_stride, sizeof sample);
    return sizeof sample == 2 || table ? table[sample] : sample;
  };
#pragma GCC unroll 4
  for (int x = 0; x < count; ++x, in += samples.pixel_stride) {
    for (int band = 0; band < kColours; ++band) {
      const unsigned colour = level(samples.table, band);
      *out++ = kAlpha ? on_white(colour, level(samples.opacity, kColours)) : colour;
    }
  }
}

// X-rays: deep greys side by side. Four share a load and a store.
void develop_deep_greys(const Samples& samples, int count, uint8_t* __restrict out) {
  const uint8_t *in = samples.data, *table = samples.table;
  int x = 0;
#pragma GCC unroll 2
  for (; x + 4 <= count; x += 4) {
    uint64_t four;
    std::memcpy(&four, in + 2 * x, sizeof four);
    const auto level = [&](int i) { return uint32_t{table[uint16_t(four >> 16 * i)]} << 8 * i; };
    const uint32_t levels = level(0) | level(1) | level(2) | level(3);
    std::memcpy(out + x, &levels, sizeof levels);
  }
  develop_line<uint16_t, 1, false>(samples.from(0, x), count - x, out + x);
}

template <class Sample>
void develop_palette(const Samples samples, int count, uint8_t* __restrict out) {
  for (int x = 0; x < count; ++x, out += 3) {
    Sample index;
    std::memcpy(&index, samples.data + x * samples.pixel_stride, sizeof index);
    std::memcpy(out, samples.table + 3 * index, 3);
  }
}

template <class Sample>
void develop_any(const Samples& samples, int count, uint8_t* out) {
  if (samples.palette) return develop_palette<Sample>(samples, count, out);
  if (samples.bands == 1 && sizeof(Sample) == 2 && samples.pixel_stride == 2) {
    return develop_deep_greys(samples, count, out);
  }
  if (samples.bands == 1) return develop_line<Sample, 1, false>(samples, count, out);
  if (samples.bands == 2) return develop_line<Sample, 1, true>(samples, count, out);
  if (samples.bands == 3) return develop_line<Sample, 3, false>(samples, count, out);
  develop_line<Sample, 3, true>(samples, count, out);
}

}  // namespace

Samples Samples::from(int y, int x) const {
  Samples rest = *this;
  rest.data += y * row_stride + x * pixel_stride;
  rest.height -= y;
  rest.width -= x;
  return rest;
}

void develop(const Samples& samples, int rows, int columns, uint8_t* out) {
  const bool in_quads = !samples.table && !samples.opacity && samples.bands >= 3 && samples.pixel_stride == 4 &&
                        samples.band_stride == 1;
  for (int y = 0; y < rows; ++y, out += size_t{1} * columns * samples.channels()) {
    const Samples line = samples.from(y, 0);
    if (in_quads) {
      (samples.bands == 4 ? develop_quads<true> : develop_quads<false>)(line.data, columns, out);
    } else {
      (samples.bytes == 2 ? develop_any<uint16_t> : develop_any<uint8_t>)(line, columns, out);
    }
  }
}

}  // namespace ordfast::images
