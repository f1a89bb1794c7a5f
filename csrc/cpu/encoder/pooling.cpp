#include "cpu/encoder/pooling.h"

namespace ordfast::cpu {

Grid pooled(Grid in, int side) {
  require(side == 2 || side == 3, "a pool's side is 2 or 3");
  return convolved(in, side, 2, side - 2, in.channels);
}

void MaxPool::run(Run& run) const {
  const Rows next = run.work.next.reserve_rows(size_t{1} * run.images * out.tokens(), out.channels);
  run.team.share(run.images * out.height, [&](Range lines, int) {
    for (int line = lines.first; line < lines.end; ++line) {
      Window window{{}, run.x.stride, in.width, in.channels};
      for (int dy = 0; dy < side_; ++dy) {
        const int y = std::clamp(2 * (line % out.height) + dy + 2 - side_, 0, in.height - 1);
        window.lines[dy] = from(run.x, (line / out.height * in.height + y) * in.width).data;
      }
      run.kernels.max_pool(window, side_, from(next, line * out.width));
    }
  });
  run.advance(next);
}

void average_pool(Run& run, Grid in, Rows tokens, Rows means) {
  const int height = ceil_div(in.height, 2), width = ceil_div(in.width, 2);
  run.team.share(run.images * height * width, [&](Range rows, int) {
    for (int row = rows.first; row < rows.end; ++row) {
      const int top = row / width % height * 2, left = row % width * 2;
      const Range ys{top, std::min(top + 2, in.height)}, xs{left, std::min(left + 2, in.width)};
      average(run.kernels, in, from(tokens, row / (height * width) * in.tokens()), ys, xs, from(means, row).data);
    }
  });
}

void average(const Kernels& kernels, Grid in, Rows image, Range ys, Range xs, float* mean) {
  std::fill_n(mean, in.channels, 0.0f);
  for (int y = ys.first; y < ys.end; ++y) {
    for (int x = xs.first; x < xs.end; ++x) {
      kernels.add_scaled(mean, from(image, y * in.width + x).data, 1.0f / (ys.size() * xs.size()), in.channels);
    }
  }
}

}  // namespace ordfast::cpu
