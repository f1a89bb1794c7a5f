#include "cpu/encoder/convolution.h"

#include "cpu/encoder/pooling.h"
#include "cpu/encoder/winograd.h"

namespace ordfast::cpu {
namespace {

constexpr int kTaps = 9;
constexpr int kMostRows = 102, kMostRowsOnAmx = 448;  // Of a direct convolution, at once.

}  // namespace

Grid Convolution::grid_after(Grid in) const {
  require(linear.places == 1 || linear.places == kTaps || (linear.places == kWinogradPlaces && stride == 1),
          "a convolution has 1 or 9 places, or with a stride of 1, 36");
  require_shape(linear, linear.outputs, in.channels, "a convolution", linear.places);
  require(!linear.bias.empty(), "a convolution needs a bias");
  return convolved(in, 3, stride, 1, linear.outputs);
}

void Convolution::apply(Run& run, Grid in, Rows tokens, Rows out, bool add) const {
  const Finish finish{add, relu};
  if (linear.places > 1) linear.record(tokens, run.images * in.tokens());
  if (linear.places == kWinogradPlaces) return apply_winograd(run, linear, in, tokens, out, finish);
  if (linear.places == kTaps) return apply_taps(run, in, tokens, out, finish);
  if (stride == 1) return run.linear(linear, tokens, run.images * in.tokens(), out, finish);
  const int height = ceil_div(in.height, stride), width = ceil_div(in.width, stride);
  const auto fetch = [&](Range some, Rows spare) {
    for (int row = some.first; row < some.end; ++row) {
      const int line = row / (height * width) * in.height + row / width % height * stride;
      std::copy_n(from(tokens, line * in.width + row % width * stride).data, in.channels,
                  from(spare, row - some.first).data);
    }
    return spare;
  };
  run.linear(linear, run.images * height * width, fetch, out, finish);
}

// Each token is staged once, and a last row of zeros stands for all the padding. A tap is then a product
// over a list of those rows.
void Convolution::apply_taps(Run& run, Grid in, Rows tokens, Rows out, Finish finish) const {
  const int count = run.images * in.tokens();
  const Rows staged = run.work.normed.reserve_rows(count + 2, std::max<size_t>(linear.staged_width(), in.channels));
  run.team.share(count, [&](Range part, int) {
    linear.stage(from(tokens, part.first), part.size(), from(staged, part.first));
  });
  std::fill_n(from(staged, count + 1).data, in.channels, 0.0f);
  linear.stage(from(staged, count + 1), 1, from(staged, count));

  const int height = ceil_div(in.height, stride), width = ceil_div(in.width, stride);
  const int rows = run.images * height * width;
  const int tiles = run.tiles_for(rows, linear.on_amx() ? kMostRowsOnAmx : kMostRows);
  const int parts = run.parts_for(linear, tiles);
  run.team.for_each(tiles * parts, [&](int task, int) {
    const Range tile = part_of(rows, tiles, task / parts);
    const Range wanted = linear.outputs_of(part_of(linear.panels(), parts, task % parts));
    size_t starts[kTaps * kMostRowsOnAmx];
    const size_t bytes = sizeof(float) * staged.stride, padding = bytes * count;
    for (int row = tile.first, places; row < tile.end; row += places) {  // A line of the output at a time.
      const int image = row / (height * width), top = row / width % height * stride, left = row % width * stride;
      places = std::min(tile.end - row, width - row % width);
      for (int tap = 0; tap < kTaps; ++tap) {
        const int y = top + tap / 3 - 1, x = left + tap % 3 - 1;
        size_t* const own = starts + tap * tile.size() + row - tile.first;
        if (y < 0 || y >= in.height) {
          std::fill_n(own, places, padding);
          continue;
        }
        size_t start = bytes * (image * in.tokens() + y * in.width + x);
        for (int i = 0; i < places; ++i, start += bytes * stride) own[i] = start;
        if (x < 0) own[0] = padding;
        if (x + (places - 1) * stride >= in.width) own[places - 1] = padding;
      }
    }
    for (int index = 0; index < linear.slices(); ++index) {
      Product product = linear.product(index, from(staged, 0, index * linear.staged_slice()), tile.size(), wanted,
                                       from(out, tile.first, wanted.first), linear.finish_of(index, finish));
      product.starts = starts;
      run.kernels.multiply(product);
    }
  });
}

void Convolve::run(Run& run) const {
  const Rows next = run.work.next.reserve_rows(size_t{1} * run.images * out.tokens(), out.channels);
  layer_.apply(run, in, run.x, next);
  run.advance(next);
}

int Convolve::images_together() const { return images_for_winograd(out); }

std::vector<Grid> Residual::grids_of(Grid in, const Weights& weights) {
  require(weights.body.size() >= 2, "a residual block has at least two layers");
  std::vector<Grid> grids{in};
  for (const Convolution& layer : weights.body) grids.push_back(layer.grid_after(grids.back()));
  return grids;
}

Residual::Residual(Grid in, Weights weights)
    : Block(in, grids_of(in, weights).back()),
      weights_(std::move(weights)),
      grids_(grids_of(in, weights_)),
      shortcut_in_(weights_.averages ? pooled(in, 3) : in) {
  require(weights_.shortcut || !weights_.averages, "a shortcut that averages needs a layer");
  const Grid added = weights_.shortcut ? weights_.shortcut->grid_after(shortcut_in_) : in;
  require(added.height == out.height && added.width == out.width && added.channels == out.channels,
          "a residual block's shortcut must give the shape that its body gives");
}

void Residual::run(Run& run) const {
  const auto reserve = [&](Buffer& buffer, Grid grid) {
    return buffer.reserve_rows(size_t{1} * run.images * grid.tokens(), grid.channels);
  };
  Rows tokens = run.x;
  const size_t last = weights_.body.size() - 1;
  for (size_t index = 0; index < last; ++index) {
    const Rows next = reserve(index % 2 ? run.work.narrow : run.work.wide, grids_[index + 1]);
    weights_.body[index].apply(run, grids_[index], tokens, next);
    tokens = next;
  }
  if (weights_.shortcut) {
    const Rows source = weights_.averages ? reserve(run.work.packed, shortcut_in_) : run.x;
    if (weights_.averages) average_pool(run, in, run.x, source);
    const Rows next = reserve(run.work.next, out);
    weights_.shortcut->apply(run, shortcut_in_, source, next);
    run.advance(next);
  }
  weights_.body[last].apply(run, grids_[last], tokens, run.x, true);
}

int Residual::images_together() const { return images_for_winograd(out); }

}  // namespace ordfast::cpu
