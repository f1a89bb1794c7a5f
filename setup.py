"""Builds ordfast._native with CMake and ninja. Everything else is in pyproject.toml."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pybind11
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

OLDEST_NVCC = (11, 8)
CURE = 'run pip install "cuda-toolkit[nvcc,cudart,cccl]" and install ordfast again'


class NoCudaError(Exception):
    """Why the build is for the CPU alone, and the cure. It follows "because"."""


def find_nvcc() -> str:
    """The first that is new enough: on the PATH, in the toolkit's folder, or from its wheel."""
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin")
    wheels = sorted(Path(sysconfig.get_path("platlib")).glob("nvidia/cu*/bin"), reverse=True)
    found = (shutil.which("nvcc", path=folder) for folder in (None, toolkit, *wheels))
    problem = "no nvcc was found"
    for nvcc in filter(None, found):
        said = subprocess.run([nvcc, "--version"], capture_output=True, text=True).stdout
        release = re.search(r"release (\d+)\.(\d+)", said)
        if release and tuple(map(int, release.groups())) >= OLDEST_NVCC:
            return os.path.realpath(nvcc)
        problem = f"{nvcc} isn't from CUDA 11.8 or later"
    raise NoCudaError(f"{problem}: {CURE}")


def build(folder: str, output: Path) -> None:
    """With CUDA if that can be had, unless ORDFAST_CUDA is 0 or 1."""
    wanted = os.environ.get("ORDFAST_CUDA", "")
    if wanted not in ("", "0", "1"):
        sys.exit(f"ORDFAST_CUDA must be 0 or 1, not {wanted}")
    try:
        if wanted == "0":
            raise NoCudaError("ORDFAST_CUDA was 0: install ordfast again without that")
        nvcc = find_nvcc()
        try:
            run_cmake(folder, output, ORDFAST_NVCC=nvcc)
        except subprocess.CalledProcessError as error:  # Often for a host compiler that is too new.
            cure = "install ordfast again with ORDFAST_CUDA=1 to see why"
            raise NoCudaError(f"the build with {nvcc} failed: {cure}") from error
    except NoCudaError as reason:
        if wanted == "1":
            sys.exit(f"ORDFAST_CUDA=1, but {reason}")
        # pip hides what a build prints, so the extension keeps the reason, to give it when it runs.
        run_cmake(folder, output, ORDFAST_NO_CUDA_BECAUSE=reason)


def run_cmake(folder: str, output: Path, **settings: object) -> None:
    settings |= {
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_LIBRARY_OUTPUT_DIRECTORY": output,
        "Python_EXECUTABLE": sys.executable,
        "pybind11_DIR": pybind11.get_cmake_dir(),
        "ORDFAST_CUDA_ARCHS": os.environ.get("ORDFAST_CUDA_ARCHS", ""),
    }
    definitions = [f"-D{key}={value}" for key, value in settings.items()]
    # --fresh, since an earlier build's cache names tools in a build environment that is gone.
    configure = ["cmake", "--fresh", "-G", "Ninja", "-S", ".", "-B", folder]
    subprocess.run([*configure, *definitions], check=True)
    subprocess.run(["cmake", "--build", folder], check=True)


class CMakeBuild(build_ext):
    def build_extension(self, extension: Extension) -> None:
        build(self.build_temp, Path(self.get_ext_fullpath(extension.name)).resolve().parent)


if __name__ == "__main__":
    extension = Extension("ordfast._native", sources=[])
    setup(ext_modules=[extension], cmdclass={"build_ext": CMakeBuild})
