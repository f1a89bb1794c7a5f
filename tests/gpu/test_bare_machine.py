"""`make gpu-check` runs on a machine that has PyTorch's usual packages, and no network."""

import json

from support.builds import ROOT
from support.commands import python

ABSENT = "openvino nncf tensorrt pytest_benchmark platformdirs imagecodecs openpyxl pydicom"


def test_the_benchmarks_give_their_tables_there(tmp_path):
    options = [
        "--device=cpu",
        "--threads=1",
        "--turns=1",
        f"--work={tmp_path}",
        "--disable-plugin-autoload",
    ]
    selection = [str(ROOT / "bench"), "--import-mode=append", "-k", "test_decoder[8-1]"]
    python(f"""
import sys, pytest
sys.modules.update(dict.fromkeys({ABSENT.split()}))
import ordfast.engine.encoders.torch, ordfast.train.exporting, ordfast.train.recipe
sys.exit(pytest.main({selection + options}))
""")
    [rows] = json.loads((tmp_path / "results.json").read_text())["tables"].values()
    assert [row.get("check") for row in rows] == [None, *["ok"] * 4]
    assert all(row["runs"] >= 1 and row["median ms"] > 0 for row in rows)


def test_info_needs_no_platformdirs_where_the_cache_is_named():
    python("""
import sys
sys.modules["platformdirs"] = None
from ordfast.cli import main
sys.argv[1:] = ["info"]
main()
""")
