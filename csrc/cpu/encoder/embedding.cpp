#include "cpu/encoder/embedding.h"

namespace ordfast::cpu {

Grid Patches::grid_after(Grid in) const {
  const Grid out = convolved(in, kernel, stride, padding, linear.outputs);
  require_shape(linear, linear.outputs, int64_t{kernel} * kernel * in.channels, "a convolution");
  return out;
}

void Patches::apply(Run& run, Grid in, Rows tokens, int images, Rows out, const LayerNorm* norm) const {
  const auto side = [&](int before) { return (before + 2 * padding - kernel) / stride + 1; };
  const int width = side(in.width), places = side(in.height) * width;
  const size_t channels = in.channels;
  const auto patches = [&](Range tile, Rows spare) {
    for (int row = tile.first; row < tile.end; ++row) {
      const Rows image = from(tokens, size_t{1} * (row / places) * in.tokens());
      const int top = row % places / width * stride - padding, left = row % width * stride - padding;
      const Range ys{std::max(top, 0), std::min(top + kernel, in.height)};
      const Range xs{std::max(left, 0), std::min(left + kernel, in.width)};
      float* patch = from(spare, row - tile.first).data;
      if (ys.size() < kernel || xs.size() < kernel) std::fill_n(patch, linear.inputs, 0.0f);
      for (int y = ys.first; y < ys.end; ++y) {
        const Rows line = from(image, y * in.width + xs.first);
        const Rows to{patch + ((y - top) * kernel + xs.first - left) * channels, channels};
        if (norm) {
          norm->apply(run.kernels, line, to, xs.size());
        } else {
          for (int x = 0; x < xs.size(); ++x) std::copy_n(from(line, x).data, channels, from(to, x).data);
        }
      }
    }
    return spare;
  };
  run.linear(linear, images * places, patches, out, kStore);
}

void PatchEmbed::run(Run& run) const {
  const Rows next = run.work.next.reserve_rows(run.images * out.tokens(), out.channels);
  proj_.apply(run, in, run.x, run.images, next);
  run.advance(next);
}

Projection::Projection(Grid in, PackedLinear linear)
    : Block(in, checked_grid(in.prefix, in.height, in.width, linear.outputs)), linear_(std::move(linear)) {
  require_shape(linear_, out.channels, in.channels, "a projection");
}

void Projection::run(Run& run) const {
  const int rows = run.images * in.tokens();
  const Rows next = run.work.next.reserve_rows(rows, out.channels);
  run.linear(linear_, run.x, rows, next, kStore);
  run.advance(next);
}

namespace {

Grid grid_with(const std::vector<float>& table, Grid in) {
  const int64_t added = static_cast<int64_t>(table.size() / in.channels) - in.tokens();
  require(table.size() % in.channels == 0 && added >= 0,
          "a position embedding needs a row for each of " + std::to_string(in.tokens()) + " tokens");
  return checked_grid(in.prefix + added, in.height, in.width, in.channels);
}

}  // namespace

PositionEmbedding::PositionEmbedding(Grid in, std::vector<float> table)
    : Block(in, grid_with(table, in)), table_(std::move(table)) {}

void PositionEmbedding::run(Run& run) const {
  const int added = out.prefix - in.prefix;
  const Rows next = run.work.next.reserve_rows(run.images * out.tokens(), out.channels);
  run.team.share(run.images * out.tokens(), [&](Range rows, int) {
    for (int row = rows.first; row < rows.end; ++row) {
      const int image = row / out.tokens(), token = row % out.tokens();
      float* sum = from(next, row).data;
      std::copy_n(&table_[size_t{1} * token * in.channels], in.channels, sum);
      if (token < added) continue;
      run.kernels.add_scaled(sum, from(run.x, image * in.tokens() + token - added).data, 1, in.channels);
    }
  });
  run.advance(next);
}

void DropPrefix::run(Run& run) const {
  const Rows next = run.work.next.reserve_rows(run.images * out.tokens(), out.channels);
  for (int row = 0; row < run.images * out.tokens(); ++row) {
    const int dropped = (row / out.tokens() + 1) * in.prefix;
    std::copy_n(from(run.x, row + dropped).data, in.channels, from(next, row).data);
  }
  run.advance(next);
}

}  // namespace ordfast::cpu
