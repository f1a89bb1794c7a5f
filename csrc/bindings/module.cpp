// ordfast._native. The bindings only bind: ordfast/_native/__init__.pyi describes them.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "bindings/precision.h"
#include "cpu/decoder/decoder.h"
#include "cpu/dispatch.h"

namespace py = pybind11;
using namespace py::literals;

namespace ordfast {

void bind_cuda(py::module_ module);
void bind_encoder(py::module_ module);
void bind_images(py::module_ module);

namespace {

// Converting may copy, so shapes are checked first: a strided view can be of any size.
using Floats = py::array_t<float, py::array::c_style | py::array::forcecast>;

Weights make_weights(const py::dict& tensors, int layers, int width, int heads, int ffn,
                     const std::vector<int>& middles, float temperature) {
  Floats held;  // Weights copies each tensor before it asks for the next.
  const auto source = [&](const std::string& name, const std::vector<int64_t>& shape) {
    if (!tensors.contains(name)) throw std::invalid_argument(name + " is missing");
    const py::array given = py::array::ensure(tensors[name.c_str()]);
    const bool fits =
        given && std::equal(shape.begin(), shape.end(), given.shape(), given.shape() + given.ndim());
    if (!fits || !(held = Floats::ensure(given))) {
      throw std::invalid_argument(name + " must be numbers of shape " +
                                  py::str(py::tuple(py::cast(shape))).cast<std::string>());
    }
    return held.data();
  };
  return Weights(source, {layers, width, heads, ffn}, middles, temperature);
}

Floats decode(const cpu::Decoder& decoder, const py::object& array, bool greedy, int threads) {
  const py::array given = py::array::ensure(array);
  if (!given || given.ndim() != 3) {
    throw std::invalid_argument("the memory must be (batch, tokens, width)");
  }
  check_memory(given.shape(0), given.shape(1), given.shape(2), decoder.shape);
  const Floats memory(given);
  const int batch = static_cast<int>(memory.shape(0)), tokens = static_cast<int>(memory.shape(1));
  Floats records({batch, Record(decoder.scale).size});
  float* out = records.mutable_data();
  {
    py::gil_scoped_release released;
    decoder.decode(memory.data(), batch, tokens, greedy, threads, out);
  }
  return records;
}

}  // namespace
}  // namespace ordfast

PYBIND11_MODULE(_native, module) {
  using namespace ordfast;
  py::class_<Weights>(module, "Weights", py::module_local())
      .def(py::init(&make_weights), "tensors"_a, py::kw_only(), "layers"_a, "width"_a, "heads"_a,
           "ffn"_a, "middles"_a, "temperature"_a);

  py::class_<cpu::Decoder>(module, "CpuDecoder", py::module_local())
      .def(py::init([](const Weights& weights, const std::string& isa, const std::string& precision, bool int8) {
             py::gil_scoped_release released;
             return std::make_unique<cpu::Decoder>(weights, cpu::find_kernels(isa),
                                                   attention_precision(precision), int8);
           }),
           "weights"_a, py::kw_only(), "isa"_a, "precision"_a, "int8"_a = false)
      .def("decode", &decode, "memory"_a, py::kw_only(), "greedy"_a, "threads"_a = 1);

  module.def("instruction_sets", [] {
    std::vector<std::string> names;
    for (const cpu::Kernels* kernels : cpu::available_kernels()) names.push_back(kernels->name);
    return names;
  });

  module.def("describe_kernels", [](const std::string& isa) {
    const cpu::Abilities& able = cpu::find_kernels(isa).abilities;
    return py::dict("tuned"_a = able.tuned, "vnni"_a = able.vnni, "bf16"_a = able.bf16, "amx"_a = able.amx,
                    "fastest"_a = kPrecisionNames[static_cast<int>(able.fastest)]);
  });

  bind_encoder(module);
  bind_images(module);

#ifdef ORDFAST_CUDA_TARGETS
  module.attr("cuda_targets") = ORDFAST_CUDA_TARGETS;
  bind_cuda(module.def_submodule("cuda"));
#else
  module.attr("cuda_targets") = py::none();
  module.attr("no_cuda_because") = ORDFAST_NO_CUDA_BECAUSE;
#endif
}
