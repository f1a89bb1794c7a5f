"""Builds ordfast._native with CMake and ninja. Everything else is in pyproject.toml."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from contextlib import suppress
from functools import partial
from pathlib import Path

import pybind11
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

OLDEST_NVCC = (11, 8)
OLDEST_CARD = 75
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


def cards() -> str:
    """The CUDA targets of this machine's GPUs, such as `86;90`."""
    query = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"]
    if not shutil.which(query[0]):
        return ""
    said = subprocess.run(query, capture_output=True, text=True).stdout
    found = {int(major + minor) for major, minor in re.findall(r"^(\d+)\.(\d)$", said, re.M)}
    return ";".join(str(target) for target in sorted(found) if target >= OLDEST_CARD)


def setting(name: str, *choices: str) -> str:
    value = os.environ.get(name, "")
    if value not in ("", *choices):
        sys.exit(f"{name} must be {' or '.join(choices)}, not {value}")
    return value


def build(folder: str, output: Path, *, fresh: bool = True) -> None:
    """With CUDA if that can be had, unless ORDFAST_CUDA is 0 or 1.

    It is for every processor and card, unless ORDFAST_TARGET is `native`.
    """
    wanted, native = setting("ORDFAST_CUDA", "0", "1"), setting("ORDFAST_TARGET", "all", "native")
    cmake = partial(run_cmake, folder, output, fresh, ORDFAST_NATIVE=native == "native")
    asked = os.environ.get("ORDFAST_CUDA_ARCHS", "")
    present = cards() if native == "native" else ""
    try:
        if wanted == "0":
            raise NoCudaError("ORDFAST_CUDA was 0: install ordfast again without that")
        if native == "native" and not (present or asked or wanted):
            raise NoCudaError("it was built for a machine with no GPU: install ordfast again here")
        nvcc = find_nvcc()
        # An nvcc that is older than the card can still make code that its driver compiles.
        for targets in dict.fromkeys([asked or present, asked]):
            with suppress(subprocess.CalledProcessError):  # Often a host compiler that is too new.
                return cmake(ORDFAST_NVCC=nvcc, ORDFAST_CUDA_ARCHS=targets)
        cure = "install ordfast again with ORDFAST_CUDA=1 to see why"
        raise NoCudaError(f"the build with {nvcc} failed: {cure}")
    except NoCudaError as reason:
        if wanted == "1":
            sys.exit(f"ORDFAST_CUDA=1, but {reason}")
        # pip hides what a build prints, so the extension keeps the reason, to give it when it runs.
        cmake(ORDFAST_NVCC="", ORDFAST_NO_CUDA_BECAUSE=reason)


def run_cmake(folder: str, output: Path, fresh: bool, **settings: object) -> None:
    settings |= {
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_LIBRARY_OUTPUT_DIRECTORY": output,
        "Python_EXECUTABLE": sys.executable,
        "pybind11_DIR": pybind11.get_cmake_dir(),
    }
    options = [f"-D{key}={value}" for key, value in settings.items()]
    if fresh:  # An earlier build's cache may name tools in a build environment that is gone.
        options.append("--fresh")
    subprocess.run(["cmake", "-G", "Ninja", "-S", ".", "-B", folder, *options], check=True)
    subprocess.run(["cmake", "--build", folder], check=True)


class CMakeBuild(build_ext):
    def build_extension(self, extension: Extension) -> None:
        output = Path(self.get_ext_fullpath(extension.name)).resolve().parent
        kept = os.environ.get("ORDFAST_BUILD_DIR")  # So that the next build compiles less.
        build(kept or self.build_temp, output, fresh=not kept)


if __name__ == "__main__":
    extension = Extension("ordfast._native", sources=[])
    setup(ext_modules=[extension], cmdclass={"build_ext": CMakeBuild})
