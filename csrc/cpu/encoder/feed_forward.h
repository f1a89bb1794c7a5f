// x += fc2(activation(fc1(norm(x)))): timm's Mlp and MlpWithDepthwiseConv, and torch's feed-forward.
// A ConvNeXt's block is one too, with a depthwise convolution of 7 x 7 before the norm.
//
// The hidden layer never exists as a whole. For one slice of its channels, a band of tokens goes
// through fc1, the activation, requantising and fc2 while it is in the cache.
#pragma once

#include "cpu/encoder/block.h"

namespace ordfast::cpu {

class FeedForward : public Block {
 public:
  struct Weights {
    std::optional<LayerNorm> norm;
    PackedLinear fc1, fc2;
    std::vector<float> dwconv;  // (10, hidden): the nine taps, then the bias. Or empty.
    bool relu, gelu;            // Before `dwconv` and after it, which needs `gelu`.
    std::vector<float> mixer{};  // (50, channels): ConvNeXt's 49 taps, then the bias. Or empty.
  };

  FeedForward(Grid in, Weights weights);
  void run(Run& run) const override;

 private:
  struct Job;

  Rows stage_input(Run& run) const;
  void stage_mixed(Run& run, Rows staged) const;
  void through_slice(const Job& job, int slice, Range lines, Rows out, Finish finish, float* scratch) const;
  void convolve_slice(const Job& job, int slice, Range lines, Rows out, Finish finish, float* scratch) const;

  Weights weights_;
  const bool convolves_;
  const int line_;  // Tokens that can't be parted: a line of the grid, or with no `dwconv` one.
  Buffer taps_;     // `dwconv`, with padded rows.
};

}  // namespace ordfast::cpu
