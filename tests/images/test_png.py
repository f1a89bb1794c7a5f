"""Our PNG reader, against two others."""

import io
import zlib

import imagecodecs
import numpy as np
import png
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.files import SCENE, code_of, gap, png_with

from ordfast.images import png as ours
from ordfast.images.colour import develop
from ordfast.images.limits import ImageLimits
from ordfast.model.spec import Preprocessing

SIDES = st.integers(1, 40)


def read(data):
    return ours.read(io.BytesIO(data), Preprocessing(), ImageLimits(10**7))


@pytest.mark.parametrize("kind", ["none", "sub", "up", "avg", "paeth", "all"])
@pytest.mark.parametrize("bands", [1, 2, 3, 4])
@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_every_filter(kind, bands, dtype):
    """Few levels make the ties that Paeth's filter must break in one way."""
    levels = np.array([0, 1, 2, 127, 128, 254, 255, 65535]).astype(dtype)
    samples = np.random.default_rng(0).choice(levels, (301, 457, bands))
    data = imagecodecs.png_encode(samples, filter=imagecodecs.PNG.FILTER[kind.upper()], level=1)
    np.testing.assert_array_equal(read(data).samples, samples)


@given(SIDES, SIDES, st.sampled_from([1, 2, 4, 8]), st.booleans(), st.integers(1, 99))
def test_any_depth_interlaced_or_not_in_chunks_of_any_size(width, height, bits, interlace, chunk):
    samples = np.random.default_rng(0).integers(0, 2**bits, (height, width))
    stream = io.BytesIO()
    options = {"bitdepth": bits, "interlace": interlace, "chunk_limit": chunk}
    png.Writer(width, height, greyscale=True, **options).write(stream, samples.tolist())
    got = develop(read(stream.getvalue()), Preprocessing()).pixels()
    np.testing.assert_array_equal(got[..., 0], samples * 255 // (2**bits - 1))


def test_a_damaged_chunk_matters_only_if_the_pixels_need_it():
    data = png_with(SCENE, iCCP=b"a\0\0" + zlib.compress(b"no profile"), tEXt=b"note\0text")
    assert gap(data.replace(b"text", b"txet").replace(b"a\0\0x", b"b\0\0x"), SCENE, srgb=True) == 0
    for at in (20, data.index(b"IDAT") + 99):
        assert code_of(data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]) == "corrupt"
