import json
import os
import random
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest
from support.archives import tarred
from support.calibrated import run
from support.commands import ordfast
from support.jobs import rows_saved, running
from support.pictures import png, write_folder

from ordfast import predict
from ordfast.archive import tables

each_format = pytest.mark.parametrize(
    "out", [Path(f"out{kind}") for kind in tables.FORMATS], ids=str
)
KILLS = int(os.environ.get("ORDFAST_TEST_KILLS", 2))
COUNT = 300 * KILLS


def read(path):
    return list(tables.read(Path(path)))


@pytest.fixture(scope="module")
def archive(tmp_path_factory, model):
    """The arguments of a job with a folder, a tar and an error row, and its rows."""
    root = tmp_path_factory.mktemp("archive")
    write_folder(root / "folder", COUNT // 2).joinpath("bad.png").touch()
    members = {f"{n}.png": png(COUNT + n) for n in range(COUNT // 2)}
    (root / "a.tgz").write_bytes(tarred(members, "w:gz"))
    arguments = [root / "folder", root / "a.tgz", "--model", model, "--at-least", "2"]
    ordfast("grade", *arguments, "-o", root / "whole.jsonl", status=3)
    rows = read(root / "whole.jsonl")
    assert len({row["id"] for row in rows}) == COUNT + 1
    return arguments, rows


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@each_format
def test_a_job_that_is_killed_ends_as_an_unbroken_one(archive, out):
    arguments, want = archive
    rng = random.Random(out.name)
    # A moment in start-up, then among the rows, and last while the output is being written.
    for rows in [0, *sorted(rng.sample(range(COUNT - 99), KILLS - 1)), COUNT + 1]:
        with running(arguments, out, rows) as job:
            time.sleep(rng.uniform(0, 0.002 if rows else 0.6))
            assert job.poll() is None or rows > COUNT
        assert not out.exists() or read(out) == want
    ordfast("grade", *arguments, "-o", out, "--resume", status=3)
    assert read(out) == want
    assert sorted(os.listdir()) == [out.name, f"{out}.job.json"]


def test_resumed_shards_have_a_calibrated_models_columns_with_no_flag(photos, calibrated):
    flags = ["--model", calibrated, "--precision=fp32", "--resume"]
    for _ in range(2):  # The second runs read the outputs back, and add to them.
        write_folder(photos / str(len(os.listdir(photos))), 4)
        for shard, kind in enumerate(tables.FORMATS):
            run("grade", photos, *flags, f"--shard={shard}/3", "-o", f"out{kind}")
    rows = [row for kind in tables.FORMATS for row in read(f"out{kind}")]
    want = [row.to_dict() for row in predict(photos, calibrated, precision="fp32")]
    assert list(want[0])[-5:] == ["at_least", "flagged", "grade_low", "grade_high", "unfamiliar"]
    assert len(rows) == 20
    assert {row["id"]: row for row in rows} == {
        row["id"]: pytest.approx(row, abs=1e-5) for row in want
    }


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_says_how_to_go_on(photos, number):
    with running(["-"], "out.csv", 0, stdin=subprocess.PIPE) as job:
        write_folder(Path("more"), 200)
        print("more", file=job.stdin, flush=True)  # The pipe stays open, so the job can't end.
        while not rows_saved("out.csv"):
            time.sleep(0.01)
        second = ordfast("grade", "-", "-o", "out.csv", "--resume", input=b"", status=1)
        assert "another job is writing out.csv" in second.stderr
        job.send_signal(number)
        assert job.wait(60) == 128 + number
        assert "--resume" in job.stderr.read()
    assert not Path("out.csv").exists()
    assert "is unfinished" in ordfast("grade", photos, "-o", "out.csv", status=1).stderr
    assert "Resuming" in ordfast("grade", "-", "-o", "out.csv", "--resume", input=b"more").stderr
    assert [row["id"] for row in read("out.csv")] == [f"more/{n:03}.png" for n in range(200)]


def test_a_full_disk_loses_nothing(archive):
    def fill_at(size):
        return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    arguments, want = archive
    command, saved = ["grade", *arguments, "-o", "out.jsonl", "--resume"], 0
    for _ in range(2):
        done = ordfast(*command, preexec_fn=fill_at(20_000), status=1)
        assert "File too large" in done.stderr and "--resume" in done.stderr
        assert saved < (saved := rows_saved("out.jsonl"))
    # Room for the last rows, but not for the output.
    ordfast(*command, preexec_fn=fill_at(sum(len(json.dumps(row)) for row in want) - 9), status=1)
    assert rows_saved("out.jsonl") == len(want) and not Path("out.jsonl").exists()
    ordfast(*command, status=3)
    assert read("out.jsonl") == want


def test_an_output_is_kept_from_another_job(photos, model):
    ordfast("grade", photos, "-o", "out.csv")
    before = Path("out.csv").read_bytes()
    for arguments, message in [
        ([photos], "pass --overwrite"),
        ([photos, "--resume", "--model", model], "begun with model"),
        ([photos, "--resume", "--greedy"], "begun with --greedy"),
        (["photos/00.png", "--resume"], "begun with other inputs"),
        (["absent", "--overwrite"], "doesn't exist"),
    ]:
        assert message in ordfast("grade", *arguments, "-o", "out.csv", status=1).stderr
        assert Path("out.csv").read_bytes() == before
    ordfast("grade", "photos/00.png", "-o", "out.csv", "--overwrite")
    assert len(read("out.csv")) == 1


def test_a_disk_that_drops_out_stops_the_job_and_is_retried():
    write_folder(Path("disk"), 300)
    Path("paths.txt").write_text("".join(f"disk/{n:03}.png\n" for n in range(300)))
    ordfast("grade", "paths.txt", "-o", "whole.csv")
    away = [Path(f"disk/{n:03}.png") for n in range(20, 300)]
    for path in away:
        path.rename(path.name)
    done = ordfast("grade", "paths.txt", "-o", "out.csv", status=1)
    assert "stopped, since the source can't be reached" in done.stderr
    for path in away[1:]:
        Path(path.name).rename(path)
    ordfast("grade", "paths.txt", "-o", "out.csv", "--resume", status=3)
    Path(away[0].name).rename(away[0])
    ordfast("grade", "paths.txt", "-o", "out.csv", "--resume")
    assert read("out.csv") == read("whole.csv")


@pytest.mark.parametrize(
    ("crash", "status", "cause"),
    [("abort()", -signal.SIGABRT, "signal 6"), ("_exit(7)", 7, "exit status 7")],
)
def test_a_file_that_crashes_its_codec_gets_a_row_on_resume(photos, tmp_path, crash, status, cause):
    # No file is known to crash today's codecs, so one codec is made to, in every new process.
    (tmp_path / "sitecustomize.py").write_text(
        "import os\nfrom PIL import GifImagePlugin as q\n"
        f"q.GifImageFile._open = lambda _: os.{crash}"
    )
    (photos / "05.gif").write_bytes(b"GIF89a" + bytes(99))
    command = ["grade", photos, "-o", "out.csv", "--resume"]
    crashing = {"env": os.environ | {"PYTHONPATH": str(tmp_path)}}
    ordfast(*command, status=status, **crashing)
    ordfast(*command, status=3, **crashing)
    errors = {row["id"]: row["error"] for row in read("out.csv")}
    assert errors.pop("photos/05.gif") == f"it crashes its codec ({cause})"
    assert list(errors.values()) == [None] * 12
    ordfast(*command, status=3, **crashing)  # It is tried again, but still apart from the job.


@each_format
def test_awkward_names_stay_valid_text_and_still_name_their_files(out):
    plain = ["é ü.png", 'a,"b".png', "line\nbreak.png", "carriage\rreturn.png"]
    formulas = ["+1.png", "-2.png", "=cmd().png", "@sum.png"]
    for name in [*plain, *formulas, os.fsdecode(b"\xe9.png")]:
        Path(name).write_bytes(png())
    for _ in range(2):  # The second run reads the output back.
        ordfast("grade", ".", "-o", out, "--resume")
        found = sorted(row["id"] for row in read(out))
        assert found == sorted([*plain, *(f"./{name}" for name in formulas), r"\xe9.png"])


def test_a_grade_that_looks_like_a_formula_is_text_in_csv():
    records = [{"id": "a", "grade": grade} for grade in ("=1+1", "-1", "'=x")]
    text = b"".join(tables.csv_lines({"id": str, "grade": str}, records))
    assert text.split() == [b"id,grade", b"a,'=1+1", b"a,-1", b"a,''=x"]
    Path("a.csv").write_bytes(text)
    assert read("a.csv") == records
