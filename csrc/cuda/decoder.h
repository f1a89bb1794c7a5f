// The launcher: it keeps a model's weights on a GPU, checks a call, and starts the kernel.
#pragma once

#include "cuda/packing.h"
#include "cuda/runtime.h"
#include "cuda/tiling.h"

namespace ordfast::cuda {

class Decoder {
 public:
  Decoder(const Weights& weights, int device, bool fp16);

  // Enough for this batch and any smaller one. It stops growing at a few hundred megabytes.
  size_t workspace_bytes(int64_t batch, int64_t tokens, bool greedy) const;

  // memory (batch, tokens, width) -> records (batch, Record::size) and, unless it is null, pooled
  // (batch, width), by one launch on `stream`. It neither allocates nor waits, so a graph can
  // capture it. Calls that may run at the same time need a workspace each.
  void decode(const float* memory, int64_t batch, int64_t tokens, int64_t width, bool greedy,
              void* workspace, size_t workspace_size, float* records, float* pooled, cudaStream_t stream) const;

  // What `decode` would do for as many of the batch's images as it takes at a time.
  std::vector<PhaseCost> phases(int64_t batch, int64_t tokens, bool greedy) const;

  int blocks() const { return grid_.blocks; }

  const int device;
  const bool fp16;

 private:
  template <class T>
  const T* upload(const std::vector<T>& values);
  DeviceNorm upload(const Norm& norm);
  DeviceLinear upload(const PackedLinear& linear);
  int shared_bytes() const { return kScaleBytes + kStages * grid_.stage_bytes; }
  size_t lay_out(int images, int tokens, bool greedy, char* base, DeviceWorkspace& work) const;
  int images_at_a_time(int batch, int tokens, bool greedy) const;
  Plan make_plan(int batch, int tokens, bool greedy, char* workspace) const;

  const Stream uploads_;
  std::vector<Buffer> buffers_;
  Grid grid_{};
  DeviceModel model_{};
};

}  // namespace ordfast::cuda
