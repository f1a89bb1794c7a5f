"""What nvcc made of the kernel."""

import re
import runpy

import pytest
from support.builds import ROOT, cmake_build, load_native
from support.machine_code import cuobjdump, inner_loops, kernels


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


def test_no_target_spills_a_register(native):
    assert native.cuda_targets.startswith("75-real 80-real 86-real 89-real 90")
    usage = re.findall(
        r"decode_kernel\S*\s+REG:\d+ STACK:(\d+) SHARED:\d+ LOCAL:(\d+)",
        cuobjdump(native.__file__, "-res-usage"),
    )
    assert usage == [("0", "0")] * 2 * len(native.cuda_targets.split())


def test_fp16_runs_on_tensor_cores_fed_by_asynchronous_and_wide_loads(native):
    target = next(t for t in native.cuda_targets.split() if "-" not in t)  # The one with PTX.
    half = kernels(native.__file__, target)["fp16"]
    assert re.search(r"HMMA\.\d+\.F32", half)
    assert re.search(r"LDG\.E\.128", half)
    if int(target) >= 80:  # Turing has no asynchronous copy.
        assert re.search(r"LDGSTS\.E\.BYPASS\S*\.128", half)
    assert ".CONSTANT" not in half  # That cache wouldn't see what other blocks have written.
    assert f"sm_{target}.ptx" in cuobjdump(native.__file__, "-lptx")


def test_the_inner_loops_do_little_but_copy_and_multiply(native):
    code = kernels(native.__file__, 90)
    copying = [loop for listing in code.values() for loop in inner_loops(listing, "LDGSTS")]
    assert copying and all(copies + others <= 8 * copies for copies, others in copying)
    multiplying = inner_loops(code["fp16"], "HMMA")
    assert len(multiplying) == 4  # One for each number of row tiles.
    assert all(others <= 4 * products for products, others in multiplying)
