"""Data flows one way, so imports do."""

import ast
import graphlib
import importlib.util
import re

import pytest
from support.builds import ROOT

# A module may import from its own layer and from those before it.
LAYERS = [
    "_native clock meter errors resources atomic locks mutex text",
    "sources.places sources.transfers sources.s3",
    "model rows.columns calibration.guarantees",
    "images",
    "sources nn",
    "labels",
    "engine",
    "rows",
    "explaining",
    "grading grader multi api",
    "archive report serve exporting benchmarking",
    "evaluation",
    "calibration",
    "quantization",
    "__init__",
    "train.__init__ train.recipe train.starting",
    "train.data",
    "train.learning",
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
        and module != "train.__init__"  # It names `fit` and `export` lazily.
        and rank(name.removeprefix("ordfast.")) > rank(module)
    ]
    assert len(FILES) > 50
    assert upward == []


def test_no_imports_run_in_a_circle():
    def file_of(name):
        parts = name.removeprefix("ordfast.").split(".")
        prefixes = (".".join(parts[:count]) for count in range(len(parts), 0, -1))
        return next((f for p in prefixes for f in (p, f"{p}.__init__") if f in FILES), None)

    graph = {
        module: {file_of(name) for name in imports(module) if name.startswith("ordfast.")}
        for module in FILES
        if module != "train.__init__"
    }
    assert "engine.scheduler" in graph["grading"]
    graphlib.TopologicalSorter(graph).prepare()  # It raises for a circle.


@pytest.mark.parametrize(
    ("library", "homes"),
    [
        ("torch", ("nn.", "train.", "engine.encoders.torch")),
        ("typer", ("cli.",)),
        ("ray", ("archive.ray",)),
    ],
)
def test_a_library_stays_in_its_home(library, homes):
    users = {m for m in FILES for name in imports(m) if name.partition(".")[0] == library}
    assert users
    assert [module for module in users if not module.startswith(homes)] == []


def test_the_command_line_only_parses_and_prints():
    lengths = {m: len(FILES[m].read_text().splitlines()) for m in FILES if m.startswith("cli.")}
    assert len(lengths) > 10
    assert {module: count for module, count in lengths.items() if count > 150} == {}


def test_few_files_know_of_cascades():
    words = re.compile("cascade|student|passed_on", re.IGNORECASE)
    assert 0 < sum(bool(words.search(file.read_text())) for file in FILES.values()) <= 8
