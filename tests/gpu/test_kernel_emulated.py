"""The decode kernel's own source and launcher, run on the host."""

import ctypes
import re

import numpy as np
import pytest
from support.builds import ROOT, emulated_native
from support.cuda import decode
from support.decoder_cases import CASES, PAPER, Case, reference

from ordfast.engine.heads.records import read_records
from ordfast.model.spec import DecoderSpec

SMALL = Case("every-phase", 3, DecoderSpec(2, 21, 3, 67), 7, 5)
WAITS_IN_A_BLOCK = [
    f"{file.name}:{number}"
    for file in sorted((ROOT / "csrc/cuda").glob("*.cu*"))
    for number, line in enumerate(file.read_text().splitlines(), 1)
    if re.search(r"__syncthreads\(|__pipeline_wait_prior\(", line)
]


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


@pytest.mark.parametrize(
    ("blocks", "shared_kb", "case"),
    [(1, 64, 3), (2, 99, 9), (7, 227, 3), (40, 227, 1), (40, 64, 9)],
)
def test_any_multiprocessors_and_shared_memory(native, blocks, shared_kb, case, monkeypatch):
    monkeypatch.setenv("EMULATOR_BLOCKS", str(blocks))
    monkeypatch.setenv("EMULATOR_SHARED_KB", str(shared_kb))
    want = reference(CASES[case])
    want.check(decode(native, want, "fp16", True, device=1), True, "fp16")


@pytest.mark.parametrize("batch", [2, 4, 6, 9])
def test_each_number_of_row_tiles_over_more_chunks_than_stages(native, batch, monkeypatch):
    monkeypatch.setenv("EMULATOR_BLOCKS", "1")
    want = reference(Case("row-tiles", 8, DecoderSpec(1, 32, 2, 1040), batch, 3))
    want.check(decode(native, want, "fp16", False), False, "fp16")


def fails(native, case, greedy, monkeypatch):
    """Whether either order of the threads gives a wrong result, or breaks a rule of the copies."""
    want = reference(case)
    for reverse in "01":
        monkeypatch.setenv("EMULATOR_REVERSE", reverse)
        try:
            want.check(decode(native, want, "fp32", greedy), greedy, "fp32")
        except (AssertionError, native.cuda.Error):
            return True
    return False


@pytest.mark.parametrize("greedy", [False, True], ids=["all-nodes", "greedy"])
def test_deleting_any_grid_barrier_fails(native, greedy, monkeypatch):
    assert not fails(native, SMALL, greedy, monkeypatch)
    barriers = ctypes.CDLL(native.__file__).emulator_barriers()
    decoder = native.cuda.Decoder(reference(SMALL).weights(native), device=0, fp16=False)
    assert barriers == len(decoder.phases(SMALL.batch, SMALL.tokens, greedy)) - 1
    # With a row for each image, the block that decides an image also writes its record.
    needed = barriers - 1 if greedy else barriers
    for barrier in range(1, needed + 1):
        monkeypatch.setenv("EMULATOR_DELETE_BARRIER", str(barrier))
        assert fails(native, SMALL, greedy, monkeypatch), f"barrier {barrier} isn't missed"


@pytest.mark.parametrize("line", WAITS_IN_A_BLOCK)
def test_deleting_a_blocks_barrier_or_its_wait_for_copies_fails(native, line, monkeypatch):
    monkeypatch.setenv("EMULATOR_DELETE_LINE", line)
    assert any(fails(native, case, False, monkeypatch) for case in (SMALL, CASES[3]))


@pytest.mark.parametrize("batch", [1, 32])
def test_the_papers_decoder_keeps_an_h100_busy_with_42_barriers(native, batch, monkeypatch):
    monkeypatch.setenv("EMULATOR_BLOCKS", "132")
    monkeypatch.setenv("EMULATOR_SHARED_KB", "227")
    decoder = native.cuda.Decoder(reference(PAPER).weights(native), device=0, fp16=True)
    phases = decoder.phases(batch, PAPER.tokens, False)
    assert len(phases) - 1 == 42
    products = [phase for phase in phases if phase.name.endswith(("values", "qkv", "out", "in"))]
    assert len(products) == 29
    assert min(phase.busy_blocks for phase in products) >= {1: 128, 32: 110}[batch]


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
        ({"pooled": elsewhere.address}, "pooled memory must be memory on cuda:0"),
        ({"workspace": here.address + 4}, "aligned to 16"),
        ({"workspace_size": 8}, "workspace must hold"),
    ]:
        with pytest.raises(ValueError, match=message):
            decoder.decode(**right | change)
