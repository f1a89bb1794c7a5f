import httpx
import pytest
from support.serving import served

import ordfast


@pytest.fixture(scope="session")
def server(calibrated):
    limits = ["--max-body=2", "--max-images=8", "--max-pixels=1000000", "--access-log"]
    with served("--model", calibrated, "--precision=fp32", *limits) as running:
        yield running


@pytest.fixture
def client(server):
    with httpx.Client(base_url=server.url, timeout=120, trust_env=False) as opened:
        yield opened


@pytest.fixture(scope="session")
def twin(calibrated):
    """What the server must agree with."""
    with ordfast.load(calibrated, device="cpu", precision="fp32") as loaded:
        yield loaded
