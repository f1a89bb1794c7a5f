"""The tutorial's commands run in order, as they are written, on fewer leaves and a tiny network."""

import json
import re
import runpy
import shlex
import shutil
import subprocess
from itertools import pairwise
from pathlib import Path

import httpx
from ordfast.train.recipe import PRESETS
from support.builds import ROOT
from support.commands import rows_of
from support.manual import blocks
from support.serving import served
from support.tasks import TINY
from typer.testing import CliRunner

from ordfast.cli import app

SHOWN = [
    shlex.split(line)
    for block in blocks("docs/tutorial.md", "console")
    for line in re.findall(r"^\$ (.*)", block, re.MULTILINE)
]


def shown(*start):
    [words] = [words for words in SHOWN if tuple(words[: len(start)]) == start]
    return words[len(start) :]


def test_every_step(tmp_path, monkeypatch, shared_traces, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(PRESETS, "default", TINY | {"stage": 1})
    [script] = shown("python")
    runpy.run_path(ROOT / script)["draw"](100)
    commands = [words[1:] for words in SHOWN if words[0] == "ordfast" and words[1] != "serve"]
    steps = "train eval calibrate grade report explain distil quantize".split()
    assert list(dict.fromkeys(words[0] for words in commands)) == steps
    outputs = []
    for words in commands:
        if words[0] == "quantize":  # So small a network loses more to int8 than the real one.
            words = [*words, "--max-changed=0.3"]
        done = CliRunner().invoke(app, words, catch_exceptions=False)
        assert done.exit_code == (3 if words[0] == "grade" else 0), done.output
        if words[0] in ("eval", "calibrate", "quantize"):
            outputs.append(done.stdout)
        for flag, path in pairwise(words):
            assert flag not in ("-o", "--out", "--report") or Path(path).exists()

    rows = {row["id"]: row for row in rows_of(Path("grades.csv").read_text())}
    assert len(rows) == 203
    assert rows["archive/cut-off.jpg"]["error_code"] == "corrupt"
    assert rows["archive/lens-cap.jpg"]["unfamiliar"] == "true"
    _, image, url = shown("curl")
    with served(*shown("ordfast", "serve")) as server:
        url = url.replace("http://127.0.0.1:8000", server.url)
        answer = httpx.post(url, content=Path(image[1:]).read_bytes(), trust_env=False, timeout=60)
    printed = json.loads(
        re.search(r"^{.*}$", "".join(blocks("docs/tutorial.md", "console")), re.M | re.S)[0]
    )
    assert answer.json()["rows"][0].keys() == printed["rows"][0].keys()

    again = tmp_path / "again"
    for folder in ("leaves", "archive"):
        shutil.copytree(folder, again / folder)
    monkeypatch.chdir(again)
    monkeypatch.setattr(subprocess, "Popen", None)
    capsys.readouterr()
    runpy.run_path(ROOT / "examples/tutorial.py")["main"](max_changed=0.3)
    from_python = capsys.readouterr().out
    assert len(outputs) == 5
    for output in outputs:
        # But for int8's timings, and its id: NNCF numbers its nodes through the whole process.
        lines = re.sub(r"Model fast \(\w+\)", "", output).partition("| precision")[0].splitlines()
        assert [line for line in lines if line not in from_python] == []
