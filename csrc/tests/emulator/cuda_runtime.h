// As much of CUDA as csrc/cuda uses, on the host, so that the tests run that same source with no
// GPU. This proves indexing, barriers and stream order, but not memory ordering or speed.
#pragma once

#include <math.h>

#include <cstddef>
#include <cstring>
#include <functional>

#define CUDART_VERSION 13000
#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __grid_constant__
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __shared__  // The kernel's one array is in grid.cpp, which swaps each block's contents in.

struct dim3 {
  unsigned x;
  dim3(unsigned x = 1) : x(x) {}
};

extern dim3 threadIdx, blockIdx, gridDim;

inline int min(int a, int b) { return a < b ? a : b; }
inline int max(int a, int b) { return a > b ? a : b; }
void __syncthreads(const char* file = __builtin_FILE(), int line = __builtin_LINE());
void __syncwarp();

namespace emulator {
constexpr int kMostSharedBytes = 227 << 10;
void grid_sync();
bool on_device(const void* start, size_t bytes);  // Within one allocation.
void require(bool holds);  // Fails the launch.
// False if a rule was broken, or the threads didn't all meet at the same barriers.
bool run_grid(int blocks, int threads, size_t shared_bytes, const std::function<void()>& kernel);
int setting(const char* name, int otherwise);  // From the environment.
bool in_shared_memory(const void* start, size_t bytes);  // And aligned to that size.

constexpr int kMostExchangedBytes = 48;
void* room_to_exchange();  // For this warp's lanes.

// Each lane's value, once the whole warp has called. They last until the next call but one.
template <class T>
const T* exchange(const T& own) {
  static_assert(sizeof(T) <= kMostExchangedBytes);
  T* all = static_cast<T*>(room_to_exchange());
  std::memcpy(all + threadIdx.x % 32, &own, sizeof own);
  __syncwarp();
  return all;
}
}  // namespace emulator

inline float __shfl_xor_sync(unsigned mask, float value, int offset) {
  emulator::require(mask == ~0u);
  return emulator::exchange(value)[threadIdx.x % 32 ^ offset];
}

enum cudaError_t {
  cudaSuccess,
  cudaErrorInvalidValue,
  cudaErrorMemoryAllocation,
  cudaErrorInsufficientDriver,
  cudaErrorNoDevice,
  cudaErrorLaunchFailure,
  cudaErrorStreamCaptureUnsupported,
};
enum cudaMemoryType { cudaMemoryTypeUnregistered, cudaMemoryTypeHost, cudaMemoryTypeDevice, cudaMemoryTypeManaged };
enum {
  cudaMemcpyDefault,
  cudaStreamNonBlocking,
  cudaEventDisableTiming,
  cudaEventBlockingSync,
  cudaStreamCaptureModeThreadLocal,
  cudaDevAttrCooperativeLaunch,
  cudaDevAttrMaxSharedMemoryPerBlockOptin,
  cudaFuncAttributeMaxDynamicSharedMemorySize,
  cudaEnableDefault,
};

using cudaStream_t = struct CUstream_st*;
using cudaEvent_t = struct CUevent_st*;
using cudaGraphExec_t = struct CUgraphExec_st*;
using cudaGraph_t = cudaGraphExec_t;

struct cudaDeviceProp {
  const char* name;
  int major, minor, multiProcessorCount;
  size_t totalGlobalMem;
};

struct cudaPointerAttributes {
  cudaMemoryType type;
  int device;
};

const char* cudaGetErrorString(cudaError_t status);
cudaError_t cudaGetLastError();
cudaError_t cudaDriverGetVersion(int* version);
cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned version, int flags);
cudaError_t cudaGetDeviceCount(int* count);
cudaError_t cudaGetDevice(int* device);
cudaError_t cudaSetDevice(int device);
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device);
cudaError_t cudaDeviceGetAttribute(int* value, int attribute, int device);
cudaError_t cudaFuncSetAttribute(const void* kernel, int attribute, int value);
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void*, int, size_t);
cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer);
cudaError_t cudaMalloc(void** pointer, size_t bytes);
cudaError_t cudaMallocHost(void** pointer, size_t bytes);
cudaError_t cudaFree(void* pointer);
cudaError_t cudaFreeHost(void* pointer);
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, int kind, cudaStream_t stream);
cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags);
cudaError_t cudaStreamDestroy(cudaStream_t stream);
cudaError_t cudaStreamSynchronize(cudaStream_t stream);
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags);
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags);
cudaError_t cudaEventDestroy(cudaEvent_t event);
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream);
cudaError_t cudaEventSynchronize(cudaEvent_t event);
cudaError_t cudaStreamBeginCapture(cudaStream_t stream, int mode);
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph);
cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* ready, cudaGraph_t graph, unsigned flags);
cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t stream);
cudaError_t cudaGraphDestroy(cudaGraph_t graph);
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graph);
cudaError_t cudaLaunchCooperativeKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                                        size_t shared, cudaStream_t stream);
