// ordfast._native.CpuEncoder. Its blocks are those of ordfast/engine/encoders/native/blocks.py.
#include "cpu/encoder/encoder.h"

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "bindings/precision.h"
#include "cpu/dispatch.h"
#include "cpu/encoder/attention.h"
#include "cpu/encoder/convolution.h"
#include "cpu/encoder/feed_forward.h"
#include "cpu/encoder/pooling.h"
#include "cpu/encoder/winograd.h"

namespace py = pybind11;
using namespace py::literals;

namespace ordfast {
namespace {

using namespace cpu;

// Never converted, since a copy of a strided view can be of any size.
template <class T>
py::array_t<T> exactly(const py::handle& value, const std::string& what) {
  require(py::array_t<T, py::array::c_style>::check_(value),
          what + " must be a contiguous array of its type");
  auto array = py::reinterpret_borrow<py::array_t<T>>(value);
  require(reinterpret_cast<uintptr_t>(array.data()) % alignof(T) == 0, what + " must be aligned");
  return array;
}

template <class T>
T field(const py::handle& owner, const char* name) {
  try {
    return owner.attr(name).cast<T>();
  } catch (const py::cast_error&) {
    throw std::invalid_argument(std::string(name) + " has the wrong type or range");
  }
}

// None gives an empty one.
std::vector<float> floats(const py::handle& owner, const char* name) {
  const py::object value = owner.attr(name);
  if (value.is_none()) return {};
  const auto array = exactly<float>(value, name);
  return {array.data(), array.data() + array.size()};
}

py::array_t<float> pack(const py::object& weight, const std::string& isa, const std::string& precision,
                        int slice) {
  const auto matrix = exactly<float>(weight, "the weight");
  require(matrix.ndim() == 3 && 0 < matrix.size() && matrix.size() <= INT32_MAX,
          "the weight must be (outputs, places, inputs)");
  const Layout layout(find_kernels(isa), precision_named(precision), matrix.shape(0), matrix.shape(2), slice,
                      matrix.shape(1));
  auto words = std::make_unique<Buffer>(layout.words());
  float* const data = words->at();
  {
    py::gil_scoped_release released;
    layout.pack(matrix.data(), data);
  }
  const py::capsule owner(words.release(), [](void* buffer) { delete static_cast<Buffer*>(buffer); });
  return py::array_t<float>(layout.words(), data, owner);
}

py::array_t<float> winograd_weights(const py::object& weight) {
  const auto taps = exactly<float>(weight, "the weight");
  require(taps.ndim() == 3 && taps.shape(1) == 9 && taps.size() > 0, "the weight must be (outputs, 9, inputs)");
  py::array_t<float> places({taps.shape(0), py::ssize_t{kWinogradPlaces}, taps.shape(2)});
  to_winograd(taps.data(), taps.shape(0), taps.shape(2), places.mutable_data());
  return places;
}

class BoundEncoder {
 public:
  BoundEncoder(const py::list& blocks, std::array<int, 2> size, const std::string& isa,
               const std::string& attention)
      : encoder_(find_kernels(isa), size[0], size[1]), attention_(attention_precision(attention)) {
    for (const py::handle& block : blocks) add(block);
  }

  py::tuple shape() const { return py::make_tuple(encoder_.output().tokens(), encoder_.output().channels); }

  py::array_t<float> encode(const py::object& given, int threads) const {
    const auto pixels = exactly<uint8_t>(given, "the pixels");
    const int height = encoder_.input.height, width = encoder_.input.width;
    require(pixels.ndim() == 4 && pixels.shape(1) == height && pixels.shape(2) == width && pixels.shape(3) == 3,
            "the pixels must be (batch, " + std::to_string(height) + ", " + std::to_string(width) + ", 3)");
    const Grid last = encoder_.output();
    py::array_t<float> memory({pixels.shape(0), py::ssize_t{last.tokens()}, py::ssize_t{last.channels}});
    float* const out = memory.mutable_data();
    if (records_moments_) {  // The interpreter's lock then keeps other threads out.
      encoder_.encode(pixels.data(), pixels.shape(0), 1, out);
    } else {
      py::gil_scoped_release released;
      encoder_.encode(pixels.data(), pixels.shape(0), threads, out);
    }
    return memory;
  }

 private:
  PackedLinear linear(const py::handle& owner, const char* name) {
    const py::object given = owner.attr(name);
    const Layout layout(encoder_.kernels, precision_named(field<std::string>(given, "precision")),
                        field<int>(given, "outputs"), field<int>(given, "inputs"),
                        field<int>(given, "slice"), field<int>(given, "places"));
    const auto words = exactly<float>(given.attr("words"), name);
    require(static_cast<size_t>(words.size()) == layout.words(),
            std::string(name) + " was packed for another shape");
    held_.push_back(words);
    PackedLinear layer(layout, words.data());
    layer.bias = floats(given, "bias");
    layer.gain = floats(given, "gain");
    layer.shift = floats(given, "shift");
    const size_t outputs = layout.outputs, inputs = layout.inputs;
    require(layer.bias.empty() || layer.bias.size() == outputs,
            std::string(name) + " has a bias of another width");
    require(layer.gain.size() == layer.shift.size() &&
                (layer.gain.empty() || (layer.gain.size() == inputs && layout.precision == Precision::kInt8)),
            std::string(name) + " takes a gain and a shift for each input, in int8");
    if (!given.attr("moments").is_none()) {
      auto moments = exactly<double>(given.attr("moments"), "moments");
      require(static_cast<size_t>(moments.size()) == 3 * inputs && layout.precision == Precision::kFp32,
              "moments must be (3, inputs), of a layer in fp32");
      layer.moments = moments.mutable_data();
      held_.push_back(moments);
      records_moments_ = true;
    }
    return layer;
  }

