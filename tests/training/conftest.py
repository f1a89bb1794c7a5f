import pytest
from support.tasks import fit, write_discs


@pytest.fixture(scope="session")
def discs(tmp_path_factory):
    root = tmp_path_factory.mktemp("discs")
    write_discs(root / "train")
    write_discs(root / "val", (8,) * 4, 100)
    write_discs(root / "test", (8,) * 4, 200)
    return root


@pytest.fixture(scope="session")
def disc_model(tmp_path_factory, discs):
    return fit(discs, tmp_path_factory.mktemp("models") / "discs", epochs=12)


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch, shared_traces):
    monkeypatch.chdir(tmp_path)
