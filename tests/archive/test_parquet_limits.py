"""Parquet files whose pages inflate to far more than they store."""

import io
import json
import random

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.commands import python
from support.pictures import png

from ordfast import InputError
from ordfast.labels import read_labels
from ordfast.sources import parquet_cells, parquet_pages
from ordfast.sources.listing import Sources

MIB = 2**20
CODECS = ["none", "snappy", "gzip", "brotli", "zstd", "lz4"]
ENCODINGS = [None, "PLAIN", "DELTA_LENGTH_BYTE_ARRAY", "DELTA_BYTE_ARRAY"]
MEASURED = """
import json, sys, tracemalloc, pyarrow.parquet
from ordfast.sources.listing import Sources

tracemalloc.start()
items = (item.taken() for item in Sources().expand("a.parquet"))
rows = [(item.id, getattr(item.content, "code", None) or len(item.content)) for item in items]
most = tracemalloc.get_traced_memory()[1] + pyarrow.default_memory_pool().max_memory()
print(json.dumps([rows, most]))
"""


def measured():
    rows, most = json.loads(python(MEASURED).stdout)
    assert most < 100 * 10**6
    return [name.removeprefix("a.parquet/") for name, _ in rows], [result for _, result in rows]


def write(cells, column="image", **options):
    options = {"compression": "zstd", "write_statistics": False} | options
    pyarrow.parquet.write_table(pyarrow.table({column: cells}), "a.parquet", **options)


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(("codec", "after"), [("zstd", 0), ("snappy", 0), ("lz4", "too_large")])
def test_a_cell_past_the_limit_is_never_held_and_spares_its_page(codec, after):
    write([bytes(513 * MIB), png(1)], "scan", compression=codec)
    assert measured() == (["0", "1"], ["too_large", after or len(png(1))])
    with pytest.raises(InputError, match=r"a\.parquet, row 0: .* past the limit"):
        read_labels("a.parquet")


def test_filler_and_a_huge_path_cost_only_their_own_cells(grader):
    cells = [(png(1), "a.png"), (bytes(120 * MIB), None), (png(2), "b" * 120 * MIB), (png(3), "c")]
    write([{"bytes": data, "path": path} for data, path in cells])
    assert measured()[0] == ["0/a.png", "1", "2", "3/c"]
    rows = grader.predict("a.parquet")
    assert [row.error_code for row in rows] == [None, "unsupported", None, None]
    want = [row.score for row in grader.predict([png(1), png(2), png(3)])]
    assert [row.score for row in rows if not row.error] == pytest.approx(want, abs=1e-5)


def test_rows_that_repeat_one_cell_are_not_held_together():
    image = png() + bytes(4 * MIB)
    write(
        pyarrow.DictionaryArray.from_arrays([0] * 60 + [1] * 500, [image, png()]),
        store_schema=False,
    )
    assert measured()[1] == [len(image)] * 60 + [len(png())] * 500


def test_a_footer_that_understates_a_page_changes_nothing():
    def varint(number):
        return bytes([2 * number >> shift & 127 | 128 * (shift < 21) for shift in range(0, 28, 7)])

    write([bytes(120 * MIB), png()])
    size = pyarrow.parquet.read_metadata("a.parquet").row_group(0).column(0).total_uncompressed_size
    with open("a.parquet", "r+b") as file:
        data = file.read().replace(varint(size), varint(9000))
        file.seek(0)
        file.write(data)
    assert pyarrow.parquet.read_metadata("a.parquet").row_group(0).total_byte_size == 9000
    assert measured()[1] == [1024, len(png())]


def read_by_pages(table, **options):
    stream = io.BytesIO()
    pyarrow.parquet.write_table(table, stream, **options)
    file = pyarrow.parquet.ParquetFile(stream)
    pages = parquet_pages.pages(stream, file.metadata.row_group(0).column(0), len(table))
    depth = file.schema.column(0).max_definition_level
    return list(parquet_cells.read(stream, pages, depth, 2**30))


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("version", ["1.0", "2.0"])
@given(
    codec=st.sampled_from(CODECS),
    depth=st.integers(0, 2),
    chance=st.randoms(use_true_random=True),
)
def test_what_pyarrow_writes_is_read_back_page_by_page(encoding, version, codec, depth, chance):
    pool = [chance.randbytes(chance.randrange(9)) * chance.randrange(900) for _ in range(40)]
    pool += [png(1), png(2), *[None] * (9 * bool(depth))]
    cells = [cell for cell in chance.choices(pool, k=30) for _ in range(chance.choice([1, 1, 20]))]
    field, column = pyarrow.field("a", pyarrow.binary(), nullable=bool(depth)), cells
    if depth == 2:
        field = pyarrow.field("a", pyarrow.struct({"bytes": pyarrow.binary()}))
        column = [
            {"bytes": cell} if cell is not None or n % 2 else None for n, cell in enumerate(cells)
        ]
    options = dict(compression=codec, data_page_version=version, write_page_checksum=True)
    options |= dict(use_dictionary=not encoding, column_encoding=encoding)
    options |= dict(data_page_size=20_000, dictionary_pagesize_limit=20_000)
    options["write_batch_size"] = chance.choice([7, 1024])
    assert read_by_pages(pyarrow.table([column], pyarrow.schema([field])), **options) == cells


def test_snappy_of_very_many_short_steps_is_left_to_its_library():
    noise = random.Random(0)
    words = [noise.randbytes(6) for _ in range(500)]
    cells = [b"".join(noise.choices(words, k=100_000)) for _ in range(6)]
    assert read_by_pages(pyarrow.table({"a": cells}), compression="snappy") == cells


def test_a_damaged_column_of_another_name_is_not_taken_for_one_without_images():
    write([png()], "scan")
    with open("a.parquet", "r+b") as file:
        file.seek(4)
        file.write(b"\xff" * 40)
    assert [item.taken().content.code for item in Sources().expand("*.parquet")] == ["corrupt"]
