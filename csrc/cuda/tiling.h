// How each product is cut into tasks, and what that comes to.
#pragma once

#include "cuda/phases.h"

namespace ordfast::cuda {

// The GPU and the precision, as far as a tiling depends on them.
struct Grid {
  int blocks, stage_bytes, weight_bytes;
};

// The tiling whose busiest block reads the fewest bytes.
Tiling choose_tiling(int rows, const DeviceLinear& linear, const Grid& grid);

struct PhaseCost {
  std::string name;
  int busy_blocks;
  size_t bytes;  // That its tasks ask of global memory, each counting a value once.
};

// The phases that one pass of `plan.work.images` images goes through, with a barrier between each two.
std::vector<PhaseCost> cost_phases(const Plan& plan, const Grid& grid);

}  // namespace ordfast::cuda
