// The CPU's building blocks. kernels/table.cpp is compiled once for each instruction set.
#pragma once

#include <stddef.h>

namespace ordfast::cpu {

enum class Precision { kFp32, kBf16, kInt8 };

// Rows of 32-bit values, `stride` of them apart.
struct Rows {
  float* data;
  size_t stride;
};

// A matrix (outputs, inputs), packed in panels of Kernels::panel outputs. A panel is a run of
// 32-bit words (step, output); a word holds the weights of one input, or of two in bf16, or of
// four in int8.
struct Packed {
  void* words;
  int outputs, inputs;
  Precision precision;
};

constexpr int kMostInt8Inputs = 512;  // Of one packed matrix. They share a scale.

// Where a kernel puts its rows, in the form that a product reads. Each value first becomes
// x * gain + shift. In int8, a row is then quantised with a scale of its own.
struct Staging {
  Rows out;
  int inputs;
  Precision precision;
  const float *gain = nullptr, *shift = nullptr;  // Both or neither.
};

// A layer norm's statistics: (x - mean) * scale has a mean of 0 and a variance of 1.
struct Standard {
  float mean, scale;
};

struct Finish {
  bool add;   // To what the output holds, such as the residual.
  bool relu;  // After that.
};
constexpr Finish kStore{false, false}, kAdd{true, false}, kRelu{false, true};

// out (rows, outputs) = staged (rows, inputs) x matrix^T + bias.
// Each output is summed in the order of its inputs, so a row's result never depends on the others.
struct Product {
  Rows staged;
  int rows;
  Packed matrix;
  const float* bias;  // Or null.
  Rows out;
  Finish finish;
};

// One line of a 3 x 3 depthwise convolution, then GELU. Every row is padded to 16 channels.
struct Depthwise {
  const float* lines[3];  // Above, here and below: (width, channels), or null outside the image.
  size_t stride;
  int width;
  Rows weights;  // (10, channels): the nine taps, then the bias.
};

struct Kernels {
  const char* name;
  int lanes, panel;  // The floats in a vector, and the outputs in a panel.

  size_t (*panel_words)(int inputs, Precision precision);
  size_t (*staged_words)(int inputs, Precision precision);  // Of one row.
  // Weight (output, input) is source[output * output_stride + input * input_stride].
  // One of the strides is 1, and for int8 that is `input_stride`.
  void (*pack)(const float* source, size_t output_stride, size_t input_stride, const Packed& to);
  void (*multiply)(const Product& product);

  void (*measure)(Rows in, int rows, int count, float epsilon, Standard* standards);
  // These four stage their results. In fp32, all but the last may write over `in`.
  void (*stage)(Rows in, int rows, const Standard* standards_or_null, const Staging& to);
  void (*softmax)(Rows in, int rows, const Staging& to);  // It spoils `in`. Not for int8.
  // Within 2e-6 in fp32, and otherwise within 3e-4, which bf16 and int8 round away.
  void (*gelu)(Rows in, int rows, const Staging& to);
  void (*depthwise_gelu)(const Depthwise& line, const Staging& to);

  float (*dot)(const float* a, const float* b, int count);
  void (*add_scaled)(float* sum, const float* row, float scale, int count);

  // Runs `rounds` of this precision's multiply-adds on registers alone, and returns how many
  // operations that was. Timed, it gives the core's peak.
  double (*spin)(Precision precision, int rounds);
};

}  // namespace ordfast::cpu
