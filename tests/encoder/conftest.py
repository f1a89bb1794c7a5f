import pytest
from support.models import write_small_model


@pytest.fixture(scope="session")
def transformer(tmp_path_factory):
    """A small model folder that the native encoder runs."""
    return write_small_model(tmp_path_factory.mktemp("models") / "vit", backbone="test_vit")


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ORDFAST_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"
