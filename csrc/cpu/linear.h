// A linear layer and attention's two products, for the encoder and the decoder alike.
#pragma once

#include <vector>

#include "cpu/buffer.h"
#include "cpu/team.h"

namespace ordfast::cpu {

constexpr int kSliceStep = 64;  // A multiple of every instruction set's panel.

// out = (in - mean) / deviation * weight + bias, along each row. `out` may be `in`.
void normalise(const Kernels& kernels, Rows in, Rows out, int rows, const std::vector<float>& weight,
               const std::vector<float>& bias, float epsilon);

// More than half a panel is quicker as a whole one than vector by vector.
int quickest_outputs(const Kernels& kernels, int outputs);

// A matrix (outputs, inputs) for each of some places, cut along its inputs into slices that are packed
// one after another. A panel of one slice fits the cache, and in integers each has scales of its own.
struct Layout {
  // With no `slice`, they are even and at most kMostSliceInputs. Only a stem, whose rows no kernel
  // stages, has a larger one. Throws std::invalid_argument.
  Layout(const Kernels& kernels, Precision precision, int outputs, int inputs, int slice = 0, int places = 1);

  // AMX multiplies so fast that each reading of the weights must serve more rows.
  bool on_amx() const {
    return kernels->abilities.amx && (precision == Precision::kBf16 || precision == Precision::kInt8);
  }
  int panels() const { return ceil_div(outputs, kernels->panel); }
  Range outputs_of(Range panels) const {
    return {panels.first * kernels->panel, std::min(outputs, panels.end * kernels->panel)};
  }
  int slices() const { return ceil_div(inputs, slice); }
  Range inputs_of(int index) const { return {index * slice, std::min(inputs, (index + 1) * slice)}; }
  size_t words() const { return words_before(slices() - 1) + words_of(inputs_of(slices() - 1).size()); }
  Packed packed(const float* words, int index) const;
  void pack(const float* source, float* words) const;  // From (outputs, places, inputs).

  // A staged row has its slices side by side.
  size_t staged_slice() const { return round_up<size_t>(kernels->staged_words(slice, precision), 16); }
  size_t staged_width() const { return slices() * staged_slice(); }

  const Kernels* kernels;
  Precision precision;
  int outputs, inputs, slice, places;

 private:
  size_t words_of(int count) const { return panels() * places * kernels->panel_words(count, precision); }
  size_t words_before(int index) const { return index * words_of(slice); }
};

class PackedLinear : public Layout {
 public:
  PackedLinear(const Layout& layout, const float* words) : Layout(layout), words_(words) {}

  // out = in x weights^T + bias, for the `wanted` outputs, which start with a panel. The first of
  // them goes to column 0 of `out`. `scratch` holds `scratch_for(rows)` floats.
  void apply(Rows in, int rows, Range wanted, Rows out, Finish finish, float* scratch) const;
  size_t scratch_for(int rows) const { return rows * padded(staged_width()); }

  // The two halves of `apply`. In fp32, `to` may be `in`.
  void stage(Rows in, int rows, Rows to) const;
  void multiply(Rows staged, int rows, Range wanted, Rows out, Finish finish) const;

  // The same for one slice, whose columns start `to` and `staged`. Slice 0 adds the bias.
  Staging staging(int index, Rows to) const;
  void multiply_slice(int index, Rows staged, int rows, Range wanted, Rows out, Finish finish) const;

  // What that would run, for a convolution to add to; and one slice's part of the whole's finish.
  Product product(int index, Rows staged, int rows, Range wanted, Rows out, Finish finish) const;
  Finish finish_of(int index, Finish whole) const {
    return {whole.add || index > 0, whole.relu && index + 1 == slices()};
  }
  // Adds whole rows to the `moments`, if there are any. `multiply` does so itself.
  void record(Rows in, int rows) const;

  // From now on its inputs go through this layer norm as they are staged.
  void absorb_norm(const std::vector<float>& weight, const std::vector<float>& added, float epsilon);

  std::vector<float> bias;         // Or empty.
  std::vector<float> gain, shift;  // Of each input as it is staged, or empty.
  // If set, in fp32, (3, inputs): each input's count, sum and sum of squares. For one thread only.
  double* moments = nullptr;

 private:
  const float* words_;  // Not owned.
  float epsilon_ = 0;   // Of its norm, if it has one.
};

// One head's keys and values, packed for attention.
class KeysAndValues {
 public:
  KeysAndValues(const Kernels& kernels, Precision precision, int tokens, int width);

  size_t words() const { return key_words_ + value_words_; }
  size_t scratch() const;
  void pack(Rows keys, Rows values, float* words) const;
  // out = softmax(queries x keys^T + key_bias) x values, by tiles. `out` may be `queries`.
  // `key_bias` is null, or has a value for each key and then any finite ones up to a whole panel.
  void attend(const float* words, Rows queries, int count, Rows out, float* scratch,
              const float* key_bias = nullptr, Finish finish = kStore) const;

 private:
  const Kernels& kernels_;
  const Precision precision_;
  const int tokens_, width_;
  const int scores_;  // The tokens, rounded up to what is quickest to multiply.
  const size_t key_words_, value_words_;
};

}  // namespace ordfast::cpu
