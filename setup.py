"""Builds ordfast._native with CMake and ninja. Everything else is in pyproject.toml."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pybind11
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext


def find_nvcc() -> str:
    """nvcc if it is to be used: whenever it is found, unless ORDFAST_CUDA is 0 or 1."""
    wanted = os.environ.get("ORDFAST_CUDA", "")
    if wanted not in ("", "0", "1"):
        sys.exit(f"ORDFAST_CUDA must be 0 or 1, not {wanted}")
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin")
    nvcc = shutil.which("nvcc") or shutil.which("nvcc", path=toolkit)
    if wanted == "1" and not nvcc:
        sys.exit("ORDFAST_CUDA=1, but nvcc is neither on PATH nor under CUDA_HOME")
    return os.path.realpath(nvcc) if nvcc and wanted != "0" else ""


class CMakeBuild(build_ext):
    def build_extension(self, extension: Extension) -> None:
        output = Path(self.get_ext_fullpath(extension.name)).resolve().parent
        settings = {
            "CMAKE_BUILD_TYPE": "Release",
            "CMAKE_LIBRARY_OUTPUT_DIRECTORY": output,
            "Python_EXECUTABLE": sys.executable,
            "pybind11_DIR": pybind11.get_cmake_dir(),
            "ORDFAST_NVCC": find_nvcc(),
            "ORDFAST_CUDA_ARCHS": os.environ.get("ORDFAST_CUDA_ARCHS", ""),
        }
        definitions = [f"-D{key}={value}" for key, value in settings.items()]
        # --fresh, since an earlier build's cache names tools in a build environment that is gone.
        configure = ["cmake", "--fresh", "-G", "Ninja", "-S", ".", "-B", self.build_temp]
        subprocess.run([*configure, *definitions], check=True)
        subprocess.run(["cmake", "--build", self.build_temp], check=True)


setup(ext_modules=[Extension("ordfast._native", sources=[])], cmdclass={"build_ext": CMakeBuild})
