// The first block of every encoder: a convolution of the pixels themselves.
//
// One line of a patch is a run of neighbouring values, so the product reads the padded image where
// it lies. In int16 the pixels are only scaled, by a whole number.
#pragma once

#include <array>

#include "cpu/encoder/block.h"

namespace ordfast::cpu {

class Stem : public Block {
 public:
  struct Weights {
    // In fp32 or int16, in one slice. It multiplies pixel - mean, in the order (y, x, channel). In
    // int16, each y's inputs are followed by a zero if that makes them even.
    PackedLinear linear;
    int kernel, stride, padding;
    std::array<float, 3> mean;
    bool relu;
    bool pools;  // As MaxPool of side 3 would afterwards, but while the lines are in the cache.
  };

  Stem(Grid in, Weights weights);
  void run(Run& run) const override;

 private:
  static Grid grid_after(Grid in, const Weights& weights);

  template <class Value>
  void stage(const uint8_t* pixels, Range lines, Value* padded) const;
  void multiply(float* padded, Range places, Rows out) const;
  void multiply_and_pool(const Run& run, float* padded, Range lines, Rows out, float* scratch) const;

  const Weights weights_;
  const Grid unpooled_;
  const bool in_int16_;
  const size_t line_values_;  // Of the padded image.
  float gain_ = 1;
};

}  // namespace ordfast::cpu
