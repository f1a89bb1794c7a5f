// The masked decision decoder on the CPU: packed weights, and the two schedules over them.
#pragma once

#include "common/weights.h"
#include "cpu/matrix.h"

namespace ordfast::cpu {

// One matrix, or one for each head. Matrix i reads the i-th run of inputs and writes the i-th run
// of outputs.
struct PackedLinear {
  Matrices matrices;
  std::vector<float> bias;  // Or empty.
};

struct PackedLayer {
  PackedLinear self_qkv, self_out, cross_query, cross_out, ffn_in, ffn_out;
  PackedLinear cross_key;    // By head, transposed: it carries a query into the memory's space.
  PackedLinear cross_value;  // By head, applied to the weighted sum of the raw memory.
  PackedLinear memory_key, memory_value;  // Whole, only for scales on which projecting pays.
  Norm self_norm, cross_norm, ffn_norm;
};

class Decoder {
 public:
  Decoder(const Weights& weights, const Kernels& kernels, bool bf16);

  // memory (batch, tokens, width) -> records (batch, Record::size). Safe from many threads at once.
  // The result for an image is the same to the bit in any batch and with any `threads`.
  void decode(const float* memory, int batch, int tokens, bool greedy, int threads,
              float* records) const;

  // Whether projecting the memory once is less work than carrying each row's query to it.
  bool projects_memory(int tokens, bool greedy) const;

  const Kernels& kernels;
  const bool bf16;
  const Shape shape;
  const Scale scale;
  const std::vector<Split> splits;
  const FirstLayer first_layer;
  const Norm final_norm;
  const std::vector<Linear> step_heads;  // Always fp32: they are small, and the logits are theirs.
  std::vector<PackedLayer> layers;
};

}  // namespace ordfast::cpu
