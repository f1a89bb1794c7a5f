// ordfast._native.cuda. Pointers and streams cross as integers, so any library's will do.
#include <pybind11/functional.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <optional>

#include "cuda/decoder.h"

namespace py = pybind11;
using namespace py::literals;

namespace ordfast {
namespace {

template <class Pointer>
Pointer as(uintptr_t address) {
  return reinterpret_cast<Pointer>(address);
}

// Makes a device current for a `with` block, for libraries that use whichever one is.
struct CurrentDevice {
  int device;
  std::optional<cuda::DeviceScope> scope;
};

}  // namespace

void bind_cuda(py::module_ module) {
  using namespace cuda;
  const py::call_guard<py::gil_scoped_release> released;
  const py::module_local local;

  auto& error = py::register_local_exception<Error>(module, "Error", PyExc_RuntimeError);
  py::register_local_exception<OutOfMemory>(module, "OutOfMemory", error.ptr());
  module.attr("runtime_version") = CUDART_VERSION;
  module.def("device_count", &device_count, released);
  module.def("driver_version", &driver_version);
  module.def("device_of", &device_of, "address"_a);
  module.def("device_info", &device_info, "device"_a, released);

  py::class_<DeviceInfo>(module, "DeviceInfo", local)
      .def_readonly("name", &DeviceInfo::name)
      .def_readonly("major", &DeviceInfo::major)
      .def_readonly("minor", &DeviceInfo::minor)
      .def_readonly("multiprocessors", &DeviceInfo::multiprocessors)
      .def_readonly("memory", &DeviceInfo::memory);

  py::class_<CurrentDevice>(module, "CurrentDevice", local)
      .def(py::init([](int device) { return new CurrentDevice{device, std::nullopt}; }), "device"_a)
      .def("__enter__", [](CurrentDevice& self) { self.scope.emplace(self.device); })
      .def("__exit__", [](CurrentDevice& self, const py::args&) { self.scope.reset(); });

  py::class_<Buffer>(module, "Buffer", local)
      .def(py::init<int, size_t, bool>(), "device"_a, "size"_a, "pinned"_a = false)
      .def_property_readonly("address", [](const Buffer& self) { return reinterpret_cast<uintptr_t>(self.data()); })
      .def_readonly("size", &Buffer::bytes);

  py::class_<Stream>(module, "Stream", local)
      .def(py::init<int>(), "device"_a)
      .def_property_readonly("handle", [](const Stream& self) { return reinterpret_cast<uintptr_t>(self.handle()); })
      .def("copy", &Stream::copy, "to"_a, "source"_a, "size"_a, released)
      .def("wait_for", [](const Stream& self, uintptr_t other) { self.wait_for(as<cudaStream_t>(other)); },
           "other"_a, released)
      .def("synchronize", &Stream::synchronize, released);

  py::class_<Event>(module, "Event", local)
      .def(py::init<int>(), "device"_a)
      .def("record", [](const Event& self, const Stream& stream) { self.record(stream.handle()); }, "stream"_a)
      .def("synchronize", &Event::synchronize, released);

  py::class_<Graph>(module, "Graph", local)
      .def(py::init<const Stream&, const std::function<void()>&>(), "stream"_a, "enqueue"_a)
      .def("launch", &Graph::launch, released);

  py::class_<PhaseCost>(module, "PhaseCost", local)
      .def_readonly("name", &PhaseCost::name)
      .def_readonly("busy_blocks", &PhaseCost::busy_blocks)
      .def_readonly("bytes", &PhaseCost::bytes);

  py::class_<Decoder>(module, "Decoder", local)
      .def(py::init<const Weights&, int, bool>(), "weights"_a, py::kw_only(), "device"_a, "fp16"_a)
      .def_property_readonly("blocks", &Decoder::blocks)
      .def("phases", &Decoder::phases, "batch"_a, "tokens"_a, "greedy"_a)
      .def("workspace_bytes", &Decoder::workspace_bytes, "batch"_a, "tokens"_a, "greedy"_a)
      .def("decode",
           [](const Decoder& self, uintptr_t memory, int64_t batch, int64_t tokens, int64_t width,
              bool greedy, uintptr_t workspace, size_t workspace_size, uintptr_t records, uintptr_t stream,
              uintptr_t pooled) {
             self.decode(as<const float*>(memory), batch, tokens, width, greedy, as<void*>(workspace),
                         workspace_size, as<float*>(records), as<float*>(pooled), as<cudaStream_t>(stream));
           },
           "memory"_a, "batch"_a, "tokens"_a, "width"_a, py::kw_only(), "greedy"_a, "workspace"_a,
           "workspace_size"_a, "records"_a, "stream"_a, "pooled"_a = 0, released);
}

}  // namespace ordfast
