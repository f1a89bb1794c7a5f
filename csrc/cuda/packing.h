// A decoder's weights as the kernel wants them: padded, with the norms folded in, layer after layer.
//
// A norm of a row s is weight * (s - mean) * scale + bias, where only `scale`, 1 / deviation, isn't
// linear in s. So a matrix that follows a norm takes in all the rest, reads s itself, and has its
// sums multiplied by the scale. That leaves a layer these products:
//
//   kKeysValues  memory   -> every layer's cross-attention keys and values, once for all steps
//   kSelfQkv     sum      -> query, key, value, and the part of the cross query from the residual
//   kSelfOut     attended -> sum, and the part of the cross query from self-attention
//   kCrossOut    attended -> sum
//   kFfnIn       sum      -> wide
//   kFfnOut      wide     -> sum
#pragma once

#include "cuda/plan.h"

namespace ordfast::cuda {

// The fields are those of DeviceLinear.
struct PackedLinear {
  Linear layers;  // `outputs` and `inputs` are one layer's.
  int first_layer = 0;
  bool after_norm = false, relu = false;
  Norm residual;
};

// The fields are those of DeviceModel.
struct Packed {
  explicit Packed(const Weights& weights);

  int padded_width, padded_head;
  PackedLinear linears[kProducts];
  std::vector<float> query_bias, first_hidden, first_query, head_weights, head_biases;
  Norm last_norm, final_norm;
};

}  // namespace ordfast::cuda
