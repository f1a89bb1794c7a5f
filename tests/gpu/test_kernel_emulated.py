"""The decode kernel's own source and launcher, run on the host."""

import ctypes
import itertools

import numpy as np
import pytest
from support.builds import ROOT, emulated_native
from support.cuda import decode
from support.decoder_cases import CASES, reference

from ordfast.engine.heads.records import read_records

SOURCE = (ROOT / "csrc/cuda/decode_kernel.cu").read_text().splitlines()
BARRIERS = [number for number, line in enumerate(SOURCE, 1) if "grid.sync()" in line]


@pytest.fixture(scope="module")
def native():
    return emulated_native()


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@pytest.mark.parametrize("greedy", [False, True], ids=["all-nodes", "greedy"])
@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_float64_in_one_launch(native, case, greedy, precision, monkeypatch):
    # Each schedule and each precision meets both orders of the blocks.
    monkeypatch.setenv("EMULATOR_REVERSE", str(int(greedy == (precision == "fp16"))))
    launches = ctypes.CDLL(native.__file__).emulator_launches
    want, before = reference(case), launches()
    want.check(decode(native, want, precision, greedy), greedy, precision)
    assert launches() == before + 1


@pytest.mark.parametrize("blocks", [1, 2, 7, 40])
def test_any_number_of_multiprocessors(native, blocks, monkeypatch):
    monkeypatch.setenv("EMULATOR_BLOCKS", str(blocks))
    want = reference(CASES[3])
    want.check(decode(native, want, "fp16", True, device=1), True, "fp16")


@pytest.mark.parametrize("line", BARRIERS)
def test_deleting_a_grid_barrier_fails(native, line, monkeypatch):
    monkeypatch.setenv("EMULATOR_DELETE_LINE", str(line))
    with pytest.raises(AssertionError):
        # In a narrow model, one block may own the same rows on both sides of a barrier.
        for case, reverse in itertools.product((CASES[1], CASES[3], CASES[9]), "01"):
            monkeypatch.setenv("EMULATOR_REVERSE", reverse)
            want = reference(case)
            want.check(decode(native, want, "fp32", reverse == "1"), reverse == "1", "fp32")


@pytest.mark.parametrize(
    ("precision", "poison"), [("fp32", np.nan), ("fp16", np.inf), ("fp16", 1e9)]
)
def test_nan_and_overflow_get_no_grade(native, precision, poison):
    want = reference(CASES[1])
    memory = want.memory.copy()
    memory[4, :, 3] = poison
    grades = read_records(decode(native, want, precision, True, memory), want.tree, True).walk
    assert grades[4] == -1
    assert np.delete(grades, 4).tolist() == np.delete(want.greedy_grade.numpy(), 4).tolist()


def test_the_launcher_names_what_is_wrong(native):
    cuda, want = native.cuda, reference(CASES[0])
    decoder = cuda.Decoder(want.weights(native), device=0, fp16=True)
    here, elsewhere, stream = cuda.Buffer(0, 2**16), cuda.Buffer(1, 2**16), cuda.Stream(0)
    right = dict(
        memory=here.address, batch=2, tokens=3, width=16, greedy=True, stream=stream.handle
    )
    right |= dict(workspace=here.address, workspace_size=here.size, records=here.address)
    for change, message in [
        ({"tokens": 2**17}, "65536 tokens"),
        ({"batch": -1}, "batch"),
        ({"width": 17}, "width is 17"),
        ({"memory": want.memory.ctypes.data}, "memory must be memory on cuda:0"),
        ({"records": elsewhere.address}, "records must be memory on cuda:0"),
        ({"workspace": here.address + 4}, "aligned to 256"),
        ({"workspace_size": 8}, "workspace must hold"),
    ]:
        with pytest.raises(ValueError, match=message):
            decoder.decode(**right | change)
