#include "cpu/linear.h"

#include <stdexcept>

namespace ordfast::cpu {
namespace {

constexpr int kMostInputs = 1 << 20, kMostOutputs = 1 << 16, kMostPlaces = 36;
constexpr int kQueriesAtOnce = 48;
constexpr int kRowsToNormalise = 8;  // At once. They are read three times, from the first level of cache.

void record_moments(Rows in, int rows, int count, double* moments, size_t stride) {
  for (int r = 0; r < rows; ++r) {
    const float* row = from(in, r).data;
    for (int i = 0; i < count; ++i) {
      moments[i] += 1;
      moments[stride + i] += row[i];
      moments[2 * stride + i] += double{row[i]} * row[i];
    }
  }
}

}  // namespace

int quickest_outputs(const Kernels& kernels, int outputs) {
  return round_up(outputs, 2 * (outputs % kernels.panel) > kernels.panel ? kernels.panel : kernels.lanes);
}

void normalise(const Kernels& kernels, Rows in, Rows out, int rows, const std::vector<float>& weight,
               const std::vector<float>& bias, float epsilon) {
  const int width = weight.size();
  for (int first = 0; first < rows; first += kRowsToNormalise) {
    const int count = std::min(kRowsToNormalise, rows - first);
    Standard standards[kRowsToNormalise];
    kernels.measure(from(in, first), count, width, epsilon, standards);
    kernels.stage(from(in, first), count, standards,
                  {from(out, first), width, Precision::kFp32, weight.data(), bias.data()});
  }
}

Layout::Layout(const Kernels& kernels, Precision precision, int outputs, int inputs, int slice, int places)
    : kernels(&kernels), precision(precision), outputs(outputs), inputs(inputs), slice(slice), places(places) {
  if (outputs < 1 || outputs > kMostOutputs || inputs < 1 || inputs > kMostInputs) {
    throw std::invalid_argument("a linear layer has 1 to 65536 outputs and 1 to 1048576 inputs");
  }
  const int most = precision == Precision::kInt8 ? kMostSliceInputs : kMostInputs;
  if (slice < 0 || slice > most || slice % kSliceStep != 0) {
    throw std::invalid_argument("a slice is a multiple of 64 inputs, and in int8 at most 512");
  }
  if (places < 1 || places > kMostPlaces) throw std::invalid_argument("a layer has 1 to 36 places");
  const int fewest = ceil_div(inputs, slice ? slice : kMostSliceInputs);
  this->slice = round_up(ceil_div(inputs, fewest), kSliceStep);
}

Packed Layout::packed(const float* words, int index) const {
  return {const_cast<float*>(words) + words_before(index), outputs, inputs_of(index).size(), precision, places};
}

void Layout::pack(const float* source, float* words) const {
  for (int index = 0; index < slices(); ++index) {
    for (size_t place = 0; place < static_cast<size_t>(places); ++place) {
      const size_t skipped = place * kernels->panel_words(inputs_of(index).size(), precision);
      kernels->pack(source + place * inputs + inputs_of(index).first, size_t{1} * places * inputs, 1,
                    packed(words + skipped, index));
    }
  }
}

void PackedLinear::absorb_norm(const std::vector<float>& weight, const std::vector<float>& added,
                               float epsilon) {
  gain.resize(inputs, 1);
  shift.resize(inputs, 0);
  for (int i = 0; i < inputs; ++i) {
    shift[i] += added[i] * gain[i];
    gain[i] *= weight[i];
  }
  epsilon_ = epsilon;
}

Staging PackedLinear::staging(int index, Rows to) const {
  const Range part = inputs_of(index);
  if (gain.empty()) return {to, part.size(), precision};
  return {to, part.size(), precision, &gain[part.first], &shift[part.first]};
}

void PackedLinear::stage(Rows in, int rows, Rows to) const {
  if (to.data == in.data && gain.empty()) return;
  const int most = epsilon_ > 0 ? kRowsToNormalise : rows;
  for (int first = 0; first < rows; first += most) {
    const int count = std::min(most, rows - first);
    Standard standards[kRowsToNormalise];
    if (epsilon_ > 0) kernels->measure(from(in, first), count, inputs, epsilon_, standards);
    for (int index = 0; index < slices(); ++index) {
      kernels->stage(from(in, first, index * slice), count, epsilon_ > 0 ? standards : nullptr,
                     staging(index, from(to, first, index * staged_slice())));
    }
  }
}

void PackedLinear::multiply_slice(int index, Rows staged, int rows, Range wanted, Rows out,
                                  Finish finish) const {
  if (moments && wanted.first == 0) {
    record_moments(staged, rows, inputs_of(index).size(), moments + index * slice, inputs);
  }
  kernels->multiply(product(index, staged, rows, wanted, out, finish));
}

void PackedLinear::record(Rows in, int rows) const {
  if (moments) record_moments(in, rows, inputs, moments, inputs);
}

Product PackedLinear::product(int index, Rows staged, int rows, Range wanted, Rows out, Finish finish) const {
  Packed matrix = packed(words_, index);
  const size_t skipped = wanted.first / kernels->panel * places * kernels->panel_words(matrix.inputs, precision);
  matrix.words = static_cast<float*>(matrix.words) + skipped;
  matrix.outputs = wanted.size();
  const float* added = index == 0 && !bias.empty() ? &bias[wanted.first] : nullptr;
  return {staged, rows, matrix, added, out, finish};
}

void PackedLinear::multiply(Rows staged, int rows, Range wanted, Rows out, Finish finish) const {
  for (int index = 0; index < slices(); ++index) {
    multiply_slice(index, from(staged, 0, index * staged_slice()), rows, wanted, out, finish_of(index, finish));
  }
}

void PackedLinear::apply(Rows in, int rows, Range wanted, Rows out, Finish finish, float* scratch) const {
  const bool as_it_is = precision == Precision::kFp32 && gain.empty() && in.stride == padded(in.stride);
  const Rows staged = as_it_is ? in : Rows{scratch, padded(staged_width())};
  stage(in, rows, staged);
  multiply(staged, rows, wanted, out, finish);
}

KeysAndValues::KeysAndValues(const Kernels& kernels, Precision precision, int tokens, int width)
    : kernels_(kernels),
      precision_(precision),
      tokens_(tokens),
      width_(width),
      scores_(quickest_outputs(kernels, tokens)),
      key_words_(ceil_div(tokens, kernels.panel) * kernels.panel_words(width, precision)),
      value_words_(ceil_div(width, kernels.panel) * kernels.panel_words(tokens, precision)) {}

size_t KeysAndValues::scratch() const {
  return kQueriesAtOnce *
         (padded(scores_) + padded(kernels_.staged_words(std::max(tokens_, width_), precision_)));
}

void KeysAndValues::pack(Rows keys, Rows values, float* words) const {
  kernels_.pack(keys.data, keys.stride, 1, {words, tokens_, width_, precision_});
  kernels_.pack(values.data, 1, values.stride, {words + key_words_, width_, tokens_, precision_});
}

void KeysAndValues::attend(const float* words, Rows queries, int count, Rows out, float* scratch,
                           const float* key_bias, Finish finish) const {
  const Rows scores{scratch, padded(scores_)};
  const auto staging = [&](int inputs) {
    return Staging{{from(scores, kQueriesAtOnce).data, padded(kernels_.staged_words(inputs, precision_))},
                   inputs,
                   precision_};
  };
  const Packed keys{const_cast<float*>(words), scores_, width_, precision_};
  const Packed values{const_cast<float*>(words) + key_words_, width_, tokens_, precision_};
  const bool floats = precision_ == Precision::kFp32;
  const Staging shares = floats ? Staging{scores, tokens_, precision_} : staging(tokens_);
  const int tiles = ceil_div(count, kQueriesAtOnce);
  for (int tile = 0; tile < tiles; ++tile) {
    const Range rows = part_of(count, tiles, tile);
    Rows staged = from(queries, rows.first);
    if (!floats || staged.stride != padded(staged.stride)) {
      kernels_.stage(staged, rows.size(), nullptr, staging(width_));
      staged = staging(width_).out;
    }
    kernels_.multiply({staged, rows.size(), keys, key_bias, scores, kStore});
    kernels_.softmax(scores, rows.size(), shares);
    kernels_.multiply({shares.out, rows.size(), values, nullptr, from(out, rows.first), finish});
  }
}

}  // namespace ordfast::cpu
