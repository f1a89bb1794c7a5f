// The order of the kernel's phases, and the rows that each works on. The host reads it too.
#pragma once

#include "cuda/plan.h"

namespace ordfast::cuda {

struct Phase {
  Kind kind;
  int step, layer;
};

constexpr int kPhasesALayer = 7;
constexpr int kPhasesInTheTable = 3;  // The first layer's self-attention doesn't see the image.

ORDFAST_SHARED int phases_a_step(const Plan& plan) {
  return kPhasesALayer * plan.model.shape.layers - kPhasesInTheTable + 1;
}

ORDFAST_SHARED int count_phases(const Plan& plan) {
  return 1 + (plan.greedy ? plan.model.scale.depth : 1) * phases_a_step(plan);
}

// The memory's keys and values come once. Then each step has its layers, and its decision.
ORDFAST_SHARED Phase phase_at(const Plan& plan, int index) {
  if (index == 0) return {kKeysValues, 0, 0};
  const int step = (index - 1) / phases_a_step(plan);
  const int place = (index - 1) % phases_a_step(plan) + kPhasesInTheTable;
  const int layer = place / kPhasesALayer;
  if (layer == plan.model.shape.layers) return {kDecide, step, layer};
  switch (place % kPhasesALayer) {
    case 0: return {kSelfQkv, step, layer};
    case 1: return {kSelfAttend, step, layer};
    case 2: return {kSelfOut, step, layer};
    case 3: return {kCrossAttend, step, layer};
    case 4: return {kCrossOut, step, layer};
    case 5: return {kFfnIn, step, layer};
    default: return {kFfnOut, step, layer};
  }
}

// The rows of one step, numbered from 0 as the activations are.
struct Step {
  const Plan& plan;
  int first_image, images;
  int number;

  ORDFAST_SHARED int splits() const { return plan.model.scale.grades - 1; }
  ORDFAST_SHARED int rows() const { return plan.greedy ? images : images * splits(); }
  ORDFAST_SHARED int rows_of(Kind kind) const { return kind == kKeysValues ? images * plan.tokens : rows(); }
  ORDFAST_SHARED int image_of(int row) const { return plan.greedy ? row : row / splits(); }
  ORDFAST_SHARED int kept(int row) const { return number * images + row; }

  // kLeaf if the image's walk has ended. Its row is still computed, from the root's table.
  ORDFAST_SHARED int split_of(int row) const {
    if (!plan.greedy) return row % splits();
    return number == 0 ? 0 : plan.work.row_split[kept(row)];
  }

  ORDFAST_SHARED int kept_row_of(int image, int split) const {
    return plan.greedy ? plan.model.splits[split].depth * images + image : image * splits() + split;
  }

  // Where a kept row of a layer starts in `qkv`.
  ORDFAST_SHARED size_t qkv_at(int layer, int kept_row) const {
    return (size_t{1} * (layer - 1) * plan.work.kept_rows + kept_row) * 4 * plan.model.attention_width();
  }
};

ORDFAST_SHARED int count_tasks(int rows, int outputs, const Tiling& tiling) {
  return ceil_div(rows, tiling.rows) * ceil_div(outputs, tiling.outputs);
}

}  // namespace ordfast::cuda
