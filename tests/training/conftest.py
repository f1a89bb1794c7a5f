import pytest
from support.tasks import write_discs


@pytest.fixture(scope="session")
def discs(tmp_path_factory):
    root = tmp_path_factory.mktemp("discs")
    write_discs(root / "train")
    write_discs(root / "val", (8,) * 4, 100)
    write_discs(root / "test", (8,) * 4, 200)
    return root


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
