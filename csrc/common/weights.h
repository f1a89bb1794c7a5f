// A decoder's weights, checked and folded, before a device packs them its own way.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "common/result.h"

namespace ordfast {

constexpr int kMaxLayers = 64;
constexpr int kMaxHeads = 64;
constexpr int kMaxWidth = 16384;
constexpr int kMaxTokens = 65536;
constexpr float kNormEpsilon = 1e-5f;

struct Shape {
  int layers, width, heads, ffn;

  ORDFAST_SHARED int head_width() const { return width / heads; }
};

struct Linear {
  int outputs = 0, inputs = 0;
  std::vector<float> weight;  // (outputs, inputs)
  std::vector<float> bias;
};

struct Norm {
  std::vector<float> weight, bias;
};

// Attention's 1 / sqrt(head width) is folded into both queries.
struct Layer {
  Linear self_qkv, self_out;
  Linear cross_query, cross_key, cross_value, cross_out;
  Linear ffn_in, ffn_out;
  Norm self_norm, cross_norm, ffn_norm;
};

// What the first layer computes before it looks at the image, for each split.
struct FirstLayer {
  std::vector<float> hidden;       // (splits, width) after self-attention and its norm
  std::vector<float> query;        // (splits, width) for cross-attention
  std::vector<float> keyed_query;  // (splits, heads, width) that query through each head's keys
};

// Returns the stored tensor of this name, or throws if it isn't there with this shape.
using TensorSource = std::function<const float*(const std::string&, const std::vector<int64_t>&)>;

struct Weights {
  // Throws std::invalid_argument for a size or value out of range.
  Weights(const TensorSource& tensors, Shape shape, const std::vector<int>& middles,
          float temperature);

  Shape shape;
  std::vector<Split> splits;
  Scale scale;
  std::vector<Layer> layers;
  Norm final_norm;
  std::vector<Linear> step_heads;
  FirstLayer first_layer;
};

// Throws std::invalid_argument unless every decoder takes memory of this shape.
void check_memory(int64_t batch, int64_t tokens, int64_t width, const Shape& shape);

}  // namespace ordfast
