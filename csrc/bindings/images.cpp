// ordfast._native's steps of reading an image.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <array>
#include <climits>
#include <optional>

#include "images/png.h"
#include "images/resize.h"
#include "images/survey.h"

namespace py = pybind11;
using namespace py::literals;

namespace ordfast {
namespace {

using Bytes = py::array_t<uint8_t, py::array::c_style>;
using Table = std::optional<Bytes>;

void check(bool holds, const char* message) {
  if (!holds) throw std::invalid_argument(message);
}

int side(const py::array& array, int axis) {
  check(array.shape(axis) <= INT_MAX, "the picture is too large");
  return static_cast<int>(array.shape(axis));
}

images::Samples samples_of(const py::array& array, const Table& table, const Table& opacity) {
  check(array.ndim() == 3 && array.size() > 0 && array.shape(2) <= 4, "samples are (H, W, 1 to 4)");
  const int bytes = array.itemsize(), bands = array.shape(2);
  check(bytes == 1 || (bytes == 2 && table && (opacity || bands % 2 == 1)), "samples of 16 bits need tables");
  const py::ssize_t entries = 1 << 8 * bytes;
  const bool palette = table && bands == 1 && table->size() == 3 * entries;
  check((!table || palette || table->size() == entries) && (!opacity || opacity->size() == entries),
        "a table has an entry for each value of a sample");
  return {static_cast<const uint8_t*>(array.data()), side(array, 0), side(array, 1), bands,
          array.strides(0), array.strides(1), array.strides(2), bytes,
          table ? table->data() : nullptr, opacity ? opacity->data() : nullptr, palette};
}

void resize(const py::array& array, const std::array<float, 4>& box, const std::array<int, 2>& size,
            int margin, Bytes& out, const Table& table, const Table& opacity) {
  const images::Samples samples = samples_of(array, table, opacity);
  check(out.ndim() == 3 && out.shape(2) == 3, "a resize gives (H, W, 3)");
  const images::Axis x{samples.width, box[0], box[2], size[0], margin, side(out, 1)};
  const images::Axis y{samples.height, box[1], box[3], size[1], margin, side(out, 0)};
  uint8_t* to = out.mutable_data();
  py::gil_scoped_release released;
  images::resize(samples, x, y, to);
}

Bytes develop(const py::array& array, const Table& table, const Table& opacity) {
  const images::Samples samples = samples_of(array, table, opacity);
  Bytes out({samples.height, samples.width, samples.channels()});
  uint8_t* to = out.mutable_data();
  {
    py::gil_scoped_release released;
    images::develop(samples, samples.height, samples.width, to);
  }
  return out;
}

template <class T>
std::array<T, 4> survey(const py::array_t<T, py::array::c_style>& samples, const std::array<T, 4>& counted) {
  check(samples.ndim() == 3 && reinterpret_cast<uintptr_t>(samples.data()) % alignof(T) == 0,
        "samples are (H, W, C), and aligned");
  const size_t height = samples.shape(0), width = samples.shape(1), bands = samples.shape(2);
  py::gil_scoped_release released;
  const auto found = images::survey<T>(samples.data(), width * bands, height, width, bands,
                                       {counted[0], counted[1], counted[2], counted[3]});
  return {found.least, found.most, found.patch_low, found.patch_high};
}

void unfilter(const py::bytes& given, size_t pixel, const Bytes& above, Bytes& out) {
  const std::string_view lines = given;
  check(out.ndim() == 2 && out.size() > 0 && above.size() == out.shape(1) && 1 <= pixel && pixel <= 8 &&
            lines.size() == static_cast<size_t>(out.size() + out.shape(0)),
        "the lines don't fit their rows");
  uint8_t* to = out.mutable_data();
  py::gil_scoped_release released;
  images::unfilter(reinterpret_cast<const uint8_t*>(lines.data()), out.shape(0), out.shape(1), pixel,
                   above.data(), to);
}

}  // namespace

void bind_images(py::module_ module) {
  const auto table = "table"_a.noconvert() = py::none(), opacity = "opacity"_a.noconvert() = py::none();
  module.def("resize", &resize, "samples"_a, "box"_a, "size"_a, "margin"_a, "out"_a.noconvert(), table, opacity);
  module.def("develop", &develop, "samples"_a, table, opacity);
  module.def("survey", &survey<uint16_t>, "samples"_a.noconvert(), "counted"_a);
  module.def("survey", &survey<int16_t>, "samples"_a.noconvert(), "counted"_a);
  module.def("survey", &survey<float>, "samples"_a.noconvert(), "counted"_a);
  module.def("survey", &survey<double>, "samples"_a.noconvert(), "counted"_a);
  module.def("unfilter", &unfilter, "lines"_a, "pixel"_a, "above"_a.noconvert(), "out"_a.noconvert());
}

}  // namespace ordfast
