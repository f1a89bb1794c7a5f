"""Whatever fails, the old files and the finished work both survive."""

import itertools
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support.namespaces import overlay, with_mounts

from ordfast import InputError, atomic

NAMES = ["weights", "extra", "stale", "spec"]
OLD = {"weights": "old weights", "stale": "old stale", "spec": "old spec"}
NEW = {"weights": "new weights", "extra": "new extra", "spec": "new spec"}
NOTES = {"README": "mine"}


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def fill(folder, files):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        Path(folder, name).write_text(text)
    return Path(folder)


def contents(folder):
    return {file.name: file.read_text() for file in Path(folder).iterdir() if file.is_file()}


def run(mounts, code):
    code = f"import os\nfrom pathlib import Path\nfrom ordfast import atomic\n{code}"
    command = with_mounts(mounts, [sys.executable, "-P", "-c", code])
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_write_that_fails_leaves_the_old_file_and_nothing_else():
    fill(".", {"a": "old"})
    with pytest.raises(KeyboardInterrupt), atomic.writing(Path("a")) as stream:
        stream.write(b"half")
        raise KeyboardInterrupt
    assert contents(".") == {"a": "old"}


def test_a_link_is_written_through_and_permissions_stay():
    fill("store", {"a": "old"}).joinpath("a").chmod(0o600)
    os.symlink("store/a", "link")
    os.symlink("store/later/b", "dangling")
    for name in ("link", "dangling"):
        atomic.write_bytes(Path(name), b"new")
        assert Path(name).is_symlink()
    assert (contents("store"), contents("store/later")) == ({"a": "new"}, {"b": "new"})
    assert Path("store/a").stat().st_mode & 0o777 == 0o600


def test_what_is_not_a_file_is_refused():
    os.mkfifo("pipe")
    os.symlink("pipe", "link")
    os.symlink("loop", "loop")
    fill("folder", {"file": ""})
    for name, why in [
        ("link", "isn't a regular file"),
        ("loop", "isn't a regular file"),
        ("folder", "is a folder"),
        ("folder/file/a", "can't be written: Not a directory"),
    ]:
        with pytest.raises(InputError, match=why):
            atomic.check_file(Path(name))
    with pytest.raises(InputError):
        atomic.write_bytes(Path("link"), b"new")
    assert Path("pipe").is_fifo()


def test_a_mounted_file_is_rewritten_or_kept_or_refused_at_the_start(tmp_path):
    fill(".", {"host": "old and longer", "mounted": "", "locked": ""})
    fill("small", {})
    mounts = [
        ["--bind", tmp_path / "host", tmp_path / "mounted"],
        ["--bind", "-o", "ro", tmp_path / "host", tmp_path / "locked"],
        ["-t", "tmpfs", "-o", "size=16k", "tmpfs", tmp_path / "small"],
    ]
    said = run(
        mounts,
        """
atomic.check_file(Path("mounted"))
atomic.write_bytes(Path("mounted"), b"new")
try:
    atomic.check_file(Path("locked"))
except Exception as error:
    print(error)

Path("small/a").write_text("old")
Path("tight").touch()
assert os.system("mount --bind small/a tight") == 0
for name in ("tight", "small/a"):
    Path("draft").write_bytes(bytes(99_999))
    try:
        atomic.publish(Path("draft"), Path(name))
    except OSError as error:
        print(error.strerror, Path(name).read_text(), os.path.getsize("draft"), os.listdir("small"))
Path("draft").write_text("fits")
atomic.publish(Path("draft"), Path("small/b"))
print(Path("small/b").read_text())
""",
    )
    assert said.splitlines() == [
        "locked can't be written: it is a read-only mount",
        *["No space left on device old 99999 ['a']"] * 2,
        "fits",
    ]
    assert contents(".") == {"host": "new", "mounted": "", "locked": "", "tight": ""}


@pytest.mark.parametrize("place", ["overlay", "mount point", "mounted file"])
def test_a_folder_that_cannot_be_moved_gets_its_new_files(tmp_path, place):
    fill("lower/model/cards", {"card": "mine too"})
    model = fill(tmp_path / "lower/model", OLD | NOTES)
    if place == "overlay":
        mount, model = overlay(tmp_path / "lower", tmp_path / "merged"), tmp_path / "merged/model"
    elif place == "mount point":
        mount = ["--bind", model, model]
    else:
        mount = ["--bind", model / "weights", model / "weights"]
    run(
        [mount],
        f"""
import shutil
model = Path({str(model)!r})
atomic.check_folder(model, {NAMES})
with atomic.replacing_files(model, {NAMES}) as new:
    for name, text in {NEW}.items():
        (new / name).write_text(text)
shutil.copytree(model, "seen")
""",
    )
    assert contents("seen") == NEW | NOTES
    assert sorted(os.listdir("seen")) == sorted([*NEW, *NOTES, "cards"])
    assert contents("seen/cards") == {"card": "mine too"}


def test_a_linked_file_of_a_folder_is_replaced_and_not_written_through():
    fill("store", {"blob": "shared with another model"})
    fill("model", {}).joinpath("weights").symlink_to("../store/blob")
    with atomic.replacing_files(Path("model"), NAMES) as new:
        fill(new, NEW)
    assert contents("model") == NEW
    assert contents("store") == {"blob": "shared with another model"}


@pytest.mark.parametrize("lasting", [False, True], ids=["once", "from then on"])
def test_a_failure_at_any_rename_loses_no_file(monkeypatch, lasting):
    replace = Path.replace
    for failing in range(len(NEW)):
        model, count = fill(f"model-{failing}", OLD | NOTES), itertools.count()

        def flaky(source, target, failing=failing, count=count):
            number = next(count)
            if number == failing or (lasting and number > failing):
                raise OSError("the disk failed")
            return replace(source, target)

        monkeypatch.setattr(Path, "replace", flaky)
        with pytest.raises(OSError) as raised, atomic.replacing_files(model, NAMES) as new:
            fill(new, NEW)
        assert f"The finished work is kept as {new}" in raised.value.__notes__
        assert contents(new) == NEW
        if lasting:
            assert contents(new.with_name("old")) == OLD
            assert contents(model)["README"] == "mine"
        else:
            assert contents(model) == OLD | NOTES
