// One warp's fp32 sums for one tile of 16 outputs, over every row tile of a task. So a weight tile
// is read from shared memory once, however many rows there are.
//
// Rows and weights past the end of a task aren't staged. Whatever lies in their place reaches only
// the sums of those rows and outputs, which nothing reads.
#pragma once

#include "cuda/tensor_cores.cuh"
#include "cuda/warp.cuh"

namespace ordfast::cuda {

// `add` takes (kRowTiles * 16) rows and 16 weight rows, each `stride` apart. Of their first `inputs`
// it multiplies the 16 that start at every `hop`. `store` writes (kRowTiles * 16, 16).
template <class Weight, int kRowTiles>
class TileSums;

template <int kRowTiles>
class TileSums<__half, kRowTiles> {
 public:
  __device__ __forceinline__ explicit TileSums(int stride)
      : stride_(stride),
        own_row_(lane() % 16 * stride + lane() / 16 * 8),
        own_weights_((lane() / 16 * 8 + lane() % 8) * stride + lane() / 8 % 2 * 8) {}

  // The next operands are on their way while the tensor cores work on these.
  __device__ __forceinline__ void add(const __half* rows, const __half* weights, int inputs, int hop) {
    if (inputs <= 0) return;
    rows += own_row_;
    weights += own_weights_;
    Operands even = load_operands(rows, weights);
#pragma unroll 1
    for (; inputs > 2 * hop; inputs -= 2 * hop) {
      const Operands odd = load_operands(rows += hop, weights += hop);
      multiply(even);
      even = load_operands(rows += hop, weights += hop);
      multiply(odd);
    }
    if (inputs <= hop) return multiply(even);
    const Operands odd = load_operands(rows + hop, weights + hop);
    multiply(even);
    multiply(odd);
  }

  __device__ __forceinline__ void store(float* to) const {
    to += lane() / 4 * kTile + lane() % 4 * 2;
#pragma unroll
    for (int eight = 0; eight < 2 * kRowTiles; ++eight) {
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        const float* pair = sums_[eight / 2][half] + eight % 2 * 2;
        cuda::store(to + eight * 8 * kTile + half * 8, Pack<float, 2>{{pair[0], pair[1]}});
      }
    }
  }

 private:
  struct Operands {
    Fragment weights, rows[kRowTiles];
  };

  __device__ __forceinline__ Operands load_operands(const __half* rows, const __half* weights) const {
    Operands operands;
    operands.weights = load_fragment(weights);
#pragma unroll
    for (int tile = 0; tile < kRowTiles; ++tile) operands.rows[tile] = load_fragment(rows + tile * kTile * stride_);
    return operands;
  }

  __device__ __forceinline__ void multiply(const Operands& operands) {
#pragma unroll
    for (int tile = 0; tile < kRowTiles; ++tile) {
#pragma unroll
      for (int half = 0; half < 2; ++half) multiply_add(sums_[tile][half], operands.rows[tile], operands.weights, half);
    }
  }

  const int stride_, own_row_, own_weights_;  // The last two are what this lane points to in a tile.
  float sums_[kRowTiles][2][4] = {};
};

// True fp32, which tensor cores lack. A lane has one output of every second row.
template <int kRowTiles>
class TileSums<float, kRowTiles> {
 public:
  __device__ __forceinline__ explicit TileSums(int stride) : stride_(stride) {}

  __device__ __forceinline__ void add(const float* rows, const float* weights, int inputs, int hop) {
    rows += lane() / kTile * stride_;
    weights += lane() % kTile * stride_;
    for (int first = 0; first < inputs; first += hop) {
#pragma unroll 1
      for (int k = first; k < first + kTile; k += 4) {
        const Quad right = load<4>(weights + k);
#pragma unroll
        for (int i = 0; i < kOwnRows; ++i) {
          const Quad left = load<4>(rows + 2 * i * stride_ + k);
#pragma unroll
          for (int j = 0; j < 4; ++j) sums_[i] += left.at[j] * right.at[j];
        }
      }
    }
  }

  __device__ __forceinline__ void store(float* to) const {
#pragma unroll
    for (int i = 0; i < kOwnRows; ++i) to[i * kWarp + lane()] = sums_[i];
  }

 private:
  static constexpr int kOwnRows = kRowTiles * kTile / 2;

  const int stride_;
  float sums_[kOwnRows] = {};
};

}  // namespace ordfast::cuda
