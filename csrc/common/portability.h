#pragma once

// Marks code that the CPU decoder and the CUDA kernel both compile.
#ifdef __CUDACC__
#define ORDFAST_SHARED __host__ __device__ inline
#else
#define ORDFAST_SHARED inline
#endif

namespace ordfast {

template <class T>
ORDFAST_SHARED constexpr T ceil_div(T value, T step) {
  return (value + step - 1) / step;
}

template <class T>
ORDFAST_SHARED constexpr T round_up(T value, T step) {
  return ceil_div(value, step) * step;
}

}  // namespace ordfast
