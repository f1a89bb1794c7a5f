// What the decode kernel is given: raw device pointers and sizes, with nothing that owns memory.
//
// `Weight` is fp16 or fp32. The width, the ffn and each head are padded with zeros to whole tiles.
// In the shapes below, W is the padded width and A the padded heads side by side.
#pragma once

#include "common/weights.h"

namespace ordfast::cuda {

constexpr int kWarp = 32;
constexpr int kWarps = 8;
constexpr int kThreads = kWarp * kWarps;
constexpr int kTile = 16;       // A tensor core multiplies 16 x 16 by 16 x 16.
constexpr int kCopyBytes = 16;  // The widest load.

constexpr int kMostTaskRows = 64;
constexpr int kMostTaskOutputs = kWarps * kTile;
constexpr int kOutputsAThread = 4;  // A task's outputs are a multiple of it.

// A block's shared memory is a scale for each row of its task, and then the stages. Once a task's
// last chunk has been multiplied, the stages hold each warp's sums instead.
constexpr int kStages = 4;
constexpr int kScaleBytes = kMostTaskRows * sizeof(float);
constexpr int kSumBytes = kWarps * kMostTaskRows * kTile * sizeof(float);

// A grid barrier comes before each phase. The products are first, since they index an array.
enum Kind { kKeysValues, kSelfQkv, kSelfOut, kCrossOut, kFfnIn, kFfnOut, kSelfAttend, kCrossAttend, kDecide };
constexpr int kProducts = kSelfAttend;

struct DeviceNorm {
  const float* weight;  // Null for no norm.
  const float* bias;
};

// One kind of product's matrices: one for each layer, from `first_layer` on. packing.h says what
// each kind computes.
struct DeviceLinear {
  const void* weights;  // (layers, outputs, inputs) Weight
  const float* bias;    // (layers, outputs)
  int first_layer, outputs, inputs;
  bool after_norm;  // The norm of `sum` is folded in, all but the row's 1 / deviation.
  bool relu;
  DeviceNorm residual;  // (layers, W) If there is one, `sum` becomes its norm plus the first W outputs.
};

struct DeviceModel {
  Shape shape;
  Scale scale;
  int padded_width, padded_head;
  const Split* splits;
  DeviceLinear linears[kProducts];
  const float* query_bias;    // (layers - 1, A) of cross-attention
  const float* first_hidden;  // (splits, W)
  const float* first_query;   // (splits, A)
  DeviceNorm last_norm, final_norm;
  const float* head_weights;  // (d, n, W)
  const float* head_biases;   // (d, n)

  ORDFAST_SHARED int attention_width() const { return shape.heads * padded_head; }
};

// What a layer norm needs to know of a row.
struct Moments {
  float mean, scale;
};

// A row is one split of one image. Greedy numbers its rows (step, image), and all-nodes
// (image, split). "Kept" rows are those of all steps, and "active" ones those of one step.
struct DeviceWorkspace {
  int images;  // Decoded at a time; the kernel loops over a larger batch.
  int kept_rows;
  int* row_split;       // (kept rows) greedy's walk so far, or kLeaf once it has ended
  Decision* decisions;  // (kept rows)
  float* logits;        // (kept rows, n)
  float* sum;           // (active rows, W) the residual sum, before its norm
  Moments* moments;     // (active rows) of that sum

  // These hold Weight.
  void* memory;       // (images * tokens, W)
  void* keys_values;  // (images * tokens, layers, 2, A) for cross-attention
  void* qkv;          // (layers - 1, kept rows, 4, A) query, key, value, and a part of the cross query
  void* attended;     // (active rows, A)
  void* self_out;     // (active rows, W + A) the sum, and the cross query's other part
  void* rounded_sum;  // (active rows, W)
  void* wide;         // (active rows, padded ffn)
};

// How a product is cut up. A block takes a task, and stages `chunk` of its inputs at a time.
struct Tiling {
  int rows, outputs, chunk;
};

struct Product {
  const void* in;  // (rows, inputs) Weight
  void* out;       // (rows, outputs) Weight
  Tiling tiling;
};

struct Plan {
  DeviceModel model;
  DeviceWorkspace work;
  Product products[kProducts];
  int stage_bytes;
  const float* memory;  // (batch, tokens, width)
  float* records;       // (batch, Record::size)
  float* pooled;        // (batch, width), or null
  int batch, tokens;
  bool greedy;
};

// The kernel's address, for the runtime's launch and occupancy calls.
const void* decode_kernel_for(bool fp16);

}  // namespace ordfast::cuda
