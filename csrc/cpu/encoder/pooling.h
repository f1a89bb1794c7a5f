// Pooling with a stride of 2.
#pragma once

#include "cpu/encoder/block.h"

namespace ordfast::cpu {

// The grid after a MaxPool. Throws std::invalid_argument if that can't be.
Grid pooled(Grid in, int side);

// VGG's has a `side` of 2, and a ResNet's one of 3, with a padding of 1.
class MaxPool : public Block {
 public:
  MaxPool(Grid in, int side) : Block(in, pooled(in, side)), side_(side) {}
  void run(Run& run) const override;

 private:
  const int side_;
};

// The means of 2 x 2 tokens, or of those that an odd side leaves. The grid becomes pooled(in, 3).
void average_pool(Run& run, Grid in, Rows tokens, Rows means);

// Of one window of one image.
void average(const Kernels& kernels, Grid in, Rows image, Range ys, Range xs, float* mean);

}  // namespace ordfast::cpu
