// Each column keeps extremes of its own, so that every loop along a row is one of whole vectors.
#include "images/survey.h"

#include <algorithm>
#include <limits>
#include <vector>

#include "images/vectorised.h"

namespace ordfast::images {
namespace {

template <class T>
constexpr T kTop = std::numeric_limits<T>::max();
template <class T>
constexpr T kBottom = std::numeric_limits<T>::lowest();

template <class T>
inline T lesser(T a, T b) {
  return a < b ? a : b;
}

template <class T>
inline T greater(T a, T b) {
  return a > b ? a : b;
}

// `highest` and `lowest` are of three rows. A sample that doesn't count makes them the top and the bottom.
template <class T, bool kAllCount>
ORDFAST_VECTORISED void add_rows(const T* first, const T* second, const T* third, size_t count, Counted<T> counted,
                                 T* __restrict least, T* __restrict most, T* __restrict highest,
                                 T* __restrict lowest) {
  const auto [low, high, gap_low, gap_high] = counted;
  for (size_t i = 0; i < count; ++i) {
    const T values[3] = {first[i], second[i], third[i]};
    T ups[3], downs[3];
    for (int row = 0; row < 3; ++row) {
      const T value = values[row];
      const bool counts = kAllCount || ((value >= low) & (value <= high) & ((value < gap_low) | (value > gap_high)));
      ups[row] = counts ? value : kTop<T>;
      downs[row] = counts ? value : kBottom<T>;
    }
    least[i] = lesser(lesser(least[i], ups[0]), lesser(ups[1], ups[2]));
    most[i] = greater(greater(most[i], downs[0]), greater(downs[1], downs[2]));
    highest[i] = greater(ups[0], greater(ups[1], ups[2]));
    lowest[i] = lesser(downs[0], lesser(downs[1], downs[2]));
  }
}

template <class T>
ORDFAST_VECTORISED void add_patches(const T* highest, const T* lowest, size_t count, size_t bands,
                                    T* __restrict low, T* __restrict high) {
  for (size_t i = 0; i < count; ++i) {
    low[i] = lesser(low[i], greater(highest[i], greater(highest[i + bands], highest[i + 2 * bands])));
    high[i] = greater(high[i], lesser(lowest[i], lesser(lowest[i + bands], lowest[i + 2 * bands])));
  }
}

}  // namespace

template <class T>
Survey<T> survey(const T* rows, ptrdiff_t stride, size_t height, size_t width, size_t bands, Counted<T> counted) {
  constexpr size_t kPixelsAtOnce = 3072;  // Whole patches, whose columns stay in cache.
  const bool all_count = std::numeric_limits<T>::is_integer && counted.low == kBottom<T> && counted.high == kTop<T> &&
                         counted.gap_low > counted.gap_high;
  const auto add = all_count ? add_rows<T, true> : add_rows<T, false>;
  Survey<T> found{kTop<T>, kBottom<T>, kTop<T>, kBottom<T>};
  for (size_t left = 0; left < width; left += kPixelsAtOnce) {
    const size_t pixels = std::min(kPixelsAtOnce, width - left), count = pixels * bands;
    std::vector<T> least(count, kTop<T>), most(count, kBottom<T>), low = least, high = most;
    std::vector<T> highest(count), lowest(count);
    const auto row = [&](size_t y) { return rows + ptrdiff_t(std::min(y, height - 1)) * stride + left * bands; };
    for (size_t y = 0; y < height; y += 3) {
      add(row(y), row(y + 1), row(y + 2), count, counted, least.data(), most.data(), highest.data(), lowest.data());
      if (y + 3 > height || pixels < 3) continue;
      add_patches(highest.data(), lowest.data(), count - 2 * bands, bands, low.data(), high.data());
    }
    for (size_t i = 0; i < count; ++i) {
      found.least = lesser(found.least, least[i]);
      found.most = greater(found.most, most[i]);
      if (i / bands % 3 > 0) continue;
      found.patch_low = lesser(found.patch_low, low[i]);
      found.patch_high = greater(found.patch_high, high[i]);
    }
  }
  return found;
}

#define ORDFAST_SURVEY_OF(T) template Survey<T> survey(const T*, ptrdiff_t, size_t, size_t, size_t, Counted<T>)
ORDFAST_SURVEY_OF(uint16_t);
ORDFAST_SURVEY_OF(int16_t);
ORDFAST_SURVEY_OF(float);
ORDFAST_SURVEY_OF(double);

}  // namespace ordfast::images
