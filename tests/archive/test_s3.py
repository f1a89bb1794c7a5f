import logging
import os
import pickle
import shutil
from pathlib import Path

import boto3
import numpy as np
import pytest
from moto.s3.models import s3_backends
from moto.server import ThreadedMotoServer
from support.archives import tarred, zipped
from support.commands import ordfast
from support.exports import EXPORT, EXPORTED, SKIPPED
from support.jobs import running
from support.pictures import png
from support.rows import assert_same_grades, codes, ids
from support.servers import Relay, serving

from ordfast import ModelError, calibrate, load, predict
from ordfast.archive import tables
from ordfast.archive.ids import UNKNOWN, IdSet, digest
from ordfast.archive.job import Job, LocalRunner, Tally, watched
from ordfast.archive.selection import Listed, Selection
from ordfast.errors import InputError, OrdfastError
from ordfast.model.folder import WEIGHTS, ModelFolder
from ordfast.sources import downloads, transfers
from ordfast.sources.listing import Sources

IMAGES = [png(seed) for seed in range(7)]
MEMBERS = {f"{n}.png": data for n, data in enumerate(IMAGES)}
KEYS = [f"many/{n:04}.png" for n in range(1050)]
PLAIN = [f"plain/{n:02}" for n in range(12)]
TREE = dict.fromkeys(
    "a.jpg ab.jpg b.png .h.jpg x/c.jpg x/y/d.jpg x/.git/e.jpg x.jpg/f.png q?.jpg q1.jpg q2.jpg "
    "[1].jpg 1.jpg why?/g.jpg whyz/g.jpg".split(),
    png(),
) | {"z.zip": zipped({"m.png": png()}), "x/inner.zip": zipped({"n.png": png()})}


def put(key, data, bucket="scans"):
    """Straight into the server's store, which is far quicker."""
    return s3_backends["123456789012"]["aws"].put_object(bucket, key, data)


def listed(*inputs):
    sources = Sources()
    return [item.id for text in inputs for item in sources.expand(text)]


@pytest.fixture(scope="module")
def moto():
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    port = server.get_host_and_port()[1]
    boto3.client("s3", endpoint_url=f"http://127.0.0.1:{port}").create_bucket(Bucket="scans")
    objects = {key: IMAGES[n % 7] for n, key in enumerate(KEYS)}
    objects |= {"few/a b+c.png": png(0), "few/notes.txt": b"x", "few/plain": png(1), "few/d/": b""}
    objects |= {"fewer/x.png": png(), "a.zip": zipped(MEMBERS), "a.tgz": tarred(MEMBERS, "w:gz")}
    objects |= {key: png(n) for n, key in enumerate(PLAIN)} | {"plain/README": b"text"}
    objects |= {f"tree/{key}": data for key, data in TREE.items()}
    objects |= {f"cd/{key}": data for key, data in EXPORT.items()}
    for key, data in objects.items():
        put(key, data)
    yield port
    server.stop()


