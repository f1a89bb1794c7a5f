"""Ray is slow to start, so there are two clusters: a new local one, and one that is joined."""

import os
import re
import shutil
import site
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from support.archives import tarred
from support.commands import ordfast
from support.jobs import rows_saved, running
from support.manual import blocks
from support.namespaces import allows_only_loopback, with_only_loopback
from support.pictures import picture, png, write_folder

from ordfast import BackendError
from ordfast.archive import tables
from ordfast.archive.ray_cluster import Plan
from ordfast.archive.ray_data import GradeBatch

CONFIG = "ray_bootstrap_config.yaml"  # Without it in HOME, Ray asks cloud metadata addresses.


def read(path):
    return list(tables.read(Path(path)))


def with_another_home(home):
    """The environment, with Python's own packages still found where they are."""
    home.mkdir()
    return os.environ | {"HOME": str(home), "PYTHONUSERBASE": site.getuserbase()}


@pytest.fixture(scope="module")
def local_job(tmp_path_factory, calibrated):
    """A job that one process begins and `--ray` finishes, though one of its workers is killed.

    Where it can be cut off from the network, it is traced, and its home folder is empty.
    """
    root = tmp_path_factory.mktemp("local")
    environment, within = with_another_home(root / "home"), []
    del environment["ORDFAST_CACHE_DIR"]
    environment.pop("XDG_CACHE_HOME", None)
    if allows_only_loopback():
        calls = "trace=connect,bind,sendto,sendmsg,sendmmsg"
        strace = ["strace", "-f", "--seccomp-bpf", "-qq", "-s0", "-e", calls, "-o", root / "trace"]
        within = with_only_loopback(strace if shutil.which("strace") else [])
    else:
        (root / "home" / CONFIG).write_text("{}")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root)
        write_folder(Path("folder"), 60).joinpath("bad.png").touch()
        images = [png(seed) for seed in range(7)]
        Path("a.tar").write_bytes(tarred({f"{n}.png": images[n % 7] for n in range(2000)}))
        arguments = ["folder", "a.tar", "--model", calibrated]
        ordfast("grade", *arguments, "--precision=fp32", "-o", "local.csv", status=3)
        with running([*arguments, "--precision=fp32"], "ray.csv", 30):
            pass
        ready = rows_saved("ray.csv") + 200
        with running([*arguments, "--ray"], "ray.csv", ready, within, env=environment) as job:
            ours = psutil.Process(job.pid).children(recursive=True)
            next(process for process in ours if "_Actor" in " ".join(process.cmdline())).kill()
            assert rows_saved("ray.csv") < 2000
            said = job.communicate(timeout=250)[1]
            assert job.returncode == 3, said
    return SimpleNamespace(root=root, traced=(root / "trace").exists(), said=said)


def test_a_cluster_gives_the_same_rows_though_a_worker_is_killed(local_job):
    got, want = (read(local_job.root / name) for name in ("ray.csv", "local.csv"))
    assert got == [pytest.approx(row, abs=1e-5) for row in want]
    assert "deprecated" not in local_job.said


def test_a_local_cluster_stays_on_loopback_and_out_of_the_home_folder(local_job):
    if not local_job.traced:
        pytest.skip("it needs strace, and a network namespace")
    trace = (local_job.root / "trace").read_text()
    pattern = r'(\w+)\(.*port=htons\((\d+)\).*?(?:inet_addr\(|AF_INET6, )"([^"]+)"'
    reached = {(host, port) for call, port, host in re.findall(pattern, trace) if call != "bind"}
    assert {host for host, _ in reached} <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert len(reached) > 3 and "53" not in {port for _, port in reached}
    assert set(os.listdir(local_job.root / "home")) <= {".cache"}  # ordfast's own.


# Each reading process signs in. Until two have, reading is slow. A GIF file ends its reader.
WORKERS = """
import os, time
from isal import isal_zlib
from PIL import GifImagePlugin

inflater = isal_zlib.decompressobj

def reading():
    open(f"{os.environ['READERS']}/{os.getpid()}", "w").close()
    if len(os.listdir(os.environ["READERS"])) < 2:
        time.sleep(0.1)
    return inflater()

isal_zlib.decompressobj = reading
GifImagePlugin.GifImageFile._open = lambda _: os._exit(1)
"""
JOINING = """
import os, subprocess, sys, time
import numpy as np, ordfast, ray
import functools
from ray.cluster_utils import Cluster

cluster = Cluster(True, head_node_args=dict(num_cpus=0, include_dashboard=False))

def grade(change, *arguments):
    code = "from ordfast.archive import ray; " + change + "; from ordfast.cli import main; main()"
    flags = ["--model=knee-model", "--precision=fp32", "--ray", cluster.address]
    command = [sys.executable, "-P", "-c", code, "grade", *flags, *arguments]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True)

# These GPUs are only numbers, so the first job is kept from finding that it can't use them.
change = "ray.RayRunner._ask_a_worker = lambda _: dict(); ray._PARCELS_FOR_A_GPU = 2"
job = grade(change, "a.tar", "-o", "ray.csv")
try:
    assert any("Waiting for the Ray cluster" in line for line in job.stderr)
    cluster.add_node(num_cpus=1, num_gpus=1)
    while not os.listdir("readers") and job.poll() is None:
        time.sleep(0.1)
    cluster.add_node(num_cpus=1, num_gpus=1)
    said = job.communicate(timeout=200)[1]
finally:
    job.kill()
assert job.returncode == 0, said
print(said, "readers:", len(os.listdir("readers")))

job = grade("ray._MOST_ATTEMPTS = 2", "bad.gif")
try:
    print(job.communicate(timeout=200)[1])
finally:
    job.kill()

ray.init(cluster.address)
want = ordfast.predict("photos", "knee-model")
files = [(row.id, open(row.id, "rb").read()) for row in want] + [("z", b"")]
dataset = ray.data.from_items(
    [dict(bytes=data, path=path, mask=np.full((2, 3), len(data))) for path, data in files]
)
{example}
dataset.map_batches = functools.partial(dataset.map_batches, num_gpus=1)
{example}
rows = sorted(graded.take_all(), key=lambda row: row["path"])
got = [(row["path"], row["grade"], row["error_code"]) for row in rows]
assert got == [*((row.id, row.grade, None) for row in want), ("z", None, "corrupt")], got
assert [row["mask"].tolist() for row in rows] == [[[len(data)] * 3] * 2 for _, data in files]
print("the example kept its columns")
ray.shutdown()  # A driver that outlives its cluster exits with an error.
"""


