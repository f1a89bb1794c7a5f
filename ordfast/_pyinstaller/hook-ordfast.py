"""What PyInstaller can't find by reading ordfast's import statements."""

from importlib.util import find_spec

from PyInstaller.utils.hooks import (
    collect_data_files,
    collect_dynamic_libs,
    collect_submodules,
    copy_metadata,
)

# OpenVINO opens its plugins by their paths. `collect_all` would import it, which reports usage.
hiddenimports = ["openvino"]
binaries = collect_dynamic_libs("openvino", search_patterns=["lib*.so*", "*.dylib", "*.dll"])
datas = collect_data_files("ordfast")  # The built-in models, and the pages' files.
hiddenimports += collect_submodules("ordfast.images") + collect_submodules("imagecodecs")
hiddenimports += [
    "ordfast.calibration.calibrating",
    "ordfast.evaluation.evaluating",
    "ordfast.exporting.exporting",
    "ordfast.quantization.quantizing",
]
for extra in ("aiohttp", "pillow_heif", "s3fs"):
    if find_spec(extra):
        hiddenimports.append(extra)
# pydicom imports its codecs by name, and pylibjpeg finds its own by their entry points.
for extra in ("pydicom.pixels", "jpeg_ls", "pylibjpeg", "openjpeg"):
    if find_spec(extra.partition(".")[0]):
        hiddenimports += collect_submodules(extra, lambda name: ".tests" not in name)
if find_spec("openjpeg"):
    datas += copy_metadata("pylibjpeg-openjpeg")
