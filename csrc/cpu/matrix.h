// Memory for packed matrices and for activations.
#pragma once

#include <cstdlib>
#include <memory>
#include <new>

#include "common/portability.h"
#include "cpu/kernels.h"

namespace ordfast::cpu {

// Uninitialised floats, aligned to a cache line.
class Buffer {
 public:
  explicit Buffer(size_t count = 0)
      : data_(static_cast<float*>(std::aligned_alloc(64, round_up<size_t>(4 * count + 1, 64)))) {
    if (!data_) throw std::bad_alloc();
  }
  float* at(size_t offset = 0) const { return data_.get() + offset; }

 private:
  struct Free {
    void operator()(float* data) const { std::free(data); }
  };
  std::unique_ptr<float, Free> data_;
};

// `count` packed matrices of one shape: one for each head, or for each image.
class Matrices {
 public:
  Matrices() = default;
  Matrices(const Kernels& kernels, bool bf16, int count, int outputs, int inputs)
      : count(count),
        panels(ceil_div(outputs, kernels.panel)),
        shape_{nullptr, outputs, inputs, bf16},
        words_each_(size_t{1} * panels * kernels.panel * (bf16 ? ceil_div(inputs, 2) : inputs)),
        words_(count * words_each_) {}

  Packed operator[](int index) const {
    return {words_.at(index * words_each_), shape_.outputs, shape_.inputs, shape_.bf16};
  }

  int count = 0;
  int panels = 0;

 private:
  Packed shape_{};
  size_t words_each_ = 0;
  Buffer words_;
};

}  // namespace ordfast::cpu
