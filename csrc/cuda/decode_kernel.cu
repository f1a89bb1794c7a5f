// The whole masked-decision decode in one cooperative launch. The grid stays resident, and works
// through the phases of each step with a barrier after each one. The twin of cpu/pass.cpp.
//
// A norm has no phase of its own: the product that reads a residual sum applies it.
#include <cooperative_groups.h>

#include "cuda/attention.cuh"
#include "cuda/linear.cuh"

namespace ordfast::cuda {
namespace {

template <class Weight>
__device__ __forceinline__ void run_layer(const Step& step, int index, LinearScratch<Weight>& scratch,
                                          const cooperative_groups::grid_group& grid) {
  const DeviceLayer& layer = step.plan.model.layers[index];
  const DeviceWorkspace& work = step.plan.work;
  const int rows = step.rows();
  const auto plain = [&](const float* in, float* out) { return Product{in, {}, nullptr, out, nullptr, false}; };
  const auto from_norm = [&](const DeviceNorm& norm, float* out, bool relu) {
    return Product{work.sum, norm, work.hidden, out, nullptr, relu};
  };
  const auto to_residual = [&](const float* in) { return Product{in, {}, nullptr, work.sum, work.hidden, false}; };

  if (index > 0) {  // The first layer's self-attention and query are in its table.
    const size_t row_floats = 3 * step.plan.model.shape.width;
    float* cache = work.qkv + (index - 1) * row_floats * work.kept_rows;
    const DeviceNorm& below = step.plan.model.layers[index - 1].ffn_norm;
    linear(layer.self_qkv, from_norm(below, cache + step.kept(0) * row_floats, false), rows, scratch);
    grid.sync();
    self_attend(step, cache);
    grid.sync();
    linear(layer.self_out, to_residual(work.attended), rows, scratch);
    grid.sync();
    linear(layer.cross_query, from_norm(layer.self_norm, work.attended, false), rows, scratch);
    grid.sync();
    linear(layer.cross_key, plain(work.attended, work.wide), rows, scratch);
    grid.sync();
  }
  cross_attend(step, index == 0);
  grid.sync();
  linear(layer.cross_value, plain(work.wide, work.attended), rows, scratch);
  grid.sync();
  linear(layer.cross_out, to_residual(work.attended), rows, scratch);
  grid.sync();
  linear(layer.ffn_in, from_norm(layer.cross_norm, work.wide, true), rows, scratch);
  grid.sync();
  linear(layer.ffn_out, to_residual(work.wide), rows, scratch);
  grid.sync();
}

template <class Weight>
__global__ void __launch_bounds__(kThreads, 1) decode_kernel(const __grid_constant__ Plan plan) {
  __shared__ LinearScratch<Weight> scratch;
  const cooperative_groups::grid_group grid = cooperative_groups::this_grid();
  const DeviceModel& model = plan.model;

  for (int first = 0; first < plan.batch; first += plan.work.images) {
    Step step{plan, first, min(plan.work.images, plan.batch - first), 0};
    for (; step.number < (plan.greedy ? model.scale.depth : 1); ++step.number) {
      for (int index = 0; index < model.shape.layers; ++index) run_layer(step, index, scratch, grid);
      step_head_and_decide(step);
      grid.sync();
    }
    // The next images pass several barriers before they overwrite what these threads read.
    for (int image = threadIdx.x * gridDim.x + blockIdx.x; image < step.images; image += gridDim.x * kThreads) {
      write_record(model.scale, model.splits, plan.greedy, plan.work.logits, plan.work.decisions,
                   [&](int split) { return step.kept_row_of(image, split); },
                   plan.records + size_t{1} * (first + image) * Record(model.scale).size);
    }
  }
}

}  // namespace

const void* decode_kernel_for(bool fp16) {
  return reinterpret_cast<const void*>(fp16 ? decode_kernel<__half> : decode_kernel<float>);
}

}  // namespace ordfast::cuda
