// A thread's place, and sums over its warp.
#pragma once

#include <cuda_runtime.h>

#include "cuda/plan.h"

namespace ordfast::cuda {

__device__ inline int lane() { return threadIdx.x % kWarp; }
__device__ inline int warp() { return threadIdx.x / kWarp; }

// Every lane gets the same result, to the bit.
__device__ inline float warp_sum(float value) {
  for (int offset = kWarp / 2; offset > 0; offset /= 2) value += __shfl_xor_sync(~0u, value, offset);
  return value;
}

__device__ inline float warp_max(float value) {
  for (int offset = kWarp / 2; offset > 0; offset /= 2) {
    value = fmaxf(value, __shfl_xor_sync(~0u, value, offset));
  }
  return value;
}

// What a layer norm needs to know of a row.
struct Moments {
  float mean, scale;

  __device__ float normalise(float value, const DeviceNorm& norm, int column) const {
    return (value - mean) * scale * norm.weight[column] + norm.bias[column];
  }
};

__device__ inline Moments warp_moments(const float* row, int width) {
  float total = 0, squares = 0;
  for (int i = lane(); i < width; i += kWarp) total += row[i];
  const float mean = warp_sum(total) / width;
  for (int i = lane(); i < width; i += kWarp) squares += (row[i] - mean) * (row[i] - mean);
  return {mean, 1 / sqrtf(warp_sum(squares) / width + kNormEpsilon)};
}

}  // namespace ordfast::cuda