@pytest.fixture(scope="module")
def joined(tmp_path_factory, model):
    """What is printed on a cluster that has no workers at first, and then two with logical GPUs."""
    root = tmp_path_factory.mktemp("joined")
    environment = with_another_home(root / "home") | {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # It keeps the cluster on loopback.
        "READERS": str(root / "readers"),
        "PYTHONPATH": str(root),
    }
    environment.pop("CUDA_VISIBLE_DEVICES", None)
    (root / "home" / CONFIG).write_text("{}")
    (root / "readers").mkdir()
    (root / "sitecustomize.py").write_text(WORKERS)
    (root / "bad.gif").write_bytes(b"GIF89a" + bytes(99))
    (root / "a.tar").write_bytes(tarred(dict.fromkeys((f"{n}.png" for n in range(1500)), png())))
    write_folder(root / "photos", 12)
    shutil.copytree(model, root / "knee-model")
    [example] = blocks("docs/archives.md", "python")
    command = [sys.executable, "-P", "-c", JOINING.format(example=example)]
    if allows_only_loopback():
        command = with_only_loopback(command)
    done = subprocess.run(
        command, cwd=root, env=environment, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return SimpleNamespace(root=root, said=done.stdout)


def test_a_job_waits_for_workers_uses_their_gpus_and_grows_with_the_cluster(joined):
    assert "fp32, graders: 1, CPUs for each: 1, GPUs for each: 1" in joined.said
    assert "readers: 2" in joined.said
    rows = read(joined.root / "ray.csv")
    assert [row["id"] for row in rows] == [f"a.tar/{n}.png" for n in range(1500)]
    assert [row["error"] for row in rows] == [None] * 1500


def test_gpus_that_the_graders_cannot_use_are_not_reserved(joined):
    assert "graders: 2, CPUs for each: 1, GPUs for each: 0" in joined.said


def test_a_file_that_ends_each_worker_stops_the_job(joined):
    assert "Error: a Ray worker died 2 times while grading bad.gif\n" in joined.said
    assert "Warning" not in joined.said


def test_the_callable_grades_a_column_and_keeps_the_others(joined):
    assert "the example kept its columns" in joined.said


def test_the_callable_passes_on_tensors_of_any_shape(model, grader):
    from ray.data.block import BlockAccessor

    images = np.stack([picture(seed, (48, 48)) for seed in range(2)])
    ragged = np.empty(2, object)
    ragged[:] = [np.ones((2, 3)), np.ones((4, 5))]
    others = {"mask": np.arange(12).reshape(2, 2, 3), "ragged": ragged, "n": np.arange(2)}
    step = GradeBatch(model, precision="fp32")
    got = BlockAccessor.for_block(step({"image": images, **others})).to_numpy()
    assert list(got["grade"]) == [row.grade for row in grader.predict(images)]
    for name, values in others.items():
        assert [value.tolist() for value in got[name]] == [value.tolist() for value in values]
    assert step({"image": images}).column_names[0] == "grade"
    assert step({"image": images[:0], "n": np.arange(0)}).num_rows == 0


MIXED = [{"CPU": 0}, {"CPU": 16, "GPU": 2}, {"CPU": 8}]
AUTO = {"device": "auto", "backend": "auto", "precision": "auto", "threads": None}


@pytest.mark.parametrize(
    ("nodes", "loading", "plan"),
    [
        (MIXED, {}, Plan(2, 8, 1)),
        (MIXED, {"precision": "fp16", "threads": 16}, Plan(1, 16, 1)),
        (MIXED, {"precision": "int8"}, Plan(6, 4, 0)),
        (MIXED, {"precision": "int8", "device": "cuda"}, Plan(2, 8, 1)),
        (MIXED, {"precision": "bf16"}, Plan(6, 4, 0)),
        (MIXED, {"backend": "native"}, Plan(6, 4, 0)),
        (MIXED, {"device": "cpu", "threads": 6}, Plan(3, 6, 0)),
        ([{"CPU": 2}], {}, Plan(2, 1, 0)),
        ([{"CPU": 2, "GPU": 4}], {}, Plan(2, 1, 1)),
    ],
)
def test_a_cluster_is_shared_out(nodes, loading, plan):
    assert Plan.of(nodes, AUTO | loading) == plan


@pytest.mark.parametrize(
    ("nodes", "loading", "message"),
    [
        ([{"CPU": 4}], {"backend": "tensorrt"}, "has no GPU"),
        ([{"CPU": 4}], {"threads": 5}, "largest node has 4 CPUs"),
        ([{"memory": 1}], {}, "no node with a CPU"),
    ],
)
def test_what_a_cluster_lacks_is_named(nodes, loading, message):
    with pytest.raises(BackendError, match=message):
        Plan.of(nodes, AUTO | loading)
