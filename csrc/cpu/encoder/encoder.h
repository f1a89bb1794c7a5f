// A network from uint8 pixels to its memory, as a list of blocks.
#pragma once

#include <mutex>
#include <type_traits>

#include "cpu/encoder/stem.h"

namespace ordfast::cpu {

class Encoder {
 public:
  // Throws std::invalid_argument for a size out of range.
  Encoder(const Kernels& kernels, int height, int width)
      : kernels(kernels), input(checked_grid(0, height, width, 3)) {}

  // Appends Kind(output(), ...), which checks its shapes. Not while any thread encodes.
  template <class Kind, class... Arguments>
  void add(Arguments... arguments) {
    require(std::is_same_v<Kind, Stem> == blocks_.empty(), "an encoder has one stem, as its first block");
    blocks_.push_back(std::make_unique<Kind>(output(), std::move(arguments)...));
  }

  Grid output() const { return blocks_.empty() ? input : blocks_.back()->out; }

  // pixels (batch, height, width, 3) -> memory (batch, tokens, channels). Safe from many threads at once.
  // The result for an image is the same to the bit in any batch and with any `threads`.
  void encode(const uint8_t* pixels, size_t batch, int threads, float* memory) const;

  const Kernels& kernels;
  const Grid input;

 private:
  void encode_group(Run& run, const uint8_t* pixels, int images, size_t first_together) const;
  std::unique_ptr<Workspace> take_workspace() const;

  std::vector<std::unique_ptr<Block>> blocks_;
  mutable std::mutex mutex_;
  mutable std::vector<std::unique_ptr<Workspace>> idle_;
};

}  // namespace ordfast::cpu
