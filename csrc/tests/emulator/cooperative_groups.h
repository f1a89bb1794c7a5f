#pragma once

#include "cuda_runtime.h"

namespace cooperative_groups {

struct grid_group {
  void sync(int line = __builtin_LINE()) const { emulator::grid_sync(line); }
};

inline grid_group this_grid() { return {}; }

}  // namespace cooperative_groups
