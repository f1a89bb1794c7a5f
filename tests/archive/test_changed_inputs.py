"""After a resume, each image that is there has one row, of what it is now."""

import functools
import http.server
import os
import shutil
import threading
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest
from support.builds import ROOT
from support.calibrated import run
from support.commands import ordfast as command
from support.commands import rows_of
from support.pictures import png, write_folder

import ordfast

pytestmark = pytest.mark.usefixtures("in_a_new_folder")


def resumed(model, *inputs):
    said = run("grade", *inputs, "--model", model, "-o", "rows.csv", "--resume").stderr
    return [(row["id"], row["score"]) for row in rows_of(Path("rows.csv").read_text())], said


def afresh(model, *inputs):
    return [(r["id"], r["score"]) for r in rows_of(run("grade", *inputs, "--model", model).stdout)]


@pytest.mark.parametrize("shard", [[], ["--shard=0/2"]])
@pytest.mark.parametrize("seeds", [[99, *range(12)], [0, *range(2, 12)], [3, 2]])
def test_a_parquet_file_whose_rows_have_moved(model, seeds, shard):
    for rows in (range(12), seeds):
        cells = [{"bytes": png(seed), "path": f"{seed}.png"} for seed in rows]
        pyarrow.parquet.write_table(pyarrow.table({"image": cells}), "scans.parquet")
        got, _ = resumed(model, "scans.parquet", *shard)
    assert got == afresh(model, "scans.parquet", *shard)
    assert resumed(model, "scans.parquet", *shard)[0] == got


@pytest.fixture
def site():
    class Quiet(http.server.SimpleHTTPRequestHandler):
        gate = threading.Event()

        def do_GET(self):
            self.gate.wait(60)
            super().do_GET()

        def log_message(self, *arguments):
            pass

    Quiet.gate.set()
    handler = functools.partial(Quiet, directory=write_folder(Path("site").absolute(), 3))
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        files = sorted(os.listdir("site"))
        yield [f"http://127.0.0.1:{server.server_port}/{name}" for name in files], Quiet.gate
        server.shutdown()


def test_a_url_whose_image_has_changed(model, site):
    urls, _ = site
    before, _ = resumed(model, *urls)
    changed, removed = (Path("site", url.rpartition("/")[2]) for url in urls[1:])
    changed.write_bytes(png(77))
    os.utime(changed, (0, 0))
    removed.unlink()
    after, said = resumed(model, *urls)
    assert after == [before[0], *afresh(model, urls[1]), before[2]] != before
    assert "2 rows are from earlier runs" in said


def test_closing_waits_for_a_download(model, site):
    (url, *_), gate = site
    gate.clear()
    with ordfast.load(model) as grader:
        future = grader.submit(url)
        threading.Timer(0.2, gate.set).start()
    assert future.result(0).grade


def test_int8_goes_on_with_the_back_end_that_it_began_with():
    model = ROOT / "tests/promises/stored/2/transformer"
    photos = write_folder(Path("photos"), 2)
    resumed(model, photos, "--precision=int8", "--backend=openvino")
    Path("photos/new.png").write_bytes(png(9))
    with pytest.raises(ordfast.InputError, match="--backend openvino, not native"):
        resumed(model, photos, "--backend=native")
    got, _ = resumed(model, photos)
    assert got == afresh(model, photos, "--precision=int8", "--backend=openvino")


def test_overwrite_keeps_an_unfinished_job_until_the_new_one_can_begin(model):
    shutil.copytree(next(ROOT.glob("tests/promises/stored/2/*.partial")), "rows.csv.partial")
    before = {file.name: file.read_bytes() for file in Path("rows.csv.partial").iterdir()}
    grade = ["grade", write_folder(Path("photos"), 2), "--model", model, "-o", "rows.csv"]
    with pytest.raises(ordfast.BackendError, match="no int8"):
        run(*grade, "--overwrite", "--precision=int8")
    before.pop("lock", None)
    assert {file.name: file.read_bytes() for file in Path("rows.csv.partial").iterdir()} == before
    run(*grade, "--overwrite")
    assert len(rows_of(Path("rows.csv").read_text())) == 2


@pytest.mark.parametrize("text", ["path\n{}\n", "{},3\n", "path;grade\n{};3\n", '"{}"\n'])
def test_a_table_is_not_taken_for_a_list(model, text):
    [image] = write_folder(Path("photos"), 1).iterdir()
    Path("list.csv").write_text(text.format(image))
    with pytest.raises(ordfast.InputError, match="is a table"):
        run("grade", "--list=list.csv")
    Path("list.csv").write_text(f"{image}\n")
    assert len(afresh(model, "--list=list.csv")) == 1


def test_a_second_model_or_too_many_threads_is_a_usage_error(model):
    twice = ["--model", model, f"--model={model}"]
    assert "give it once" in command("eval", ".", *twice, status=2).stderr
    assert "1024" in command("grade", ".", "--threads=20000", status=2).stderr


def test_a_parquet_file_that_has_been_emptied(model):
    photos = write_folder(Path("photos"), 2)
    table = pyarrow.table({"image": [png(1), png(2)]})
    for rows in (table, table.slice(0, 0)):
        pyarrow.parquet.write_table(rows, "scans.parquet")
        got, _ = resumed(model, "scans.parquet", photos)
    assert got == afresh(model, photos)
