"""Builds of csrc/ for the tests. They are kept under build/, so a second run is quick."""

import functools
import importlib.util
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from filelock import FileLock

ROOT = Path(__file__).parents[2]


def cmake_build(name, **settings):
    import pybind11

    folder = ROOT / "build" / name
    settings |= {"Python_EXECUTABLE": sys.executable, "pybind11_DIR": pybind11.get_cmake_dir()}
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    cmake = shutil.which("cmake", path=path)
    definitions = [f"-D{key}={value}" for key, value in settings.items()]
    for command in (["-G", "Ninja", "-S", ROOT, "-B", folder, *definitions], ["--build", folder]):
        with FileLock(folder / "lock"):
            done = subprocess.run(
                [cmake, *command], env={**os.environ, "PATH": path}, capture_output=True, text=True
            )
        assert done.returncode == 0, done.stdout + done.stderr
    return folder


def load_native(folder):
    file = Path(folder, f"_native{sysconfig.get_config_var('EXT_SUFFIX')}")
    spec = importlib.util.spec_from_file_location(f"{file.parent.name}._native", file)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@functools.cache
def emulated_native():
    """`ordfast._native`, with its CUDA sources compiled for the host emulator."""
    settings = {"CMAKE_CXX_FLAGS": "-O2", "ORDFAST_PORTABLE": "ON", "ORDFAST_EMULATE_CUDA": "ON"}
    return load_native(cmake_build("emulated", **settings))
