"""Images as pipelines hold them: in Arrow, in pandas, and as pairs from a generator."""

from pathlib import Path

import pandas
import pyarrow
import pytest
from support.pictures import png, write_folder
from support.rows import assert_same_grades

import ordfast

pytestmark = pytest.mark.usefixtures("in_a_new_folder")

FILES = [png(seed) for seed in range(4)]


@pytest.fixture
def paths():
    for number, data in enumerate(FILES):
        Path(f"{number}.png").write_bytes(data)
    return [f"{number}.png" for number in range(len(FILES))]


@pytest.mark.parametrize("kind", ["string", "large_string", "binary", "dictionary", "struct"])
def test_an_arrow_column_with_a_null(grader, paths, kind):
    values = {"binary": FILES, "struct": [{"bytes": data, "path": None} for data in FILES]}
    column = pyarrow.array([*values.get(kind, paths), None], kind if "string" in kind else None)
    column = column.dictionary_encode() if kind == "dictionary" else column
    for images in (column, pyarrow.chunked_array([column[:1], column[1:]])):
        *rows, missing = grader.predict(images, on_error="record")
        assert_same_grades(rows, grader.predict(FILES))
        assert missing.error_code == "unsupported"


def test_pairs_give_their_ids(grader, paths):
    want = grader.predict(FILES)
    for images in (paths, FILES):
        rows = list(grader.stream((100 + n, image) for n, image in enumerate(images)))
        assert [row.id for row in rows] == ["100", "101", "102", "103"]
        assert_same_grades(rows, want)
    assert [row.id for row in grader.predict(tuple(paths[:2]))] == paths[:2]


def test_a_series_keeps_its_index(grader, paths):
    write_folder(Path("folder"), 2)
    images = pandas.Series([paths[0], None, "folder", FILES[3]], index=[7, 3, 9, 7])
    rows = grader.predict(images.rename_axis("visit"), on_error="record")
    table = rows.to_pandas()
    assert (table.index.name, table.index.tolist()) == ("visit", [7, 3, 9, 9, 7])
    assert table["error_code"].notna().tolist() == [False, True, False, False, False]
    assert rows[1:3].to_pandas().index.tolist() == [3, 9]
    assert grader.predict(images[:0]).to_pandas().empty


@pytest.mark.parametrize("table", [pandas.DataFrame, pyarrow.table, pyarrow.record_batch])
def test_a_whole_table_is_refused(grader, paths, table):
    write_folder(Path("path"), 2)
    with pytest.raises(ordfast.InputError, match="pass its column of images"):
        grader.predict(table({"path": paths}))


def test_two_images_in_a_tuple_are_not_taken_for_an_id_and_an_image(grader, paths):
    pixels = grader.preprocess(paths[0])
    for first in (pixels, Path(paths[0]).read_bytes()):
        with pytest.raises(ordfast.InputError, match="its id is an image"):
            grader.predict([(first, pixels)])


def test_arrow_scalars_and_a_series_with_any_index_are_graded(grader, paths):
    want = [row.grade for row in grader.predict(paths[:2])]
    scalars = list(pyarrow.array([str(path) for path in paths[:2]]))
    for images in (scalars, pandas.Series(paths[:2], index=["columns", "read"])):
        assert [row.grade for row in grader.predict(images)] == want
