// What the encoder's blocks share: their tokens, their memory, and a product over a team.
#pragma once

#include <optional>
#include <string>

#include "cpu/linear.h"

namespace ordfast::cpu {

// One image's tokens: a prefix, such as a class token, then a grid in reading order.
struct Grid {
  int prefix, height, width, channels;

  int tokens() const { return prefix + height * width; }
};

// Throws std::invalid_argument if it is empty, or larger than any that the encoder takes.
Grid checked_grid(int64_t prefix, int64_t height, int64_t width, int64_t channels);
// After a square convolution. Throws likewise.
Grid convolved(Grid in, int kernel, int stride, int padding, int outputs);
void require(bool holds, const std::string& message);
void require_shape(const PackedLinear& linear, int64_t outputs, int64_t inputs, const std::string& name,
                   int places = 1);

struct LayerNorm {
  std::vector<float> weight, bias;
  float epsilon;

  void require_width(int width) const;
  void apply(const Kernels& kernels, Rows in, Rows out, int rows) const {
    normalise(kernels, in, out, rows, weight, bias, epsilon);
  }
};

// `linear` with the norm before it, if there is one, as one layer.
PackedLinear after_norm(const std::optional<LayerNorm>& norm, PackedLinear linear);

// Kept from one call to the next. A buffer grows only between a team's phases.
struct Workspace {
  Buffer tokens, next, waiting, normed, wide, narrow, packed, scratch;
};

// Some images on their way through the blocks.
class Run {
 public:
  Run(const Kernels& kernels, Workspace& work, Team& team) : kernels(kernels), work(work), team(team) {}

  // Gives each member `count` floats of its own, until this is next called.
  void reserve_scratch(size_t count) {
    scratch_each_ = round_up<size_t>(count, 16);
    work.scratch.reserve(scratch_each_ * team.size());
  }
  float* scratch(int member) const { return work.scratch.at(member * scratch_each_); }

  // How many tiles of at most `most` rows the team should cut `rows` into.
  int tiles_for(int rows, int most) const;
  // And how many parts it should then cut a layer's outputs into.
  int parts_for(const PackedLinear& layer, int tiles) const {
    return std::min(layer.panels(), ceil_div(team.size(), tiles));
  }

  // out = linear(in), where `fetch(rows, spare)` gives a few rows of `in`, in `spare` if it has to
  // make them. So a convolution's patches never leave the first level of cache.
  template <class Fetch>
  void linear(const PackedLinear& layer, int rows, const Fetch& fetch, Rows out, Finish finish) {
    const int tiles = tiles_for(rows, rows_at_once(layer, rows)), height = ceil_div(rows, tiles);
    const int parts = parts_for(layer, tiles);
    const int few = layer.inputs > 256 ? 4 : 16;
    const size_t spare = few * padded(layer.inputs);
    reserve_scratch(spare + layer.scratch_for(height));
    team.for_each(tiles * parts, [&](int task, int member) {
      const Range tile = part_of(rows, tiles, task / parts);
      const Range wanted = layer.outputs_of(part_of(layer.panels(), parts, task % parts));
      const Rows staged{scratch(member) + spare, padded(layer.staged_width())};
      for (int first = tile.first; first < tile.end; first += few) {
        const Range some{first, std::min(tile.end, first + few)};
        const Rows to = from(staged, first - tile.first);
        const Rows made = layer.precision == Precision::kFp32 ? to : Rows{scratch(member), padded(layer.inputs)};
        layer.stage(fetch(some, made), some.size(), to);
      }
      layer.multiply(staged, tile.size(), wanted, from(out, tile.first, wanted.first), finish);
    });
  }

  void linear(const PackedLinear& layer, Rows in, int rows, Rows out, Finish finish) {
    linear(layer, rows, [&](Range some, Rows) { return from(in, some.first); }, out, finish);
  }

  void normalise(const LayerNorm& norm, Rows in, Rows out, int rows);

  // `next` becomes the tokens.
  void advance(Rows next) {
    std::swap(work.tokens, work.next);
    x = next;
  }

  const Kernels& kernels;
  Workspace& work;
  Team& team;
  int images = 0;
  const uint8_t* pixels = nullptr;  // Of the one image that the stem is given.
  Rows x{};  // (images * tokens, channels), in `work.tokens`

 private:
  int rows_at_once(const PackedLinear& layer, int rows) const;

  size_t scratch_each_ = 0;
};

class Block {
 public:
  virtual ~Block() = default;
  virtual void run(Run& run) const = 0;
  // A block of few tokens spends its time reading weights, unless several images share each reading.
  virtual int images_together() const;

  const Grid in, out;

 protected:
  Block(Grid in, Grid out) : in(in), out(out) {}
};

}  // namespace ordfast::cpu
