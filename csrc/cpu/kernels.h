// The CPU's building blocks. kernels/table.cpp is compiled once for each instruction set.
#pragma once

#include <stddef.h>

namespace ordfast::cpu {

enum class Precision { kFp32, kBf16, kInt16, kInt8 };

// Rows of 32-bit values, `stride` of them apart.
struct Rows {
  float* data;
  size_t stride;
};

// A matrix (outputs, inputs), packed in panels of Kernels::panel outputs. A panel is a run of
// 32-bit words (step, output); a word holds the weights of one input, or of two in bf16 and
// int16, or of four in int8. A convolution has several matrices, one for each of its taps or of
// Winograd's places. They lie as (panel, place), which is the order in which they are read.
struct Packed {
  void* words;
  int outputs, inputs;
  Precision precision;
  int places = 1;
};

constexpr int kMostSliceInputs = 512;  // Of a matrix in int8, and of a row that a kernel computes.
constexpr float kInt16Norm = 32700;    // kernels/int16.h says why.

// Where a kernel puts its rows, in the form that a product reads. Each value first becomes
// x * gain + shift. In int16 and int8, a row is then quantised with a scale of its own.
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

  // The floats from each place's rows to the next's. With no `out`, the places' sums are added up.
  struct {
    size_t staged = 0, out = 0;
  } places{};
  // If set, (places, rows): the bytes from `staged.data` to each row, in place of the strides.
  const size_t* starts = nullptr;
  // In fp32 and int16, a row may be `count` equal runs, which start `stride` bytes apart.
  struct {
    int count = 1;
    size_t stride = 0;
  } runs{};
  float step = 0;  // If set, that of every row, in int16.
};

// With their negatives, 0 and infinity. The usual 1 and 2 would round several times as coarsely.
constexpr float kWinogradPoints[2] = {0.625f, 1.5f};

// 6 x 6 pixels, with zeros outside the image. It is staged as 36 rows, one for each place.
struct WinogradInput {
  const float* lines[6];  // At column `first`, or null outside the image.
  size_t stride;
  int first, end;  // The columns that are inside.
  float* spare;    // 36 floats for each channel, up to a whole vector.
};

// The 36 places' sums become up to 4 x 4 pixels.
struct WinogradOutput {
  Rows sums;  // (36, outputs), up to a whole vector.
  int outputs;
  const float* bias;
  Rows out;
  size_t line_stride;
  int height, width;
  Finish finish;
};

// The lines of an image that one line of a window's results needs.
struct Window {
  const float* lines[7];  // (width, channels)
  size_t stride;
  int width, channels;
};

// One line of a 3 x 3 depthwise convolution, then GELU. Every row is padded to 16 channels.
struct Depthwise {
  const float* lines[3];  // Above, here and below: (width, channels), or null outside the image.
  size_t stride;
  int width;
  Rows weights;  // (10, channels): the nine taps, then the bias.
};

struct Abilities {
  bool tuned;            // Written for its instructions, rather than left to the compiler.
  bool vnni, bf16, amx;  // Whether it uses those instructions.
  Precision fastest;     // Of those that need no calibration. In a tie, the more exact.
};

struct Kernels {
  const char* name;
  int lanes;             // The floats in a vector.
  int panel, tile_rows;  // The outputs that are packed together, and the rows that are summed at once.
  Abilities abilities;

  size_t (*panel_words)(int inputs, Precision precision);
  size_t (*staged_words)(int inputs, Precision precision);  // Of one row.
  // Weight (output, input) is source[output * output_stride + input * input_stride].
  // One of the strides is 1, and for int8 that is `input_stride`. It fills the first place.
  void (*pack)(const float* source, size_t output_stride, size_t input_stride, const Packed& to);
  void (*multiply)(const Product& product);

  void (*measure)(Rows in, int rows, int count, float epsilon, Standard* standards);
  // These four stage their results. In fp32, all but the last may write over `in`.
  void (*stage)(Rows in, int rows, const Standard* standards_or_null, const Staging& to);
  void (*softmax)(Rows in, int rows, const Staging& to);  // It spoils `in`. Not for int8.
  // Within 2e-6 in fp32 and int16, and otherwise within 3e-4, which bf16 and int8 round away.
  void (*gelu)(Rows in, int rows, const Staging& to);
  void (*depthwise_gelu)(const Depthwise& line, const Staging& to);

  void (*winograd_input)(const WinogradInput& tile, const Staging& to);
  void (*winograd_output)(const WinogradOutput& tile);
  // With a stride of 2. A `side` of 3 has a padding of 1, for which the nearest line stands in.
  void (*max_pool)(const Window& line, int side, Rows out);
  // Lines outside the image are null. `weights` are (50, channels): the taps, then the bias.
  void (*depthwise_7)(const Window& line, Rows weights, Rows out);

  float (*dot)(const float* a, const float* b, int count);
  void (*add_scaled)(float* sum, const float* row, float scale, int count);

  // Runs `rounds` of this precision's multiply-adds on registers alone, and returns how many
  // operations that was. Timed, it gives the core's peak.
  double (*spin)(Precision precision, int rounds);
};

}  // namespace ordfast::cpu
