// The extremes of deep samples, in one pass and with no copy.
#pragma once

#include <cstddef>

namespace ordfast::images {

// Samples from `low` to `high` count, unless they are from `gap_low` to `gap_high`. NaN never does.
template <class T>
struct Counted {
  T low, high, gap_low, gap_high;
};

// With no sample that counts, `least` is above `most`.
template <class T>
struct Survey {
  T least, most;
  // Of each band's patches of 3 x 3 pixels that all count: the least maximum, and the greatest minimum.
  T patch_low, patch_high;
};

// `rows` are `stride` samples apart, and each is `width` pixels of `bands` samples.
template <class T>
Survey<T> survey(const T* rows, ptrdiff_t stride, size_t height, size_t width, size_t bands, Counted<T> counted);

}  // namespace ordfast::images
