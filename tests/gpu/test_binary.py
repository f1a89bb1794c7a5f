"""What nvcc made of the kernel."""

import importlib.util
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from ordfast import _native

pytestmark = pytest.mark.skipif(not _native.cuda_targets, reason="built without CUDA")


def cuobjdump(*arguments):
    packages = importlib.util.find_spec("nvidia")
    roots = packages.submodule_search_locations if packages else []
    folders = [str(folder) for root in roots for folder in Path(root).glob("*/bin")]
    path = os.pathsep.join([*folders, os.environ["PATH"]])
    tool = shutil.which("cuobjdump", path=path) or pytest.skip("cuobjdump isn't installed")
    command, environment = [tool, *arguments, _native.__file__], os.environ | {"PATH": path}
    return subprocess.run(
        command, env=environment, capture_output=True, text=True, check=True
    ).stdout


def test_no_target_spills_a_register():
    usage = re.findall(
        r"decode_kernel\S*\s+REG:\d+ STACK:(\d+) SHARED:\d+ LOCAL:(\d+)", cuobjdump("-res-usage")
    )
    assert usage == [("0", "0")] * 2 * len(_native.cuda_targets.split())


def test_fp16_runs_on_tensor_cores_fed_by_asynchronous_and_wide_loads():
    target = next(t for t in _native.cuda_targets.split() if "-" not in t)  # The one with PTX.
    functions = cuobjdump("-sass", "-arch", f"sm_{target}").split("Function :")
    [half] = [code for code in functions if "__half" in code.partition("\n")[0]]
    assert re.search(r"HMMA\.\d+\.F32", half)
    assert re.search(r"LDG\.E\.128", half)
    if int(target) >= 80:  # Turing has no asynchronous copy.
        assert re.search(r"LDGSTS\.E\.BYPASS\S*\.128", half)
    assert ".CONSTANT" not in half  # That cache wouldn't see what other blocks have written.
    assert f"sm_{target}.ptx" in cuobjdump("-lptx")
