// ordfast._native.resize
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <array>
#include <climits>

#include "images/resize.h"

namespace py = pybind11;
using namespace py::literals;

namespace ordfast {
namespace {

using Bytes = py::array_t<uint8_t, py::array::c_style>;

int side(const Bytes& array, int axis) {
  if (array.shape(axis) > INT_MAX) throw std::invalid_argument("the picture is too large to resize");
  return static_cast<int>(array.shape(axis));
}

void resize(const Bytes& pixels, const std::array<float, 4>& box, const std::array<int, 2>& size,
            int margin, Bytes& out) {
  if (pixels.ndim() != 3 || out.ndim() != 3 || out.shape(2) != 3) {
    throw std::invalid_argument("a resize takes (H, W, 1|3), and gives (H, W, 3)");
  }
  const images::Axis x{side(pixels, 1), box[0], box[2], size[0], margin, side(out, 1)};
  const images::Axis y{side(pixels, 0), box[1], box[3], size[1], margin, side(out, 0)};
  const int channels = side(pixels, 2);
  uint8_t* to = out.mutable_data();
  py::gil_scoped_release released;
  images::resize(pixels.data(), channels, x, y, to);
}

}  // namespace

void bind_images(py::module_ module) {
  module.def("resize", &resize, "pixels"_a.noconvert(), "box"_a, "size"_a, "margin"_a,
             "out"_a.noconvert());
}

}  // namespace ordfast
