// Two devices of EMULATOR_BLOCKS multiprocessors, each with EMULATOR_SHARED_KB of shared memory. A
// stream's work is put off until something waits for it, so a missing wait gives stale data, and
// new memory is full of NaN.
//
// EMULATOR_LARGEST=N fails allocations past N bytes. EMULATOR_DRIVER=12040 is a driver that runs
// CUDA up to 12.4. EMULATOR_AT_ONCE=1 puts nothing off, for use beside PyTorch on the CPU, and takes
// any memory for the current device's.
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "cuda/plan.h"
#include "cuda_runtime.h"

using Work = std::function<void()>;

struct Queue {
  std::deque<Work> waiting;
  size_t added = 0, done = 0;
};

struct CUgraphExec_st {
  std::vector<Work> work;
};

struct CUstream_st {
  int device;
  std::shared_ptr<Queue> queue = std::make_shared<Queue>();
  cudaGraph_t capture = nullptr;
};

struct CUevent_st {
  std::shared_ptr<Queue> queue;
  size_t after = 0;
};

namespace {

constexpr size_t kFence = 256;  // Bytes after each allocation that nothing may write.

struct Allocation {
  size_t bytes;
  cudaPointerAttributes attributes;
};

thread_local int current_device = 0;
std::mutex state;
std::recursive_mutex running;
std::map<const char*, Allocation> allocations;
std::atomic<bool> failed{false};
std::atomic<int> launches{0};
std::atomic<int> contexts{0};  // A bit for each device that has been opened.
std::map<std::pair<int, const void*>, size_t> shared_allowed;  // By device and kernel.

void open_context() { contexts |= 1 << current_device; }
int driver() { return emulator::setting("EMULATOR_DRIVER", CUDART_VERSION); }
int shared_limit() { return emulator::setting("EMULATOR_SHARED_KB", 64) << 10; }

const Allocation* allocation_of(const void* start, size_t bytes) {
  const char* at = static_cast<const char*>(start);
  auto found = allocations.upper_bound(at);
  const bool inside = found != allocations.begin() && (--found, at + bytes <= found->first + found->second.bytes);
  return inside ? &found->second : nullptr;
}

bool at_once() { return emulator::setting("EMULATOR_AT_ONCE", 0); }

cudaError_t enqueue(cudaStream_t stream, Work work) {
  if (at_once() && !(stream && stream->capture)) {
    const std::lock_guard only_one(running);
    work();
    return failed.exchange(false) ? cudaErrorLaunchFailure : cudaSuccess;
  }
  if (!stream || stream->device != current_device) return cudaErrorInvalidValue;
  const std::lock_guard lock(state);
  if (stream->capture) {
    stream->capture->work.push_back(work);
  } else {
    stream->queue->waiting.push_back(work);
    ++stream->queue->added;
  }
  return cudaSuccess;
}

void drain(const CUevent_st& event) {
  const std::lock_guard only_one(running);
  while (event.queue && event.queue->done < event.after) {
    std::unique_lock lock(state);
    const Work work = event.queue->waiting.front();
    event.queue->waiting.pop_front();
    lock.unlock();
    work();
    ++event.queue->done;
  }
}

bool fences_hold() {
  const std::lock_guard lock(state);
  for (const auto& [start, allocation] : allocations) {
    for (size_t i = 0; i < kFence; ++i) {
      if (start[allocation.bytes + i] != '\xff') return false;
    }
  }
  return true;
}

cudaError_t allocate(void** pointer, size_t bytes, cudaMemoryType type) {
  if (bytes > static_cast<size_t>(emulator::setting("EMULATOR_LARGEST", 1 << 30))) {
    return cudaErrorMemoryAllocation;
  }
  const size_t padded = ordfast::round_up<size_t>(bytes + kFence, 256);
  *pointer = std::memset(std::aligned_alloc(256, padded), 0xff, padded);
  const std::lock_guard lock(state);
  allocations[static_cast<char*>(*pointer)] = {bytes, {type, current_device}};
  return cudaSuccess;
}

template <class T, class Value>
cudaError_t give(T* to, Value value) {
  *to = value;
  return cudaSuccess;
}

template <class T>
cudaError_t destroy(T* object) {
  open_context();
  delete object;
  return cudaSuccess;
}

}  // namespace

bool emulator::on_device(const void* start, size_t bytes) {
  const std::lock_guard lock(state);
  const Allocation* found = allocation_of(start, bytes);
  return found ? found->attributes.type == cudaMemoryTypeDevice : at_once();
}

// For the tests, through ctypes: an encoder's place on a stream, a count of kernels run, and the
// devices opened since the last such call, which closes them.
extern "C" __attribute__((visibility("default"))) int emulator_enqueue(cudaStream_t stream, void (*call)()) {
  return enqueue(stream, call);
}
extern "C" __attribute__((visibility("default"))) int emulator_launches() { return launches; }
extern "C" __attribute__((visibility("default"))) int emulator_close_contexts() { return contexts.exchange(0); }

