import shutil
from pathlib import Path

import psutil
import pytest
from support.archives import tarred
from support.commands import ordfast, python
from support.jobs import rows_saved, running
from support.manual import blocks
from support.pictures import png, write_folder

from ordfast.jobs import tables


@pytest.fixture(autouse=True)
def _home_with_a_cluster_config(tmp_path_factory, monkeypatch):
    """Without this file, Ray asks cloud metadata addresses as it starts."""
    home = tmp_path_factory.mktemp("home")
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    monkeypatch.setenv("HOME", str(home))


def test_a_cluster_gives_the_same_rows_though_a_worker_is_killed(tmp_path, monkeypatch, model):
    monkeypatch.chdir(tmp_path)
    write_folder(Path("folder"), 60).joinpath("bad.png").touch()
    images = [png(seed) for seed in range(7)]
    Path("a.tar").write_bytes(tarred({f"{n}.png": images[n % 7] for n in range(2000)}))
    arguments = ["folder", "a.tar", "--model", model, "--precision", "fp32"]
    ordfast("grade", *arguments, "-o", "local.csv", status=3)
    with running(arguments, "ray.csv", 30):  # Ray carries on what one process began.
        pass
    with running([*arguments, "--ray"], "ray.csv", rows_saved("ray.csv") + 200) as job:
        ours = psutil.Process(job.pid).children(recursive=True)
        next(process for process in ours if "_Actor" in " ".join(process.cmdline())).kill()
        assert rows_saved("ray.csv") < 2000
        assert job.wait(250) == 3, job.stderr.read()
    got, want = (list(tables.read(Path(name))) for name in ("ray.csv", "local.csv"))
    assert got == [pytest.approx(row, abs=1e-5) for row in want]


def test_the_callable_grades_a_column_and_keeps_the_others(photos, model):
    [example] = blocks("docs/archives.md", "python")
    shutil.copytree(model, "knee-model")
    python(f"""
import ordfast, ray

ray.init(address="local", include_dashboard=False, _node_ip_address="127.0.0.1", num_cpus=4)
want = ordfast.predict("photos", "knee-model")
items = [dict(bytes=open(row.id, "rb").read(), path=row.id) for row in want]
dataset = ray.data.from_items([*items, dict(bytes=b"", path="z")])
{example}
got = sorted((row["path"], row["grade"], row["error_code"]) for row in graded.take_all())
assert got == [*((row.id, row.grade, None) for row in want), ("z", None, "corrupt")], got
""")
