"""Nothing that a label file holds can drive the terminal."""

import signal
import sys
from pathlib import Path

import pytest
from support.labels import table
from support.tasks import TINY_FLAGS, disc

from ordfast.cli import main

ESCAPES = "\x1b[2J\x07\x9b"
SHOWN = r"\x1b[2J\x07\x9b"
GRADES = [f"{number}{ESCAPES}" for number in "abc"]
LABELS = ["images", "--labels=labels.csv", f"--label-column=grade{ESCAPES}"]
SCALE = f"--grades={','.join(GRADES)}"


@pytest.fixture
def printed(monkeypatch, capfd):
    """All that a command prints, its errors too."""
    monkeypatch.setattr(signal, "signal", lambda *_: None)

    def command(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["ordfast", *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        text = "".join(capfd.readouterr())
        assert stop.value.code == status, text
        assert text.replace("\n", "").isprintable(), text
        return text

    return command


@pytest.fixture(autouse=True)
def _labels(_in_a_new_folder):
    Path("images").mkdir()
    rows = [["image", f"grade{ESCAPES}", "split", "patient", "site"]]
    for n in range(48):
        disc(n % 3, n).save(f"images/{n}{ESCAPES}.png")
        split, patient = ("train", "train", "val", "test")[n % 4], f"p{n % 47}{ESCAPES}"
        rows.append([f"{n}{ESCAPES}.png", GRADES[n % 3], split, patient, f"s{n % 5}{ESCAPES}"])
    Path(f"images/0{ESCAPES}.png").write_text("damaged")
    table("labels.csv", [*rows, [f"gone{ESCAPES}.png", GRADES[0], "train", "q", "s"]])


def test_train_eval_and_compare_escape_every_line_and_table(printed):
    training = [*LABELS, SCALE, "--epochs=1", *TINY_FLAGS]
    said = printed("compare", *training, "--out=all", "--only=softmax")
    assert all(f"{start}{SHOWN}" in said for start in ("grade", "gone", "| a", "recall of a"))
    assert f"| a{SHOWN}" in printed("train", *training, "--out=m", "--head=softmax")
    scoring = ["eval", *LABELS, "--model=m", "--by=site", f"--at-least={GRADES[1]}"]
    assert f"s1{SHOWN}" in printed(*scoring, "--against=all/softmax")
    printed(*scoring, "--json")
    assert SHOWN in printed("eval", *LABELS, "--model=m", "--at-least=z", status=1)
    assert f"a{SHOWN}" in printed("info", "m")


@pytest.mark.parametrize("command", ["train", "compare"])
@pytest.mark.parametrize("flags", [[], ["--grades=0,1"], ["--bins=3"], ["--split-column=none?"]])
def test_errors_escape_what_they_quote(printed, command, flags):
    assert SHOWN in printed(command, *LABELS, "--out=m", *flags, status=1)
