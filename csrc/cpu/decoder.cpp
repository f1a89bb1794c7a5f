#include "cpu/decoder.h"

#include <algorithm>

#include "cpu/pass.h"

namespace ordfast::cpu {
namespace {

constexpr int kFewestSplitsToProject = 31;
constexpr int kRowsInFlight = 192;                // Their activations stay in the cache.
constexpr size_t kFloatsInFlight = size_t{1} << 24;  // Of memory, which is packed twice.
constexpr int kMostThreads = 16;
constexpr double kWorkForAThread = 2e7;  // Multiply-adds that repay starting one.

PackedLinear pack(const Kernels& kernels, bool bf16, const Linear& linear, int groups = 1) {
  const int outputs = linear.outputs / groups;
  PackedLinear packed{Matrices(kernels, bf16, groups, outputs, linear.inputs), linear.bias};
  for (int group = 0; group < groups; ++group) {
    const float* weight = &linear.weight[size_t{1} * group * outputs * linear.inputs];
    kernels.pack(weight, linear.inputs, 1, packed.matrices[group]);
  }
  return packed;
}

// The key bias adds the same to each of a head's scores, so the softmax cancels it.
PackedLinear pack_keys(const Kernels& kernels, bool bf16, const Linear& key, const Shape& shape) {
  PackedLinear packed{Matrices(kernels, bf16, shape.heads, shape.width, shape.head_width()), {}};
  for (int head = 0; head < shape.heads; ++head) {
    const float* weight = &key.weight[size_t{1} * head * shape.head_width() * shape.width];
    kernels.pack(weight, 1, shape.width, packed.matrices[head]);
  }
  return packed;
}

}  // namespace

Decoder::Decoder(const Weights& weights, const Kernels& kernels, bool bf16)
    : kernels(kernels),
      bf16(bf16),
      shape(weights.shape),
      scale(weights.scale),
      splits(weights.splits),
      first_layer(weights.first_layer),
      final_norm(weights.final_norm),
      step_heads(weights.step_heads) {
  for (const Layer& layer : weights.layers) {
    PackedLayer packed;
    if (!layers.empty()) {  // The first layer's are folded into its table.
      packed.self_qkv = pack(kernels, bf16, layer.self_qkv);
      packed.self_out = pack(kernels, bf16, layer.self_out);
      packed.cross_query = pack(kernels, bf16, layer.cross_query);
      packed.cross_key = pack_keys(kernels, bf16, layer.cross_key, shape);
    }
    packed.cross_value = pack(kernels, bf16, layer.cross_value, shape.heads);
    packed.cross_out = pack(kernels, bf16, layer.cross_out);
    packed.ffn_in = pack(kernels, bf16, layer.ffn_in);
    packed.ffn_out = pack(kernels, bf16, layer.ffn_out);
    if (splits.size() >= kFewestSplitsToProject) {
      packed.memory_key = pack(kernels, bf16, layer.cross_key);
      packed.memory_value = pack(kernels, bf16, layer.cross_value);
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
  threads = std::max(1, std::min(threads, useful));

  Workspace workspace(*this, chunk, tokens, greedy, threads);
  Team::run(threads, [&](Team& team, int member) {
    Pass pass(*this, workspace, team, member);
    for (int first = 0; first < batch; first += chunk) {
      pass.decode(memory + first * image_floats, std::min(chunk, batch - first),
                  records + size_t{1} * first * Record(scale).size);
    }
  });
}

}  // namespace ordfast::cpu
