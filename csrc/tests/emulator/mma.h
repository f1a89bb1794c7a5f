// A fragment's spread over a warp is opaque, so here the first lane holds all of it.
#pragma once

#include <cstdint>
#include <type_traits>

#include "cuda_runtime.h"

namespace nvcuda::wmma {

struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
struct col_major;
enum layout_t { mem_row_major };

template <class Use, int M, int N, int K, class T, class Layout = void>
struct fragment {
  static_assert(M == 16 && N == 16 && K == 16);
  float at[16][16];
};

// The documented rules: the whole warp calls, 32-byte alignment, and rows of whole 16 bytes.
inline bool holds_fragment(const void* pointer, size_t row_bytes) {
  emulator::require(reinterpret_cast<uintptr_t>(pointer) % 32 == 0 && row_bytes % 16 == 0);
  __syncwarp();
  return threadIdx.x % 32 == 0;
}

template <class Fragment>
void fill_fragment(Fragment& fragment, float value) {
  for (int i = 0; i < 256 && threadIdx.x % 32 == 0; ++i) fragment.at[i / 16][i % 16] = value;
}

template <class Use, class T, class Layout>
void load_matrix_sync(fragment<Use, 16, 16, 16, T, Layout>& to, const T* from, unsigned stride) {
  if (!holds_fragment(from, stride * sizeof(T))) return;
  for (int r = 0; r < 16; ++r) {
    for (int c = 0; c < 16; ++c) {
      to.at[r][c] = std::is_same_v<Layout, row_major> ? from[r * stride + c] : from[c * stride + r];
    }
  }
}

template <class Sums, class A, class B>
void mma_sync(Sums& out, const A& a, const B& b, const Sums& in) {
  if (threadIdx.x % 32 != 0) return;
  out = in;
  for (int r = 0; r < 16; ++r) {
    for (int k = 0; k < 16; ++k) {
      for (int c = 0; c < 16; ++c) out.at[r][c] += a.at[r][k] * b.at[k][c];
    }
  }
}

template <class Sums>
void store_matrix_sync(float* to, const Sums& from, unsigned stride, layout_t) {
  if (!holds_fragment(to, stride * sizeof(float))) return;
  for (int i = 0; i < 256; ++i) to[i / 16 * stride + i % 16] = from.at[i / 16][i % 16];
}

}  // namespace nvcuda::wmma
