import json
import os
import pty
import re
import subprocess
from pathlib import Path

import pytest
from support.commands import ORDFAST, ordfast, rows_of

from ordfast.engine.gpu import why_unavailable


def on_a_terminal(*arguments):
    ours, theirs = pty.openpty()
    with subprocess.Popen([*ORDFAST, *arguments], stdout=theirs, stderr=theirs):
        os.close(theirs)
        shown = b""
        with pytest.raises(OSError), open(ours, "rb", 0) as screen:  # Linux ends it with EIO.
            while True:
                shown += screen.read(4096)
    return shown.decode()


def test_a_pipe_gets_csv_and_the_messages_go_apart(photos, model, grader):
    Path("photos/notes.txt").write_text("notes")
    Path("photos/zz.jpg").touch()
    screening = "--at-least 3 --threshold 0.4 --precision fp32".split()
    done = ordfast("grade", photos, "--model", model, *screening, status=3)
    *rows, failed = rows_of(done.stdout)
    want = grader.predict(photos)[:12]
    assert [row["grade"] for row in rows] == [row.grade for row in want]
    assert [float(row["at_least"]) for row in rows] == pytest.approx(want.at_least(3), abs=1e-3)
    assert [row["flagged"] == "true" for row in rows] == list(want.at_least(3) >= 0.4)
    assert (failed["grade"], failed["flagged"], failed["error_code"]) == ("", "", "corrupt")
    assert done.stderr.startswith(f"Model {model} ({grader.model_id}) on ")
    for line in ("Graded 12, with 1 error,", "By grade: 0:", "corrupt: 1", ".txt: 1", "Time: "):
        assert line in done.stderr


def test_a_terminal_gets_a_table_in_which_a_name_is_only_text(photos):
    Path("photos/00.png").rename("photos/\x1b[31mred.png")
    shown = on_a_terminal("grade", "photos")
    assert re.search(r"grade +confidence +score +id", shown)
    assert r"photos/\x1b[31mred.png" in shown
    assert "\x1b[31m" not in shown


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("grade absent", 1, "absent doesn't exist"),
        ("grade empty", 1, "no images were found"),
        ("grade photos --model absent", 1, "no model folder at absent"),
        ("grade photos --device cpu --backend tensorrt", 1, "choose one"),
        ("grade photos -o out.xlsx", 2, ".csv, .jsonl or .parquet"),
        ("grade photos --shard 2/2", 2, "I from 0 to N-1"),
        ("grade photos --at-least crisp", 2, "not one of the grades"),
        ("train photos --out m --set widht=3", 1, "no setting widht"),
    ],
)
def test_a_mistake_is_named(photos, arguments, status, message):
    Path("empty").mkdir()
    done = ordfast(*arguments.split(), status=status)
    assert message in done.stderr
    assert done.stdout == ""


@pytest.mark.skipif(not why_unavailable(0), reason="there is a GPU")
@pytest.mark.parametrize("flag", ["--device=cuda", "--backend=tensorrt", "--precision=fp16"])
def test_asking_for_a_gpu_that_is_absent_never_falls_back(photos, flag):
    done = ordfast("grade", "photos/00.png", flag, status=1)
    assert done.stdout == ""
    assert done.stderr == f"Error: {flag.partition('=')[2]} can't be used: {why_unavailable(0)}\n"


def test_an_unknown_instruction_set_fails_loudly(photos):
    done = ordfast(
        "grade", photos, "--device=cpu", env=os.environ | {"ORDFAST_ISA": "mmx"}, status=1
    )
    assert "ORDFAST_ISA is mmx" in done.stderr


def test_info_describes_the_model_and_the_machine(model, grader):
    facts = json.loads(ordfast("info", model, "--json").stdout)
    assert (facts["model_id"], facts["grades"]) == (grader.model_id, list("01234"))
    assert facts["no_gpu_because"] == why_unavailable(0)
    assert "portable" in facts["instruction_sets"]


def test_info_takes_the_model_as_an_option_and_sums_it_up(model, grader):
    said = ordfast("info", "--model", model).stdout
    assert grader.model_id in said and "Grades, lowest first: 0, 1, 2, 3, 4" in said
    assert len(said.splitlines()) < 15 and "format_version" not in said
    assert "name one model" in ordfast("info", model, "--model=other", status=2).stderr
