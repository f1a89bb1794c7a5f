// The blocks that make tokens, or change them without mixing them.
#pragma once

#include "cpu/encoder/block.h"

namespace ordfast::cpu {

// A square convolution that shrinks a transformer's grid, as a product whose inputs are a patch, in the
// order (y, x, channel). Each has an int8 scale of its own, so overlapping patches share no staging.
struct Patches {
  PackedLinear linear;
  int kernel, stride, padding;

  // Throws std::invalid_argument if it doesn't fit that grid, which has no prefix.
  Grid grid_after(Grid in) const;
  // One row of `out` for each place in each of `images`. The tokens go through `norm` first.
  void apply(Run& run, Grid in, Rows tokens, int images, Rows out, const LayerNorm* norm = nullptr) const;
};

// PVT's OverlapPatchEmbed before its norm, and ConvNeXt's downsampling after its norm.
class PatchEmbed : public Block {
 public:
  PatchEmbed(Grid in, Patches proj) : Block(in, proj.grid_after(in)), proj_(std::move(proj)) {}
  void run(Run& run) const override;

 private:
  const Patches proj_;
};

// A linear layer on each token.
class Projection : public Block {
 public:
  Projection(Grid in, PackedLinear linear);
  void run(Run& run) const override;

 private:
  const PackedLinear linear_;
};

// Adds a table with a row for each token. Rows that it has to spare, at its start, are new tokens.
class PositionEmbedding : public Block {
 public:
  PositionEmbedding(Grid in, std::vector<float> table);
  void run(Run& run) const override;

 private:
  const std::vector<float> table_;
};

class DropPrefix : public Block {
 public:
  explicit DropPrefix(Grid in) : Block(in, {0, in.height, in.width, in.channels}) {}
  void run(Run& run) const override;
};

class Normalise : public Block {
 public:
  Normalise(Grid in, LayerNorm norm) : Block(in, in), norm_(std::move(norm)) {
    norm_.require_width(in.channels);
  }
  void run(Run& run) const override { run.normalise(norm_, run.x, run.x, run.images * in.tokens()); }

 private:
  const LayerNorm norm_;
};

}  // namespace ordfast::cpu
