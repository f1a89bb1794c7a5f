// A matrix product over the whole grid, with its norm, bias, ReLU and residual fused in.
//
// A block takes a task of up to 64 rows by 128 outputs. Asynchronous copies bring its rows and
// weights to shared memory in chunks of inputs, three chunks ahead of the one being multiplied.
// Each warp has one tile of outputs. Where there are fewer than 8, the warps split the inputs too.
#pragma once

#include <cooperative_groups.h>

#include "cuda/feed.cuh"
#include "cuda/phases.h"
#include "cuda/tiles.cuh"

namespace ordfast::cuda {

template <class Weight>
class Task {
 public:
  // An index past the last task gives one with no rows, and nothing to fetch.
  __device__ __forceinline__ Task(const Step& step, const Phase& phase, int index)
      : plan_(step.plan),
        linear_(plan_.model.linears[phase.kind]),
        product_(plan_.products[phase.kind]),
        matrix_(phase.layer - linear_.first_layer),
        out_(static_cast<Weight*>(product_.out) + (phase.kind == kSelfQkv ? step.qkv_at(phase.layer, step.kept(0)) : 0)) {
    const Tiling& tiling = product_.tiling;
    const int across = ceil_div(linear_.outputs, tiling.outputs);
    first_row_ = index / across * tiling.rows;
    first_output_ = index % across * tiling.outputs;
    rows_ = max(0, min(tiling.rows, step.rows_of(phase.kind) - first_row_));
    outputs_ = rows_ ? min(tiling.outputs, linear_.outputs - first_output_) : 0;
  }

  __device__ __forceinline__ bool exists() const { return rows_ > 0; }

  // The weights depend on no other block, so this may come before the grid's barrier.
  __device__ __forceinline__ Feed<Weight> start_weights() const {
    Feed<Weight> weights = feed(linear_.weights, size_t{1} * matrix_ * linear_.outputs + first_output_, outputs_, product_.tiling.rows);
#pragma unroll 1
    for (int stage = 0; stage < kStages - 1; ++stage) weights.fetch(stage_at(stage));
    return weights;
  }

  // The copies that `start_weights` began join the first group that this commits.
  __device__ __forceinline__ void run(Feed<Weight>& weights) const {
    Feed<Weight> rows = feed(product_.in, first_row_, rows_, 0);
#pragma unroll 1
    for (int stage = 0; stage < kStages - 1; ++stage) {
      rows.fetch(stage_at(stage));
      __pipeline_commit();
    }
    if (linear_.after_norm) find_scales();

    int span = 1;  // Warps side by side: a power of two, with one for each tile of outputs.
    while (span * kTile < outputs_) span *= 2;
    static_assert(kMostTaskRows == 4 * kTile);
    switch (ceil_div(rows_, kTile)) {
      case 1: sum_up<1>(rows, weights, span); break;
      case 2: sum_up<2>(rows, weights, span); break;
      case 3: sum_up<3>(rows, weights, span); break;
      default: sum_up<4>(rows, weights, span);
    }
    __syncthreads();
    finish(span);
    __syncthreads();  // The next task's copies take the sums' place.
  }

 private:
  __device__ __forceinline__ static float* scales() { return reinterpret_cast<float*>(shared_memory); }
  __device__ __forceinline__ static float* sums_of(int warp) {
    return reinterpret_cast<float*>(shared_memory + kScaleBytes) + warp * kMostTaskRows * kTile;
  }

  // A stage is the task's rows and then its weights.
  __device__ __forceinline__ int stage_at(int stage) const { return kScaleBytes + stage * plan_.stage_bytes; }

  __device__ __forceinline__ Feed<Weight> feed(const void* matrix, size_t first, int count, int place) const {
    return {matrix, first, count, linear_.inputs, product_.tiling.chunk, place};
  }

