#include "cpu/encoder/stem.h"

#include <cmath>

#include "cpu/encoder/pooling.h"

namespace ordfast::cpu {
namespace {

constexpr int kRowsAtOnce = 126;
constexpr int kPattern = 48;  // Whole pixels, and whole vectors.

Grid unpooled(Grid in, const Stem::Weights& weights) {
  return convolved(in, weights.kernel, weights.stride, weights.padding, weights.linear.outputs);
}

}  // namespace

Grid Stem::grid_after(Grid in, const Weights& weights) {
  return weights.pools ? pooled(unpooled(in, weights), 3) : unpooled(in, weights);
}

Stem::Stem(Grid in, Weights weights)
    : Block(in, grid_after(in, weights)),
      weights_(std::move(weights)),
      unpooled_(unpooled(in, weights_)),
      in_int16_(weights_.linear.precision == Precision::kInt16),
      line_values_(3 * (in.width + 2 * weights_.padding)) {
  const PackedLinear& linear = weights_.linear;
  const int kernel = weights_.kernel;
  require(in_int16_ || linear.precision == Precision::kFp32, "a stem is in fp32 or int16");
  require(linear.places == 1 && linear.slices() == 1,
          "a stem is one matrix, packed in one slice");
  require(linear.inputs == kernel * round_up(3 * kernel, in_int16_ ? 2 : 1),
          "a stem's inputs must be those of its kernel, in three channels");
  float squares = 0;  // Of the pixel that is farthest from the mean, with room for the mean's rounding.
  for (const float mean : weights_.mean) {
    require(0 <= mean && mean <= 255, "the pixels' mean must be from 0 to 255");
    squares += std::pow(std::max(mean, 255 - mean) + 0.5f, 2.0f);
  }
  if (in_int16_) gain_ = std::floor(kInt16Norm / (kernel * std::sqrt(squares)));  // At least 1.
}

template <class Value>
void Stem::stage(const uint8_t* pixels, Range lines, Value* padded) const {
  const Value gain = gain_;
  Value centre[kPattern];
  for (int i = 0; i < kPattern; ++i) {
    centre[i] = in_int16_ ? std::round(gain_ * weights_.mean[i % 3]) : weights_.mean[i % 3];
  }
  const int count = 3 * in.width, border = 3 * weights_.padding;
  for (int line = lines.first; line < lines.end; ++line) {
    Value* const values = padded + line * line_values_;
    const int y = line - weights_.padding;
    if (y < 0 || y >= in.height) {
      std::fill_n(values, line_values_, 0);
      continue;
    }
    std::fill_n(values, border, 0);
    std::fill_n(values + border + count, border, 0);
    for (int first = 0; first < count; first += kPattern) {
      const uint8_t* __restrict from = pixels + size_t{1} * y * count + first;
      Value* __restrict to = values + border + first;
      for (int i = 0; i < std::min(kPattern, count - first); ++i) to[i] = from[i] * gain - centre[i];
    }
  }
}

// The first of `places` goes to row 0 of `out`.
void Stem::multiply(float* padded, Range places, Rows out) const {
  const PackedLinear& linear = weights_.linear;
  const size_t bytes = in_int16_ ? sizeof(int16_t) : sizeof(float), stride = bytes * weights_.stride;
  int y = places.first / unpooled_.width, x = places.first % unpooled_.width;
  for (int first = 0; first < places.size(); first += kRowsAtOnce) {
    const int rows = std::min(kRowsAtOnce, places.size() - first);
    size_t starts[kRowsAtOnce];
    for (int row = 0; row < rows; ++row) {
      starts[row] = (y * line_values_ + 3 * x) * stride;
      if (++x == unpooled_.width) x = 0, ++y;
    }
    Product product =
        linear.product(0, {padded, 0}, rows, {0, linear.outputs}, from(out, first), {false, weights_.relu});
    product.starts = starts;
    product.runs = {weights_.kernel, bytes * line_values_};
    product.step = 1 / gain_;
    linear.kernels->multiply(product);
  }
}

// `scratch` holds the last three lines of the convolution.
void Stem::multiply_and_pool(const Run& run, float* padded_image, Range lines, Rows to, float* scratch) const {
  const int width = unpooled_.width;
  const auto held = [&](int y) { return from({scratch, padded(out.channels)}, y % 3 * width); };
  for (int line = lines.first, next = std::max(0, 2 * line - 1); line < lines.end; ++line) {
    Window window{{}, held(0).stride, width, out.channels};
    for (int dy = 0; dy < 3; ++dy) {
      const int y = std::clamp(2 * line + dy - 1, 0, unpooled_.height - 1);
      if (y == next) multiply(padded_image, {y * width, ++next * width}, held(y));
      window.lines[dy] = held(y).data;
    }
    run.kernels.max_pool(window, 3, from(to, line * out.width));
  }
}

void Stem::run(Run& run) const {
  const int lines = in.height + 2 * weights_.padding;
  // The zero that makes a run even multiplies whatever comes next, even after the last line.
  float* const padded_image = run.work.normed.reserve(lines * line_values_ + 1);
  run.team.share(lines, [&](Range part, int) {
    if (in_int16_) {
      stage(run.pixels, part, reinterpret_cast<int16_t*>(padded_image));
    } else {
      stage(run.pixels, part, padded_image);
    }
  });
  const Rows next = run.work.next.reserve_rows(out.tokens(), out.channels);
  if (weights_.pools) {
    run.reserve_scratch(3 * unpooled_.width * padded(out.channels));
    run.team.share(out.height, [&](Range part, int member) {
      multiply_and_pool(run, padded_image, part, next, run.scratch(member));
    });
  } else {
    run.team.share(out.tokens(), [&](Range part, int) { multiply(padded_image, part, from(next, part.first)); });
  }
  run.advance(next);
}

}  // namespace ordfast::cpu
