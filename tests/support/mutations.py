"""Damage for files that we parse: to their JSON values, or to their bytes."""

import copy
import json

from hypothesis import strategies as st

_EDGES = [-1, 0, 1, 2, 3, 64, 256, 257, 4096, 16384, 65536, 2**31, 2**63, 10**30, 1e308, 1e-320]
_WORDS = ["", "ord2seq", "corn", "pad", "corrupt", "unreachable", "../x", "hf-hub:a/b", "\0"]
values = st.recursive(
    st.sampled_from([None, True, *_EDGES, *_WORDS]) | st.floats() | st.text(max_size=4),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
    max_leaves=4,
)


def _places(value):
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for key in keys:
        yield value, key
        yield from _places(value[key])


@st.composite
def changed(draw, document):
    """`document` with one of its values replaced or removed, at any depth."""
    document = copy.deepcopy(document)
    places = list(_places(document))
    holder, key = places[draw(st.integers(0, len(places) - 1))]
    if draw(st.integers(0, 4)):
        holder[key] = draw(values)
    else:
        del holder[key]
    return document


@st.composite
def spliced(draw, data):
    start = draw(st.integers(0, len(data)))
    filling = draw(st.binary(max_size=4) | st.sampled_from([b"[" * 100_000, bytes(4096)]))
    return data[:start] + filling + data[start + draw(st.integers(0, 40)) :]


def damaged(data):
    """The bytes of a JSON text, after either kind of damage."""
    edited = changed(json.loads(data)).map(lambda document: json.dumps(document).encode())
    return edited | spliced(data)
