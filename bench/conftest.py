"""The options of `pytest bench`, and its tables. docs/speed.md has the method."""

import importlib.util
import os
from contextlib import ExitStack
from pathlib import Path

import pytest
import torch

from ordfast.engine.gpu import why_unavailable
from ordfast.resources import keep_freed_memory, thread_budget

from . import output
from .installed import ROOT, Installed
from .setting import LONG_MODELS, MODELS, Setting
from .timing import Race

SETTING, TABLES, FACTS = pytest.StashKey(), pytest.StashKey(), pytest.StashKey()


def pytest_addoption(parser):
    add = parser.getgroup("ordfast's benchmarks").addoption
    add("--rival", metavar="PYTHON", help="A Python that has another ordfast, such as a release.")
    add("--model", type=Path, help="Your own Ord2Seq model folder, which is then called `own`.")
    add("--photos", type=Path, help="A folder of 32 or more JPEGs. By default they are generated.")
    add("--device", help="cpu or cuda:N. By default the best.")
    add("--threads", type=int, default=thread_budget(), help="For each contestant.")
    add("--turns", type=int, help="Of each contestant: 3 by default. 0 only prepares the models.")
    add("--full", action="store_true", help="Every table and rival, on 128 photographs.")
    add("--smoke", action="store_true", help="Every table and rival once, untimed, on tiny models.")
    add("--leave-out", action="append", default=[], help="Rivals whose name holds this word.")
    add("--work", type=Path, default=ROOT / "build/bench", help="Where models are kept.")
    add("--out", type=Path, help="The tables as JSON; the plot goes beside it.")


def pytest_configure(config):
    config.addinivalue_line("markers", "long: runs only with --full or --smoke, or if -k names it")
    option = config.option
    has_gpu = not why_unavailable(0) and torch.cuda.is_available()
    setting = config.stash[SETTING] = Setting(
        device=option.device or ("cuda:0" if has_gpu else "cpu"),
        threads=option.threads,
        turns=(0 if option.smoke else 3) if option.turns is None else option.turns,
        full=option.full or option.smoke,
        smoke=option.smoke,
        work=option.work.resolve(),
        rival=Installed("other ordfast", os.path.abspath(option.rival)) if option.rival else None,
        left_out=option.leave_out,
        own_model=option.model and option.model.resolve(),
        own_photos=option.photos and option.photos.resolve(),
    )
    if setting.smoke:
        config.addinivalue_line("filterwarnings", "error::bench.checks.RivalWarning")
    if len(setting.photos) < 32:
        raise pytest.UsageError(f"--photos needs 32 JPEGs, and there are {len(setting.photos)}")
    config.stash[TABLES], config.stash[FACTS] = [], output.facts_of(setting)
    os.environ["ORDFAST_CACHE_DIR"] = str(setting.work / "engines")
    torch.set_num_threads(setting.threads)
    keep_freed_memory()  # Or page faults would slow PyTorch down, and flatter us.


def pytest_generate_tests(metafunc):
    """A test that takes `name` runs for each model, and one that takes `precision` in each."""
    setting = metafunc.config.stash[SETTING]
    names = ["tiny"] if setting.smoke else [name for name in MODELS if name != "tiny"]
    choices = {
        "name": (names + ["own"] * bool(setting.own_model), lambda name: name in LONG_MODELS),
        "precision": (setting.precisions, lambda precision: precision != "auto"),
    }
    for argument, (values, is_long) in choices.items():
        if argument in metafunc.fixturenames:
            cases = [
                pytest.param(v, marks=[pytest.mark.long] if is_long(v) else []) for v in values
            ]
            metafunc.parametrize(argument, cases)


def pytest_collection_modifyitems(config, items):
    if not config.stash[SETTING].full and not config.option.keyword:
        long = [item for item in items if item.get_closest_marker("long")]
        config.hook.pytest_deselected(items=long)
        items[:] = [item for item in items if item not in long]


@pytest.fixture(scope="session")
def setting(pytestconfig):
    return pytestconfig.stash[SETTING]


@pytest.fixture
def race(request, setting):
    """It also works without pytest-benchmark, which a machine with no network may lack."""
    if getattr(request.config.option, "benchmark_disable", False) or not setting.turns:
        yield Race(None, 0, [])
        return
    has_plugin = request.config.pluginmanager.has_plugin("benchmark")
    benchmark = request.getfixturevalue("benchmark") if has_plugin else None
    yield Race(
        benchmark, setting.turns, request.node.user_properties
    )  # The test's report has those.
    request.config.stash[TABLES] += request.node.user_properties


@pytest.fixture
def start(setting):
    """`setting.start`, for workers that end with the test."""
    with ExitStack() as stack:
        yield lambda *given, **loading: stack.enter_context(setting.start(*given, **loading))


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(terminalreporter, config):
    if not (tables := config.stash[TABLES]):
        return
    facts = config.stash[FACTS]
    file = config.option.out or config.stash[SETTING].work / "results.json"
    terminalreporter.section(f"On {facts['caption']}")
    for table in tables:
        output.show(table)
    file.parent.mkdir(parents=True, exist_ok=True)
    output.write_json(file, facts, tables)
    if importlib.util.find_spec("matplotlib"):  # A machine that only checks its GPU may lack it.
        output.plot(file.with_suffix(".png"), facts["caption"], tables)
    print(f"\nWrote {file}")