  std::optional<PackedLinear> optional_linear(const py::handle& owner, const char* name) {
    if (owner.attr(name).is_none()) return std::nullopt;
    return linear(owner, name);
  }

  Convolution convolution(const py::handle& given) {
    return {linear(given, "linear"), field<int>(given, "stride"), field<bool>(given, "relu")};
  }

  Residual::Weights residual(const py::handle& given) {
    Residual::Weights weights{{}, std::nullopt, field<bool>(given, "averages")};
    for (const py::handle& layer : py::list(given.attr("body"))) weights.body.push_back(convolution(layer));
    if (!given.attr("shortcut").is_none()) weights.shortcut = convolution(given.attr("shortcut"));
    return weights;
  }

  Patches patches(const py::handle& given) {
    return {linear(given, "linear"), field<int>(given, "kernel"), field<int>(given, "stride"),
            field<int>(given, "padding")};
  }

  static LayerNorm norm(const py::handle& given) {
    return {floats(given, "weight"), floats(given, "bias"), field<float>(given, "epsilon")};
  }

  static std::optional<LayerNorm> optional_norm(const py::handle& owner) {
    if (owner.attr("norm").is_none()) return std::nullopt;
    return norm(owner.attr("norm"));
  }

  void add(const py::handle& block) {
    const auto kind = field<std::string>(py::type::of(block), "__name__");
    if (kind == "Stem") {
      encoder_.add<Stem>(Stem::Weights{linear(block, "linear"), field<int>(block, "kernel"),
                                       field<int>(block, "stride"), field<int>(block, "padding"),
                                       field<std::array<float, 3>>(block, "mean"), field<bool>(block, "relu"),
                                       field<bool>(block, "pools")});
    } else if (kind == "Convolution") {
      encoder_.add<Convolve>(convolution(block));
    } else if (kind == "Residual") {
      encoder_.add<Residual>(residual(block));
    } else if (kind == "MaxPool") {
      encoder_.add<MaxPool>(field<int>(block, "side"));
    } else if (kind == "Patches") {
      encoder_.add<PatchEmbed>(patches(block));
    } else if (kind == "Projection") {
      encoder_.add<Projection>(linear(block, "linear"));
    } else if (kind == "PositionEmbedding") {
      encoder_.add<PositionEmbedding>(floats(block, "table"));
    } else if (kind == "DropPrefix") {
      encoder_.add<DropPrefix>();
    } else if (kind == "LayerNorm") {
      encoder_.add<Normalise>(norm(block));
    } else if (kind == "Attention") {
      encoder_.add<Attention>(optional_norm(block), linear(block, "qkv"), linear(block, "proj"),
                              field<int>(block, "heads"), attention_);
    } else if (kind == "ReducedAttention") {
      ReducedAttention::Weights weights{norm(block.attr("norm")),  optional_linear(block, "q"),
                                        patches(block.attr("sr")), norm(block.attr("sr_norm")),
                                        linear(block, "kv"),       optional_linear(block, "proj")};
      encoder_.add<ReducedAttention>(std::move(weights), field<int>(block, "pool"),
                                     field<int>(block, "heads"), attention_);
    } else if (kind == "FeedForward") {
      encoder_.add<FeedForward>(FeedForward::Weights{optional_norm(block), linear(block, "fc1"),
                                                     linear(block, "fc2"), floats(block, "dwconv"),
                                                     field<bool>(block, "relu"), field<bool>(block, "gelu"),
                                                     floats(block, "mixer")});
    } else {
      throw std::invalid_argument("there is no block " + kind);
    }
  }

  std::vector<py::object> held_;  // The arrays that the blocks point into.
  Encoder encoder_;
  const Precision attention_;
  bool records_moments_ = false;
};

}  // namespace

void bind_encoder(py::module_ module) {
  module.def("pack", &pack, "weight"_a, py::kw_only(), "isa"_a, "precision"_a, "slice"_a = 0);
  module.def("winograd_weights", &winograd_weights, "weight"_a);
  module.def(
      "spin",
      [](const std::string& isa, const std::string& precision, int rounds) {
        return find_kernels(isa).spin(precision_named(precision), rounds);
      },
      py::kw_only(), "isa"_a, "precision"_a, "rounds"_a);
  py::class_<BoundEncoder>(module, "CpuEncoder", py::module_local())
      .def(py::init<const py::list&, std::array<int, 2>, const std::string&, const std::string&>(),
           "blocks"_a, py::kw_only(), "size"_a, "isa"_a, "attention"_a)
      .def_property_readonly("shape", &BoundEncoder::shape)
      .def("encode", &BoundEncoder::encode, "pixels"_a, py::kw_only(), "threads"_a = 1);
}

}  // namespace ordfast
