// The layers of a ResNet and of VGG, with their batch norms folded in.
#pragma once

#include "cpu/encoder/block.h"

namespace ordfast::cpu {

// Its layer's `places` say how it runs: 1 for a kernel of 1 x 1, 9 for the taps of one of 3 x 3, and
// 36 for 3 x 3 by Winograd's method. With a stride of 1, the grid keeps its size.
struct Convolution {
  PackedLinear linear;
  int stride;
  bool relu;

  // Throws std::invalid_argument if it doesn't fit that grid.
  Grid grid_after(Grid in) const;
  // `out` isn't `tokens`. With `add`, what it holds is added before the ReLU.
  void apply(Run& run, Grid in, Rows tokens, Rows out, bool add = false) const;

 private:
  void apply_taps(Run& run, Grid in, Rows tokens, Rows out, Finish finish) const;
};

class Convolve : public Block {
 public:
  Convolve(Grid in, Convolution layer) : Block(in, layer.grid_after(in)), layer_(std::move(layer)) {}
  void run(Run& run) const override;
  int images_together() const override;

 private:
  const Convolution layer_;
};

// timm's BasicBlock and Bottleneck. The last layer of the body adds the shortcut before its ReLU.
class Residual : public Block {
 public:
  struct Weights {
    std::vector<Convolution> body;
    std::optional<Convolution> shortcut;  // With none, it is the block's input.
    bool averages;                        // The shortcut reads average_pool() of the input.
  };

  Residual(Grid in, Weights weights);
  void run(Run& run) const override;
  int images_together() const override;

 private:
  static std::vector<Grid> grids_of(Grid in, const Weights& weights);

  const Weights weights_;
  const std::vector<Grid> grids_;  // Before each layer of the body, and after the last.
  const Grid shortcut_in_;
};

}  // namespace ordfast::cpu
