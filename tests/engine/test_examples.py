import runpy
from concurrent.futures import ThreadPoolExecutor

import pytest
from fastapi.testclient import TestClient
from support.builds import ROOT

SAMPLES = ["heavy-blur", "strong-blur", "more-blur", "slight-blur", "sharp"]


@pytest.fixture(autouse=True)
def _in_the_checkout(monkeypatch):
    monkeypatch.chdir(ROOT)
    monkeypatch.setenv("MODEL", "")  # As make exports it, and not a model that the caller named.


def test_the_service_orders_the_samples_and_refuses_what_is_no_image():
    client = TestClient(runpy.run_path("examples/service.py")["app"])

    def post(data):
        return client.post("/grading/grade", content=data, headers={"content-type": "image/jpeg"})

    files = [(ROOT / f"samples/rings-{name}.jpg").read_bytes() for name in SAMPLES]
    with ThreadPoolExecutor(5) as pool:
        rows = [reply.json()["rows"][0] for reply in pool.map(post, files)]
    assert [row["grade_index"] for row in rows] == [0, 1, 2, 3, 4]
    assert all(client.get(f"/grading/{path}").is_success for path in ("", "static/page.js", "docs"))
    assert client.get("/grading/openapi.json").json()["servers"] == [{"url": "/grading"}]
    refused = post(files[0][:999])
    assert (refused.status_code, refused.json()["error_code"]) == (422, "corrupt")


def test_the_pandas_column_keeps_its_index():
    photos = runpy.run_path("examples/dataframe.py")["photos"]
    assert (photos.loc[7, "grade"], photos.loc[3, "error_code"]) == ("sharp", "unreachable")
