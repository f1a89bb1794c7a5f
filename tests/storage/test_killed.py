"""A writer that is killed at any rename leaves the old result or the new, and can be repeated."""

import itertools
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.calibrated import run
from support.commands import python
from support.pictures import png, write_folder
from support.tasks import TINY_FLAGS, write_discs

import ordfast
from ordfast.model.folder import ModelFolder
from ordfast.model.writing import writer_of

pytestmark = pytest.mark.usefixtures("in_a_new_folder", "shared_traces")


def states_at_each_rename(monkeypatch, *command):
    """Copies of the working folder, as a kill just before each rename or removal would leave it."""
    here, numbers, states = Path.cwd(), itertools.count(), []

    def watch(name):
        real = getattr(os, name)

        def watched(path, *others, **options):
            if here in Path(path).absolute().parents and os.path.lexists(path) and not options:
                states.append(here.with_name(f"{here.name}-killed-{next(numbers)}"))
                shutil.copytree(here, states[-1], symlinks=True)
            return real(path, *others, **options)

        return watched

    with monkeypatch.context() as patches:
        for name in ("replace", "rename", "unlink"):
            patches.setattr(os, name, watch(name))
        run(*command)
    return states


def opened(model):
    if not Path(model).exists():
        return None
    with ordfast.load(model, precision="fp32") as grader:
        assert grader.predict(png())[0].grade
        return grader.model_id


@pytest.mark.parametrize("replacing", [False, True])
@pytest.mark.parametrize("job", ["calibrate", "quantize"])
def test_a_model_from_a_model(monkeypatch, model, transformer, tmp_path_factory, job, replacing):
    data = write_discs(tmp_path_factory.mktemp("data"), (8,) * 5)
    if replacing:
        shutil.copytree(model, "out")
    old, command = opened("out"), [job, transformer, data, "--out=out", "--overwrite"]
    command += ["--max-changed=1"] * (job == "quantize")
    states = states_at_each_rename(monkeypatch, *command)
    new, seen = opened("out"), set()
    for state in states:
        monkeypatch.chdir(state)
        seen.add(opened("out"))
        run(*command)
        assert opened("out") == new and not list(Path("out").glob(".*/exchanging"))
    assert seen == {old, new}


def test_a_training(monkeypatch, model, tmp_path_factory):
    data = write_discs(tmp_path_factory.mktemp("data"), (8,) * 4)
    shutil.copytree(model, "out")
    old, command = opened("out"), ["train", data, "--out=out", "--epochs=1", *TINY_FLAGS]
    states = states_at_each_rename(monkeypatch, *command, "--overwrite")
    new = opened("out")
    for state in states:
        monkeypatch.chdir(state)
        assert opened("out") in (old, new)
        run(*command, "--resume" if Path("out.run/checkpoint.pt").exists() else "--overwrite")
        assert opened("out") == new and Path("out.run/splits.jsonl").exists()


@pytest.mark.parametrize("flag", ["--resume", "--overwrite"])
def test_a_grading_job(monkeypatch, model, flag):
    command = ["grade", write_folder(Path("photos"), 4), "--model", model, "-o", "rows.csv"]
    run(*command)
    old = Path("rows.csv").read_text()
    Path("photos/new.png").write_bytes(png(77))
    states = states_at_each_rename(monkeypatch, *command, flag)
    new, seen = Path("rows.csv").read_text(), set()
    for state in states:
        monkeypatch.chdir(state)
        seen.add(Path("rows.csv").read_text())
        run(*command, flag)
        assert Path("rows.csv").read_text() == new
    assert seen == {old, new}


def test_repeating_a_finished_training_changes_nothing():
    data = write_discs(Path("data"))
    command = ["train", data, "--out=out", "--epochs=1", "--resume", *TINY_FLAGS]
    run(*command)
    run("calibrate", "out", data, "--out=out", "--overwrite", "--at-least=2", "--threshold=0.3")
    calibrated = opened("out")
    assert "has finished" in run(*command).stderr
    assert opened("out") == calibrated
    shutil.rmtree("out")
    assert "Wrote" in run(*command).stderr


@pytest.mark.parametrize("exists", [False, True])
def test_a_second_writer_of_a_model_is_refused(model, labelled, exists):
    out, refusals = Path("out").resolve(), []
    if exists:
        shutil.copytree(model, out)

    def second():
        with pytest.raises(ordfast.InputError, match="another command is writing") as raised:
            ordfast.calibrate(model, labelled, out, overwrite=True)
        refusals.append(raised)

    with writer_of(out, overwrite=True):
        thread = threading.Thread(target=second)
        thread.start()
        thread.join()
    assert refusals
    ordfast.calibrate(model, labelled, out, overwrite=True)
    assert ModelFolder(out).spec.calibration and not list(Path().rglob(".ordfast-*"))


@pytest.mark.parametrize("made", ["runs", "runs/first/out.run", "runs/first/out"])
def test_a_model_stays_locked_while_its_folders_are_made(made):
    out = Path("runs/first/out").resolve()

    def second():
        with writer_of(out, overwrite=False):
            pass

    with ThreadPoolExecutor(1) as other:
        with writer_of(out, overwrite=False):
            Path(made).mkdir(parents=True)
            assert "another command is writing" in str(other.submit(second).exception())
        other.submit(second).result()
    assert not list(Path().rglob(".ordfast-*"))


def test_a_user_with_no_home_on_a_disk_with_no_locks(model, labelled):
    write_folder(Path("photos"), 3)
    names = ("HOME", "XDG_CACHE_HOME", "ORDFAST_CACHE_DIR")
    python(
        f"""
import errno, fcntl, pwd
def no_entry(uid): raise KeyError(uid)
def no_locks(*arguments): raise OSError(errno.ENOLCK, "No locks available")
pwd.getpwuid, fcntl.flock = no_entry, no_locks
from ordfast.cli import app
app(["grade", "photos", "-o", "rows.csv"], standalone_mode=False)
app(["calibrate", {str(model)!r}, {str(labelled)!r}, "--out=new"], standalone_mode=False)
""",
        env={name: value for name, value in os.environ.items() if name not in names},
    )
    assert len(Path("rows.csv").read_text().splitlines()) == 4
    assert sorted(os.listdir()) == ["new", "new.run", "photos", "rows.csv", "rows.csv.job.json"]


def test_what_a_kill_left_in_the_cache_is_removed_in_time(model, monkeypatch):
    monkeypatch.setenv("ORDFAST_CACHE_DIR", str(Path.cwd()))
    stale, recent, others = map(Path, (".ordfast-0123456789ab", ".ordfast-ba9876543210", "notes"))
    for file in (stale, recent, others):
        file.touch()
    for file in (stale, others):
        os.utime(file, (0, 0))
    opened(model)
    assert (stale.exists(), recent.exists(), others.exists()) == (False, True, True)
