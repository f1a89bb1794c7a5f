#include "cuda/tiling.h"

#include <algorithm>

namespace ordfast::cuda {
namespace {

// Filling the stages and adding up the warps' sums, as the bytes that could be read meanwhile.
constexpr int64_t kTaskOverhead = 32 << 10;

int64_t bytes_of_a_task(int rows, int outputs, const DeviceLinear& linear, const Grid& grid) {
  const int row_bytes = grid.weight_bytes + (linear.after_norm ? sizeof(float) : 0);  // The moments' too.
  return int64_t{linear.inputs} * (rows * row_bytes + outputs * grid.weight_bytes);
}

PhaseCost cost_product(const Step& step, Kind kind, const Grid& grid) {
  static const char* const names[kProducts] = {"keys and values", "self qkv", "self out", "cross out", "ffn in", "ffn out"};
  const DeviceLinear& linear = step.plan.model.linears[kind];
  const Tiling& tiling = step.plan.products[kind].tiling;
  const int rows = step.rows_of(kind);
  size_t bytes = linear.residual.weight ? sizeof(float) * rows * step.plan.model.padded_width : 0;
  for (int row = 0; row < rows; row += tiling.rows) {
    for (int output = 0; output < linear.outputs; output += tiling.outputs) {
      bytes += bytes_of_a_task(std::min(tiling.rows, rows - row), std::min(tiling.outputs, linear.outputs - output), linear, grid);
    }
  }
  return {names[kind], std::min(grid.blocks, count_tasks(rows, linear.outputs, tiling)), bytes};
}

PhaseCost cost_phase(const Step& step, const Phase& phase, const Grid& grid) {
  if (phase.kind < kProducts) return cost_product(step, phase.kind, grid);
  const DeviceModel& model = step.plan.model;
  const size_t rows = step.rows(), row_bytes = sizeof(float) * model.padded_width;
  if (phase.kind == kDecide) {
    return {"decide", std::min(grid.blocks, step.rows()), rows * (1 + model.scale.grades) * row_bytes};
  }
  const int busy = std::min(grid.blocks, step.rows() * model.shape.heads);
  const size_t vector_bytes = size_t{1} * model.attention_width() * grid.weight_bytes;
  if (phase.kind == kSelfAttend) {  // As if every row were as deep as the deepest.
    const int keys = step.plan.greedy ? phase.step + 1 : model.scale.depth;
    return {"self attention", busy, rows * (1 + 2 * keys) * vector_bytes};
  }
  return {"cross attention", busy, rows * ((2 + 2 * step.plan.tokens) * vector_bytes + model.shape.heads * row_bytes)};
}

}  // namespace

Tiling choose_tiling(int rows, const DeviceLinear& linear, const Grid& grid) {
  Tiling best{};
  int64_t least = INT64_MAX;
  for (int task_rows = kTile; task_rows <= kMostTaskRows; task_rows += kTile) {
    for (int outputs = kOutputsAThread; outputs <= kMostTaskOutputs; outputs += kOutputsAThread) {
      const int64_t tasks = int64_t{ceil_div(rows, task_rows)} * ceil_div(linear.outputs, outputs);
      const int64_t each = bytes_of_a_task(std::min(rows, task_rows), outputs, linear, grid) + kTaskOverhead;
      const int64_t cost = ceil_div<int64_t>(tasks, grid.blocks) * each;
      if (cost < least) {
        least = cost;
        best = {task_rows, outputs, 0};
      }
    }
  }
  const int row_bytes = grid.stage_bytes / (best.rows + round_up(best.outputs, kTile)) - kCopyBytes;
  best.chunk = std::min(linear.inputs, row_bytes / grid.weight_bytes / kTile * kTile);
  return best;
}

std::vector<PhaseCost> cost_phases(const Plan& plan, const Grid& grid) {
  const Step step{plan, 0, plan.work.images, 0};
  const size_t values = size_t{1} * step.images * plan.tokens * plan.model.shape.width;
  const int busy = static_cast<int>(std::min<size_t>(grid.blocks, ceil_div<size_t>(values, 4 * kThreads)));
  std::vector<PhaseCost> costs{{"memory", busy, 2 * values * sizeof(float)}};  // To round it, and to pool it.
  for (int index = 0; index < count_phases(plan); ++index) costs.push_back(cost_phase(step, phase_at(plan, index), grid));
  costs.push_back({"records", std::min(grid.blocks, step.images), sizeof(float) * step.images * Record(plan.model.scale).size});
  return costs;
}

}  // namespace ordfast::cuda
