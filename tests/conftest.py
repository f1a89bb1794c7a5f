import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings
from support import models, pictures

EXAMPLES = int(os.environ.get("ORDFAST_TEST_EXAMPLES", 60))
settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=EXAMPLES, database=None
)
settings.load_profile("seeded")

# No default may reach out: not for credentials, usage statistics or weights.
os.environ.update(
    AWS_ACCESS_KEY_ID="testing",
    AWS_SECRET_ACCESS_KEY="testing",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_EC2_METADATA_DISABLED="true",
    AWS_ENDPOINT_URL="http://127.0.0.1:9",
    RAY_USAGE_STATS_ENABLED="0",
    HF_HUB_OFFLINE="1",
)
os.environ.setdefault("OMP_NUM_THREADS", "1")  # The models are tiny, and tests run side by side.
# A shell's background job ignores Ctrl-C, and so would every process that it starts.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        from ordfast.engine.gpu import why_unavailable

        if reason := why_unavailable(0):
            pytest.skip(reason)


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    os.environ["ORDFAST_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def shared_traces(monkeypatch):
    from support.traces import shared_export

    monkeypatch.setattr("torch.onnx.export", shared_export)


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("ORDFAST_TEST_DATA"):
        pytest.skip("ORDFAST_TEST_DATA isn't set")
    return Path(os.environ["ORDFAST_TEST_DATA"])


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    """A small model folder whose grades, 0 to 4, differ between `pictures.picture`s."""
    return models.write_small_model(tmp_path_factory.mktemp("models") / "small")


@pytest.fixture(scope="session")
def corn_model(tmp_path_factory):
    """The same with a head that has no decoder."""
    return models.write_small_model(tmp_path_factory.mktemp("models") / "corn", head="corn")


@pytest.fixture(scope="session")
def transformer(tmp_path_factory):
    """The same with layers that are wide enough for the native int8."""
    return models.write_small_model(tmp_path_factory.mktemp("models") / "vit", backbone="test_vit")


@pytest.fixture(scope="session")
def labelled(tmp_path_factory, model):
    """300 pictures to calibrate `model` on and 300 to test it on, with a table of labels."""
    from support.calibrated import write_labelled

    return write_labelled(tmp_path_factory.mktemp("data") / "set", model, {"val": 300, "test": 300})


@pytest.fixture(scope="session")
def calibrated(tmp_path_factory, model, labelled):
    """`model` with the median rule, and an operating point."""
    from support.calibrated import run

    out = tmp_path_factory.mktemp("models") / "calibrated"
    screening = "--at-least=2", "--sensitivity=0.9"
    run("calibrate", model, labelled, "--out", out, "--rule=median", *screening)
    return out


@pytest.fixture(scope="session")
def grader(model):
    import ordfast

    with ordfast.load(model, device="cpu", precision="fp32", threads=2) as loaded:
        yield loaded


@pytest.fixture
def photos(tmp_path, monkeypatch):
    """A working folder that holds `photos/00.png` to `photos/11.png`."""
    monkeypatch.chdir(tmp_path)
    return pictures.write_folder(Path("photos"), 12)