  // Leaves each warp's sums in shared memory.
  template <int kRowTiles>
  __device__ __forceinline__ void sum_up(Feed<Weight>& rows, Feed<Weight>& weights, int span) const {
    const int chunk = product_.tiling.chunk, stride = staged_stride<Weight>(chunk);
    const int first_output = warp() % span * kTile, hop = kWarps / span * kTile;
    const int first_input = first_output < outputs_ ? warp() / span * kTile : chunk;
    const int to_weights = (product_.tiling.rows + first_output) * stride;
    TileSums<Weight, kRowTiles> sums(stride);
    int now = stage_at(0), before = stage_at(kStages - 1);
    for (int left = linear_.inputs; left > 0; left -= chunk) {
      __pipeline_wait_prior(kStages - 2);  // This thread's share of the chunk has come.
      __syncthreads();                     // So has everyone's, and the stage before it is free.
      weights.fetch(before);
      rows.fetch(before);
      __pipeline_commit();
      const Weight* staged = reinterpret_cast<const Weight*>(shared_memory + now) + first_input;
      sums.add(staged, staged + to_weights, min(left, chunk) - first_input, hop);
      before = now;
      now = now == stage_at(kStages - 1) ? stage_at(0) : now + plan_.stage_bytes;
    }
    __syncthreads();  // The sums take the stages' place.
    sums.store(sums_of(warp()));
  }

  // A team takes a row. The next residual needs the same moments, so one task keeps them.
  __device__ __forceinline__ void find_scales() const {
    const DeviceModel& model = plan_.model;
    for (int row = threadIdx.x / kTeam; row < round_up(rows_, kWarp / kTeam); row += kThreads / kTeam) {
      const size_t at = first_row_ + min(row, rows_ - 1);
      const Moments moments = moments_of<kTeam>(plan_.work.sum + at * model.padded_width, model.shape.width);
      if (row < rows_ && lane() % kTeam == 0) {
        scales()[row] = moments.scale;
        if (first_output_ == 0) plan_.work.moments[at] = moments;
      }
    }
  }

  // A thread adds up the warps' sums for four outputs of a row, and writes them.
  __device__ __forceinline__ void finish(int span) const {
    static_assert(kOutputsAThread == 4);
    const int width = plan_.model.padded_width, quads = outputs_ / 4;
    for (int quad = threadIdx.x; quad < rows_ * quads; quad += kThreads) {
      const int local_row = quad / quads, local_output = quad % quads * 4;
      const size_t row = first_row_ + local_row;
      const int output = first_output_ + local_output;
      Quad values = load<4>(linear_.bias + size_t{1} * matrix_ * linear_.outputs + output), residual = {};
      const bool to_sum = linear_.residual.weight && output < width;
      if (to_sum) {
        residual = normalise(load<4>(plan_.work.sum + row * width + output), plan_.work.moments[row],
                             linear_.residual, matrix_ * width + output);
      }
      Quad total = {};
      for (int from = local_output / kTile; from < kWarps; from += span) {
        const Quad part = load<4>(sums_of(from) + local_row * kTile + local_output % kTile);
#pragma unroll
        for (int i = 0; i < 4; ++i) total.at[i] += part.at[i];
      }
      const float scale = linear_.after_norm ? scales()[local_row] : 1;
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        values.at[i] += scale * total.at[i] + residual.at[i];
        if (linear_.relu && values.at[i] < 0) values.at[i] = 0;  // Keeps NaN, as fmaxf would not.
      }
      if (to_sum) store(plan_.work.sum + row * width + output, values);
      store(out_ + row * linear_.outputs + output, values);
    }
  }

  const Plan& plan_;
  const DeviceLinear& linear_;
  const Product& product_;
  const int matrix_;
  Weight* const out_;
  int first_row_, rows_, first_output_, outputs_;
};

// The barrier before the phase is in here, so that the first weights travel while the block waits.
template <class Weight>
__device__ __forceinline__ void multiply(const Step& step, const Phase& phase, const cooperative_groups::grid_group& grid) {
  for (int index = blockIdx.x;; index += gridDim.x) {
    const Task<Weight> task(step, phase, index);
    Feed<Weight> weights = task.start_weights();
    if (index < static_cast<int>(gridDim.x)) grid.sync();
    if (!task.exists()) return;
    task.run(weights);
  }
}

}  // namespace ordfast::cuda
