// x += proj(attention(norm(x))). The scores' 1 / sqrt(head width) is folded into the queries, and a
// layer scale into `proj`.
#pragma once

#include "cpu/encoder/embedding.h"

namespace ordfast::cpu {

// timm's Attention, and torch's MultiheadAttention: every token is a query and a key.
class Attention : public Block {
 public:
  Attention(Grid in, std::optional<LayerNorm> norm, PackedLinear qkv, PackedLinear proj, int heads,
            Precision precision);
  void run(Run& run) const override;

 private:
  const PackedLinear qkv_, proj_;
  const int heads_;
  const Precision precision_;
};

// PVTv2's, whose keys come from a smaller grid: a strided convolution `sr` of the tokens, or, with
// `pool`, GELU of a pointwise one of their averages over a `pool` x `pool` grid.
//
// With few keys and heads, it is less work to put the keys through `q` and the values through `proj`
// than every token. Those two are then absent, and `kv` gives each head's key and then each head's
// value, all as wide as a token, and last what each head's key adds to its scores.
class ReducedAttention : public Block {
 public:
  struct Weights {
    LayerNorm norm;
    std::optional<PackedLinear> q;
    Patches sr;
    LayerNorm sr_norm;
    PackedLinear kv;
    std::optional<PackedLinear> proj;
  };

  ReducedAttention(Grid in, Weights weights, int pool, int heads, Precision precision);
  void run(Run& run) const override;

 private:
  Rows keys_and_values(Run& run) const;
  bool folded() const { return !weights_.q; }
  Rows average(Run& run) const;

  Weights weights_;
  const int pool_, heads_;
  const Precision precision_;
  const Grid pooled_, reduced_;
};

}  // namespace ordfast::cpu
