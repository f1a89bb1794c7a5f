import httpx
import pytest
from support.servers import prefix_proxy, serving
from support.serving import served

import ordfast


@pytest.fixture(scope="session")
def server(calibrated):
    limits = ["--max-body=2", "--max-images=8", "--max-pixels=1000000", "--access-log"]
    with served("--model", calibrated, "--precision=fp32", *limits) as running:
        yield running


@pytest.fixture(scope="session")
def proxied(calibrated):
    """The address, with no last slash, at which a proxy publishes a server."""
    flags = ["--name=knee-grader", "--root-path=clinic/knees/", "--allow-host=127.0.0.1"]
    with (
        served("--model", calibrated, *flags) as running,
        serving(prefix_proxy("/clinic/knees", running.address)) as site,
    ):
        yield f"{site}/clinic/knees"


@pytest.fixture
def client(server):
    with httpx.Client(base_url=server.url, timeout=120, trust_env=False) as opened:
        yield opened


@pytest.fixture(scope="session")
def twin(calibrated):
    """What the server must agree with."""
    with ordfast.load(calibrated, device="cpu", precision="fp32") as loaded:
        yield loaded
