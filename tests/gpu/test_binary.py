"""What nvcc made of the kernel."""

import importlib.util
import os
import re
import runpy
import shutil
import subprocess
from pathlib import Path

import pytest
from support.builds import ROOT, cmake_build, load_native


@pytest.fixture(scope="module")
def native():
    """As `pip install` builds it on a machine that has nvcc: for every card."""
    setup = runpy.run_path(ROOT / "setup.py")
    try:
        nvcc = setup["find_nvcc"]()
    except setup["NoCudaError"] as reason:
        pytest.skip(str(reason))
    settings = {"CMAKE_BUILD_TYPE": "Release", "ORDFAST_PORTABLE": "ON", "ORDFAST_NVCC": nvcc}
    return load_native(cmake_build("cuda", **settings))


def cuobjdump(native, *arguments):
    packages = importlib.util.find_spec("nvidia")
    roots = packages.submodule_search_locations if packages else []
    folders = [str(folder) for root in roots for folder in Path(root).glob("*/bin")]
    path = os.pathsep.join([*folders, os.environ["PATH"]])
    tool = shutil.which("cuobjdump", path=path) or pytest.skip("cuobjdump isn't installed")
    command, environment = [tool, *arguments, native.__file__], os.environ | {"PATH": path}
    return subprocess.run(
        command, env=environment, capture_output=True, text=True, check=True
    ).stdout


def test_no_target_spills_a_register(native):
    assert native.cuda_targets.startswith("75-real 80-real 86-real 89-real 90")
    usage = re.findall(
        r"decode_kernel\S*\s+REG:\d+ STACK:(\d+) SHARED:\d+ LOCAL:(\d+)",
        cuobjdump(native, "-res-usage"),
    )
    assert usage == [("0", "0")] * 2 * len(native.cuda_targets.split())


def test_fp16_runs_on_tensor_cores_fed_by_asynchronous_and_wide_loads(native):
    target = next(t for t in native.cuda_targets.split() if "-" not in t)  # The one with PTX.
    functions = cuobjdump(native, "-sass", "-arch", f"sm_{target}").split("Function :")
    [half] = [code for code in functions if "__half" in code.partition("\n")[0]]
    assert re.search(r"HMMA\.\d+\.F32", half)
    assert re.search(r"LDG\.E\.128", half)
    if int(target) >= 80:  # Turing has no asynchronous copy.
        assert re.search(r"LDGSTS\.E\.BYPASS\S*\.128", half)
    assert ".CONSTANT" not in half  # That cache wouldn't see what other blocks have written.
    assert f"sm_{target}.ptx" in cuobjdump(native, "-lptx")
