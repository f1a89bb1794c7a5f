import json
from pathlib import Path

import pytest
from support.commands import ordfast

from ordfast.benchmarking.timing import Times


def test_each_way_that_runs_gets_a_row(model, photos):
    Path("photos/00.png").write_bytes(b"no picture")
    said = ordfast("bench", "photos", "--model", model, "--device=cpu", "--seconds=0", "--json")
    facts = json.loads(said.stdout)
    assert facts["images"] == "the first 11 images, leaving out 1 that can't be read"
    rows = {(row["backend"], row["precision"]): row for row in facts["rows"]}
    assert len(rows) == len(facts["rows"])
    assert {("native", "fp32"), ("openvino", "fp32"), ("torch", "fp32")} <= set(rows)
    assert "has no int8 encoder" in facts["not_run"]["cpu native int8"]
    first, *others = facts["rows"]
    assert first["default"] and not any(row["default"] for row in others)
    assert first["lone_runs"] >= 100 and first["p99_ms"] >= first["median_ms"]
    for row in rows.values():
        assert min(row["images_per_second"], row["start_seconds"], row["memory_mb"]) > 0
        shares = [row[f"{stage}_share"] for stage in ("reading", "encoding", "decoding")]
        assert min(shares) > 0 and sum(shares) == pytest.approx(1)


def test_it_needs_no_images_and_can_be_narrowed():
    said = ordfast("bench", "--backend=openvino", "--precision=fp32", "--seconds=0").stdout
    assert "32 generated JPEGs" in said
    assert [line[:26] for line in said.splitlines() if "cpu, " in line] == [
        "| cpu, openvino * | fp32  "
    ]


def test_nothing_to_time_is_an_error(tmp_path):
    assert "no images were found" in ordfast("bench", tmp_path, status=1).stderr
    (tmp_path / "a.jpg").write_text("no picture")
    assert "a.jpg: " in ordfast("bench", tmp_path, status=1).stderr


def test_a_tail_needs_a_hundred_runs():
    assert Times.of(range(1, 100)) == (50, 49 / 50, None)
    assert Times.of(range(1, 102)).p99 == 100
