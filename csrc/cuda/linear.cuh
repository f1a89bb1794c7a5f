// A thin matrix product over the whole grid, with its norm, bias, ReLU and residual fused in.
//
// A block takes 16 rows and 1 to 8 tiles of 16 outputs. With few rows it takes one tile, and its
// warps split the inputs between them, so that every multiprocessor reads a share of the weights.
// With many rows each warp takes a tile of its own, so that the rows are staged fewer times.
#pragma once

#include <cuda_fp16.h>
#include <mma.h>

#include "cuda/warp.cuh"

namespace ordfast::cuda {

constexpr int kStagedInputs = 512;
constexpr int kStageStride = kStagedInputs + 8;  // Rows start in different banks.
constexpr int kRowsAWarp = kTile / kWarps;

template <class Weight>
struct LinearScratch {
  alignas(32) Weight staged[kTile * kStageStride];
  alignas(32) float partial[kWarps][kTile * kTile];
};

// One warp's 16 x 16 fp32 sums of staged rows times weight tiles.
template <class Weight>
struct TileSums;

template <>
struct TileSums<__half> {
  nvcuda::wmma::fragment<nvcuda::wmma::accumulator, kTile, kTile, kTile, float> sums;

  __device__ TileSums() { nvcuda::wmma::fill_fragment(sums, 0.0f); }
  __device__ void add(const __half* staged, const __half* tile) {
    using namespace nvcuda::wmma;
    fragment<matrix_a, kTile, kTile, kTile, __half, row_major> rows;
    fragment<matrix_b, kTile, kTile, kTile, __half, col_major> weights;
    load_matrix_sync(rows, staged, kStageStride);
    load_matrix_sync(weights, tile, kTile);
    mma_sync(sums, rows, weights, sums);
  }
  __device__ void store(float* to) {
    nvcuda::wmma::store_matrix_sync(to, sums, kTile, nvcuda::wmma::mem_row_major);
  }
};

// True fp32, which tensor cores lack. A lane has one output of every second row.
template <>
struct TileSums<float> {
  float sums[kTile / 2] = {};

  __device__ void add(const float* staged, const float* tile) {
#pragma unroll 4
    for (int k = 0; k < kTile; ++k) {
      const float weight = tile[lane() % kTile * kTile + k];
#pragma unroll
      for (int i = 0; i < kTile / 2; ++i) {
        sums[i] += staged[(2 * i + lane() / kTile) * kStageStride + k] * weight;
      }
    }
  }
  __device__ void store(float* to) {
#pragma unroll
    for (int i = 0; i < kTile / 2; ++i) to[i * kWarp + lane()] = sums[i];
  }
};

struct Product {
  const float* in;        // (rows, groups * inputs)
  DeviceNorm norm;        // Applied to `in` first, if it has weights.
  float* normalised;      // Gets the result of that norm, for a later residual.
  float* out;             // (rows, groups * outputs)
  const float* residual;  // Added to `out`, or null.
  bool relu;
};

template <class Weight>
__device__ __forceinline__ void linear(const DeviceLinear& matrix, const Product& product, int rows,
                                       LinearScratch<Weight>& scratch) {
  const int input_tiles = ceil_div(matrix.inputs, kTile), output_tiles = ceil_div(matrix.outputs, kTile);
  const int row_tiles = ceil_div(rows, kTile);
  int span = 1;  // Output tiles a task.
  while (span < kWarps && span < output_tiles &&
         row_tiles * matrix.groups * ceil_div(output_tiles, span) > static_cast<int>(gridDim.x)) {
    span *= 2;
  }
  const int spans = ceil_div(output_tiles, span), slices = kWarps / span;
  const size_t in_stride = matrix.groups * matrix.inputs, out_stride = matrix.groups * matrix.outputs;

  for (int task = blockIdx.x; task < row_tiles * matrix.groups * spans; task += gridDim.x) {
    const int first_tile = task % spans * span, group = task / spans % matrix.groups;
    const int first_row = task / (spans * matrix.groups) * kTile;
    const int my_tile = first_tile + warp() % span;
    const float* in = product.in + group * matrix.inputs;

    Moments moments[kRowsAWarp] = {};
#pragma unroll
    for (int i = 0; i < kRowsAWarp; ++i) {
      const int row = first_row + i * kWarps + warp();
      if (product.norm.weight && row < rows) moments[i] = warp_moments(in + row * in_stride, matrix.inputs);
    }

    TileSums<Weight> sums;
    for (int start = 0; start < matrix.inputs; start += kStagedInputs) {
      const int count = min(kStagedInputs, input_tiles * kTile - start);
#pragma unroll
      for (int i = 0; i < kRowsAWarp; ++i) {
        const int local_row = i * kWarps + warp(), row = first_row + local_row;
#pragma unroll 4
        for (int k = lane(); k < count; k += kWarp) {
          float value = 0;
          if (row < rows && start + k < matrix.inputs) {
            value = in[row * in_stride + start + k];
            if (product.norm.weight) {
              value = moments[i].normalise(value, product.norm, start + k);
              if (first_tile == 0) product.normalised[row * in_stride + start + k] = value;
            }
          }
          scratch.staged[local_row * kStageStride + k] = Weight(value);
        }
      }
      __syncthreads();
      if (my_tile < output_tiles) {
        const size_t first = size_t{1} * (group * output_tiles + my_tile) * input_tiles + start / kTile;
        const Weight* tiles = static_cast<const Weight*>(matrix.tiles) + first * kTile * kTile;
#pragma unroll 4
        for (int k = warp() / span; k < count / kTile; k += slices) {
          sums.add(scratch.staged + k * kTile, tiles + k * kTile * kTile);
        }
      }
      __syncthreads();
    }
    sums.store(scratch.partial[warp()]);
    __syncthreads();

    // A thread finishes one element of each tile. The next task's staging barriers come before
    // its stores, so `partial` needs none here.
    const int row = first_row + threadIdx.x / kTile;
    for (int tile = 0; tile < span && row < rows; ++tile) {
      const int output = (first_tile + tile) * kTile + threadIdx.x % kTile;
      if (output >= matrix.outputs) break;
      const int column = group * matrix.outputs + output;
      float value = matrix.bias ? matrix.bias[column] : 0;
      for (int slice = 0; slice < slices; ++slice) value += scratch.partial[slice * span + tile][threadIdx.x];
      if (product.relu && value < 0) value = 0;  // Keeps NaN, as fmaxf would not.
      if (product.residual) value += product.residual[row * out_stride + column];
      product.out[row * out_stride + column] = value;
    }
  }
}

}  // namespace ordfast::cuda
