import pkgutil
import tomllib
from pathlib import Path

from support.builds import ROOT


def test_pyinstaller_is_led_to_a_hook_that_is_shipped():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    entry = settings["project"]["entry-points"]["pyinstaller40"]["hook-dirs"]
    [folder] = pkgutil.resolve_name(entry)()
    assert Path(folder, "hook-ordfast.py").is_file()
    assert entry.partition(":")[0] in settings["tool"]["setuptools"]["packages"]
