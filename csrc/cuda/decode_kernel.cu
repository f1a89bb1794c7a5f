// The whole masked-decision decode in one cooperative launch. The grid stays resident, and works
// through the phases of phases.h with a barrier before each one. The twin of cpu/decoder/pass.cpp.
#include "cuda/attention.cuh"
#include "cuda/product.cuh"

namespace ordfast::cuda {
namespace {

// Pads and rounds the memory for the first product, and takes its mean over the tokens.
template <class Weight>
__device__ __forceinline__ void take_memory(const Step& step) {
  const Plan& plan = step.plan;
  const int width = plan.model.shape.width, quads = plan.model.padded_width / 4;
  const int thread = blockIdx.x * kThreads + threadIdx.x, threads = gridDim.x * kThreads;
  const float* memory = plan.memory + size_t{1} * step.first_image * plan.tokens * width;
  for (int quad = thread; quad < step.images * plan.tokens * quads; quad += threads) {
    const int token = quad / quads, column = quad % quads * 4;
    Quad values;
#pragma unroll
    for (int i = 0; i < 4; ++i) values.at[i] = column + i < width ? memory[size_t{1} * token * width + column + i] : 0;
    store(static_cast<Weight*>(plan.work.memory) + size_t{4} * quad, values);
  }
  if (!plan.pooled) return;
  // From the last thread down: with few images, those have had nothing to do.
  for (int at = threads - 1 - thread; at < step.images * width; at += threads) {
    const float* column = memory + size_t{1} * (at / width) * plan.tokens * width + at % width;
    float total = 0;
#pragma unroll 16
    for (int token = 0; token < plan.tokens; ++token) total += column[size_t{1} * token * width];
    plan.pooled[size_t{1} * step.first_image * width + at] = total / plan.tokens;
  }
}

// In place, by one warp. A lane reads only what it wrote.
__device__ __forceinline__ void apply_norm(float* row, const DeviceNorm& norm, int width) {
  const Moments moments = moments_of<kWarp>(row, width);
  for (int column = lane() * 4; column < width; column += kWarp * 4) {
    store(row + column, normalise(load<4>(row + column), moments, norm, column));
  }
}

// A block takes a row: its first warp applies the last layer's norm and the final one, its warps
// take the grades, and one thread decides, and tells the next step where the walk has gone.
__device__ __forceinline__ void step_head_and_decide(const Step& step) {
  const Plan& plan = step.plan;
  const DeviceModel& model = plan.model;
  const int width = model.padded_width, grades = model.scale.grades;
  for (int row = blockIdx.x; row < step.rows(); row += gridDim.x) {
    const int index = step.split_of(row);
    int child = kLeaf;
    if (index != kLeaf) {
      const Split& split = model.splits[index];
      float* hidden = plan.work.sum + size_t{1} * row * width;
      float* logits = plan.work.logits + size_t{1} * step.kept(row) * grades;
      if (warp() == 0) {
        apply_norm(hidden, model.last_norm, model.shape.width);
        apply_norm(hidden, model.final_norm, model.shape.width);
      }
      __syncthreads();
      for (int grade = warp(); grade < grades; grade += kWarps) {
        const int output = split.depth * grades + grade;
        float logit = 0;
#pragma unroll 4
        for (int column = lane() * 4; column < width; column += kWarp * 4) {
          const Quad values = load<4>(hidden + column), weights = load<4>(model.head_weights + output * width + column);
#pragma unroll
          for (int i = 0; i < 4; ++i) logit += values.at[i] * weights.at[i];
        }
        logit = sum_lanes<kWarp>(logit);
        if (lane() == 0) logits[grade] = logit + model.head_biases[output];
      }
      __syncthreads();
      if (threadIdx.x == 0) {
        const Decision decision = decide(logits, split);
        plan.work.decisions[step.kept(row)] = decision;
        child = split.child(decision.goes_left);
      }
    }
    if (threadIdx.x == 0 && plan.greedy && step.number + 1 < model.scale.depth) {
      plan.work.row_split[step.kept(row) + step.images] = child;
    }
  }
}

template <class Weight>
__global__ void __launch_bounds__(kThreads, 1) decode_kernel(const __grid_constant__ Plan plan) {
  const cooperative_groups::grid_group grid = cooperative_groups::this_grid();
  const DeviceModel& model = plan.model;

  for (int first = 0; first < plan.batch; first += plan.work.images) {
    Step step{plan, first, min(plan.work.images, plan.batch - first), 0};
    take_memory<Weight>(step);
    for (int index = 0; index < count_phases(plan); ++index) {
      const Phase phase = phase_at(plan, index);
      step.number = phase.step;
      if (phase.kind < kProducts) {
        multiply<Weight>(step, phase, grid);
        continue;
      }
      grid.sync();
      if (phase.kind == kSelfAttend) self_attend<Weight>(step, phase.layer);
      if (phase.kind == kCrossAttend) cross_attend<Weight>(step, phase.layer);
      if (phase.kind == kDecide) step_head_and_decide(step);
    }
    grid.sync();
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
