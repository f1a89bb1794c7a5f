// The CPU's building blocks. kernels.cpp is compiled once for each instruction set.
#pragma once

#include <stddef.h>

namespace ordfast::cpu {

// A matrix (outputs, inputs), packed in panels of Kernels::panel outputs. A panel is a run of
// 32-bit words (step, output); a word is one fp32 weight, or the bf16 weights of two inputs.
struct Packed {
  void* words;
  int outputs, inputs;
  bool bf16;
};

enum class Finish { kStore, kRelu, kAdd };

// out (rows, outputs) = in (rows, inputs) x matrix^T + bias, for the panels [first, end).
// Each output is summed in the order of its inputs, so a row's result never depends on the others.
struct Product {
  const float* in;
  size_t in_stride;
  int rows;
  Packed matrix;
  int first_panel, end_panel;
  const float* bias;  // Or null.
  float* out;
  size_t out_stride;
  Finish finish;
};

constexpr int kStagedRows = 48;
constexpr int kStagePadding = 32;  // Keeps staged rows out of each other's cache sets.

struct Kernels {
  const char* name;
  int panel;
  bool has_bf16;  // In hardware. Without it, bf16 weights are widened as they are read.

  // Weight (output, input) is source[output * output_stride + input * input_stride].
  void (*pack)(const float* source, size_t output_stride, size_t input_stride, const Packed& to);
  // `stage` has room for kStagedRows * (inputs + kStagePadding) floats.
  void (*multiply)(const Product& product, float* stage);
  void (*softmax)(float* row, int count);
  void (*normalise)(float* row, const float* weight, const float* bias, int count, float epsilon);
  float (*dot)(const float* a, const float* b, int count);
  void (*add_scaled)(float* sum, const float* row, float scale, int count);
};

}  // namespace ordfast::cpu
