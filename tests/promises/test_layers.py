"""Data flows one way, so imports do."""

import ast
import importlib.util

import pytest
from support.builds import ROOT

# A module may import from its own layer and from those before it.
LAYERS = [
    "_native clock errors threads tree spec folder results",
    "images",
    "archive.item archive.names archive.folders archive.packed archive.remote archive.sources "
    "archive.inputs nn",
    "backends",
    "pipeline",
    "grader api __init__",
    "archive report",
    "train",
    "cli __main__",
]
RANKS = {f"{name}.": rank for rank, layer in enumerate(LAYERS) for name in layer.split()}
FILES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removeprefix("ordfast."): path
    for folder in ("ordfast", "train")
    for path in (ROOT / folder).rglob("*.py")
}


def rank(module):
    return RANKS[max((name for name in RANKS if f"{module}.".startswith(name)), key=len)]


def imports(module):
    package = f"ordfast.{module}".rpartition(".")[0]
    for node in ast.walk(ast.parse(FILES[module].read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{base}.{alias.name}" for alias in node.names)


def test_no_module_imports_from_a_later_layer():
    upward = [
        f"{module} imports {name}"
        for module in FILES
        for name in imports(module)
        if name.startswith("ordfast.")
        and name != "ordfast.__version__"
        and rank(name.removeprefix("ordfast.")) > rank(module)
    ]
    assert len(FILES) > 50
    assert upward == []


@pytest.mark.parametrize(
    ("library", "homes"),
    [
        ("torch", ("nn.", "train.", "backends.torch")),
        ("typer", ("cli.",)),
        ("ray", ("archive.ray",)),
    ],
)
def test_a_library_stays_in_its_home(library, homes):
    users = {m for m in FILES for name in imports(m) if name.partition(".")[0] == library}
    assert users
    assert [module for module in users if not module.startswith(homes)] == []