const char* cudaGetErrorString(cudaError_t status) {
  return status == cudaErrorMemoryAllocation ? "out of memory" : "an emulated rule was broken";
}
cudaError_t cudaGetLastError() { return cudaSuccess; }
cudaError_t cudaDriverGetVersion(int* version) { return give(version, driver()); }
cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned, int) {
  const auto get_state = +[](int device, unsigned*, int* active) -> int { return give(active, contexts >> device & 1); };
  if (std::strcmp(name, "cuDevicePrimaryCtxGetState") != 0) return cudaErrorInvalidValue;
  return give(function, reinterpret_cast<void*>(get_state));
}
cudaError_t cudaGetDeviceCount(int* count) {
  return driver() / 1000 < CUDART_VERSION / 1000 ? cudaErrorInsufficientDriver : give(count, 2);
}
cudaError_t cudaGetDevice(int* device) { return give(device, current_device); }
cudaError_t cudaSetDevice(int device) {
  if (device != 0 && device != 1) return cudaErrorInvalidValue;
  current_device = device;
  open_context();
  return cudaSuccess;
}
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int) {
  return give(properties, cudaDeviceProp{"Emulator", 9, 0, emulator::setting("EMULATOR_BLOCKS", 3), 1 << 30});
}
cudaError_t cudaDeviceGetAttribute(int* value, int attribute, int) {
  return give(value, attribute == cudaDevAttrMaxSharedMemoryPerBlockOptin ? shared_limit() : 1);
}
cudaError_t cudaFuncSetAttribute(const void* kernel, int, int bytes) {
  const std::lock_guard lock(state);
  return bytes > shared_limit() ? cudaErrorInvalidValue : give(&shared_allowed[{current_device, kernel}], bytes);
}
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void*, int, size_t) {
  return give(blocks, 1);
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  const std::lock_guard lock(state);
  const Allocation* found = allocation_of(pointer, 1);
  open_context();
  const cudaPointerAttributes other{at_once() ? cudaMemoryTypeDevice : cudaMemoryTypeUnregistered, current_device};
  return give(attributes, found ? found->attributes : other);
}

cudaError_t cudaMalloc(void** pointer, size_t bytes) { return allocate(pointer, bytes, cudaMemoryTypeDevice); }
cudaError_t cudaMallocHost(void** pointer, size_t bytes) { return allocate(pointer, bytes, cudaMemoryTypeHost); }
cudaError_t cudaFreeHost(void* pointer) { return cudaFree(pointer); }
cudaError_t cudaFree(void* pointer) {
  const std::lock_guard lock(state);
  allocations.erase(static_cast<char*>(pointer));
  std::free(pointer);
  open_context();
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, int, cudaStream_t stream) {
  return enqueue(stream, [=] { std::memcpy(to, from, bytes); });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) {
  return give(stream, new CUstream_st{current_device});
}
cudaError_t cudaStreamDestroy(cudaStream_t stream) { return destroy(stream); }
cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  CUevent_st now;
  cudaEventRecord(&now, stream);
  return stream->capture ? cudaErrorStreamCaptureUnsupported : cudaEventSynchronize(&now);
}
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
  return enqueue(stream, [reached = *event] { drain(reached); });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) { return give(event, new CUevent_st); }
cudaError_t cudaEventDestroy(cudaEvent_t event) { return destroy(event); }
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  const std::lock_guard lock(state);
  return give(event, stream ? CUevent_st{stream->queue, stream->queue->added} : CUevent_st{});
}
cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  drain(*event);
  return failed.exchange(false) || !fences_hold() ? cudaErrorLaunchFailure : cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, int) { return give(&stream->capture, new CUgraphExec_st); }
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  *graph = stream->capture;
  return give(&stream->capture, nullptr);
}
cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* ready, cudaGraph_t graph, unsigned) {
  return give(ready, new CUgraphExec_st(*graph));
}
cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t stream) {
  return enqueue(stream, [all = graph->work] {
    for (const Work& work : all) work();
  });
}
cudaError_t cudaGraphDestroy(cudaGraph_t graph) { return destroy(graph); }
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graph) { return destroy(graph); }

cudaError_t cudaLaunchCooperativeKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                                        size_t shared, cudaStream_t stream) {
  using ordfast::cuda::Plan;
  if (const std::lock_guard lock(state); shared > shared_allowed[{current_device, kernel}]) return cudaErrorInvalidValue;
  const auto function = reinterpret_cast<void (*)(Plan)>(const_cast<void*>(kernel));
  return enqueue(stream, [=, plan = *static_cast<Plan*>(arguments[0])] {
    ++launches;
    if (!emulator::run_grid(grid.x, block.x, shared, [&] { function(plan); })) failed = true;
  });
}
