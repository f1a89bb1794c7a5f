// One thread's share of the copies that bring some rows of a matrix to shared memory, chunk by chunk.
//
// Neighbouring threads copy neighbouring bytes. A thread keeps one column of the chunk and steps
// down the rows, so all the dividing and multiplying is done once, before the first copy.
#pragma once

#include <cuda_pipeline_primitives.h>

#include "cuda/warp.cuh"

namespace ordfast::cuda {

extern __shared__ __align__(128) unsigned char shared_memory[];

// Of a row in a stage. A gap after each starts them in different banks.
template <class Weight>
__device__ __forceinline__ int staged_stride(int chunk) {
  return chunk + kCopyBytes / sizeof(Weight);
}

template <class Weight>
class Feed {
 public:
  // `count` rows of `inputs`, from `first` on, which lie from row `place` on in a stage.
  __device__ __forceinline__ Feed(const void* matrix, size_t first, int count, int inputs, int chunk, int place)
      : chunk_(chunk * sizeof(Weight)) {
    const unsigned pieces = chunk_ / kCopyBytes;
    const int row = threadIdx.x / pieces, column = threadIdx.x % pieces * kCopyBytes, rows_at_once = kThreads / pieces;
    const int row_bytes = inputs * sizeof(Weight), staged_bytes = staged_stride<Weight>(chunk) * sizeof(Weight);
    from_ = static_cast<const unsigned char*>(matrix) + (first + row) * row_bytes + column;
    from_hop_ = rows_at_once * row_bytes;
    to_ = (place + row) * staged_bytes + column;
    to_hop_ = rows_at_once * staged_bytes;
    copies_ = row < rows_at_once ? ceil_div<unsigned>(max(count - row, 0), rows_at_once) : 0;
    left_ = copies_ ? row_bytes - column : 0;
  }

  // Starts the next chunk on its way, if there is one. `stage` counts bytes of shared memory.
  __device__ __forceinline__ void fetch(int stage) {
    if (left_ <= 0) return;
    const unsigned char* from = from_;
    unsigned char* to = shared_memory + stage + to_;
    // In pairs, since the compiler puts three idle loads before each run of copies.
#pragma unroll 1
    for (int pairs = copies_ / 2; pairs > 0; --pairs, from += 2 * from_hop_, to += 2 * to_hop_) {
      __pipeline_memcpy_async(to, from, kCopyBytes);
      __pipeline_memcpy_async(to + to_hop_, from + from_hop_, kCopyBytes);
    }
    if (copies_ % 2) __pipeline_memcpy_async(to, from, kCopyBytes);
    from_ += chunk_;
    left_ -= chunk_;
  }

 private:
  unsigned copies_;  // Of each chunk. The rest are in bytes.
  const unsigned char* from_;
  unsigned from_hop_;
  int chunk_, to_, to_hop_;
  int left_;  // From this thread's column of the next chunk to the end of the row.
};

}  // namespace ordfast::cuda
