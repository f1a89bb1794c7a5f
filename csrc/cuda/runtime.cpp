#include "cuda/runtime.h"

namespace ordfast::cuda {

void check(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Or the next call would report it again.
  const std::string message = std::string(doing) + " failed: " + cudaGetErrorString(status);
  if (status == cudaErrorMemoryAllocation) throw OutOfMemory(message);
  throw Error(message);
}

DeviceScope::DeviceScope(int device) {
  check(cudaGetDevice(&previous_), "finding the current GPU");
  if (device == previous_) previous_ = -1;
  check(cudaSetDevice(device), "choosing the GPU");
}

DeviceScope::~DeviceScope() {
  if (previous_ >= 0) cudaSetDevice(previous_);
}

int device_count() {
  int count = 0, driver = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaErrorNoDevice) return 0;
  if (status == cudaErrorInsufficientDriver) {
    cudaDriverGetVersion(&driver);
    if (driver == 0) throw Error("no NVIDIA driver was found");
    throw Error("the NVIDIA driver supports CUDA " + std::to_string(driver / 1000) +
                ", and ordfast was built with CUDA " + std::to_string(CUDART_VERSION / 1000));
  }
  check(status, "counting GPUs");
  return count;
}

DeviceInfo device_info(int device) {
  cudaDeviceProp found{};
  check(cudaGetDeviceProperties(&found, device), "describing the GPU");
  return {found.name, found.major, found.minor, found.multiProcessorCount, found.totalGlobalMem};
}

int device_of(uintptr_t address) {
  cudaPointerAttributes found{};
  check(cudaPointerGetAttributes(&found, reinterpret_cast<const void*>(address)), "locating a pointer");
  return found.type == cudaMemoryTypeDevice || found.type == cudaMemoryTypeManaged ? found.device : -1;
}

Buffer::Buffer(int device, size_t bytes, bool pinned) : bytes(bytes) {
  const DeviceScope scope(device);
  void* data = nullptr;
  check(pinned ? cudaMallocHost(&data, bytes) : cudaMalloc(&data, bytes),
        pinned ? "allocating pinned memory" : "allocating GPU memory");
  data_.reset(data, pinned ? cudaFreeHost : cudaFree);
}

Stream::Stream(int device) : device(device) {
  const DeviceScope scope(device);
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");
  handle_.reset(stream, cudaStreamDestroy);
}

void Stream::copy(uintptr_t to, uintptr_t from, size_t bytes) const {
  const DeviceScope scope(device);
  check(cudaMemcpyAsync(reinterpret_cast<void*>(to), reinterpret_cast<const void*>(from), bytes,
                        cudaMemcpyDefault, handle()),
        "copying");
}

void Stream::wait_for(cudaStream_t other) const {
  const DeviceScope scope(device);
  const Event reached(device);
  reached.record(other);
  check(cudaStreamWaitEvent(handle(), reached.handle(), 0), "waiting for a stream");
}

void Stream::synchronize() const {
  const DeviceScope scope(device);
  check(cudaStreamSynchronize(handle()), "running on the GPU");
}

Event::Event(int device) : device_(device) {
  const DeviceScope scope(device);
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming | cudaEventBlockingSync),
        "creating an event");
  handle_.reset(event, cudaEventDestroy);
}

void Event::record(cudaStream_t stream) const {
  const DeviceScope scope(device_);
  check(cudaEventRecord(handle(), stream), "recording an event");
}

void Event::synchronize() const {
  const DeviceScope scope(device_);
  check(cudaEventSynchronize(handle()), "running on the GPU");
}

Graph::Graph(const Stream& stream, const std::function<void()>& enqueue) : stream_(stream) {
  const DeviceScope scope(stream.device);
  // Thread-local, so that the host's other threads may go on using CUDA meanwhile.
  check(cudaStreamBeginCapture(stream.handle(), cudaStreamCaptureModeThreadLocal), "starting a capture");
  cudaGraph_t graph = nullptr;
  try {
    enqueue();
  } catch (...) {  // The stream is of no use until its capture has ended.
    if (cudaStreamEndCapture(stream.handle(), &graph) == cudaSuccess) cudaGraphDestroy(graph);
    cudaGetLastError();
    throw;
  }
  check(cudaStreamEndCapture(stream.handle(), &graph), "capturing a graph");
  cudaGraphExec_t ready = nullptr;
  const cudaError_t status = cudaGraphInstantiateWithFlags(&ready, graph, 0);
  cudaGraphDestroy(graph);
  check(status, "instantiating a graph");
  handle_.reset(ready, cudaGraphExecDestroy);
}

void Graph::launch() const {
  const DeviceScope scope(stream_.device);
  check(cudaGraphLaunch(handle_.get(), stream_.handle()), "launching a graph");
}

}  // namespace ordfast::cuda
