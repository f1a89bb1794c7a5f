// The masked decision decoder on the CPU: packed weights, and the two schedules over them.
#pragma once

#include "common/weights.h"
#include "cpu/linear.h"

namespace ordfast::cpu {

// One layer, or one for each head. Layer i reads the i-th run of inputs and writes the i-th run of
// outputs.
struct Linears {
  Buffer words;
  std::vector<PackedLinear> groups;
};

struct PackedLayer {
  Linears self_qkv, self_out, cross_query, cross_out, ffn_in, ffn_out;
  Linears cross_key;    // By head, transposed: it carries a query into the memory's space.
  Linears cross_value;  // By head, applied to the weighted sum of the raw memory.
  Linears memory_key, memory_value;  // Whole, only for scales on which projecting pays.
  Norm self_norm, cross_norm, ffn_norm;
};

class Decoder {
 public:
  // With `int8`, only attention's own products are in `precision`, which isn't int8.
  Decoder(const Weights& weights, const Kernels& kernels, Precision precision, bool int8 = false);

  // memory (batch, tokens, width) -> records (batch, Record::size). Safe from many threads at once.
  // The result for an image is the same to the bit in any batch and with any `threads`.
  void decode(const float* memory, int batch, int tokens, bool greedy, int threads,
              float* records) const;

  // Whether projecting the memory once is less work than carrying each row's query to it.
  bool projects_memory(int tokens, bool greedy) const;

  const Kernels& kernels;
  const Precision attention;
  const Shape shape;
  const Scale scale;
  const std::vector<Split> splits;
  const FirstLayer first_layer;
  const Norm final_norm;
  const std::vector<Linear> step_heads;  // Always fp32: they are small, and the logits are theirs.
  std::vector<PackedLayer> layers;
};

}  // namespace ordfast::cpu
