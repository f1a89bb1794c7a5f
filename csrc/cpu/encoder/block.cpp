#include "cpu/encoder/block.h"

#include <stdexcept>

namespace ordfast::cpu {

void require(bool holds, const std::string& message) {
  if (!holds) throw std::invalid_argument(message);
}

Grid checked_grid(int64_t prefix, int64_t height, int64_t width, int64_t channels) {
  require(1 <= std::min(height, width) && std::max(height, width) <= 4096 && 0 <= prefix && prefix <= 4096,
          "a grid of tokens has sides of 1 to 4096, not " + std::to_string(height));
  require(1 <= channels && channels <= 16384, "a token has 1 to 16384 channels");
  require((prefix + height * width) * channels <= 1 << 28,
          "an image has at most 2^28 activations in a layer");
  return {static_cast<int>(prefix), static_cast<int>(height), static_cast<int>(width),
          static_cast<int>(channels)};
}

Grid convolved(Grid in, int kernel, int stride, int padding, int outputs) {
  require(in.prefix == 0, "a convolution takes no prefix tokens");
  require(1 <= kernel && kernel <= 64 && 1 <= stride && stride <= 64 && 0 <= padding && padding < kernel,
          "a convolution's kernel and stride are 1 to 64, and its padding is less than its kernel");
  require(kernel <= std::min(in.height, in.width) + 2 * padding, "the image is too small for a convolution");
  const auto side = [&](int before) { return (before + 2 * padding - kernel) / stride + 1; };
  return checked_grid(0, side(in.height), side(in.width), outputs);
}

void require_shape(const PackedLinear& linear, int64_t outputs, int64_t inputs, const std::string& name,
                   int places) {
  require(linear.outputs == outputs && linear.inputs == inputs,
          name + " must be of shape (" + std::to_string(outputs) + ", " + std::to_string(inputs) +
              "), not (" + std::to_string(linear.outputs) + ", " + std::to_string(linear.inputs) + ")");
  require(linear.places == places && linear.slice <= kMostSliceInputs,
          name + " was packed for another kind of layer");
}

void LayerNorm::require_width(int width) const {
  require(weight.size() == static_cast<size_t>(width) && bias.size() == weight.size(),
          "a norm must have the width of its tokens, " + std::to_string(width));
  require(epsilon > 0, "a norm's epsilon must be positive");
}

PackedLinear after_norm(const std::optional<LayerNorm>& norm, PackedLinear linear) {
  if (!norm) return linear;
  norm->require_width(linear.inputs);
  linear.absorb_norm(norm->weight, norm->bias, norm->epsilon);
  return linear;
}

// A slice of the staged rows should fill about a third of the second level of cache.
int Run::rows_at_once(const PackedLinear& layer, int rows) const {
  const int fitting = layer.inputs > 4096                                          ? 24
                      : layer.on_amx()                                             ? 448
                      : layer.precision == Precision::kInt8 && layer.inputs <= 512 ? 204
                                                                                   : 102;
  // Members that share out the outputs each stage every row, which costs too much if they are few.
  return layer.outputs > 256 ? fitting : std::min(std::max(ceil_div(rows, team.size()), kernels.tile_rows), fitting);
}

int Run::tiles_for(int rows, int most) const {
  const int fewest = ceil_div(rows, most);
  return fewest < team.size() ? fewest : std::min(rows, round_up(fewest, team.size()));
}

void Run::normalise(const LayerNorm& norm, Rows in, Rows out, int rows) {
  team.share(rows, [&](Range part, int) {
    norm.apply(kernels, from(in, part.first), from(out, part.first), part.size());
  });
}

int Block::images_together() const {
  constexpr int kFewTokens = 102, kTokensTogether = 204;
  return in.tokens() <= kFewTokens ? std::clamp(kTokensTogether / in.tokens(), 1, 8) : 1;
}

}  // namespace ordfast::cpu
