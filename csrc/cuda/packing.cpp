#include "cuda/packing.h"

#include <algorithm>
#include <numeric>

namespace ordfast::cuda {
namespace {

using Floats = std::vector<float>;

// An axis that is made of runs of `size` values, each of which is filled up to `padded` with zeros.
struct Run {
  size_t size, padded;
};

Run run_of(int size) { return {static_cast<size_t>(size), static_cast<size_t>(round_up(size, kTile))}; }

Floats pad(const Floats& values, Run run) {
  Floats padded(values.size() / run.size * run.padded);
  for (size_t i = 0; i < values.size() / run.size; ++i) {
    std::copy_n(&values[i * run.size], run.size, &padded[i * run.padded]);
  }
  return padded;
}

Norm pad(const Norm& norm, Run run) { return {pad(norm.weight, run), pad(norm.bias, run)}; }

Linear pad(const Linear& linear, Run outputs, Run inputs) {
  const size_t across = linear.inputs / inputs.size * inputs.padded;
  const Floats bias = pad(linear.bias, outputs);
  return {static_cast<int>(bias.size()), static_cast<int>(across),
          pad(pad(linear.weight, inputs), {outputs.size * across, outputs.padded * across}), bias};
}

void append(Floats& to, const Floats& more) { to.insert(to.end(), more.begin(), more.end()); }

// Adds the outputs of `more` after those of `to`.
void append(Linear& to, const Linear& more) {
  to.outputs += more.outputs;
  to.inputs = more.inputs;
  append(to.weight, more.weight);
  append(to.bias, more.bias);
}

Linear stack(Linear first, const Linear& second) {
  append(first, second);
  return first;
}

// Gives `folded`, for which linear(norm(s)) = scale * (folded.weight s) + folded.bias.
Linear fold(Linear linear, const Norm& norm) {
  const size_t width = linear.inputs;
  for (size_t output = 0; output < linear.bias.size(); ++output) {
    float* row = &linear.weight[output * width];
    linear.bias[output] = std::inner_product(row, row + width, norm.bias.begin(), double{linear.bias[output]});
    const double mean = std::inner_product(row, row + width, norm.weight.begin(), 0.0) / width;
    for (size_t i = 0; i < width; ++i) row[i] = double{row[i]} * norm.weight[i] - mean;
  }
  return linear;
}

// second(first(x)), as one.
Linear compose(const Linear& second, const Linear& first) {
  Linear both{second.outputs, first.inputs, {}, {}};
  for (size_t output = 0; output < second.bias.size(); ++output) {
    const float* shares = &second.weight[output * second.inputs];
    std::vector<double> row(first.inputs);
    for (size_t middle = 0; middle < first.bias.size(); ++middle) {
      const double share = shares[middle];
      const float* weights = &first.weight[middle * first.inputs];
      for (size_t i = 0; i < row.size(); ++i) row[i] += share * weights[i];
    }
    both.weight.insert(both.weight.end(), row.begin(), row.end());
    both.bias.push_back(std::inner_product(first.bias.begin(), first.bias.end(), shares, double{second.bias[output]}));
  }
  return both;
}

void add_layer(PackedLinear& to, const Linear& linear, const Norm& residual = {}) {
  append(to.layers, linear);
  to.layers.outputs = linear.outputs;
  append(to.residual.weight, residual.weight);
  append(to.residual.bias, residual.bias);
}

}  // namespace

Packed::Packed(const Weights& weights) {
  const Shape& shape = weights.shape;
  const Run width = run_of(shape.width), head = run_of(shape.head_width()), ffn = run_of(shape.ffn);
  padded_width = static_cast<int>(width.padded);
  padded_head = static_cast<int>(head.padded);
  linears[kSelfQkv].first_layer = linears[kSelfOut].first_layer = 1;
  linears[kSelfQkv].after_norm = linears[kFfnIn].after_norm = true;
  linears[kFfnIn].relu = true;

  for (int index = 0; index < shape.layers; ++index) {
    const Layer& layer = weights.layers[index];
    append(linears[kKeysValues].layers, pad(stack(layer.cross_key, layer.cross_value), head, width));
    Norm before_cross{Floats(shape.width, 1), Floats(shape.width, 0)};  // The table's rows have had theirs.
    if (index > 0) {
      // The cross query reads the norm of hidden + self_out(attended). Folded, it is a sum of one
      // part from each, which those two phases can give. So it needs no phase of its own.
      const Norm& below = weights.layers[index - 1].ffn_norm;
      Linear query = fold(layer.cross_query, layer.self_norm);
      append(query_bias, pad(query.bias, head));
      query.bias.assign(shape.width, 0);
      add_layer(linears[kSelfQkv], pad(fold(stack(layer.self_qkv, query), below), head, width));
      add_layer(linears[kSelfOut], stack(pad(layer.self_out, width, head), pad(compose(query, layer.self_out), head, head)),
                pad(below, width));
      before_cross = layer.self_norm;
    }
    add_layer(linears[kCrossOut], pad(layer.cross_out, width, head), pad(before_cross, width));
    add_layer(linears[kFfnIn], pad(fold(layer.ffn_in, layer.cross_norm), ffn, width));
    add_layer(linears[kFfnOut], pad(layer.ffn_out, width, ffn), pad(layer.cross_norm, width));
  }

  first_hidden = pad(weights.first_layer.hidden, width);
  first_query = pad(weights.first_layer.query, head);
  last_norm = pad(weights.layers.back().ffn_norm, width);
  final_norm = pad(weights.final_norm, width);
  for (const Linear& step : weights.step_heads) {
    append(head_weights, pad(step.weight, width));
    append(head_biases, step.bias);
  }
}

}  // namespace ordfast::cuda
