// One warp's fp32 sums for one tile of 16 outputs, over every row tile of a task. So a weight tile
// is read from shared memory once, however many rows there are.
//
// Rows and weights past the end of a task aren't staged. Whatever lies in their place reaches only
// the sums of those rows and outputs, which nothing reads.
#pragma once

#include <mma.h>

#include "cuda/warp.cuh"

namespace ordfast::cuda {

constexpr int kMostRowTiles = kMostTaskRows / kTile;

// `add` takes 16 inputs of (row tiles * 16) rows and of 16 weight rows, each `stride` apart.
// `store` writes (row tiles * 16, 16).
template <class Weight>
struct TileSums;

template <>
struct TileSums<__half> {
  nvcuda::wmma::fragment<nvcuda::wmma::accumulator, kTile, kTile, kTile, float> sums[kMostRowTiles];

  __device__ __forceinline__ TileSums() {
#pragma unroll
    for (int tile = 0; tile < kMostRowTiles; ++tile) nvcuda::wmma::fill_fragment(sums[tile], 0.0f);
  }

  __device__ __forceinline__ void add(const __half* rows, const __half* weights, int stride, int row_tiles) {
    using namespace nvcuda::wmma;
    fragment<matrix_a, kTile, kTile, kTile, __half, row_major> left;
    fragment<matrix_b, kTile, kTile, kTile, __half, col_major> right;
    load_matrix_sync(right, weights, stride);
#pragma unroll
    for (int tile = 0; tile < kMostRowTiles; ++tile) {
      if (tile < row_tiles) {
        load_matrix_sync(left, rows + tile * kTile * stride, stride);
        mma_sync(sums[tile], left, right, sums[tile]);
      }
    }
  }

  __device__ __forceinline__ void store(float* to, int row_tiles) {
    using namespace nvcuda::wmma;
#pragma unroll
    for (int tile = 0; tile < kMostRowTiles; ++tile) {
      if (tile < row_tiles) store_matrix_sync(to + tile * kTile * kTile, sums[tile], kTile, mem_row_major);
    }
  }
};

// True fp32, which tensor cores lack. A lane has one output of every second row.
template <>
struct TileSums<float> {
  float sums[kMostRowTiles][kTile / 2] = {};

  __device__ __forceinline__ void add(const float* rows, const float* weights, int stride, int row_tiles) {
#pragma unroll 1
    for (int k = 0; k < kTile; k += 4) {
      const Quad right = load<4>(weights + lane() % kTile * stride + k);
#pragma unroll
      for (int tile = 0; tile < kMostRowTiles; ++tile) {
        if (tile < row_tiles) {
#pragma unroll
          for (int i = 0; i < kTile / 2; ++i) {
            const Quad left = load<4>(rows + (tile * kTile + 2 * i + lane() / kTile) * stride + k);
#pragma unroll
            for (int j = 0; j < 4; ++j) sums[tile][i] += left.at[j] * right.at[j];
          }
        }
      }
    }
  }

  __device__ __forceinline__ void store(float* to, int row_tiles) {
#pragma unroll
    for (int tile = 0; tile < kMostRowTiles; ++tile) {
#pragma unroll
      for (int i = 0; i < kTile / 2; ++i) {
        if (tile < row_tiles) to[tile * kTile * kTile + i * kWarp + lane()] = sums[tile][i];
      }
    }
  }
};

}  // namespace ordfast::cuda
