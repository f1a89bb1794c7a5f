// ldmatrix and mma.m16n8k16, with each value in the lane and the register that the PTX ISA gives it.
#pragma once

#include "cuda_fp16.h"
#include "cuda_runtime.h"

namespace ordfast::cuda {

struct Fragment {
  __half pairs[4][2];
};

// Lane 4r + p gets pair p of row r, of each matrix.
inline Fragment load_fragment(const __half* row) {
  emulator::require(emulator::in_shared_memory(row, 16));
  const auto rows = emulator::exchange(row);
  const int lane = threadIdx.x % 32;
  Fragment to;
  for (int matrix = 0; matrix < 4; ++matrix) std::memcpy(to.pairs[matrix], rows[8 * matrix + lane / 4] + lane % 4 * 2, 4);
  return to;
}

// The rows' matrices are (top, first inputs), (bottom, first), (top, last) and (bottom, last). The
// weights' are the first and the last inputs. Lane 4r + p sums outputs 2p and 2p + 1 of rows r and r + 8.
inline void multiply_add(float (&sums)[4], const Fragment& rows, const Fragment& weights, int half) {
  struct Held {
    float rows[2][4], weights[4];
  } own;
  for (int k = 0; k < 4; ++k) {
    for (int bottom = 0; bottom < 2; ++bottom) own.rows[bottom][k] = rows.pairs[k / 2 * 2 + bottom][k % 2];
    own.weights[k] = weights.pairs[2 * half + k / 2][k % 2];
  }
  const auto held = emulator::exchange(own);
  const int lane = threadIdx.x % 32;
  for (int at = 0; at < 4; ++at) {
    for (int pair = 0; pair < 4; ++pair) {
      const Held &left = held[lane / 4 * 4 + pair], &right = held[4 * (lane % 4 * 2 + at % 2) + pair];
      for (int k = 0; k < 4; ++k) sums[at] += left.rows[at / 2][k] * right.weights[k];
    }
  }
}

}  // namespace ordfast::cuda
