// A 3 x 3 convolution with a stride of 1, by Winograd's F(4 x 4, 3 x 3): Lavin and Gray, 2016.
//
// A tile of 4 x 4 outputs needs 6 x 6 pixels. Those and the weights are each transformed to 36 places,
// where the convolution is a plain product over the channels: 36 multiplications in place of 144. A
// block of tiles is transformed, multiplied by one panel at a time and transformed back in the cache.
#pragma once

#include "cpu/encoder/block.h"

namespace ordfast::cpu {

constexpr int kWinogradPlaces = 36;

// (outputs, 3, 3, inputs) -> (outputs, 36, inputs)
void to_winograd(const float* taps, size_t outputs, size_t inputs, float* places);

void apply_winograd(Run& run, const PackedLinear& layer, Grid in, Rows tokens, Rows out, Finish finish);

// How many images with that grid have enough tiles between them to repay reading the weights.
int images_for_winograd(Grid grid);

}  // namespace ordfast::cpu
