#include "common/weights.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numeric>
#include <stdexcept>

namespace ordfast {
namespace {

using Vector = std::vector<double>;

void require(bool holds, const std::string& message) {
  if (!holds) throw std::invalid_argument(message);
}

std::vector<float> read(const TensorSource& tensors, const std::string& name,
                        const std::vector<int64_t>& shape) {
  const float* data = tensors(name, shape);
  const float* end = data + shape.front() * (shape.size() > 1 ? shape.back() : 1);
  // Counting is vectorised, and a search that stops early isn't.
  require(std::count_if(data, end, [](float value) { return !(std::fabs(value) <= FLT_MAX); }) == 0,
          name + " holds NaN or infinity");
  return {data, end};
}

Linear read_linear(const TensorSource& tensors, const std::string& prefix, int outputs, int inputs) {
  return {outputs, inputs, read(tensors, prefix + "weight", {outputs, inputs}),
          read(tensors, prefix + "bias", {outputs})};
}

Norm read_norm(const TensorSource& tensors, const std::string& prefix, int width) {
  return {read(tensors, prefix + "weight", {width}), read(tensors, prefix + "bias", {width})};
}

// The query, key or value third of attention's input projection.
Linear third(const Linear& all, size_t part) {
  const size_t width = all.inputs;
  const auto weight = all.weight.begin() + part * width * width;
  const auto bias = all.bias.begin() + part * width;
  return {all.inputs, all.inputs, {weight, weight + width * width}, {bias, bias + width}};
}

Linear read_attention(const TensorSource& tensors, const std::string& prefix, const Shape& shape) {
  Linear all = read_linear(tensors, prefix + "in_proj_", 3 * shape.width, shape.width);
  const float scale = 1 / std::sqrt(static_cast<float>(shape.head_width()));
  for (size_t i = 0; i < all.weight.size() / 3; ++i) all.weight[i] *= scale;
  for (int i = 0; i < shape.width; ++i) all.bias[i] *= scale;
  return all;
}

Layer read_layer(const TensorSource& tensors, const std::string& prefix, const Shape& shape) {
  const int width = shape.width;
  const Linear cross = read_attention(tensors, prefix + "multihead_attn.", shape);
  return {read_attention(tensors, prefix + "self_attn.", shape),
          read_linear(tensors, prefix + "self_attn.out_proj.", width, width),
          third(cross, 0),
          third(cross, 1),
          third(cross, 2),
          read_linear(tensors, prefix + "multihead_attn.out_proj.", width, width),
          read_linear(tensors, prefix + "linear1.", shape.ffn, width),
          read_linear(tensors, prefix + "linear2.", width, shape.ffn),
          read_norm(tensors, prefix + "norm1.", width),
          read_norm(tensors, prefix + "norm2.", width),
          read_norm(tensors, prefix + "norm3.", width)};
}

Vector project(const Linear& linear, const Vector& input) {
  Vector output(linear.bias.begin(), linear.bias.end());
  for (size_t i = 0; i < output.size(); ++i) {
    output[i] = std::inner_product(input.begin(), input.end(), &linear.weight[i * input.size()],
                                   output[i]);
  }
  return output;
}

void normalise(const Norm& norm, Vector& row) {
  const double mean = std::accumulate(row.begin(), row.end(), 0.0) / row.size();
  for (double& value : row) value -= mean;
  const double variance = std::inner_product(row.begin(), row.end(), row.begin(), 0.0) / row.size();
  for (size_t i = 0; i < row.size(); ++i) {
    row[i] = row[i] / std::sqrt(variance + kNormEpsilon) * norm.weight[i] + norm.bias[i];
  }
}

Vector self_attend(const std::vector<Vector>& qkv, const Split& split, const Shape& shape) {
  const int width = shape.width, size = shape.head_width(), count = split.depth + 1;
  Vector attended(width);
  for (int start = 0; start < width; start += size) {
    const double* query = &qkv[split.lineage[split.depth]][start];
    Vector scores(count);
    for (int j = 0; j < count; ++j) {
      scores[j] = std::inner_product(query, query + size, &qkv[split.lineage[j]][width + start], 0.0);
    }
    const double largest = *std::max_element(scores.begin(), scores.end());
    double total = 0;
    for (double& score : scores) total += score = std::exp(score - largest);
    for (int j = 0; j < count; ++j) {
      for (int i = start; i < start + size; ++i) {
        attended[i] += scores[j] / total * qkv[split.lineage[j]][2 * width + i];
      }
    }
  }
  return attended;
}

FirstLayer fold_first_layer(const Layer& layer, const std::vector<float>& embedding,
                            const std::vector<Split>& splits, const Shape& shape) {
  const size_t width = shape.width;
  FirstLayer table;
  std::vector<Vector> qkv;
  for (const Split& split : splits) {
    const auto row = embedding.begin() + split.node * width;
    qkv.push_back(project(layer.self_qkv, Vector(row, row + width)));
    Vector hidden = project(layer.self_out, self_attend(qkv, split, shape));
    for (size_t i = 0; i < width; ++i) hidden[i] += row[i];
    normalise(layer.self_norm, hidden);
    const Vector query = project(layer.cross_query, hidden);
    Vector keyed(shape.heads * width);
    for (size_t j = 0; j < width; ++j) {
      double* head = &keyed[j / shape.head_width() * width];
      for (size_t i = 0; i < width; ++i) head[i] += query[j] * layer.cross_key.weight[j * width + i];
    }
    table.hidden.insert(table.hidden.end(), hidden.begin(), hidden.end());
    table.query.insert(table.query.end(), query.begin(), query.end());
    table.keyed_query.insert(table.keyed_query.end(), keyed.begin(), keyed.end());
  }
  return table;
}

// Nodes over depths 0 to d - 1: the root, and one more on every level below each split.
int count_nodes(const std::vector<Split>& splits, int depth) {
  int nodes = depth;
  for (const Split& split : splits) nodes += depth - 1 - split.depth;
  return nodes;
}

}  // namespace

Weights::Weights(const TensorSource& tensors, Shape shape, const std::vector<int>& middles,
                 float temperature)
    : shape(shape),
      splits(build_splits(middles)),
      scale{static_cast<int>(splits.size()) + 1, splits.back().depth + 1, temperature} {
  require(1 <= shape.layers && shape.layers <= kMaxLayers, "a decoder has 1 to 64 layers");
  require(1 <= shape.heads && shape.heads <= kMaxHeads, "a decoder has 1 to 64 heads");
  require(1 <= std::min(shape.width, shape.ffn) && std::max(shape.width, shape.ffn) <= kMaxWidth,
          "a decoder's width and ffn are 1 to 16384");
  require(shape.width % shape.heads == 0, "the width must be a multiple of the heads");
  require(0 < temperature && std::isfinite(temperature), "the temperature must be positive");

  for (int i = 0; i < shape.layers; ++i) {
    layers.push_back(read_layer(tensors, "decoder.layers." + std::to_string(i) + ".", shape));
  }
  final_norm = read_norm(tensors, "decoder.norm.", shape.width);
  for (int step = 0; step < scale.depth; ++step) {
    const std::string prefix = "step_heads." + std::to_string(step) + ".";
    step_heads.push_back(read_linear(tensors, prefix, scale.grades, shape.width));
  }
  const std::vector<float> embedding =
      read(tensors, "node_embedding.weight", {count_nodes(splits, scale.depth), shape.width});
  first_layer = fold_first_layer(layers[0], embedding, splits, shape);
}

void check_memory(int64_t batch, int64_t tokens, int64_t width, const Shape& shape) {
  require(0 <= batch && batch <= INT32_MAX / 2, "a batch holds at most 2^30 images");
  require(1 <= tokens && tokens <= kMaxTokens, "the memory must have 1 to 65536 tokens");
  require(width == shape.width, "the memory's width is " + std::to_string(width) +
                                    ", and the decoder's is " + std::to_string(shape.width));
}

}  // namespace ordfast
