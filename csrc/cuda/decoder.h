// The launcher: it keeps a model's weights on a GPU, checks a call, and starts the kernel.
#pragma once

#include "cuda/plan.h"
#include "cuda/runtime.h"

namespace ordfast::cuda {

class Decoder {
 public:
  Decoder(const Weights& weights, int device, bool fp16);

  // Enough for this batch and any smaller one. It stops growing at a few hundred megabytes.
  size_t workspace_bytes(int64_t batch, int64_t tokens, bool greedy) const;

  // memory (batch, tokens, width) -> records (batch, Record::size), by one launch on `stream`.
  // It neither allocates nor waits, so a graph can capture it. Calls that may run at the same
  // time need a workspace each.
  void decode(const float* memory, int64_t batch, int64_t tokens, int64_t width, bool greedy,
              void* workspace, size_t workspace_size, float* records, cudaStream_t stream) const;

  const int device;
  const bool fp16;
  int blocks = 0;

 private:
  template <class T>
  const T* upload(const std::vector<T>& values);
  DeviceNorm upload(const Norm& norm);
  DeviceLinear upload(const Linear& linear, int groups = 1, bool transposed = false);
  size_t lay_out(int images, int tokens, bool greedy, char* base, DeviceWorkspace& work) const;
  int images_at_a_time(int batch, int tokens, bool greedy) const;

  const Stream uploads_;
  std::vector<Buffer> buffers_;
  DeviceModel model_{};
};

}  // namespace ordfast::cuda
