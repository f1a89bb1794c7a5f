// What the decode kernel is given: raw device pointers and sizes, with nothing that owns memory.
#pragma once

#include "common/weights.h"

namespace ordfast::cuda {

constexpr int kWarp = 32;
constexpr int kWarps = 8;
constexpr int kThreads = kWarp * kWarps;
constexpr int kTile = 16;  // A tensor core multiplies 16 x 16 by 16 x 16.

// `groups` matrices (outputs, inputs): one, or one for each head. Matrix g reads the g-th run of
// inputs and writes the g-th run of outputs. The weights are fp16 or fp32, padded with zeros to
// whole tiles, and laid out as (group, output tile, input tile, output, input).
struct DeviceLinear {
  const void* tiles;
  const float* bias;  // Or null.
  int groups, outputs, inputs;
};

struct DeviceNorm {
  const float* weight;  // Null for no norm.
  const float* bias;
};

// The names are those of cpu::PackedLayer.
struct DeviceLayer {
  DeviceLinear self_qkv, self_out, cross_query, cross_key, cross_value, cross_out, ffn_in, ffn_out;
  DeviceNorm self_norm, cross_norm, ffn_norm;
};

struct DeviceModel {
  Shape shape;
  Scale scale;
  const Split* splits;
  const DeviceLayer* layers;
  const float* first_hidden;       // (splits, width)
  const float* first_keyed_query;  // (splits, heads, width)
  DeviceNorm final_norm;
  const float* head_weights;  // (d, n, width)
  const float* head_biases;   // (d, n)
};

// A row is one split of one image. Greedy numbers its rows (step, image), and all-nodes
// (image, split). "Kept" rows are those of all steps, and "active" ones those of one step.
struct DeviceWorkspace {
  int images;           // Decoded at a time; the kernel loops over a larger batch.
  int kept_rows;
  int* row_split;       // (kept rows) greedy's walk so far, or kLeaf once it has ended
  Decision* decisions;  // (kept rows)
  float* logits;        // (kept rows, n)
  float* qkv;           // (layers - 1, kept rows, 3 * width): the self-attention cache
  float* sum;           // (active rows, width) a residual sum, before its norm
  float* hidden;        // (active rows, width) after that norm
  float* attended;      // (active rows, width), and the cross-attention query before that
  float* wide;          // (active rows, ffn), or (active rows, heads, width) in cross-attention
  float* scores;        // (active rows, heads, tokens)
};

struct Plan {
  DeviceModel model;
  DeviceWorkspace work;
  const float* memory;  // (batch, tokens, width)
  float* records;       // (batch, Record::size)
  int batch, tokens;
  bool greedy;
};

// The kernel's address, for the runtime's launch and occupancy calls.
const void* decode_kernel_for(bool fp16);

}  // namespace ordfast::cuda
