// A thread's place, wide loads and stores, and sums over a team of neighbouring lanes.
#pragma once

#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include "cuda/plan.h"

namespace ordfast::cuda {

constexpr int kTeam = 8;  // Lanes that share a short row.

__device__ inline int lane() { return threadIdx.x % kWarp; }
__device__ inline int warp() { return threadIdx.x / kWarp; }

// Values that move in as few instructions as their alignment allows.
template <class T, int kCount>
struct alignas(sizeof(T) * kCount < kCopyBytes ? sizeof(T) * kCount : kCopyBytes) Pack {
  T at[kCount];
};

template <int kCount, class T>
__device__ __forceinline__ Pack<T, kCount> load(const T* from) {
  return *reinterpret_cast<const Pack<T, kCount>*>(from);
}

template <int kCount, class T>
__device__ __forceinline__ void store(T* to, const Pack<float, kCount>& values) {
  Pack<T, kCount> rounded;
#pragma unroll
  for (int i = 0; i < kCount; ++i) rounded.at[i] = T(values.at[i]);
  *reinterpret_cast<Pack<T, kCount>*>(to) = rounded;
}

using Quad = Pack<float, 4>;

// Over the lanes that differ only in the bits from `kFirst` up to `kEnd`. Each of them gets the
// same result, to the bit. The whole warp must call.
template <int kEnd, int kFirst = 1>
__device__ __forceinline__ float sum_lanes(float value) {
#pragma unroll
  for (int offset = kFirst; offset < kEnd; offset *= 2) value += __shfl_xor_sync(~0u, value, offset);
  return value;
}

template <int kEnd, int kFirst = 1>
__device__ __forceinline__ float max_lanes(float value) {
#pragma unroll
  for (int offset = kFirst; offset < kEnd; offset *= 2) value = fmaxf(value, __shfl_xor_sync(~0u, value, offset));
  return value;
}

// `kLanes` neighbours share a row, whose padding is zeros. The whole warp must call.
template <int kLanes>
__device__ __forceinline__ Moments moments_of(const float* row, int width) {
  const int first = lane() % kLanes * 4;
  float total = 0, squares = 0;
#pragma unroll 8
  for (int column = first; column < width; column += kLanes * 4) {
    const Quad values = load<4>(row + column);
    total += values.at[0] + values.at[1] + values.at[2] + values.at[3];
  }
  const float mean = sum_lanes<kLanes>(total) / width;
#pragma unroll 8
  for (int column = first; column < width; column += kLanes * 4) {
    const Quad values = load<4>(row + column);
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const float centred = column + i < width ? values.at[i] - mean : 0;
      squares += centred * centred;
    }
  }
  return {mean, 1 / sqrtf(sum_lanes<kLanes>(squares) / width + kNormEpsilon)};
}

// `at` is where these four columns are in the norm's weights.
__device__ __forceinline__ Quad normalise(Quad values, const Moments& moments, const DeviceNorm& norm, int at) {
  const Quad weight = load<4>(norm.weight + at), bias = load<4>(norm.bias + at);
#pragma unroll
  for (int i = 0; i < 4; ++i) values.at[i] = (values.at[i] - moments.mean) * moments.scale * weight.at[i] + bias.at[i];
  return values;
}

}  // namespace ordfast::cuda
