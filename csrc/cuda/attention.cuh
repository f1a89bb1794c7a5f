// The phases of a step that are not matrix products with weights. All of them sum in fp32.
#pragma once

#include "cuda/warp.cuh"

namespace ordfast::cuda {

// The rows of one step, numbered from 0 as the activations are.
struct Step {
  const Plan& plan;
  int first_image, images;
  int number;

  __device__ int splits() const { return plan.model.scale.grades - 1; }
  __device__ int rows() const { return plan.greedy ? images : images * splits(); }
  __device__ int image_of(int row) const { return plan.greedy ? row : row / splits(); }
  __device__ int kept(int row) const { return number * images + row; }

  // kLeaf if the image's walk has ended. Its row is still computed, from the root's table.
  __device__ int split_of(int row) const {
    if (!plan.greedy) return row % splits();
    return number == 0 ? 0 : plan.work.row_split[kept(row)];
  }

  __device__ int kept_row_of(int image, int split) const {
    return plan.greedy ? plan.model.splits[split].depth * images + image : image * splits() + split;
  }
};

// A warp takes one head of one row, which attends to its ancestors in the tree and to itself.
__device__ inline void self_attend(const Step& step, const float* cache) {
  const Shape& shape = step.plan.model.shape;
  const size_t width = shape.width;
  const int size = shape.head_width();
  for (int task = warp() * gridDim.x + blockIdx.x; task < step.rows() * shape.heads;
       task += gridDim.x * kWarps) {
    const int row = task / shape.heads, head = task % shape.heads * size;
    const Split& split = step.plan.model.splits[max(step.split_of(row), 0)];
    const float* query = cache + step.kept(row) * 3 * width + head;
    const float* keys[kMaxDepth] = {};
    float weights[kMaxDepth] = {}, largest = -INFINITY, total = 0;
#pragma unroll
    for (int j = 0; j < kMaxDepth; ++j) {
      if (j > split.depth) break;
      keys[j] = cache + (step.kept_row_of(step.image_of(row), split.lineage[j]) * 3 + 1) * width + head;
      float score = 0;
      for (int i = lane(); i < size; i += kWarp) score += query[i] * keys[j][i];
      weights[j] = warp_sum(score);
      largest = fmaxf(largest, weights[j]);
    }
#pragma unroll
    for (int j = 0; j < kMaxDepth; ++j) {
      if (j <= split.depth) total += weights[j] = expf(weights[j] - largest);
    }
    for (int i = lane(); i < size; i += kWarp) {
      float value = 0;
#pragma unroll
      for (int j = 0; j < kMaxDepth; ++j) {
        if (j <= split.depth) value += weights[j] * keys[j][width + i];
      }
      step.plan.work.attended[row * width + head + i] = value / total;
    }
  }
}

// Attention over the raw memory, from keyed queries to weighted sums, both in `wide`. The first
// layer takes its queries and its residual from the table instead.
//
// A block takes `kHeads` heads of one row, which share each read of the memory: its warps take
// tokens for the scores, then heads for the softmax, and its threads take columns for the sums.
__device__ inline void cross_attend(const Step& step, bool first_layer) {
  constexpr int kHeads = 4;
  const Plan& plan = step.plan;
  const int width = plan.model.shape.width, heads = plan.model.shape.heads, tokens = plan.tokens;
  const int groups = ceil_div(heads, kHeads);
  for (int task = blockIdx.x; task < step.rows() * groups; task += gridDim.x) {
    const size_t row = task / groups, head = task % groups * kHeads;
    const int count = min(kHeads, heads - static_cast<int>(head));
    const float* memory = plan.memory + size_t{1} * (step.first_image + step.image_of(row)) * tokens * width;
    float* scores = plan.work.scores + (row * heads + head) * tokens;
    float* sums = plan.work.wide + (row * heads + head) * width;
    const float* queries = sums;
    if (first_layer) {
      const size_t split = max(step.split_of(row), 0);
      queries = plan.model.first_keyed_query + (split * heads + head) * width;
      for (int i = threadIdx.x; i < width && head == 0; i += kThreads) {
        plan.work.hidden[row * width + i] = plan.model.first_hidden[split * width + i];
      }
    }

    for (int token = warp(); token < tokens; token += kWarps) {
      float dots[kHeads] = {};
#pragma unroll 4
      for (int i = lane(); i < width; i += kWarp) {
        const float value = memory[token * width + i];
#pragma unroll
        for (int h = 0; h < kHeads; ++h) dots[h] += h < count ? queries[h * width + i] * value : 0;
      }
#pragma unroll
      for (int h = 0; h < kHeads; ++h) {
        const float score = warp_sum(dots[h]);
        if (h < count && lane() == 0) scores[h * tokens + token] = score;
      }
    }
    __syncthreads();

    if (warp() < count) {
      float* mine = scores + warp() * tokens;
      float largest = -INFINITY, total = 0;
      for (int i = lane(); i < tokens; i += kWarp) largest = fmaxf(largest, mine[i]);
      largest = warp_max(largest);
      for (int i = lane(); i < tokens; i += kWarp) total += mine[i] = expf(mine[i] - largest);
      total = warp_sum(total);
      for (int i = lane(); i < tokens; i += kWarp) mine[i] /= total;
    }
    __syncthreads();

    for (int i = threadIdx.x; i < width; i += kThreads) {
      float totals[kHeads] = {};
#pragma unroll 7
      for (int token = 0; token < tokens; ++token) {
        const float value = memory[token * width + i];
#pragma unroll
        for (int h = 0; h < kHeads; ++h) totals[h] += h < count ? scores[h * tokens + token] * value : 0;
      }
#pragma unroll
      for (int h = 0; h < kHeads; ++h) {
        if (h < count) sums[h * width + i] = totals[h];
      }
    }
  }
}

// A block takes a row: its first warp applies the last layer's norm and the final one, its warps
// take the grades, and one thread decides, and tells the next step where the walk has gone.
__device__ inline void step_head_and_decide(const Step& step) {
  const Plan& plan = step.plan;
  const DeviceModel& model = plan.model;
  const int width = model.shape.width, grades = model.scale.grades;
  for (int row = blockIdx.x; row < step.rows(); row += gridDim.x) {
    const int index = step.split_of(row);
    int child = kLeaf;
    if (index != kLeaf) {
      const Split& split = model.splits[index];
      const float* sum = plan.work.sum + size_t{1} * row * width;
      float* hidden = plan.work.hidden + size_t{1} * row * width;
      float* logits = plan.work.logits + size_t{1} * step.kept(row) * grades;
      if (warp() == 0) {
        const DeviceNorm norm = model.layers[model.shape.layers - 1].ffn_norm;
        const Moments first = warp_moments(sum, width);
        for (int i = lane(); i < width; i += kWarp) hidden[i] = first.normalise(sum[i], norm, i);
        const Moments last = warp_moments(hidden, width);  // A lane reads only what it wrote.
        for (int i = lane(); i < width; i += kWarp) hidden[i] = last.normalise(hidden[i], model.final_norm, i);
      }
      __syncthreads();
      for (int grade = warp(); grade < grades; grade += kWarps) {
        const int output = split.depth * grades + grade;
        float logit = 0;
        for (int i = lane(); i < width; i += kWarp) logit += hidden[i] * model.head_weights[output * width + i];
        logit = warp_sum(logit);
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

}  // namespace ordfast::cuda
