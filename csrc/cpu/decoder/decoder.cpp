#include "cpu/decoder/decoder.h"

#include <algorithm>

#include "cpu/decoder/pass.h"

namespace ordfast::cpu {
namespace {

constexpr int kFewestSplitsToProject = 31;
constexpr int kRowsInFlight = 192;                // Their activations stay in the cache.
constexpr size_t kFloatsInFlight = size_t{1} << 24;  // Of memory, which is packed twice.
constexpr int kMostThreads = 16;
constexpr double kWorkForAThread = 1e7;  // Multiply-adds that repay waking one.

Linears pack(const Kernels& kernels, Precision precision, const Linear& linear, int groups = 1) {
  const Layout layout(kernels, precision, linear.outputs / groups, linear.inputs);
  Linears packed{Buffer(groups * layout.words()), {}};
  for (size_t group = 0; group < static_cast<size_t>(groups); ++group) {
    float* words = packed.words.at(group * layout.words());
    layout.pack(&linear.weight[group * layout.outputs * layout.inputs], words);
    packed.groups.emplace_back(layout, words);
    if (!linear.bias.empty()) {
      const auto bias = linear.bias.begin() + group * layout.outputs;
      packed.groups.back().bias.assign(bias, bias + layout.outputs);
    }
  }
  return packed;
}

// The key bias adds the same to each of a head's scores, so the softmax cancels it.
Linear transpose_heads(const Linear& key, const Shape& shape) {
  const size_t width = shape.width, size = shape.head_width();
  Linear turned{shape.heads * shape.width, shape.head_width(), std::vector<float>(width * width), {}};
  for (size_t head = 0; head < width; head += size) {
    for (size_t i = 0; i < width; ++i) {
      for (size_t j = 0; j < size; ++j) {
        turned.weight[head * width + i * size + j] = key.weight[(head + j) * width + i];
      }
    }
  }
  return turned;
}

}  // namespace

Decoder::Decoder(const Weights& weights, const Kernels& kernels, Precision precision, bool int8)
    : kernels(kernels),
      attention(precision),
      shape(weights.shape),
      scale(weights.scale),
      splits(weights.splits),
      first_layer(weights.first_layer),
      final_norm(weights.final_norm),
      step_heads(weights.step_heads) {
  if (int8) precision = Precision::kInt8;
  for (const Layer& layer : weights.layers) {
    PackedLayer packed;
    if (!layers.empty()) {  // The first layer's are folded into its table.
      packed.self_qkv = pack(kernels, precision, layer.self_qkv);
      packed.self_out = pack(kernels, precision, layer.self_out);
      packed.cross_query = pack(kernels, precision, layer.cross_query);
      packed.cross_key = pack(kernels, precision, transpose_heads(layer.cross_key, shape), shape.heads);
    }
    packed.cross_value = pack(kernels, precision, layer.cross_value, shape.heads);
    packed.cross_out = pack(kernels, precision, layer.cross_out);
    packed.ffn_in = pack(kernels, precision, layer.ffn_in);
    packed.ffn_out = pack(kernels, precision, layer.ffn_out);
    if (splits.size() >= kFewestSplitsToProject) {
      packed.memory_key = pack(kernels, precision, layer.cross_key);
      packed.memory_value = pack(kernels, precision, layer.cross_value);
    }
    packed.self_norm = layer.self_norm;
    packed.cross_norm = layer.cross_norm;
    packed.ffn_norm = layer.ffn_norm;
    layers.push_back(std::move(packed));
  }
}

bool Decoder::projects_memory(int tokens, bool greedy) const {
  const int64_t rows = splits.size(), saved_a_row = shape.width + int64_t{shape.heads - 1} * tokens;
  return !greedy && rows >= kFewestSplitsToProject && rows * saved_a_row > int64_t{tokens} * shape.width;
}

void Decoder::decode(const float* memory, int batch, int tokens, bool greedy, int threads,
                     float* records) const {
  check_memory(batch, tokens, shape.width, shape);
  if (batch == 0) return;
  const size_t image_floats = size_t{1} * tokens * shape.width;
  const int rows = greedy ? 1 : scale.grades - 1;
  const int fitting = std::min<size_t>(kRowsInFlight / rows, kFloatsInFlight / image_floats);
  const int chunk = ceil_div(batch, ceil_div(batch, std::max(fitting, 1)));

  // Below four rows, reading the weights takes longer than multiplying by them.
  const double work = std::max(4, chunk * rows) * (greedy ? scale.depth : 1) * shape.layers *
                      (8.0 * shape.width + 2.0 * shape.ffn) * shape.width;
  const int useful = static_cast<int>(std::min<double>(kMostThreads, work / kWorkForAThread));
  Team team(std::min(threads, useful));
  Pass pass(*this, team, chunk, tokens, greedy);
  for (int first = 0; first < batch; first += chunk) {
    pass.decode(memory + first * image_floats, std::min(chunk, batch - first),
                records + size_t{1} * first * Record(scale).size);
  }
}

}  // namespace ordfast::cpu
