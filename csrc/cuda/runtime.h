// Owners for the few CUDA runtime objects that the back ends need, so that they need no torch.
// Each call makes its device current for its own duration.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>

namespace ordfast::cuda {

struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct OutOfMemory : Error {
  using Error::Error;
};

// Throws Error or OutOfMemory, saying what was being done.
void check(cudaError_t status, const char* doing);

// Afterwards the thread's earlier device is current again, unless nothing had opened that one:
// choosing a device opens a context on it, which takes hundreds of megabytes of its memory.
class DeviceScope {
 public:
  explicit DeviceScope(int device);
  ~DeviceScope();
  DeviceScope(const DeviceScope&) = delete;

 private:
  int previous_ = 0;
};

struct DeviceInfo {
  std::string name;
  int major, minor, multiprocessors;
  size_t memory;
};

int device_count();  // Throws if there is no driver.
int driver_version();  // The newest CUDA that it runs, as 1000 * major + 10 * minor.
DeviceInfo device_info(int device);
int device_of(uintptr_t address);  // -1 unless it is a device's memory.

// Memory on a device, or pinned on the host.
class Buffer {
 public:
  Buffer(int device, size_t bytes, bool pinned = false);
  void* data() const { return data_.get(); }
  const size_t bytes;

 private:
  std::shared_ptr<void> data_;
};

// A stream that doesn't wait for the default one.
class Stream {
 public:
  explicit Stream(int device);
  cudaStream_t handle() const { return handle_.get(); }
  void copy(uintptr_t to, uintptr_t from, size_t bytes) const;
  void wait_for(cudaStream_t other) const;  // For what is on `other` now.
  void synchronize() const;
  const int device;

 private:
  std::shared_ptr<CUstream_st> handle_;
};

class Event {
 public:
  explicit Event(int device);
  void record(cudaStream_t stream) const;
  void synchronize() const;  // Sleeps, leaving the core to the threads that read images.
  cudaEvent_t handle() const { return handle_.get(); }

 private:
  const int device_;
  std::shared_ptr<CUevent_st> handle_;
};

// What `enqueue` puts on the stream, recorded once to be launched many times.
class Graph {
 public:
  Graph(const Stream& stream, const std::function<void()>& enqueue);
  void launch() const;

 private:
  const Stream stream_;
  std::shared_ptr<CUgraphExec_st> handle_;
};

}  // namespace ordfast::cuda
