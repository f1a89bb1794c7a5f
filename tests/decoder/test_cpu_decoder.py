import numpy as np
import pytest
from support.decoder_cases import CASES, PAPER, reference

from ordfast import _native
from ordfast.engine.heads.records import native_weights, read_records

each_isa = pytest.mark.parametrize("isa", _native.instruction_sets())
each_precision = pytest.mark.parametrize("precision", ["fp32", "int16", "bf16"])
each_schedule = pytest.mark.parametrize("greedy", [False, True], ids=["all-nodes", "greedy"])


def decoder_for(want, isa, precision):
    return _native.CpuDecoder(want.weights(), isa=isa, precision=precision)


@each_isa
@each_precision
@pytest.mark.parametrize("case", [*CASES, PAPER], ids=str)
def test_agrees_with_float64(case, isa, precision):
    want = reference(case)
    decoder = decoder_for(want, isa, precision)
    for greedy in (False, True):
        want.check(decoder.decode(want.memory, greedy=greedy, threads=2), greedy, precision)


@each_precision
@each_schedule
@pytest.mark.parametrize("case", [CASES[2], CASES[5], PAPER], ids=str)
def test_an_image_gets_the_same_bits_in_any_batch_and_team(case, precision, greedy):
    want = reference(case)
    decoder = decoder_for(want, _native.instruction_sets()[0], precision)
    together = decoder.decode(want.memory, greedy=greedy, threads=3)
    apart = [decoder.decode(memory[None], greedy=greedy)[0] for memory in want.memory]
    np.testing.assert_array_equal(together, apart)
    np.testing.assert_array_equal(decoder.decode(want.memory[::-1], greedy=greedy), together[::-1])


@each_isa
@each_precision
@each_schedule
@pytest.mark.parametrize("poison", [np.nan, np.inf])
def test_nan_gets_no_grade_and_spares_its_neighbours(isa, precision, greedy, poison):
    want = reference(CASES[2])
    decoder, memory = decoder_for(want, isa, precision), want.memory.copy()
    memory[4, 11, 3] = poison
    clean, records = (decoder.decode(m, greedy=greedy) for m in (want.memory, memory))
    assert read_records(records, want.tree, greedy).walk[4] == -1
    np.testing.assert_array_equal(np.delete(records, 4, 0), np.delete(clean, 4, 0))


def test_wrong_arguments_are_named():
    want = reference(CASES[2])
    decoder = decoder_for(want, "portable", "fp32")
    assert len(decoder.decode(want.memory[:0], greedy=True)) == 0
    for memory, message in [
        (want.memory[0], "batch, tokens, width"),
        (want.memory[:, :0], "1 to 65536 tokens"),
        (want.memory[..., 1:], "width is 63"),
    ]:
        with pytest.raises(ValueError, match=message):
            decoder.decode(memory, greedy=False)
    with pytest.raises(ValueError, match="can't run neon"):
        decoder_for(want, "neon", "fp32")
    for value, message in [(np.zeros(3), "shape"), (np.full(64, np.nan), "NaN")]:
        tensors = {**want.tensors, "decoder.norm.bias": value}
        with pytest.raises(ValueError, match=f"decoder.norm.bias.*{message}"):
            native_weights(tensors, want.tree, want.case.size, 1)
