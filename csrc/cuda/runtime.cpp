#include "cuda/runtime.h"

namespace ordfast::cuda {
namespace {

// Whether anything in this process has opened the device. The runtime can't tell without opening it.
bool has_context(int device) {
  static const auto get_state = [] {
    void* function = nullptr;
#if CUDART_VERSION >= 12050
    cudaGetDriverEntryPointByVersion("cuDevicePrimaryCtxGetState", &function, 12000, cudaEnableDefault);
#else
    cudaGetDriverEntryPoint("cuDevicePrimaryCtxGetState", &function, cudaEnableDefault);
#endif
    return reinterpret_cast<int (*)(int device, unsigned* flags, int* active)>(function);
  }();
  unsigned flags = 0;
  int active = 1;
  if (get_state) get_state(device, &flags, &active);
  return active;
}

// Freeing opens the thread's current device too, and any thread may drop the last reference.
template <class Object>
std::shared_ptr<Object> own(Object* object, cudaError_t (*destroy)(Object*), int device) {
  return {object, [=](Object* owned) {
            try {
              const DeviceScope scope(device);
              destroy(owned);
            } catch (const Error&) {  // The process is ending, or the GPU has failed: it is gone anyway.
            }
          }};
}

}  // namespace

void check(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Or the next call would report it again.
  const std::string message = std::string(doing) + " failed: " + cudaGetErrorString(status);
  if (status == cudaErrorMemoryAllocation) throw OutOfMemory(message);
  throw Error(message);
}

DeviceScope::DeviceScope(int device) {
  check(cudaGetDevice(&previous_), "finding the current GPU");
  if (device == previous_ || !has_context(previous_)) previous_ = -1;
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
    const std::string has = std::to_string(driver / 1000), needs = std::to_string(CUDART_VERSION / 1000);
    throw Error("the NVIDIA driver supports CUDA " + has + ", and ordfast was built with CUDA " + needs +
                ": update the driver, or install ordfast again with CUDA " + has + "'s nvcc on the PATH");
  }
  check(status, "counting GPUs");
  return count;
}

int driver_version() {
  int version = 0;
  check(cudaDriverGetVersion(&version), "asking for the driver's version");
  return version;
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
  data_ = own<void>(data, pinned ? cudaFreeHost : cudaFree, device);
}

Stream::Stream(int device) : device(device) {
  const DeviceScope scope(device);
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");
  handle_ = own(stream, cudaStreamDestroy, device);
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
  handle_ = own(event, cudaEventDestroy, device);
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
  handle_ = own(ready, cudaGraphExecDestroy, stream.device);
}

void Graph::launch() const {
  const DeviceScope scope(stream_.device);
  check(cudaGraphLaunch(handle_.get(), stream_.handle()), "launching a graph");
}

}  // namespace ordfast::cuda
