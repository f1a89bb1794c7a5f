// The two tensor-core instructions that the kernel uses. The whole warp must call each.
// The tests' emulator has a twin of this file, which spells out what each lane holds.
#pragma once

#include <cuda_fp16.h>

namespace ordfast::cuda {

// A lane's share of four 8 x 8 matrices: two neighbouring values of each.
struct Fragment {
  unsigned pairs[4];
};

// Lanes 8m to 8m + 7 point to the rows of matrix m, in shared memory.
__device__ __forceinline__ Fragment load_fragment(const __half* row) {
  Fragment to;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(to.pairs[0]), "=r"(to.pairs[1]), "=r"(to.pairs[2]), "=r"(to.pairs[3])
               : "r"(static_cast<unsigned>(__cvta_generic_to_shared(row)))
               : "memory");
  return to;
}

// sums (16 rows, 8 outputs) += rows (16, 16 inputs) by the weights of the first or the second 8 outputs.
__device__ __forceinline__ void multiply_add(float (&sums)[4], const Fragment& rows, const Fragment& weights, int half) {
#if __CUDA_ARCH__ >= 800
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
               : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
               : "r"(rows.pairs[0]), "r"(rows.pairs[1]), "r"(rows.pairs[2]), "r"(rows.pairs[3]),
                 "r"(weights.pairs[2 * half]), "r"(weights.pairs[2 * half + 1]));
#else  // Turing takes 8 inputs at a time.
#pragma unroll
  for (int k = 0; k < 2; ++k) {
    asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
                 : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
                 : "r"(rows.pairs[2 * k]), "r"(rows.pairs[2 * k + 1]), "r"(weights.pairs[2 * half + k]));
  }
#endif
}

}  // namespace ordfast::cuda
