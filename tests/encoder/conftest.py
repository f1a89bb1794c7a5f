import pytest
from support.models import write_small_model


@pytest.fixture(scope="session")
def other_backbone(tmp_path_factory):
    """One that it doesn't."""
    return write_small_model(tmp_path_factory.mktemp("models") / "other", backbone="test_byobnet")


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ORDFAST_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"