@pytest.fixture
def s3(moto, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    with serving(relay := Relay(moto)) as url:
        monkeypatch.setenv("AWS_ENDPOINT_URL", url)
        yield relay


def test_s3_prefixes_globs_objects_and_archives(s3, grader):
    want = grader.predict(IMAGES)
    rows = grader.predict("s3://scans/few")
    assert ids(rows) == ["s3://scans/few/a b+c.png", "s3://scans/few/plain"]
    assert_same_grades(rows, want[:2])
    assert_same_grades(grader.predict("s3://scans/many/000?.png")[:7], want)
    assert_same_grades(grader.predict("s3://scans/a.*"), [*want, *want])
    missing = ["s3://scans/absent.png", "s3://absent/"]
    assert codes(grader.predict(missing, on_error="record")) == dict.fromkeys(
        missing, "unreachable"
    )


def test_the_first_key_comes_before_the_listing_ends(s3, monkeypatch):
    monkeypatch.setattr(transfers, "PAUSES", ())
    items = Sources().expand("s3://scans/many/")
    assert next(items).id == f"s3://scans/{KEYS[0]}"
    s3.down = True
    *rest, last = items
    assert (len(rest), last.content.code) == (999, "unreachable")


def test_an_outage_in_mid_run_stops_the_job_and_resume_ends_it(s3, model, grader):
    arguments = ["s3://scans/many", "--model", model, "--precision", "fp32"]
    with running(arguments, "out.csv", 100) as job:
        s3.down = True
        assert job.wait(200) == 1
        assert "the source can't be reached" in job.stderr.read()
    s3.down = False
    ordfast("grade", *arguments, "-o", "out.csv", "--resume")
    rows, want = list(tables.read(Path("out.csv"))), grader.predict(IMAGES)
    assert [row["id"] for row in rows] == [f"s3://scans/{key}" for key in KEYS]
    assert [row["score"] for row in rows] == pytest.approx(
        [row.score for row in want] * 150, abs=1e-3
    )


def test_each_named_input_gets_a_row(s3, grader):
    absent = ["plain/99", "plian", "plian/", "many/*.gif", "plain/00?versionId=1", "absent.zip"]
    inputs = [f"s3://scans/{key}" for key in (*absent, "plain/01")] + ["s3://absent/key", "s3://"]
    rows = grader.predict(inputs, on_error="record")
    assert ids(rows) == inputs
    assert [row.error_code for row in rows] == ["unreachable"] * 6 + [None] + ["unreachable"] * 2
    assert listed("s3://scans/few/", "s3://scans/few/plain", "s3://scans/few/gone.png")[2:] == [
        "s3://scans/few/gone.png"
    ]


def test_a_version_of_an_object_is_graded(s3, grader):
    client = boto3.client("s3")
    client.create_bucket(Bucket="history")
    client.put_bucket_versioning(Bucket="history", VersioningConfiguration={"Status": "Enabled"})
    versions = [put("a.png", png(n), "history").version_id for n in range(2)]
    rows = grader.predict([f"s3://history/a.png?versionId={version}" for version in versions])
    assert_same_grades(rows, grader.predict(IMAGES[:2]))


def test_only_a_listing_that_breaks_off_stops_a_job(s3, grader, monkeypatch):
    def run(*inputs):
        job, tally = Job(Selection(inputs), {"": grader.spec}), Tally()
        entries = LocalRunner(grader).run(job, IdSet(), tally, None)
        return [entry[2]["error_code"] for entry in watched(entries, tally.listed, IdSet())]

    monkeypatch.setattr(transfers, "PAUSES", ())
    inputs = ("s3://scans/absent.zip", "s3://scans/plian/", "s3://scans/fewer/")
    assert run(*inputs) == ["unreachable", "unreachable", None]
    s3.down = True
    with pytest.raises(OrdfastError, match="the source can't be reached"):
        run(*inputs)


@pytest.mark.parametrize("named", [False, True])
def test_an_object_costs_one_request_and_none_if_it_is_done_or_another_shards(s3, named):
    inputs = tuple(f"s3://scans/{key}" for key in PLAIN) if named else ("s3://scans/plain/",)
    done, taken = IdSet(np.array([digest(f"s3://scans/{PLAIN[0]}")]), np.array([UNKNOWN])), []
    for shard in range(2):
        for item in Selection(inputs, (), (shard, 2)).items(done, Listed()):
            key = item.id.removeprefix("s3://scans/")
            assert item.readable() == png(PLAIN.index(key))
            taken.append(key)
    assert sorted(taken) == PLAIN[1:]
    listings = [request for request in s3.requests if "list-type" in request]
    others = sorted(request for request in s3.requests if request not in listings)
    asked = PLAIN[1:] if named else [*PLAIN[1:], "plain/README"]
    assert others == [f"GET /scans/{key}" for key in asked]
    assert len(listings) <= 4


def test_a_folder_among_named_keys_is_still_listed(s3):
    found = listed("s3://scans/absent", "s3://scans/fewer", "s3://scans/gone")
    assert found == ["s3://scans/absent", "s3://scans/fewer/x.png", "s3://scans/gone"]


@pytest.mark.parametrize(
    "pattern",
    "**.jpg **/*.jpg ** * x/**/d.jpg */ x*/y q?.jpg q[12].jpg [1].jpg ?.jpg why?/*.jpg wh??/g.jpg "
    "**/*.zip x/.git/*".split(),
)
def test_a_glob_finds_what_it_finds_on_a_disk(s3, pattern):
    for name, data in TREE.items():
        Path("tree", name).parent.mkdir(parents=True, exist_ok=True)
        Path("tree", name).write_bytes(data)
    local = listed(f"tree/{pattern}")
    assert (local == [f"tree/{pattern}"]) == (pattern in TREE)
    assert sorted(listed(f"s3://scans/tree/{pattern}")) == sorted(f"s3://scans/{n}" for n in local)


def test_a_dicom_export_gives_its_images(s3):
    sources = Sources()
    assert [item.id for item in sources.expand("s3://scans/cd")] == [
        f"s3://scans/cd/{name}" for name in EXPORTED
    ]
    assert sources.skipped == SKIPPED


def test_an_archive_that_is_replaced_while_it_is_read_is_unreachable(s3, monkeypatch):
    monkeypatch.setattr(downloads, "_BLOCK", 2**12)
    put("changing.tar", tarred(MEMBERS))
    items = Sources().expand("s3://scans/changing.tar")
    assert next(items).readable() == IMAGES[0]
    put("changing.tar", tarred(dict(reversed(MEMBERS.items()))))
    error = list(items)[-1].content
    assert (error.code, "changed" in str(error)) == ("unreachable", True)


@pytest.mark.parametrize("key", ["a.png", "a.zip", "b.tar"])
def test_a_replaced_object_has_another_stamp(s3, key):
    def stamp(image):
        members = {"a.png": image}
        put(f"stamped/{key}", {"a.zip": zipped(members), "b.tar": tarred(members)}.get(key, image))
        return next(Sources().expand(f"s3://scans/stamped/{key[:-1]}*")).stamp

    assert stamp(b"one") == stamp(b"one") != stamp(b"two")


def test_a_public_bucket_needs_no_credentials(s3, monkeypatch, tmp_path):
    boto3.client("s3").put_object(Bucket="scans", Key="open.png", Body=png(), ACL="public-read")
    for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY"):
        monkeypatch.delenv(f"AWS_{name}")
    for name in [name for name in os.environ if name.startswith(("AWS_CONTAINER", "AWS_WEB"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    assert os.environ["AWS_EC2_METADATA_DISABLED"] == "true"
    assert next(Sources().expand("s3://scans/open.png")).readable() == png()
    with pytest.raises(InputError, match="no AWS credentials were found"):
        next(Sources().expand("s3://scans/fewer/x.png")).readable()


def upload(model, prefix):
    for file in Path(model).iterdir():
        put(f"{prefix}/{file.name}", file.read_bytes())
    return f"s3://scans/{prefix}"


def test_a_model_is_downloaded_once(s3, model, grader):
    url = upload(model, "models/once")
    with load(url + "/", precision="fp32") as loaded:
        assert_same_grades(loaded.predict(IMAGES), grader.predict(IMAGES))
        assert pickle.loads(pickle.dumps(loaded)).model == url + "/"
    s3.requests.clear()
    folder = ModelFolder(url)
    assert len(s3.requests) == 1
    (folder.path / WEIGHTS).write_bytes(b"damaged in the cache")
    assert ModelFolder(url).read(WEIGHTS) == (model / WEIGHTS).read_bytes()
    assert len(s3.requests) == 3


def test_a_model_that_is_replaced_is_noticed(s3, model, corn_model):
    for version in (model, corn_model, model):
        url = upload(version, "models/replaced")
        assert_same_grades(predict(IMAGES, url), predict(IMAGES, version))
    Path("a.png").write_bytes(png())
    ordfast("grade", "a.png", "--model", url, "-o", "out.csv", "--resume")
    upload(corn_model, "models/replaced")
    said = ordfast("grade", "a.png", "--model", url, "-o", "out.csv", "--resume", status=1)
    assert "model" in said.stderr and ModelFolder(model).model_id in said.stderr


def test_a_damaged_or_missing_model_is_refused(s3, model):
    url = upload(model, "models/damaged")
    put(f"models/damaged/{WEIGHTS}", (model / WEIGHTS).read_bytes()[:-1])
    with pytest.raises(ModelError, match=f"{url}/{WEIGHTS} is damaged"):
        load(url)
    load(upload(model, "models/damaged")).close()
    put("models/damaged/model.json", b"{")
    with pytest.raises(ModelError, match=f"{url}/model.json is not valid"):
        load(url)
    put("models/damaged/model.json", b" " * (2**22 + 1))
    with pytest.raises(ModelError, match=f"{url}/model.json is larger than"):
        load(url)
    with pytest.raises(ModelError, match=r"s3://scans/none/model\.json can't be read: not found"):
        load("s3://scans/none")


def test_models_in_s3_keep_their_names_and_need_no_cache(s3, model, corn_model):
    models = [f"--model={upload(m, f'models/{m.name}')}" for m in (model, corn_model)]
    Path("a.png").write_bytes(png())
    Path("scratch").mkdir()
    env = os.environ | {"ORDFAST_CACHE_DIR": os.devnull, "TMPDIR": str(Path("scratch").absolute())}
    ordfast("grade", "a.png", *models, "-o", "out.csv", env=env)
    assert {"small.grade", "corn.grade"} <= set(Path("out.csv").read_text().split(","))
    assert not list(Path("scratch").iterdir())


def test_a_cascade_comes_whole(s3):
    stored = Path(__file__).parents[1] / "promises/stored/2"
    model = next(stored.glob("*/student.model.json")).parent
    assert_same_grades(predict(IMAGES, upload(model, "models/two")), predict(IMAGES, model))


def test_a_pickled_grader_refuses_a_model_that_was_replaced(s3, model, corn_model):
    with load(upload(model, "models/pickled")) as loaded:
        pickled = pickle.dumps(loaded)
    upload(corn_model, "models/pickled")
    with pytest.raises(ModelError, match="was replaced"):
        pickle.loads(pickled).predict(IMAGES)


def test_calibrating_onto_the_local_copy_keeps_its_list_of_splits(s3, model, labelled):
    url = upload(shutil.copytree(model, "local"), "models/uploaded")
    (splits := Path("local.run/splits.jsonl")).parent.mkdir()
    splits.write_text(listed := '{"sha256": "ab", "split": "train"}\n')
    calibrate(url, labelled, "local", overwrite=True)
    assert splits.read_text() == listed
