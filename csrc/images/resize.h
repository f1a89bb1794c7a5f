// An antialiased bilinear resize whose bytes are Pillow 13's, so that stored models keep their
// probabilities.
#pragma once

#include "images/samples.h"

namespace ordfast::images {

// One axis. The span from `low` to `high` of `source` pixels becomes `resized` pixels, of which
// the `count` from `first` on are wanted.
struct Axis {
  int source;
  float low, high;
  int resized, first, count;
};

// `samples` are y.source by x.source, with strides of any sign. `out` is (y.count, x.count, 3).
// Throws std::invalid_argument if an axis reaches outside its pixels.
void resize(Samples samples, const Axis& x, const Axis& y, uint8_t* out);

}  // namespace ordfast::images
