// Memory for packed matrices and for activations.
#pragma once

#include <memory>

#include "common/portability.h"
#include "cpu/kernels.h"

namespace ordfast::cpu {

// Uninitialised floats, aligned to a cache line.
class Buffer {
 public:
  explicit Buffer(size_t count = 0) { reserve(count); }

  float* at(size_t offset = 0) const { return data_.get() + offset; }
  // Growing loses the contents.
  float* reserve(size_t count);
  Rows reserve_rows(size_t rows, size_t width);

 private:
  struct Free {
    void operator()(float* data) const;
  };
  std::unique_ptr<float, Free> data_;
  size_t count_ = 0;
};

// An odd number of cache lines, which keeps neighbouring rows out of each other's cache sets.
inline size_t padded(size_t width) { return (ceil_div<size_t>(width, 16) | 1) * 16; }

inline Rows from(Rows rows, size_t row, size_t column = 0) {
  return {rows.data + row * rows.stride + column, rows.stride};
}

// For rows that are only read.
inline Rows rows_of(const float* data, size_t stride) { return {const_cast<float*>(data), stride}; }

}  // namespace ordfast::cpu
