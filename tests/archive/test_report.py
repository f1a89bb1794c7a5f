from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.archives import zipped
from support.browser import Shown
from support.commands import ordfast
from support.pictures import png

from ordfast import InputError
from ordfast.jobs import tables
from ordfast.report.grades import grades_page
from ordfast.rows.columns import Schema
from ordfast.rows.row import Row

MARKUP = "\"><img src=x onerror=document.title='run'>.png"


def test_the_page_shows_pictures_and_keeps_names_as_text(photos, model):
    (photos / MARKUP).write_bytes(png(20))
    (photos / "<script>.png").touch()
    Path("a.zip").write_bytes(zipped({"in.png": png(21)}))
    ordfast("grade", photos, "a.zip", "--model", model, "-o", "out.parquet", status=3)
    ordfast("report", "out.parquet", "-o", "out.html")
    shown = Shown(Path("out.html"))
    assert {f"photos/{MARKUP}", "photos/<script>.png", "a.zip/in.png"} <= set(shown.texts)
    assert "14 graded, 1 with errors." in shown.texts
    assert "run" not in shown.texts and "script" not in dict(shown.tags)
    sources = [attributes["src"] for _, attributes in shown.tags if "src" in attributes]
    assert len(sources) > 20 and all(source.startswith("data:image/") for source in sources)
    assert len(np.unique(np.asarray(Image.open(shown.screenshot)).reshape(-1, 3), axis=0)) > 20_000


def test_the_page_stays_small_and_finds_the_least_confident(tmp_path):
    def row(n):
        if n % 3 == 0:
            return Row(f"{n}.png", error="bad", error_code="corrupt", grades=("a", "b"))
        return Row(
            f"{n}.png", "a", 0, 0.2 if n == 20_000 else 0.9, (0.9, 0.1), 0, grades=("a", "b")
        )

    with (tmp_path / "a.csv").open("wb") as stream:
        tables.write(
            stream, ".csv", Schema(tuple("ab")).columns, (row(n).to_dict() for n in range(30_000))
        )
    page = grades_page(tmp_path / "a.csv")
    assert len(page) < 20_000
    assert "20,000 graded, 10,000 with errors" in page
    assert (
        page.partition("Least confident")[2]
        .partition("</figure>")[0]
        .endswith("20000.png</span></figcaption>")
    )


def test_another_kind_of_file_is_refused(tmp_path):
    (tmp_path / "a.csv").write_text("id,label\n1,2\n")
    with pytest.raises(InputError, match="isn't a row of `ordfast grade`"):
        grades_page(tmp_path / "a.csv")
