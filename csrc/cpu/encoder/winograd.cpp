#include "cpu/encoder/winograd.h"

#include <array>

namespace ordfast::cpu {
namespace {

// A block's staged rows should stay in the second level of cache. With many channels they can't, since
// each reading of the weights must still serve enough tiles.
constexpr int kBlockBytes = 200'000, kFewestTiles = 36, kMostTiles = 64;

int tiles_of(Grid grid) { return ceil_div(grid.height, 4) * ceil_div(grid.width, 4); }

// A tile's first pixel, as a token among those of all the images, and within its image.
struct Corner {
  Corner(Grid grid, int tile) {
    const int across = ceil_div(grid.width, 4), down = ceil_div(grid.height, 4);
    y = tile / across % down * 4;
    x = tile % across * 4;
    token = tile / (across * down) * grid.tokens() + y * grid.width + x;
  }

  int y, x, token;
};

// Each of the six places in a line mixes three taps. Point p's is (1, p, p^2), over the product of
// p - q for the other finite points q.
std::array<std::array<float, 3>, 6> weight_transform() {
  const double a = kWinogradPoints[0], b = kWinogradPoints[1], points[5] = {0, a, -a, b, -b};
  std::array<std::array<float, 3>, 6> lines{};
  for (int i = 0; i < 5; ++i) {
    double term = 1;
    for (int j = 0; j < 5; ++j) term /= i == j ? 1 : points[i] - points[j];
    for (int tap = 0; tap < 3; ++tap, term *= points[i]) lines[i][tap] = term;
  }
  lines[5][2] = 1;
  return lines;
}

}  // namespace

void to_winograd(const float* taps, size_t outputs, size_t inputs, float* places) {
  const auto lines = weight_transform();
  std::vector<float> half(3 * inputs);
  const auto mix = [&](const std::array<float, 3> line, const float* three, size_t count, float* __restrict to) {
    for (size_t i = 0; i < count; ++i) {
      to[i] = line[0] * three[i] + line[1] * three[count + i] + line[2] * three[2 * count + i];
    }
  };
  for (size_t output = 0; output < outputs; ++output, taps += 9 * inputs) {
    for (const auto& down : lines) {
      mix(down, taps, 3 * inputs, half.data());
      for (const auto& across : lines) {
        mix(across, half.data(), inputs, places);
        places += inputs;
      }
    }
  }
}

int images_for_winograd(Grid grid) { return std::clamp(kMostTiles / tiles_of(grid), 1, 8); }

void apply_winograd(Run& run, const PackedLinear& layer, Grid in, Rows tokens, Rows out, Finish finish) {
  const Kernels& kernels = run.kernels;
  const size_t row = padded(layer.staged_width());
  const int fitting = kBlockBytes / (kWinogradPlaces * sizeof(float) * row);
  const int most = std::clamp(fitting, kFewestTiles, kMostTiles);
  const int tiles = run.images * tiles_of(in), blocks = run.tiles_for(tiles, most), height = ceil_div(tiles, blocks);
  const int parts = run.parts_for(layer, blocks);
  const size_t staged_place = padded(height * row), sums_place = padded(height * kernels.panel);
  run.reserve_scratch(kWinogradPlaces * (staged_place + sums_place + layer.slice));

  run.team.for_each(blocks * parts, [&](int task, int member) {
    const Range block = part_of(tiles, blocks, task / parts);
    const Range panels = part_of(layer.panels(), parts, task % parts);
    const Rows staged{run.scratch(member), row};  // (places, tiles, inputs)
    const Rows sums{staged.data + kWinogradPlaces * staged_place, size_t{1} * kernels.panel};
    float* const spare = sums.data + kWinogradPlaces * sums_place;

    for (int tile = block.first; tile < block.end; ++tile) {
      const Corner at(in, tile);
      for (int index = 0; index < layer.slices(); ++index) {
        WinogradInput pixels{{}, tokens.stride, at.x == 0, std::min(6, in.width - at.x + 1), spare};
        for (int y = at.y == 0; y < std::min(6, in.height - at.y + 1); ++y) {
          pixels.lines[y] = from(tokens, at.token + (y - 1) * in.width + pixels.first - 1, index * layer.slice).data;
        }
        float* const first = from(staged, tile - block.first, index * layer.staged_slice()).data;
        kernels.winograd_input(pixels, layer.staging(index, {first, staged_place}));
      }
    }
    for (int panel = panels.first; panel < panels.end; ++panel) {
      const Range wanted = layer.outputs_of({panel, panel + 1});
      const Range whole{wanted.first, wanted.first + quickest_outputs(kernels, wanted.size())};
      for (int index = 0; index < layer.slices(); ++index) {
        Product product = layer.product(index, from(staged, 0, index * layer.staged_slice()), block.size(), whole,
                                        sums, layer.finish_of(index, kStore));
        product.bias = nullptr;
        product.places = {staged_place, sums_place};
        kernels.multiply(product);
      }
      for (int tile = block.first; tile < block.end; ++tile) {
        const Corner at(in, tile);
        kernels.winograd_output({{from(sums, tile - block.first).data, sums_place}, wanted.size(),
                                 &layer.bias[wanted.first], from(out, at.token, wanted.first), in.width * out.stride,
                                 std::min(4, in.height - at.y), std::min(4, in.width - at.x), finish});
      }
    }
  });
}

}  // namespace ordfast::cpu
